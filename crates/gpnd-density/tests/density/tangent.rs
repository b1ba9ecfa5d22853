//! The classic score's term along the manifold, where the density is known exactly.

use super::*;
use gpnd_density::{GeneralizedGaussian, Tangent};
use std::f64::consts::TAU;

/// Two orthonormal vectors that span a plane in four dimensions, and one orthogonal to it.
const PLANE: [[f64; 4]; 2] = [[0.5, 0.5, 0.5, 0.5], [0.5, -0.5, 0.5, -0.5]];
const NORMAL: [f64; 4] = [0.5, 0.5, -0.5, -0.5];

fn in_plane([a, b]: [f64; 2]) -> [f64; 4] {
    std::array::from_fn(|i| a * PLANE[0][i] + b * PLANE[1][i])
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The squared length of the part of `vector` that is orthogonal to the tangent space.
fn squared_length_off(jacobian: &[f64], vector: &[f64]) -> f64 {
    let tangent = Tangent::of(jacobian, vector.len()).unwrap();
    let axes = jacobian.chunks(vector.len());
    let products: Vec<f64> = axes.map(|axis| dot(axis, vector)).collect();
    dot(vector, vector) - tangent.squared_length_along(&products).unwrap()
}

#[test]
fn on_a_linear_gaussian_model_either_jacobian_gives_the_exact_density() {
    // In the plane's coordinates, x = A z for z ~ N(0, I) and A = [[2, 1], [0, 3]].
    let decoder = [in_plane([2.0, 0.0]), in_plane([1.0, 3.0])].concat();
    let encoder = [in_plane([0.5, -1.0 / 6.0]), in_plane([0.0, 1.0 / 3.0])].concat();
    let prior =
        GeneralizedGaussian::new(vec![0.0; 2], vec![2f64.sqrt().ln(); 2], vec![2.0; 2]).unwrap();
    for draw in gaussian_noise(30, 1).chunks(3) {
        let (u, v) = (3.0 * draw[0], 3.0 * draw[1]);
        let sample: Vec<f64> = (0..4)
            .map(|i| in_plane([u, v])[i] + draw[2] * NORMAL[i])
            .collect();
        // The covariance is [[5, 3], [3, 9]], whose determinant is 36.
        let exact = -(TAU * 6.0).ln() - (9.0 * u * u - 6.0 * u * v + 5.0 * v * v) / 72.0;

        let code: Vec<f64> = encoder.chunks(4).map(|row| dot(row, &sample)).collect();
        for (jacobian, sign) in [(&decoder, -1.0), (&encoder, 1.0)] {
            let tangent = Tangent::of(jacobian, 4).unwrap();
            assert_close(
                prior.log_density(&code).unwrap() + sign * tangent.log_volume(),
                exact,
                1e-10,
            );
            let off = squared_length_off(jacobian, &sample);
            assert_close(off, draw[2].powi(2), 1e-10);
        }
    }
}

#[test]
fn on_a_cylinder_the_classic_and_the_jacobian_free_terms_agree() {
    // f(z) = (cos z0, sin z0, z1) is an isometry, and its nearest point lies along the radius.
    for draw in gaussian_noise(20, 2).chunks(2) {
        let ((sin, cos), off) = (draw[0].sin_cos(), 0.1 * draw[1]);
        let jacobian = [-sin, cos, 0.0, 0.0, 0.0, 1.0];
        let tangent = Tangent::of(&jacobian, 3).unwrap();
        assert_close(tangent.log_volume(), 0.0, 1e-12);
        let rest = squared_length_off(&jacobian, &[off * cos, off * sin, 0.0]);
        assert_close(rest.sqrt(), off.abs(), 1e-12);
    }
}

#[test]
fn a_rank_deficient_jacobian_has_a_smaller_space_and_a_finite_volume() {
    let twice = [in_plane([3.0, 0.0]), in_plane([4.0, 0.0])].concat();
    let tangent = Tangent::of(&twice, 4).unwrap();
    assert_eq!(tangent.rank(), 1);
    assert_close(tangent.log_volume(), (5.0 * 5e-5f64).ln(), 1e-10);
    let rest = squared_length_off(&twice, &in_plane([1.0, 2.0]));
    assert_close(rest, 4.0, 1e-10);

    let flat = Tangent::of(&[0.0; 8], 4).unwrap();
    assert!(flat.rank() == 0 && flat.log_volume().is_finite());
    assert_eq!(squared_length_off(&[0.0; 8], &NORMAL), 1.0);
    assert!(Tangent::of(&[f64::NAN; 8], 4).is_err() && Tangent::of(&[], 0).is_err());
}
