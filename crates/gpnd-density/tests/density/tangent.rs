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
            let off = tangent.orthogonal_part(jacobian, &sample).unwrap();
            (0..4).for_each(|i| assert_close(off[i], draw[2] * NORMAL[i], 1e-10));
            let products: Vec<f64> = jacobian
                .chunks(4)
                .map(|vector| dot(vector, &sample))
                .collect();
            assert_close(
                tangent.squared_length_along(&products).unwrap(),
                u * u + v * v,
                1e-10,
            );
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
        let rest = tangent
            .orthogonal_part(&jacobian, &[off * cos, off * sin, 0.0])
            .unwrap();
        assert_close(dot(&rest, &rest).sqrt(), off.abs(), 1e-12);
    }
}

#[test]
fn a_rank_deficient_jacobian_has_a_smaller_basis_and_a_finite_volume() {
    let twice = [in_plane([3.0, 0.0]), in_plane([4.0, 0.0])].concat();
    let tangent = Tangent::of(&twice, 4).unwrap();
    assert_eq!(
        (tangent.rank(), tangent.basis(&twice).unwrap().len()),
        (1, 4)
    );
    assert_close(tangent.log_volume(), (5.0 * 5e-5f64).ln(), 1e-10);
    let rest = tangent
        .orthogonal_part(&twice, &in_plane([1.0, 2.0]))
        .unwrap();
    assert_close(dot(&rest, &rest), 4.0, 1e-10);

    let flat = Tangent::of(&[0.0; 8], 4).unwrap();
    assert!(flat.rank() == 0 && flat.log_volume().is_finite());
    assert_eq!(flat.orthogonal_part(&[0.0; 8], &NORMAL).unwrap(), NORMAL);
    assert!(Tangent::of(&[f64::NAN; 8], 4).is_err() && Tangent::of(&[], 0).is_err());
}
