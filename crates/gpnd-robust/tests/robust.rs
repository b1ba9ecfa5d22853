//! Attacks on scores whose worst case is known, and the synthesiser and the priors on a small model.

use candle_core::{Device, ModuleT, Tensor};
use gpnd_kernels::{Gradient, Grid, Loss};
use gpnd_manifold::{Autoencoder, Blueprint, Domain, Manifold, Prior, Samples, Settings, Trainer};
use gpnd_robust::{
    Attack, Error, Likelihood, Norm, Objective, RobustPrior, RobustSettings, Synthesiser, generate,
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

type Result<T = ()> = std::result::Result<T, Error>;

const GRID: Grid = Grid::vector(6);

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(0)
}

fn rows(tensor: &Tensor) -> Vec<Vec<f32>> {
    tensor.flatten_from(1).unwrap().to_vec2().unwrap()
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter()
        .zip(b)
        .map(|(a, b)| (a - b).powi(2))
        .sum::<f32>()
        .sqrt()
}

#[test]
fn on_a_linear_score_each_norm_reaches_its_closed_form() -> Result {
    let (samples, slope) = (
        Tensor::new(&[[0.5f32, 0.5, 1.0]; 2], &Device::Cpu)?,
        Tensor::new(&[[3f32, -4.0, 12.0]; 2], &Device::Cpu)?,
    );
    let score = |batch: &Tensor| {
        Ok::<_, Error>(Loss {
            value: (batch * &slope)?.sum(1)?,
            gradient: slope.clone(),
        })
    };
    // The normal sample's last value cannot rise, so its whole step goes to the others.
    for (norm, expected) in [
        (Norm::Two, [[0.578, 0.396, 1.0], [0.47, 0.54, 0.88]]),
        (Norm::Maximum, [[0.63, 0.37, 1.0], [0.37, 0.63, 0.87]]),
    ] {
        let attack = Attack::on_pixels(norm, 0.13);
        let attacked = rows(&attack.run(&samples, &[false, true], score)?);
        assert!(
            attacked
                .iter()
                .zip(expected)
                .all(|(found, expected)| distance(found, &expected) < 1e-4),
            "{attacked:?}"
        );
        let full = if norm == Norm::Two {
            0.13
        } else {
            0.13 * 3f32.sqrt()
        };
        assert!(
            (distance(
                &rows(&attack.noise(&samples, &mut rng())?)[0],
                &[0.5, 0.5, 1.0]
            ) - full)
                .abs()
                < 1e-5
        );
        assert!(matches!(
            attack.run(&samples, &[true], score),
            Err(Error::Mismatched { .. })
        ));
    }
    assert!(matches!(
        Attack::on_pixels(Norm::Two, f32::NAN).noise(&samples, &mut rng()),
        Err(Error::InvalidSetting { .. })
    ));
    Ok(())
}

/// Points near a line, `off` as far from it as usual.
fn points(count: usize, off: f32) -> Vec<[f32; 6]> {
    let mut rng = rng();
    let point = |_| {
        let along: f32 = rng.random_range(-1.0..1.0);
        std::array::from_fn(|axis| {
            along * (axis as f32 - 2.0) / 2.0 + off * rng.random_range(-0.1..0.1)
        })
    };
    (0..count).map(point).collect()
}

fn autoencoder() -> Result<Autoencoder> {
    let (mut trainer, points) = (
        Trainer::new(
            &Blueprint::new(GRID, Domain::Real, 4, 1),
            Settings::plain(40),
            0,
            &Device::Cpu,
        )?,
        points(600, 1.0),
    );
    let data = trainer.load(&points)?;
    while trainer.advance(&data)?.is_some() {}
    Ok(trainer.finish(&data)?.autoencoder)
}

