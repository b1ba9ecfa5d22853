//! The networks' shapes, and what each loss does to a run.

use candle_core::{Device, Tensor};
use gpnd_kernels::{Grid, Mode, Sigmoid};
use gpnd_manifold::{
    Blueprint, Domain, Error, IsometryScale, Settings, Stretch, Trained, Trainer, Weights,
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use std::collections::HashMap;

const BLUEPRINT: Blueprint = Blueprint::new(
    Grid {
        height: 8,
        width: 8,
        channels: 1,
    },
    Domain::Unit,
    8,
    2,
);

/// A soft spot at a random place: a manifold of dimension two.
fn spots() -> Vec<[f32; 64]> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let spot = |_| {
        let [x, y] = [(); 2].map(|()| rng.random_range(2.0..5.0));
        std::array::from_fn(|i| {
            (-(((i % 8) as f32 - x).powi(2) + ((i / 8) as f32 - y).powi(2)) / 3.0).exp()
        })
    };
    (0..256).map(spot).collect()
}

fn trainer(blueprint: &Blueprint, settings: Settings, seed: u64) -> gpnd_manifold::Result<Trainer> {
    Trainer::new(blueprint, settings, seed, &Device::Cpu)
}

fn complete(mut trainer: Trainer) -> Trained {
    let spots = spots();
    let data = trainer.load(&spots).unwrap();
    while trainer.advance(&data).unwrap().is_some() {}
    trainer.finish(&data).unwrap()
}

fn train(change: impl FnOnce(&mut Weights)) -> Trained {
    let mut settings = Settings {
        isometry_scale: IsometryScale::Unit,
        betas: [0.5, 0.999],
        ..Settings::plain(150)
    };
    change(&mut settings.weights);
    complete(trainer(&BLUEPRINT, settings, 1).unwrap())
}

fn codes_and_projections(trained: &Trained) -> (Vec<f32>, Vec<f32>) {
    let (mut codes, mut projections) = (vec![0.0; 256 * 2], vec![0.0; 256 * 64]);
    trained
        .autoencoder
        .freeze()
        .unwrap()
        .project(spots().as_flattened(), &mut codes, &mut projections)
        .unwrap();
    (codes, projections)
}

fn mean_square(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len() as f32;
    values.map(|value| value * value).sum::<f32>() / count
}

#[test]
fn at_32_pixels_the_networks_are_the_published_ones() {
    let blueprint = Blueprint {
        input: Grid {
            height: 32,
            width: 32,
            channels: 3,
        },
        width: 128,
        latent: 16,
        ..BLUEPRINT
    };
    let describe = |architecture: gpnd_manifold::Result<gpnd_kernels::Architecture>| -> Vec<_> {
        architecture
            .unwrap()
            .layers()
            .iter()
            .map(|layer| (layer.channels, layer.batch_norm))
            .collect()
    };
    assert_eq!(
        describe(blueprint.encoder()),
        [(128, false), (256, true), (512, true), (16, false)]
    );
    assert_eq!(
        describe(blueprint.decoder()),
        [(256, true), (256, true), (128, true), (3, false)]
    );
    assert_eq!(
        describe(blueprint.sample_discriminator()),
        [(64, false), (256, true), (512, true), (1, false)]
    );
    assert_eq!(
        describe(blueprint.latent_discriminator()),
        [(128, false), (128, false), (1, false)]
    );
}

#[test]
fn every_loss_runs_at_any_image_size() {
    for (height, width, channels) in [
        (1, 2, 1),
        (1, 40, 3),
        (3, 3, 1),
        (2, 50, 1),
        (7, 9, 3),
        (28, 28, 1),
        (65, 23, 4),
    ] {
        let input = Grid {
            height,
            width,
            channels,
        };
        let blueprint = Blueprint {
            input,
            width: 3,
            latent: 1,
            ..BLUEPRINT
        };
        let mut trainer = trainer(
            &blueprint,
            Settings {
                critic: true,
                ..Settings::paper()
            },
            0,
        )
        .unwrap();
        let batch = Tensor::arange(0f32, 2.0 * input.size() as f32, &Device::Cpu)
            .unwrap()
            .sin()
            .unwrap()
            .abs()
            .unwrap();
        let losses = trainer
            .step(&batch.reshape(&input.batch(2)).unwrap(), &[], 0.002)
            .unwrap();
        assert!(
            losses.named().iter().all(|&(name, loss)| [
                "added",
                "prior",
                "orthogonality",
                "classification"
            ]
            .contains(&name)
                || loss > 0.0),
            "{losses:?}"
        );
    }
}

