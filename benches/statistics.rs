//! The density and metric functions.

use criterion::Criterion;
use gpnd_core::calibrate::Calibration;
use gpnd_core::density::{GaussianMixture, GeneralizedGaussian, MixtureOptions, ResidualDensity};
use gpnd_core::metrics::{Class, Ranking};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use std::hint::black_box;

const SAMPLES: usize = 5_000;
const LATENT: usize = 16;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let values: Vec<f64> = (0..SAMPLES * LATENT)
        .map(|_| rng.random::<f64>() + rng.random::<f64>())
        .collect();
    densities(&mut criterion, &values);
    metrics(&mut criterion, &values);
    criterion.final_summary();
}

fn densities(criterion: &mut Criterion, values: &[f64]) {
    let (code, radii) = (&values[..LATENT], &values[..SAMPLES]);
    let generalized = || GeneralizedGaussian::fit(values, LATENT).unwrap();
    let mixture = || {
        GaussianMixture::fit(
            values,
            LATENT,
            &MixtureOptions::default(),
            &mut ChaCha8Rng::seed_from_u64(1),
        )
        .unwrap()
    };
    let residual = || ResidualDensity::fit(radii, 30, 1008.0).unwrap();
    let mut group = criterion.benchmark_group("density");
    group.bench_function("generalized_gaussian/fit", |bencher| {
        bencher.iter(generalized)
    });
    group.bench_function("mixture/fit", |bencher| bencher.iter(mixture));
    group.bench_function("residual/fit", |bencher| bencher.iter(residual));

    let (generalized, mixture, residual) = (generalized(), mixture(), residual());
    let calibration = Calibration::new(radii.to_vec()).unwrap();
    group.bench_function("generalized_gaussian/one", |bencher| {
        bencher.iter(|| generalized.log_density(black_box(code)))
    });
    group.bench_function("mixture/one", |bencher| {
        bencher.iter(|| mixture.log_density(black_box(code)))
    });
    group.bench_function("residual/one", |bencher| {
        bencher.iter(|| residual.log_density(black_box(1.2)))
    });
    group.bench_function("p_value/one", |bencher| {
        bencher.iter(|| calibration.p_value(black_box(1.2)))
    });
}

fn metrics(criterion: &mut Criterion, scores: &[f64]) {
    let is_novel: Vec<bool> = (0..scores.len()).map(|index| index % 3 == 0).collect();
    let rank = || Ranking::new(scores, &is_novel).unwrap();
    let ranking = rank();
    let mut group = criterion.benchmark_group("metrics");
    group.bench_function("ranking", |bencher| bencher.iter(rank));
    group.bench_function("auroc", |bencher| {
        bencher.iter(|| black_box(&ranking).auroc())
    });
    group.bench_function("aupr_out", |bencher| {
        bencher.iter(|| black_box(&ranking).aupr_out())
    });
    group.bench_function("best_f1", |bencher| {
        bencher.iter(|| black_box(&ranking).best_f1(Class::Normal))
    });
}
