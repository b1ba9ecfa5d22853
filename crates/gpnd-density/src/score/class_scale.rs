//! Puts the latent term of every class on one scale.
//!
//! A compact class has a high density all around it, so a novel sample beside it would score lower
//! than the ordinary members of a varied class.

use serde::{Deserialize, Serialize};

use super::Measurement;
use super::term::{median, spread, trust};

/// The latent term of a sample of this class is `factor * -log p(z) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassScale {
    /// Gives the class the spread of all classes together. It is positive.
    pub factor: f64,
    /// Gives it their median.
    pub offset: f64,
}

impl ClassScale {
    /// One for each of `classes`, from the `held_out` samples that the classifier gives to it.
    /// `common_spread` is that of all. A class with few samples stays near the common scale.
    pub(super) fn fit_each(
        classes: usize,
        held_out: &[Measurement],
        common_spread: f64,
    ) -> Vec<Self> {
        let common_median = median(held_out.iter().map(|it| -it.log_density).collect());
        let fit = |class: usize| {
            let is_member = |it: &&Measurement| it.class.is_some_and(|(own, _)| own == class);
            let values =
                Vec::from_iter(held_out.iter().filter(is_member).map(|it| -it.log_density));
            let shift = trust(values.len()) * (median(values.clone()) - common_median);
            let factor = common_spread / spread(values, common_spread);
            Self {
                factor,
                offset: common_median - factor * (common_median + shift),
            }
        };
        (0..classes).map(fit).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_classes_get_one_median_and_spread_and_an_empty_one_is_unchanged() {
        // Uniform on 0 to 10, and on 20 to 60.
        let at = |class: usize, share: f64| [10.0 * share, 20.0 + 40.0 * share][class];
        let held_out = Vec::from_iter((0..20_002).map(|index| Measurement {
            log_density: -at(index % 2, (index / 2) as f64 / 1e4),
            class: Some((index % 2, 0.0)),
            ..Measurement::default()
        }));
        let scales = ClassScale::fit_each(3, &held_out, 16.0);
        for (class, scale) in scales[..2].iter().enumerate() {
            let [low, middle, high] =
                [0.1, 0.5, 0.9].map(|share| scale.factor * at(class, share) + scale.offset);
            assert!((middle - 20.0).abs() < 0.1 && (high - low - 16.0).abs() < 0.1);
        }
        assert_eq!((scales[2].factor, scales[2].offset), (1.0, 0.0));
    }
}