#[test]
fn reconstruction_finds_the_manifold_and_the_isometry_losses_bring_it_nearer_an_isometry() {
    let [plain, isometric] = [0.0, 0.05].map(|weight| train(|weights| weights.isometry = weight));
    let projections = codes_and_projections(&plain).1;
    let error = mean_square(
        spots()
            .as_flattened()
            .iter()
            .zip(projections)
            .map(|(a, b)| a - b),
    );
    let spots = spots();
    let mean_image: [f32; 64] =
        std::array::from_fn(|pixel| spots.iter().map(|spot| spot[pixel]).sum::<f32>() / 256.0);
    let variance = mean_square(
        spots
            .as_flattened()
            .iter()
            .enumerate()
            .map(|(i, value)| value - mean_image[i % 64]),
    );
    assert!(error < 0.2 * variance, "{error} of {variance}");

    let [plain, isometric] = [plain, isometric].map(|trained| {
        trained
            .autoencoder
            .stretch(&spots, &mut ChaCha8Rng::seed_from_u64(0))
            .unwrap()
    });
    // The mean of (|J u| - 1)^2.
    let distance =
        |stretch: Stretch| (stretch.mean - 1.0).powi(2) + (stretch.mean * stretch.spread).powi(2);
    assert!(
        distance(isometric) < distance(plain) / 5.0,
        "{isometric:?}, {plain:?}"
    );
}

#[test]
fn the_weight_of_dx_counts_only_in_a_joint_update() {
    let change = |joint_update| {
        let [light, heavy] = [1.0 / 64.0, 64.0].map(|weight| {
            let mut settings = Settings {
                joint_update,
                ..Settings::plain(1)
            };
            settings.weights.sample_adversary = weight;
            codes_and_projections(&complete(trainer(&BLUEPRINT, settings, 1).unwrap())).1
        });
        let changes = light.iter().zip(heavy).map(|(a, b)| (a - b).abs());
        changes.sum::<f32>() / light.len() as f32
    };
    // Adam's steps do not depend on the scale of a loss that it has to itself.
    let [apart, joint] = [false, true].map(change);
    assert!(joint > 20.0 * apart, "{apart}, {joint}");
}

#[test]
fn the_isometry_losses_make_the_decoder_stretch_every_direction_alike() {
    // A piece of a cylinder, which has an exact isometry.
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let point = |_| {
        let [angle, height] = [(); 2].map(|()| rng.random_range(-1f32..1.0));
        [2.0 * angle.sin(), 2.0 * angle.cos() - 1.7, 0.4 * height]
    };
    let points: Vec<[f32; 3]> = (0..256).map(point).collect();
    let spread = |weight, seed| {
        let mut settings = Settings::plain(150);
        settings.weights.isometry = weight;
        let blueprint = Blueprint::new(Grid::vector(3), Domain::Real, 8, 2);
        let mut trainer = trainer(&blueprint, settings, seed).unwrap();
        let data = trainer.load(&points).unwrap();
        while trainer.advance(&data).unwrap().is_some() {}
        let autoencoder = trainer.finish(&data).unwrap().autoencoder;
        let stretch = autoencoder.stretch(&points, &mut ChaCha8Rng::seed_from_u64(0));
        stretch.unwrap().spread
    };
    // The limit holds for other seeds, and so for other rounding: single seeds give 0.14 to 0.39
    // without the losses, and 0.05 to 0.11 with them.
    let [plain, isometric] =
        [0.0, 1.0].map(|weight| (0..3).map(|seed| spread(weight, seed)).sum::<f64>() / 3.0);
    assert!(isometric < 0.12 && plain > 0.12, "{isometric}, {plain}");
}

#[test]
fn the_latent_adversary_draws_the_codes_toward_the_prior() {
    let [plain, adversarial] = [0.0, 0.3].map(|weight| {
        let codes = codes_and_projections(&train(|weights| weights.latent_adversary = weight)).0;
        (mean_square(codes.into_iter()) - 1.0).abs()
    });
    assert!(
        adversarial < 0.25 && adversarial < plain / 2.0,
        "{adversarial}, {plain}"
    );
}