#[test]
fn synthetic_samples_lie_where_equations_4_60_to_4_62_put_them() -> Result {
    let (autoencoder, points) = (autoencoder()?, points(2000, 1.0));
    let settings = RobustSettings {
        radius: 0.01,
        rate: 4.0,
        ..RobustSettings::paper()
    };
    let likelihood = Likelihood::fit(&autoencoder, &points, None, &settings, &mut rng())?;
    let batch = points.gather(&Vec::from_iter(0..2000), GRID, &Device::Cpu)?;
    let made = Synthesiser::new(&likelihood, &settings, &Device::Cpu)?.synthesise(
        &autoencoder,
        &batch,
        &mut rng(),
    )?;
    let ([codes, nearest], [inliers, outliers]) = (
        autoencoder.project(&batch)?.each_ref().map(rows),
        [&made.inliers, &made.outliers].map(rows),
    );

    let (mut below, mut share, mut beyond, mut outward) = (0, 0.0, 0.0, 0);
    for (row, boundary) in made.boundaries.to_vec1::<f32>()?.into_iter().enumerate() {
        let (code, from) = ([codes[row][0].into()], |sample: &[f32]| {
            distance(sample, &nearest[row])
        });
        assert!(
            (likelihood.log_density(&code, boundary.into())? - likelihood.threshold).abs() < 1e-3
                || boundary == 0.0
        );
        below += usize::from(
            likelihood.log_density(&code, from(&points[row]).into())? < likelihood.threshold,
        );
        share += (from(&inliers[row]) - 0.01) / boundary.max(1e-6) / 2000.0;
        beyond += (from(&outliers[row]) + 0.01 - boundary) / 2000.0;
        outward += usize::from(distance(&outliers[row], &points[row]) < from(&outliers[row]));
    }
    assert!(
        (95..=105).contains(&below) && (900..1100).contains(&outward),
        "{below}, {outward}"
    );
    assert!(
        (share - 0.5).abs() < 0.03 && (beyond - 0.25).abs() < 0.02,
        "{share}, {beyond}"
    );

    let decoded = generate(&autoencoder, &likelihood.latent, 50, &mut rng())?;
    assert!(
        rows(&decoded)
            .iter()
            .all(|sample| sample[2].abs() < 0.1 && (sample[0] + sample[4]).abs() < 0.2)
    );
    // Outliers that are far away leave the threshold at the least likely normal sample.
    let far = self::points(50, 30.0);
    assert!(
        Likelihood::fit(&autoencoder, &points, Some(&far), &settings, &mut rng())?.threshold
            < likelihood.threshold
    );
    Ok(())
}

#[test]
fn each_prior_has_the_value_and_gradient_of_its_definition() -> Result {
    let (autoencoder, points) = (autoencoder()?, points(600, 1.0));
    let batch = points.gather(&Vec::from_iter(0..20), GRID, &Device::Cpu)?;
    for objective in [Objective::Hinge, Objective::Ratio] {
        let settings = RobustSettings {
            objective,
            weight: 8.0,
            mixture: true,
            ..RobustSettings::paper()
        };
        let likelihood = Likelihood::fit(&autoencoder, &points, None, &settings, &mut rng())?;
        let prior = RobustPrior(Synthesiser::new(&likelihood, &settings, &Device::Cpu)?);
        let (made, networks) = (
            prior.0.synthesise(&autoencoder, &batch, &mut rng())?,
            [autoencoder.encoder(), autoencoder.decoder()],
        );
        let mut gradients =
            networks.map(|network| Gradient::zeros_like(network.parameters()).unwrap());
        let (value, _) = prior.apply(
            &autoencoder,
            &batch,
            &Tensor::new(prior.draw(20, &mut rng()), &Device::Cpu)?,
            gradients.each_mut(),
        )?;

        // In stock candle and f64, with each network's parameters moved along its own gradient.
        let wide = |tensor: &Tensor| tensor.detach().to_dtype(candle_core::DType::F64);
        let slopes = gradients.each_ref().map(|gradient| {
            wide(&Tensor::new(gradient.values().unwrap(), &Device::Cpu).unwrap()).unwrap()
        });
        let definition = |steps: [f64; 2]| -> Result<f64> {
            let run = |at: usize, input: &Tensor| {
                Ok::<_, Error>(networks[at].forward_reference(
                    input,
                    &(wide(networks[at].parameters())? + (&slopes[at] * steps[at])?)?,
                    false,
                )?)
            };
            let mut total = 0.0;
            for (samples, sign) in [(wide(&made.inliers)?, -1.0), (wide(&made.outliers)?, 1.0)] {
                let codes = run(0, &samples)?;
                let radii = (&samples - run(1, &codes)?)?
                    .sqr()?
                    .flatten_from(1)?
                    .sum(1)?
                    .sqrt()?
                    .to_vec1::<f64>()?;
                for (code, radius) in codes
                    .flatten_all()?
                    .to_vec1::<f64>()?
                    .into_iter()
                    .zip(radii)
                {
                    let excess =
                        sign * (likelihood.log_density(&[code], radius)? - likelihood.threshold);
                    total += if objective == Objective::Hinge {
                        excess.max(0.0)
                    } else {
                        excess
                    } / 20.0;
                }
            }
            Ok(total)
        };
        assert!((f64::from(value.to_scalar::<f32>()?) / definition([0.0; 2])? - 1.0).abs() < 1e-4);
        for (at, step) in [[1e-10, 0.0], [0.0, 1e-10]].into_iter().enumerate() {
            // The weight, 8, is divided by the exponent, 6 - 1 - 1.
            let expected = 2.0 * (definition(step)? - definition(step.map(|it| -it))?) / 2e-10;
            assert!(
                (slopes[at].sqr()?.sum_all()?.to_scalar::<f64>()? / expected - 1.0).abs() < 1e-2,
                "{objective:?}, network {at}"
            );
        }
    }
    Ok(())
}

