use std::f64::consts::TAU;

use gpnd_density::{Component, GaussianMixture, MixtureOptions};

use crate::{assert_close, gaussian_noise, rng};

/// Weights 1/4 and 3/4, with covariances [[2, 1], [1, 1]] and [[1/4, 0], [0, 4]].
fn known_mixture() -> GaussianMixture {
    let root = 0.5f64.sqrt();
    GaussianMixture::new(vec![
        Component::new(
            0.25f64.ln(),
            vec![0.0, 0.0],
            vec![root, 0.0, -root, 2.0 * root],
        )
        .unwrap(),
        Component::new(0.75f64.ln(), vec![1.0, 2.0], vec![2.0, 0.0, 0.0, 0.5]).unwrap(),
    ])
    .unwrap()
}

#[test]
fn log_density_and_responsibilities_match_scipy() {
    // logsumexp and softmax of log(weight) + multivariate_normal.logpdf([0.5, 1], mean, cov)
    let mixture = known_mixture();
    assert_close(
        mixture.log_density(&[0.5, 1.0]).unwrap(),
        -2.4628770664093453,
        1e-12,
    );
    assert_close(
        mixture.responsibilities(&[0.5, 1.0]).unwrap()[0],
        0.25,
        1e-12,
    );
    // At the origin both determinants are 1, and the squared distances are 0 and 5.
    let second = 0.75 * (-2.5f64).exp();
    assert_close(
        mixture.responsibilities(&[0.0, 0.0]).unwrap()[1],
        second / (0.25 + second),
        1e-12,
    );
}

#[test]
fn fit_recovers_overlapping_components_with_and_without_a_warm_up() {
    let noise = gaussian_noise(40_000, 1);
    let draw = |(row, e): (usize, &[f64])| match row % 4 {
        0 => [e[0] + e[1], e[1]],
        _ => [1.0 + 0.5 * e[0], 2.0 + 2.0 * e[1]],
    };
    let samples: Vec<_> = noise.chunks(2).enumerate().flat_map(draw).collect();
    for warm_up_samples in [4000, usize::MAX] {
        let options = MixtureOptions {
            components: 2,
            max_iterations: 300,
            tolerance: 1e-7,
            warm_up_samples,
            ..Default::default()
        };
        let fitted = GaussianMixture::fit(&samples, 2, &options, &mut rng(2)).unwrap();
        let mut found = fitted.components().to_vec();
        found.sort_by(|a, b| a.log_weight().total_cmp(&b.log_weight()));
        for (found, truth) in found.iter().zip(known_mixture().components()) {
            assert_close(found.log_weight(), truth.log_weight(), 0.06);
            let parameters = |of: &Component| [of.mean(), of.whitening()].concat();
            for (found, truth) in parameters(found).into_iter().zip(parameters(truth)) {
                assert_close(found, truth, 0.08);
            }
        }
        assert_eq!(
            GaussianMixture::fit(&samples, 2, &options, &mut rng(2)),
            Ok(fitted)
        );
    }
}

#[test]
fn one_component_whitens_its_samples() {
    // Under the maximum-likelihood covariance the mean squared distance is the dimension.
    for dim in [1, 7, 16, 67] {
        let mut samples = gaussian_noise(301 * dim, 3);
        for index in 1..samples.len() {
            samples[index] += 0.8 * samples[index - 1] + 5.0;
        }
        let options = MixtureOptions {
            components: 1,
            ridge: 1e-10,
            prior_samples: 0.0,
            ..Default::default()
        };
        let fitted = GaussianMixture::fit(&samples, dim, &options, &mut rng(0)).unwrap();
        let peak = fitted.components()[0].log_peak();
        let total: f64 = samples
            .chunks(dim)
            .map(|x| 2.0 * (peak - fitted.log_density(x).unwrap()))
            .sum();
        assert_close(total / 301.0, dim as f64, 1e-5);
    }
}

#[test]
fn a_lone_sample_borrows_the_pooled_variance() {
    let mut samples = gaussian_noise(2000, 4);
    samples.push(200.0);
    let options = MixtureOptions {
        components: 2,
        ridge: 1e-10,
        ..Default::default()
    };
    let fitted = GaussianMixture::fit(&samples, 1, &options, &mut rng(0)).unwrap();
    // One sample with no scatter and four of unit variance give a variance of 0.8.
    let expected = -(2001.0 * (TAU * 0.8).sqrt()).ln();
    assert_close(fitted.log_density(&[200.0]).unwrap(), expected, 0.06);
}

#[test]
fn components_never_outnumber_distinct_samples() {
    let options = MixtureOptions {
        components: usize::MAX,
        ..Default::default()
    };
    let fitted = GaussianMixture::fit(&[1.0, 2.0, 1.0, 2.0, 1.0], 1, &options, &mut rng(0));
    assert_eq!(fitted.unwrap().components().len(), 2);
}
