use gpnd_density::GeneralizedGaussian;

use crate::assert_close;

#[test]
fn log_density_matches_scipy() {
    // gennorm.logpdf([0.3, -2], [1.5, 4], [1, -1], [2, 0.5]).sum()
    let density = GeneralizedGaussian::new(
        vec![1.0, -1.0],
        vec![2f64.ln(), 0.5f64.ln()],
        vec![1.5, 4.0],
    )
    .unwrap();
    assert_close(
        density.log_density(&[0.3, -2.0]).unwrap(),
        -17.392770484145924,
        1e-12,
    );
}

/// Evenly spread values with logistic, skewed and very heavy tails.
fn three_columns() -> Vec<[f64; 3]> {
    let row = |i: f64| {
        let u = (i * 0.6180339887498949 + 0.3) % 1.0;
        let logit = (u / (1.0 - u)).ln();
        [
            logit,
            u.sqrt() + (i * 0.41421356237309515) % 1.0,
            logit * logit.abs().sqrt(),
        ]
    };
    (0..400).map(f64::from).map(row).collect()
}

#[test]
fn fit_matches_scipy_in_any_units() {
    // gennorm.fit(column), with fmin(xtol=1e-10, ftol=1e-12) as the optimizer.
    let expected = [
        (1.415638, -0.018046, 2.018730),
        (2.960101, 1.155781, 0.614129),
        (0.569870, -0.000455, 0.572134),
    ];
    for unit in [1.0, 1e-6, 1e40] {
        let samples: Vec<_> = three_columns()
            .as_flattened()
            .iter()
            .map(|x| x * unit)
            .collect();
        let fitted = GeneralizedGaussian::fit(&samples, 3).unwrap();
        for (axis, (shape, location, scale)) in expected.into_iter().enumerate() {
            assert_close(fitted.shapes()[axis], shape, 2e-3);
            assert_close(fitted.locations()[axis] / unit, location, 2e-3);
            assert_close(fitted.log_scales()[axis].exp() / unit, scale, 5e-3);
        }
    }
}

#[test]
fn two_samples_reach_the_shape_bound_and_a_constant_coordinate_the_floor() {
    let fitted = GeneralizedGaussian::fit(&[1.0, 7.0, 5.0, 7.0], 2).unwrap();
    assert_eq!(fitted.locations(), [3.0, 7.0]);
    assert_close(fitted.shapes()[0], *GeneralizedGaussian::SHAPES.end(), 1e-3);
    // The mean absolute deviations are 2 and 0, which average 1.
    assert_close(
        fitted.log_scales()[1].exp(),
        GeneralizedGaussian::MIN_RELATIVE_SCALE,
        1e-12,
    );
}
