use std::{f64::consts::LN_2, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::stored::stored;
use crate::{Error, MIN_SCALE, Result, check, minimize::minimize, penalty};

const MAX_ROUNDS: usize = 20;
/// The precision of a fitted shape, and of a location in units of its coordinate's spread.
const TOLERANCE: f64 = 1e-4;

/// Independent coordinates, each with density
/// `shape / (2 scale Γ(1 / shape)) * exp(-(|x - location| / scale)^shape)`.
///
/// Shape 1 is the Laplace distribution, 2 the Gaussian, and larger shapes approach the uniform.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct GeneralizedGaussian {
    locations: Vec<f64>,
    log_scales: Vec<f64>,
    shapes: Vec<f64>,
    #[serde(skip)]
    log_peak: f64,
}

stored!(GeneralizedGaussian, Error, {
    locations: Vec<f64>, log_scales: Vec<f64>, shapes: Vec<f64>
});

impl GeneralizedGaussian {
    /// The shapes allowed. On few samples the likelihood often has no maximum without bounds.
    pub const SHAPES: RangeInclusive<f64> = 0.5..=10.0;
    /// The least fitted scale, as a share of the mean absolute deviation over all coordinates.
    pub const MIN_RELATIVE_SCALE: f64 = 1e-4;

    /// Builds the density from one location, log scale and shape per coordinate.
    ///
    /// # Errors
    /// The lists are empty or differ in length, a location exceeds 1e100 or a log scale 230 in
    /// magnitude, or a shape is outside [`Self::SHAPES`].
    pub fn new(locations: Vec<f64>, log_scales: Vec<f64>, shapes: Vec<f64>) -> Result<Self> {
        check::at_least("locations", locations.len(), 1)?;
        check::length("log_scales", log_scales.len(), locations.len())?;
        check::length("shapes", shapes.len(), locations.len())?;
        check::all_within("locations", &locations, check::PARAMETER)?;
        check::all_within("log_scales", &log_scales, check::LOG_PARAMETER)?;
        check::all_within("shapes", &shapes, Self::SHAPES)?;
        let log_peak = shapes
            .iter()
            .zip(&log_scales)
            .map(|(&shape, &log_scale)| log_peak(log_scale, shape))
            .sum();
        Ok(Self {
            locations,
            log_scales,
            shapes,
            log_peak,
        })
    }

    /// Fits each coordinate of the row-major `samples` by maximum likelihood.
    ///
    /// No scale falls below [`Self::MIN_RELATIVE_SCALE`] or [`MIN_SCALE`], and a coordinate that
    /// varies less than that is taken as Gaussian. Below shape 1 the likelihood has a cusp at
    /// every sample, and the location is a local maximum reached from the median.
    ///
    /// # Errors
    /// There are fewer than two samples, they do not divide into rows of `dim`, or a value is
    /// NaN or beyond [`MAX_SAMPLE`](crate::MAX_SAMPLE).
    pub fn fit(samples: &[f64], dim: usize) -> Result<Self> {
        check::samples(samples, dim)?;
        let columns: Vec<_> = (0..dim)
            .map(|axis| Column::new(samples[axis..].iter().step_by(dim).copied().collect()))
            .collect();
        let mean_spread = columns.iter().map(|column| column.spread).sum::<f64>() / dim as f64;
        let floor = (Self::MIN_RELATIVE_SCALE * mean_spread).max(MIN_SCALE);
        let (locations, log_scales, shapes) =
            columns.iter().map(|column| column.fit(floor)).collect();
        Self::new(locations, log_scales, shapes)
    }

    /// The log density at `point`, always finite. Allocates nothing.
    ///
    /// # Errors
    /// `point` has the wrong length or is not finite.
    pub fn log_density(&self, point: &[f64]) -> Result<f64> {
        check::point(point, self.dim())?;
        let penalties = point.iter().enumerate().map(|(axis, value)| {
            let log_distance = (value - self.locations[axis]).abs().ln() - self.log_scales[axis];
            penalty::from_log(self.shapes[axis] * log_distance)
        });
        Ok(self.log_peak - penalties.sum::<f64>())
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.locations.len()
    }

    /// The centre of each coordinate.
    pub fn locations(&self) -> &[f64] {
        &self.locations
    }

    /// The natural logarithm of each coordinate's scale.
    pub fn log_scales(&self) -> &[f64] {
        &self.log_scales
    }

    /// The exponent of each coordinate.
    pub fn shapes(&self) -> &[f64] {
        &self.shapes
    }

    /// The log density at the centre, which is the normalising term.
    pub fn log_peak(&self) -> f64 {
        self.log_peak
    }
}

fn log_peak(log_scale: f64, shape: f64) -> f64 {
    -LN_2 - log_scale - libm::lgamma(1.0 + 1.0 / shape)
}

/// One coordinate of the samples.
struct Column {
    sorted: Vec<f64>,
    median: f64,
    /// The mean absolute deviation from the median.
    spread: f64,
}

impl Column {
    fn new(mut sorted: Vec<f64>) -> Self {
        sorted.sort_unstable_by(f64::total_cmp);
        let count = sorted.len();
        let median = sorted[(count - 1) / 2].midpoint(sorted[count / 2]);
        let total: f64 = sorted.iter().map(|value| (value - median).abs()).sum();
        let spread = total / count as f64;
        Self {
            sorted,
            median,
            spread,
        }
    }

    /// The location, log scale and shape.
    fn fit(&self, floor: f64) -> (f64, f64, f64) {
        if self.spread <= floor {
            return (self.median, floor.ln(), 2.0);
        }
        // In these units no power overflows, and one tolerance suits all data.
        let standardise = |value: &f64| (value - self.median) / self.spread;
        let values: Vec<_> = self.sorted.iter().map(standardise).collect();
        let span = values[0]..=values[values.len() - 1];
        // The best scale has a closed form, which leaves two variables to search in turn.
        let best_log_scale = |location: f64, shape: f64| {
            let power = |value: &f64| (value - location).abs().powf(shape);
            let total: f64 = values.iter().map(power).sum();
            (shape * total / values.len() as f64).ln() / shape
        };
        let cost = |location, shape| 1.0 / shape - log_peak(best_log_scale(location, shape), shape);

        let (mut location, mut shape) = (0.0, 2.0);
        for _ in 0..MAX_ROUNDS {
            let previous = location;
            let of_shape = |shape| cost(location, shape);
            shape = minimize(of_shape, GeneralizedGaussian::SHAPES, shape, TOLERANCE);
            let of_location = |location| cost(location, shape);
            location = minimize(of_location, span.clone(), location, TOLERANCE);
            if (location - previous).abs() <= 2.0 * TOLERANCE {
                break;
            }
        }
        let log_scale = best_log_scale(location, shape) + self.spread.ln();
        let location = self.median + location * self.spread;
        (location, log_scale.max(floor.ln()), shape)
    }
}
