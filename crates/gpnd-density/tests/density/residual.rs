use std::f64::consts::{PI, TAU};

use gpnd_density::{Histogram, ResidualDensity, log_sphere_area};

use crate::{assert_close, gaussian_noise};

fn gaussian_radii(dim: usize, count: usize) -> Vec<f64> {
    let length = |point: &[f64]| point.iter().map(|x| x * x).sum::<f64>().sqrt();
    gaussian_noise(dim * count, 5)
        .chunks(dim)
        .map(length)
        .collect()
}

/// The midpoint rule from 0 to 40.
fn integrate(function: impl Fn(f64) -> f64) -> f64 {
    (0..400_000)
        .map(|step| function((f64::from(step) + 0.5) * 1e-4) * 1e-4)
        .sum()
}

#[test]
fn sphere_areas_match_closed_forms() {
    assert_close(log_sphere_area(1.0, 0.0).exp(), 2.0, 1e-12);
    assert_close(log_sphere_area(2.0, 3.0).exp(), TAU * 3.0, 1e-12);
    assert_close(log_sphere_area(3.0, 3.0).exp(), 4.0 * PI * 9.0, 1e-12);
    // Two more dimensions multiply the area by 2 π r^2 / d.
    for dimension in [2.5, 1008.0] {
        let ratio = log_sphere_area(dimension + 2.0, 3.0) - log_sphere_area(dimension, 3.0);
        assert_close(ratio.exp(), TAU * 9.0 / dimension, 1e-9);
    }
    assert!(log_sphere_area(0.0, 1.0).is_nan() && log_sphere_area(1.0, -1.0).is_nan());
}

#[test]
fn histogram_integrates_to_one() {
    for radii in [
        gaussian_radii(1, 500),
        gaussian_radii(30, 500),
        vec![0.0, 2.0],
        vec![3.0, 3.1, 5.0],
    ] {
        for bins in [1, 30] {
            let histogram = Histogram::fit(&radii, bins).unwrap();
            assert_close(
                integrate(|radius| histogram.log_density(radius).exp()),
                1.0,
                1e-5,
            );
        }
    }
}

#[test]
fn residual_density_integrates_to_one_in_low_dimensions() {
    for (dim, unit_area) in [(1, 2.0), (2, TAU), (3, 4.0 * PI)] {
        let density = ResidualDensity::fit(&gaussian_radii(dim, 500), 30, dim as f64).unwrap();
        let shell = |radius: f64| {
            density.log_density(radius).exp() * unit_area * radius.powi(dim as i32 - 1)
        };
        assert_close(integrate(shell), 1.0, 1e-5);
    }
}

#[test]
fn residual_density_approaches_that_of_gaussian_noise() {
    let density = ResidualDensity::fit(&gaussian_radii(10, 50_000), 30, 10.0).unwrap();
    for radius in [2.0, 2.5, 3.0, 3.5, 4.0] {
        assert_close(
            density.log_density(radius),
            -5.0 * TAU.ln() - radius * radius / 2.0,
            0.06,
        );
    }
}

#[test]
fn histogram_is_continuous_across_empty_bins_and_falls_past_the_last() {
    let histogram = Histogram::fit(&[1.0, 1.0, 1.1, 4.0], 30).unwrap();
    for radius in (0..60_000).map(|step| f64::from(step) * 1e-4) {
        let change = histogram.log_density(radius + 1e-4) - histogram.log_density(radius);
        assert!(
            change.abs() < 3e-3 && (radius < 4.0 || change < 0.0),
            "{change} at {radius}"
        );
    }
    for (bin, log_height) in histogram.log_heights().enumerate() {
        let centre = histogram.first_centre() + bin as f64 * histogram.bin_width();
        assert_close(histogram.log_density(centre), log_height, 1e-9);
    }
    assert!(histogram.log_density(-1.0).is_nan());
}
