//! Training candle networks from outside the crate, and the discriminators on their own.

use candle_core::{DType, Device, Tensor, Var};
use gpnd_manifold::{
    Discriminator, Error, IsometryScale, Losses, Manifold, Result, Settings, train_manifold,
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

const CPU: &Device = &Device::Cpu;

fn uniform(dims: &[usize], seed: u64) -> Tensor {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let values = (0..dims.iter().product()).map(|_: usize| rng.random_range(-1f32..1.0));
    Tensor::from_vec(values.collect(), dims, CPU).unwrap()
}

fn mean_square(values: &Tensor) -> f32 {
    let mean = values.sqr().unwrap().mean_all().unwrap();
    mean.to_scalar().unwrap()
}

/// An affine autoencoder with two latent values, whose Jacobians are its weights.
struct Affine {
    encoder: Var,
    decoder: Var,
    bias: Var,
}

impl Manifold for Affine {
    fn encode(&self, samples: &Tensor) -> candle_core::Result<Tensor> {
        samples.flatten_from(1)?.matmul(&self.encoder)
    }

    fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor> {
        let dims = [&[codes.dim(0)?], self.bias.dims()].concat();
        let samples = codes.matmul(&self.decoder)?.reshape(dims)?;
        samples.broadcast_add(&self.bias)
    }
}

impl Affine {
    fn new(dims: &[usize]) -> Self {
        let size = dims.iter().product();
        let random = |dims, seed| Var::from_tensor(&(uniform(dims, seed) * 0.1).unwrap()).unwrap();
        let shapes = [[size, 2], [2, size]];
        Self {
            encoder: random(&shapes[0], 1),
            decoder: random(&shapes[1], 2),
            bias: Var::zeros(dims, DType::F32, CPU).unwrap(),
        }
    }

    fn train(&self, samples: &Tensor, settings: &Settings, seed: u64) -> Result<Vec<Losses>> {
        let variables = [&self.encoder, &self.decoder, &self.bias].map(Var::clone);
        train_manifold(self, variables.into(), samples, settings, seed)
    }
}

/// Points of a plane in six dimensions, spread further along one of its axes.
fn plane() -> Tensor {
    let axes = [
        [3f32, 3.0, 0.0, 3.0, 0.0, 0.0],
        [0.0, 0.0, 1.0, 0.0, 1.0, -1.0],
    ];
    let axes = Tensor::new(&axes, CPU).unwrap();
    uniform(&[256, 2], 0).matmul(&axes).unwrap()
}

fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings {
        learning_rate: 0.02,
        ..Settings::plain(150)
    };
    change(&mut settings);
    settings
}

#[test]
fn reconstruction_finds_a_plane_and_the_isometry_losses_make_its_axes_orthonormal() -> Result<()> {
    let mut errors = Vec::new();
    for weight in [0.0, 1.0] {
        let settings = settings(|it| {
            (it.weights.isometry, it.isometry_scale) = (weight, IsometryScale::Unit);
        });
        let networks = Affine::new(&[6]);
        // From small weights, plain training would end near an isometry by itself.
        networks.decoder.set(&(uniform(&[2, 6], 3) * 2.0)?)?;
        let losses = networks.train(&plane(), &settings, 0)?;
        let error = mean_square(&(networks.decode(&networks.encode(&plane())?)? - plane())?);
        assert!(error < 0.01 && losses[149].reconstruction < 0.01, "{error}");
        assert!(losses.len() == 150 && losses[0].reconstruction > 1.0);
        let identity = Tensor::eye(2, DType::F32, CPU)?;
        errors.push(
            [networks.decoder.as_tensor().clone(), networks.encoder.t()?].map(|axes| {
                mean_square(&(axes.matmul(&axes.t().unwrap()).unwrap() - &identity).unwrap())
            }),
        );
    }
    assert!(errors[0].iter().all(|&error| error > 0.1), "{errors:?}");
    assert!(errors[1].iter().all(|&error| error < 0.002), "{errors:?}");
    Ok(())
}

#[test]
fn input_noise_shrinks_the_reconstruction_as_a_wiener_filter_does() -> Result<()> {
    let settings = settings(|it| (it.input_noise, it.fixed_noise) = (1.0, true));
    let networks = Affine::new(&[6]);
    networks.train(&plane(), &settings, 0)?;
    // The variance along this axis is 1, as the noise's is, so the best gain is 1 / (1 + 1).
    let axis = Tensor::new(&[[0f32, 0.0, 1.0, 0.0, 1.0, -1.0]], CPU)?;
    let output = networks.encode(&axis)?.matmul(&networks.decoder)?;
    let gain = (output * axis)?.sum_all()?.to_scalar::<f32>()? / 3.0;
    assert!((gain - 0.5).abs() < 0.07, "{gain}");
    Ok(())
}