#[test]
fn the_sample_adversary_alone_teaches_the_decoder_the_look_of_the_data() {
    let mut trainer = trainer(
        &BLUEPRINT,
        Settings {
            epochs: 60,
            ..Settings::paper()
        },
        1,
    )
    .unwrap();
    // Cancels the reconstruction loss, whose weight is 2.
    trainer.add_term(Box::new(|batch, _, outputs| {
        let logits = (outputs * 2.0)?;
        ((&logits * batch)? - (logits.exp()? + 1.0)?.log()?)?.mean_all()? * 2.0
    }));
    let decoder = complete(trainer).autoencoder.decoder().clone();
    let codes = Tensor::arange(0f32, 128.0, &Device::Cpu)
        .unwrap()
        .sin()
        .unwrap()
        .reshape((64, 1, 1, 2))
        .unwrap();
    let mut made: Vec<f32> = decoder
        .forward(&codes, Mode::Eval)
        .unwrap()
        .output()
        .flatten_all()
        .unwrap()
        .to_vec1()
        .unwrap();
    Sigmoid::TANH.apply(&mut made);
    let mean_of = |pixel: usize| made.chunks(64).map(|image| image[pixel]).sum::<f32>() / 64.0;
    // Untrained, every pixel is one half.
    assert!(
        mean_of(0) < 0.1 && mean_of(27) > 0.3,
        "corner {}, centre {}",
        mean_of(0),
        mean_of(27)
    );
}

#[test]
fn an_added_term_is_minimised_too() {
    let mut trainer = trainer(&BLUEPRINT, Settings::plain(60), 1).unwrap();
    trainer.add_term(Box::new(|_, codes, _| (codes - 3.0)?.sqr()?.mean_all()));
    let codes = codes_and_projections(&complete(trainer)).0;
    assert!(mean_square(codes.into_iter().map(|code| code - 3.0)) < 0.1);
}

#[test]
fn the_critic_tells_stretched_spots_from_round_ones() {
    let trained = complete(
        trainer(
            &BLUEPRINT,
            Settings {
                critic: true,
                ..Settings::plain(100)
            },
            1,
        )
        .unwrap(),
    );
    let spot = |stretch: f32| {
        (0..64).map(move |i| {
            (-((((i % 8) as f32 - 3.5) / stretch).powi(2) + ((i / 8) as f32 - 3.5).powi(2)) / 3.0)
                .exp()
        })
    };
    let odds = [1.0, 1.4].map(|stretch| {
        let image = Tensor::from_iter(spot(stretch), &Device::Cpu)
            .unwrap()
            .reshape((1, 8, 8, 1))
            .unwrap();
        let logits = trained
            .critic
            .as_ref()
            .unwrap()
            .network()
            .infer(&image)
            .unwrap();
        gpnd_manifold::Critic::log_odds(&logits.flatten_all().unwrap().to_vec1().unwrap())
    });
    assert!(odds[1] > odds[0] + 1.0, "{odds:?}");
}

#[test]
fn a_restored_trainer_ends_where_an_unbroken_one_does() {
    let settings = Settings {
        epochs: 4,
        critic: true,
        input_noise: 0.1,
        ..Settings::paper()
    };
    let new = || trainer(&BLUEPRINT, settings.clone(), 5).unwrap();
    let mut broken = new();
    for _ in 0..3 {
        broken.advance(&broken.load(&spots()).unwrap()).unwrap();
    }
    let mut state: HashMap<_, _> = broken.state().unwrap().into_iter().collect();
    let [restored, unbroken] =
        [new().restore(3, |name| state.remove(name)).unwrap(), new()].map(|trainer| {
            complete(trainer)
                .networks()
                .map(|(_, network)| network.parameters().to_vec1::<f32>().unwrap())
                .collect::<Vec<_>>()
        });
    assert_eq!(restored, unbroken);
    assert!(new().restore(3, |_| None).is_err());
}

#[test]
fn unusable_samples_are_refused() {
    let mut trainer = trainer(&BLUEPRINT, Settings::plain(1), 0).unwrap();
    let mut advance =
        |samples: &dyn gpnd_manifold::Samples| trainer.advance(&trainer.load(samples)?);
    assert!(matches!(
        advance(&spots()[..1].to_vec()),
        Err(Error::TooFewSamples(1))
    ));
    assert!(matches!(
        advance(&vec![[0.0; 3]; 9]),
        Err(Error::SampleSize { .. })
    ));
    assert!(matches!(
        advance(&vec![([0.0; 64], 1); 9]),
        Err(Error::InvalidSetting { .. })
    ));
    assert!(matches!(
        advance(&vec![[f32::NAN; 64]; 9]),
        Err(Error::Diverged { iteration: 1, .. })
    ));
}