/// The built-in networks as a user's own: in candle's graph, on `(N, 6)` samples.
struct Own(Autoencoder);

impl Manifold for Own {
    fn encode(&self, samples: &Tensor) -> candle_core::Result<Tensor> {
        let samples = samples.reshape(((), 1, 1, 6))?;
        self.0.encoder().forward_t(&samples, false)?.flatten_from(1)
    }

    fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor> {
        let codes = codes.reshape(((), 1, 1, 1))?;
        self.0.decoder().forward_t(&codes, false)?.flatten_from(1)
    }
}

#[test]
fn own_networks_get_the_likelihood_samples_and_prior_of_the_built_in_ones() -> Result {
    let (autoencoder, points) = (autoencoder()?, points(600, 1.0));
    let (own, settings) = (Own(autoencoder.clone()), RobustSettings::paper());
    let samples = Tensor::from_slice(points.as_flattened(), (600, 6), &Device::Cpu)?;
    let fit =
        |samples: &Tensor| Likelihood::fit_manifold(&own, samples, None, &settings, &mut rng());
    let likelihood = fit(&samples)?;
    assert_eq!(
        likelihood,
        Likelihood::fit(&autoencoder, &points, None, &settings, &mut rng())?
    );
    assert!(fit(&samples.narrow(0, 0, 0)?).is_err());

    let mut prior = RobustPrior(Synthesiser::new(&likelihood, &settings, &Device::Cpu)?);
    let batch = points.gather(&Vec::from_iter(0..20), GRID, &Device::Cpu)?;
    let synthetic = prior
        .0
        .synthesise_around(&own, &batch.flatten_from(1)?, &mut rng())?;
    let built_in = prior.0.synthesise(&autoencoder, &batch, &mut rng())?;
    assert_eq!(rows(&synthetic.outliers), rows(&built_in.outliers));

    let networks = [autoencoder.encoder(), autoencoder.decoder()];
    let mut expected = networks.map(|network| Gradient::zeros_like(network.parameters()).unwrap());
    let draws = Tensor::new(prior.draw(20, &mut rng()), &Device::Cpu)?;
    prior.apply(&autoencoder, &batch, &draws, expected.each_mut())?;
    let gradients = prior.loss(&own, &synthetic)?.backward()?;
    for (network, expected) in networks.into_iter().zip(expected) {
        let found = gradients
            .get(network.parameters())
            .unwrap()
            .to_vec1::<f32>()?;
        let length = distance(&found, &vec![0.0; found.len()]);
        assert!(distance(&found, &expected.values()?) < 1e-3 * length);
    }

    let attacking = RobustSettings {
        attack_weight: 1.0,
        ..settings
    };
    prior.0 = Synthesiser::new(&likelihood, &attacking, &Device::Cpu)?;
    assert!(prior.loss(&own, &synthetic).is_err());
    Ok(())
}
