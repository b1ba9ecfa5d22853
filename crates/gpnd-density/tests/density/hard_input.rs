use std::fmt::Debug;

use gpnd_density::{
    Error, GaussianMixture, GeneralizedGaussian, Histogram, MixtureOptions, ResidualDensity,
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{gaussian_noise, rng};

fn mixture(samples: &[f64], dim: usize) -> Result<GaussianMixture, Error> {
    GaussianMixture::fit(samples, dim, &MixtureOptions::default(), &mut rng(0))
}

const EXTREMES: [f64; 6] = [0.0, 5e-324, 1.0, 1e160, f64::MAX, f64::MIN];

proptest! {
    #[test]
    fn degenerate_samples_give_finite_densities(
        rows in vec([-2..3, -2..3, 0..1], 2..12),
        unit in select(vec![0.0, 1e-300, 1e-9, 1.0, 1e49]),
        shift in select(vec![0.0, 0.1, 3e49]),
        point in vec(select(EXTREMES.to_vec()), 3),
    ) {
        let samples: Vec<_> = rows.as_flattened().iter().map(|&x| f64::from(x) * unit + shift).collect();
        let radii: Vec<_> = samples.iter().map(|x| x.abs()).collect();
        let mixture = mixture(&samples, 3)?;
        prop_assert!(mixture.log_density(&point)?.is_finite());
        prop_assert!((mixture.responsibilities(&point)?.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        prop_assert!(GeneralizedGaussian::fit(&samples, 3)?.log_density(&point)?.is_finite());
        prop_assert!(ResidualDensity::fit(&radii, 30, 1008.0)?.log_density(point[0].abs()).is_finite());
    }
}

#[test]
fn far_points_keep_their_order() {
    let samples = gaussian_noise(200, 7);
    let independent = GeneralizedGaussian::fit(&samples, 2).unwrap();
    let mixture = mixture(&samples, 2).unwrap();
    let residual = ResidualDensity::fit(&[0.1, 0.2, 0.4], 30, 5.0).unwrap();
    let distances = || (1..=308).map(|power| 10f64.powi(power));
    let falls = |at: &dyn Fn(f64) -> f64| {
        distances()
            .map(at)
            .is_sorted_by(|near, far| near > far && far.is_finite())
    };
    assert!(falls(&|x| independent.log_density(&[x, -x]).unwrap()));
    assert!(falls(&|x| mixture.log_density(&[x, -x]).unwrap()));
    assert!(falls(&|x| residual.log_density(x)));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let cases: [(&[f64], usize, &str); 7] = [
        (&[], 2, "too few samples: got 0, need at least 2"),
        (&[1.0, 2.0], 2, "too few samples: got 1, need at least 2"),
        (&[1.0, 2.0], 0, "too few dimensions: got 0, need at least 1"),
        (
            &[1.0; 5],
            2,
            "5 values do not make whole samples of dimension 2",
        ),
        (
            &[1.0, f64::NAN],
            1,
            "samples: value 1 is NaN, but must be finite",
        ),
        (
            &[f64::INFINITY, 1.0],
            1,
            "samples: value 0 is inf, but must be finite",
        ),
        (
            &[1.0, 1e60],
            1,
            "samples: 1e60 is not between -1e50 and 1e50",
        ),
    ];
    for (samples, dim, message) in cases {
        assert_eq!(
            GeneralizedGaussian::fit(samples, dim)
                .unwrap_err()
                .to_string(),
            message
        );
        assert_eq!(mixture(samples, dim).unwrap_err().to_string(), message);
    }
    for (radii, bins) in [
        (&[][..], 30),
        (&[1.0, -1.0], 30),
        (&[1.0, f64::NAN], 30),
        (&[1.0, 2.0], 0),
    ] {
        assert!(Histogram::fit(radii, bins).is_err());
    }
    for (components, ridge) in [(0, 0.1), (1, 0.0), (1, f64::NAN)] {
        let options = MixtureOptions {
            components,
            ridge,
            ..Default::default()
        };
        assert!(GaussianMixture::fit(&[1.0, 2.0], 1, &options, &mut rng(0)).is_err());
    }
    let mixture = mixture(&[1.0, 2.0], 1).unwrap();
    let independent = GeneralizedGaussian::fit(&[1.0, 2.0], 1).unwrap();
    assert!(matches!(
        mixture.log_density(&[]),
        Err(Error::WrongLength { .. })
    ));
    assert!(matches!(
        independent.log_density(&[f64::NAN]),
        Err(Error::NotFinite { .. })
    ));
}

/// Checks that `fitted` survives JSON, and that each replacement at a JSON pointer is refused.
fn assert_guarded<T: Serialize + DeserializeOwned + PartialEq + Debug>(
    fitted: T,
    damage: &[(&str, Value)],
) {
    let text = serde_json::to_string(&fitted).unwrap();
    assert_eq!(serde_json::from_str::<T>(&text).unwrap(), fitted);
    for (pointer, replacement) in damage {
        let mut stored: Value = serde_json::from_str(&text).unwrap();
        *stored.pointer_mut(pointer).unwrap() = replacement.clone();
        assert!(
            serde_json::from_value::<T>(stored).is_err(),
            "{pointer} = {replacement} was accepted"
        );
    }
}

#[test]
fn stored_parameters_round_trip_and_damaged_ones_are_refused() {
    let samples = gaussian_noise(200, 8);
    assert_guarded(
        GeneralizedGaussian::fit(&samples, 2).unwrap(),
        &[
            ("/shapes/0", json!(0)),
            ("/shapes", json!([2])),
            ("/log_scales/1", json!(-1e308)),
            ("/locations/0", json!(1e308)),
        ],
    );
    assert_guarded(
        mixture(&samples, 2).unwrap(),
        &[
            ("/components", json!([])),
            ("/components/0/log_weight", json!(0)),
            ("/components/0/mean", json!([0])),
            ("/components/0/whitening/0", json!(0)),
            ("/components/0/whitening/1", json!(1)),
            ("/components/0/whitening/2", json!(1e308)),
        ],
    );
    assert_guarded(
        ResidualDensity::fit(&[1.0, 2.0, 2.5], 30, 4.5).unwrap(),
        &[
            ("/dimension", json!(0.5)),
            ("/histogram/log_counts", json!([])),
            ("/histogram/log_counts/3", json!(1000)),
            ("/histogram/bin_width", json!(0)),
            ("/histogram/tail_length", json!(-1)),
            ("/histogram/first_centre", json!(-5)),
        ],
    );
}
