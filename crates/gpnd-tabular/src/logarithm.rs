//! Positive inputs on a logarithmic scale, where a skewed one is even and a product is a sum.

use serde::{Deserialize, Serialize};

use gpnd_density::quantile;

/// An input with more skewness than this is searched on its logarithmic scale.
const SKEWED: f64 = 2.0;

/// Turns an input into `(asinh((value - zero) / knee) - centre) / scale`. That is a standardised logarithm above
/// the knee, and still has a value for zero and below.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Logarithm {
    /// The input's position.
    pub input: usize,
    /// Its value where its column reads zero.
    pub zero: f32,
    /// Where the scale turns from linear to logarithmic.
    pub knee: f32,
    /// The mean on that scale.
    pub centre: f32,
    /// The standard deviation on that scale.
    pub scale: f32,
    /// Whether neighbours are searched for on this scale.
    pub is_searched: bool,
}

impl Logarithm {
    /// That of an `input` with these `values`, if next to none is below its `zero` and they are more than a flag.
    pub(crate) fn fit(input: usize, values: &[f32], zero: f32) -> Option<Self> {
        // A zero that is rounded to `f32` is off by this much.
        let rounding = 1e-6 * zero.abs();
        let [lowest, median] = [0.0, 0.5].map(|share| {
            quantile(values.iter().map(|&value| f64::from(value - zero)), share) as f32
        });
        // A sensor's offset may give a few zeros or small negatives, which do not set the scale.
        let mut values = values.to_vec();
        let strays = values
            .iter()
            .filter(|&value| value - zero <= rounding)
            .count();
        if strays <= values.len() / 300 && lowest >= -0.1 * median {
            values.retain(|value| value - zero > rounding);
        } else if lowest < -rounding {
            return None;
        }
        let heights = || values.iter().map(|value| value - zero);
        let positive = || heights().filter(|&height| height > rounding).map(f64::from);
        let mut distinct = values.clone();
        distinct.sort_unstable_by(f32::total_cmp);
        distinct.dedup();
        // Far from zero, a logarithm is a straight line.
        if distinct.len() <= 2 || zero < -200.0 {
            return None;
        }
        // Zeros must not lie far from all the other values.
        let knee = if positive().count() < values.len() {
            quantile(positive(), 0.3)
        } else {
            0.1 * quantile(positive(), 0.01)
        };
        let mut logarithm = Self {
            input,
            zero,
            knee: (knee as f32).max(100.0 * rounding),
            centre: 0.0,
            scale: 1.0,
            is_searched: false,
        };
        let [centre, scale, skewness] = moments(values.iter().map(|&value| logarithm.of(value)));
        let [.., plain_skewness] = moments(values.iter().copied());
        (logarithm.centre, logarithm.scale) = (centre as f32, scale as f32);
        logarithm.is_searched = plain_skewness > SKEWED && skewness.abs() < plain_skewness;
        logarithm.is_sound(usize::MAX).then_some(logarithm)
    }

    pub(crate) fn is_sound(&self, dim: usize) -> bool {
        self.input < dim
            && self.zero.is_finite()
            && self.centre.is_finite()
            && [self.knee, self.scale]
                .iter()
                .all(|size| (1e-12..1e12).contains(size))
    }

    pub(crate) fn of(&self, value: f32) -> f32 {
        (libm::asinhf((value - self.zero) / self.knee) - self.centre) / self.scale
    }

    /// The value that has this `logarithm`, and how fast it grows with that.
    pub(crate) fn invert(&self, logarithm: f32) -> [f32; 2] {
        let height = self.knee * libm::sinhf(logarithm * self.scale + self.centre);
        [self.zero + height, self.scale * height.hypot(self.knee)]
    }
}

/// The `rows` of `dim` values, with each input that has one of the `logarithms` on that scale.
pub(crate) fn logged<'a>(
    rows: &[f32],
    dim: usize,
    logarithms: impl IntoIterator<Item = &'a Logarithm>,
) -> Vec<f32> {
    let mut rows = rows.to_vec();
    for logarithm in logarithms {
        rows.iter_mut()
            .skip(logarithm.input)
            .step_by(dim)
            .for_each(|value| *value = logarithm.of(*value));
    }
    rows
}

/// The mean, the standard deviation and the skewness.
fn moments(values: impl ExactSizeIterator<Item = f32> + Clone) -> [f64; 3] {
    let count = values.len() as f64;
    let mean = values.clone().map(f64::from).sum::<f64>() / count;
    let moment = |power| {
        values
            .clone()
            .map(|value| (f64::from(value) - mean).powi(power))
            .sum::<f64>()
            / count
    };
    [mean, moment(2).sqrt(), moment(3) / moment(2).powf(1.5)]
}
