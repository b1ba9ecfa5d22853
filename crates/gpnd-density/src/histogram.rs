use serde::{Deserialize, Serialize};

use crate::stored::stored;
use crate::{Error, MAX_SAMPLE, MIN_SCALE, Result, check, penalty};

/// The density of a radius `r >= 0`: a histogram that is continuous and nowhere zero.
///
/// The log density is linear between bin centres, and outside the first and last centre it falls
/// by one every [`tail_length`](Self::tail_length). The density integrates to one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Histogram {
    first_centre: f64,
    bin_width: f64,
    tail_length: f64,
    log_counts: Vec<f64>,
    #[serde(skip)]
    log_area: f64,
}

stored!(Histogram, Error, {
    first_centre: f64, bin_width: f64, tail_length: f64, log_counts: Vec<f64>
});

impl Histogram {
    /// The most bins that a fit accepts.
    pub const MAX_BINS: usize = 1 << 20;
    /// Added to every bin's count, so that none is empty.
    pub const PSEUDO_COUNT: f64 = 0.5;
    /// The least span of the bins, as a share of the largest radius.
    pub const MIN_RELATIVE_SPAN: f64 = 1e-3;

    fn new(
        first_centre: f64,
        bin_width: f64,
        tail_length: f64,
        log_counts: Vec<f64>,
    ) -> Result<Self> {
        check::at_least("log_counts", log_counts.len(), 3)?;
        check::all_within("log_counts", &log_counts, check::LOG_PARAMETER)?;
        check::within("bin_width", bin_width, check::POSITIVE_PARAMETER)?;
        check::within("tail_length", tail_length, check::POSITIVE_PARAMETER)?;
        // Only the first centre may be negative, which `area` relies on.
        let centres = -bin_width..=check::MAX_PARAMETER;
        check::within("first_centre", first_centre, centres)?;
        let mut histogram = Self {
            first_centre,
            bin_width,
            tail_length,
            log_counts,
            log_area: 0.0,
        };
        histogram.log_area = histogram.area().ln();
        Ok(histogram)
    }

    /// Counts `radii` in `bins` equal bins from the least radius to the greatest.
    ///
    /// An empty bin is added at each end, so that the tails start low and hold little mass. Their
    /// length is the standard deviation of the radii, and at least a bin's width.
    ///
    /// # Errors
    /// There are fewer than two radii, one is NaN or outside 0 to [`MAX_SAMPLE`], or `bins` is
    /// outside 1 to [`Self::MAX_BINS`].
    pub fn fit(radii: &[f64], bins: usize) -> Result<Self> {
        check::at_least("radii", radii.len(), 2)?;
        check::all_within("radii", radii, 0.0..=MAX_SAMPLE)?;
        check::within("bins", bins as f64, 1.0..=Self::MAX_BINS as f64)?;
        let least = radii.iter().copied().fold(f64::INFINITY, f64::min);
        let greatest = radii.iter().copied().fold(0.0, f64::max);
        let span = (greatest - least)
            .max(Self::MIN_RELATIVE_SPAN * greatest)
            .max(MIN_SCALE);
        let start = (least.midpoint(greatest) - span / 2.0).max(0.0);
        let bin_width = span / bins as f64;

        let mut counts = vec![Self::PSEUDO_COUNT; bins + 2];
        for radius in radii {
            counts[1 + (((radius - start) / bin_width) as usize).min(bins - 1)] += 1.0;
        }
        let count = radii.len() as f64;
        let mean = radii.iter().sum::<f64>() / count;
        let squares: f64 = radii.iter().map(|radius| (radius - mean).powi(2)).sum();
        let tail_length = (squares / count).sqrt().max(bin_width);
        let log_counts = counts.into_iter().map(f64::ln).collect();
        Self::new(start - bin_width / 2.0, bin_width, tail_length, log_counts)
    }

    /// The log density at `radius`: finite for every finite `radius >= 0`, and NaN for a
    /// negative or NaN one.
    pub fn log_density(&self, radius: f64) -> f64 {
        if radius >= 0.0 {
            self.log_count_at(radius) - self.log_area
        } else {
            f64::NAN
        }
    }

    /// The derivative of [`Self::log_density`], taken from the right at a centre.
    pub fn slope(&self, radius: f64) -> f64 {
        let position = (radius - self.first_centre) / self.bin_width;
        match self.log_counts.windows(2).nth(position as usize) {
            _ if position < 0.0 => self.tail_length.recip(),
            Some(ends) => (ends[1] - ends[0]) / self.bin_width,
            None => -self.tail_length.recip(),
        }
    }

    /// The centre of the empty bin before the data. It may be negative.
    pub fn first_centre(&self) -> f64 {
        self.first_centre
    }

    /// The centre of the empty bin after the data.
    pub fn last_centre(&self) -> f64 {
        self.first_centre + self.bin_width * (self.log_counts.len() - 1) as f64
    }

    /// The distance between centres.
    pub fn bin_width(&self) -> f64 {
        self.bin_width
    }

    /// The distance over which the log density falls by one outside the bins.
    pub fn tail_length(&self) -> f64 {
        self.tail_length
    }

    /// The log density at each centre, the two added bins included.
    pub fn log_heights(&self) -> impl ExactSizeIterator<Item = f64> {
        self.log_counts
            .iter()
            .map(|log_count| log_count - self.log_area)
    }

    fn log_count_at(&self, radius: f64) -> f64 {
        let last = self.log_counts.len() - 1;
        let position = ((radius - self.first_centre) / self.bin_width).clamp(0.0, last as f64);
        let bin = (position as usize).min(last - 1);
        let (left, right) = (self.log_counts[bin], self.log_counts[bin + 1]);
        let outside = (self.first_centre - radius)
            .max(radius - self.last_centre())
            .max(0.0);
        left + (position - bin as f64) * (right - left)
            - penalty::from_log(outside.ln() - self.tail_length.ln())
    }

    /// The integral of the interpolated counts over `r >= 0`.
    fn area(&self) -> f64 {
        let counts = &self.log_counts;
        let below_zero = (-self.first_centre).max(0.0);
        let first = counts[0] + (counts[1] - counts[0]) * below_zero / self.bin_width;
        let lower_share = -(-self.first_centre.max(0.0) / self.tail_length).exp_m1();
        let tails = first.exp() * lower_share + counts[counts.len() - 1].exp();
        let whole_steps: f64 = counts[1..]
            .windows(2)
            .map(|ends| mean_exp(ends[0], ends[1]))
            .sum();
        self.tail_length * tails
            + (self.bin_width - below_zero) * mean_exp(first, counts[1])
            + self.bin_width * whole_steps
    }
}

/// The mean of `exp(t)` for `t` between `from` and `to`.
fn mean_exp(from: f64, to: f64) -> f64 {
    let rise = to - from;
    if rise == 0.0 {
        return from.exp();
    }
    from.exp() * (rise.exp_m1() / rise)
}