#[test]
fn dz_draws_the_codes_toward_unit_variance() -> Result<()> {
    let mut variances = Vec::new();
    for weight in [0.0, 1.0] {
        let settings = settings(|it| {
            (it.learning_rate, it.betas) = (0.005, [0.5, 0.999]);
            it.weights.latent_adversary = weight;
        });
        let networks = Affine::new(&[6]);
        networks.train(&plane(), &settings, 0)?;
        variances.push(mean_square(&networks.encode(&plane())?));
    }
    assert!(
        variances[0] > 2.0 && (variances[1] - 1.0).abs() < 0.5,
        "{variances:?}"
    );
    Ok(())
}

#[test]
fn dx_alone_teaches_the_decoder_the_mean_of_each_channel() -> Result<()> {
    let means = Tensor::new(&[1f32, -1.0], CPU)?.reshape((1, 1, 2))?;
    let images = (uniform(&[64, 2, 3, 2], 0) * 0.2)?.broadcast_add(&means)?;
    let mut errors = Vec::new();
    for weight in [0.0, 1.0] {
        let mut settings = Settings {
            learning_rate: 0.01,
            betas: [0.5, 0.999],
            ..Settings::plain(400)
        };
        settings.weights.sample_adversary = weight;
        let networks = NoReconstruction(Affine::new(&[2, 3, 2]));
        let variables = vec![networks.0.encoder.clone(), networks.0.bias.clone()];
        train_manifold(&networks, variables, &images, &settings, 0)?;
        errors.push(mean_square(&networks.0.bias.broadcast_sub(&means)?));
    }
    assert!(errors[0] > 0.9 && errors[1] < 0.1, "{errors:?}");
    Ok(())
}

/// Its decoder learns only from codes that the encoder did not make.
struct NoReconstruction(Affine);

impl Manifold for NoReconstruction {
    fn encode(&self, samples: &Tensor) -> candle_core::Result<Tensor> {
        self.0.encode(samples)
    }

    fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor> {
        if !codes.track_op() {
            return self.0.decode(codes);
        }
        self.0
            .decode(codes)?
            .broadcast_add(&(self.0.bias.detach() - self.0.bias.as_tensor())?)
    }
}

#[test]
fn the_seed_decides_the_result() -> Result<()> {
    let settings = Settings {
        epochs: 3,
        batch_size: 8,
        input_noise: 0.1,
        adversary_only: 1,
        ..Settings::paper()
    };
    let run = |seed| -> Result<_> {
        let networks = Affine::new(&[6, 8, 3]);
        let losses = networks.train(&uniform(&[20, 6, 8, 3], 0), &settings, seed)?;
        Ok((networks.decoder.to_vec2::<f32>()?, losses))
    };
    assert_eq!(run(1)?, run(1)?);
    assert_ne!(run(1)?.0, run(2)?.0);
    Ok(())
}

#[test]
fn what_it_cannot_train_is_refused() -> Result<()> {
    let (networks, settings) = (Affine::new(&[6]), Settings::plain(1));
    let refusal = |samples: &Tensor| networks.train(samples, &settings, 0).unwrap_err();
    assert!(matches!(
        refusal(&uniform(&[1, 6], 0)),
        Error::TooFewSamples(1)
    ));
    for dims in [&[][..], &[6], &[4, 2, 3], &[4, 0]] {
        assert!(matches!(refusal(&uniform(dims, 0)), Error::InvalidInput(_)));
    }
    assert!(matches!(
        refusal(&plane().to_dtype(DType::F64)?),
        Error::InvalidInput(_)
    ));
    assert!(matches!(
        refusal(&uniform(&[4, 1, 2, 3], 0)),
        Error::Mismatched(_)
    ));
    assert!(matches!(
        train_manifold(&networks, Vec::new(), &plane(), &settings, 0),
        Err(Error::InvalidInput(_))
    ));
    assert!(matches!(
        networks.train(&plane(), &Settings::oaae(6), 0),
        Err(Error::Unsupported("orthogonality_weight"))
    ));
    assert!(matches!(
        refusal(&(plane() * f64::NAN)?),
        Error::Diverged { iteration: 1, .. }
    ));
    Ok(())
}

#[test]
fn the_generator_loss_has_its_gradient_in_the_layout_of_the_images() -> Result<()> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut dx = Discriminator::for_samples(&[6, 8, 3], 4, &Settings::plain(1), CPU, &mut rng)?;
    let fake = Var::from_tensor(&uniform(&[4, 6, 8, 3], 1))?;
    let gradient = dx.generator_loss(&fake)?.backward()?.remove(&fake).unwrap();
    let length = gradient.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>()?;
    let moved = |step: f32| -> Result<f32> {
        let moved = (fake.as_tensor() + (&gradient * f64::from(step / length))?)?;
        Ok(dx.generator_loss(&moved)?.to_scalar()?)
    };
    // Only the true gradient's length equals the slope along it.
    let slope = (moved(0.01)? - moved(-0.01)?) / 0.02;
    assert!((slope / length - 1.0).abs() < 0.05, "{slope}, {length}");

    assert!(
        dx.update(&fake, &fake.permute((0, 2, 3, 1))?, 0.01)
            .is_err()
    );
    assert!(dx.update(&fake, &fake, f32::NAN).is_err());
    Ok(())
}
