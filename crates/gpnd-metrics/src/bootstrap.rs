//! Confidence intervals by resampling a ranking.

use rand::{Rng, RngExt};

use crate::{
    Class, Interval, Ranking, Result, error::require, interval::require_level,
    ranking::OperatingPoint,
};

impl Ranking {
    /// The percentile bootstrap interval of `measure`, such as [`Ranking::auroc`], at a
    /// confidence `level` such as 0.95.
    ///
    /// Each class is resampled apart and keeps its size. A resample takes O(n), since nothing is
    /// sorted again; a thousand is usual. The same generator state gives the same interval.
    ///
    /// # Errors
    /// `resamples` is below 2, `level` is outside (0, 1), or `measure` is not finite.
    pub fn bootstrap_interval(
        &self,
        mut measure: impl FnMut(&Ranking) -> f64,
        resamples: usize,
        level: f64,
        rng: &mut impl Rng,
    ) -> Result<Interval> {
        percentile_interval(resamples, level, || measure(&self.resample(rng)))
    }

    fn resample(&self, rng: &mut impl Rng) -> Self {
        let normal = draws_below_each_rank(self.count(Class::Normal), rng);
        let novel = draws_below_each_rank(self.count(Class::Novel), rng);
        let redrawn = |point: &OperatingPoint| OperatingPoint {
            threshold: point.threshold,
            normal: normal[point.normal],
            novel: novel[point.novel],
        };
        let mut operating_points: Vec<_> = self.operating_points.iter().map(redrawn).collect();
        // A score that was never drawn repeats the counts before it.
        operating_points.dedup_by_key(|point| (point.normal, point.novel));
        Self { operating_points }
    }
}

/// The middle of so many values that `draw` gives.
pub(crate) fn percentile_interval(
    resamples: usize,
    level: f64,
    mut draw: impl FnMut() -> f64,
) -> Result<Interval> {
    require(
        resamples >= 2,
        "the number of resamples",
        resamples as f64,
        "at least 2",
    )?;
    require_level(level)?;
    let mut values = Vec::new();
    for _ in 0..resamples {
        let value = draw();
        require(
            value.is_finite(),
            "the measure of a resample",
            value,
            "finite",
        )?;
        values.push(value);
    }
    values.sort_unstable_by(f64::total_cmp);
    Ok(Interval {
        low: quantile(&values, (1.0 - level) / 2.0),
        high: quantile(&values, (1.0 + level) / 2.0),
    })
}

/// Draws `count` of `count` ranks with replacement. Entry `i` counts the draws below rank `i`.
fn draws_below_each_rank(count: usize, rng: &mut impl Rng) -> Vec<usize> {
    let mut draws = vec![0; count + 1];
    for _ in 0..count {
        draws[rng.random_range(1..=count)] += 1;
    }
    for rank in 1..=count {
        draws[rank] += draws[rank - 1];
    }
    draws
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (
        sorted[position.floor() as usize],
        sorted[position.ceil() as usize],
    );
    below + position.fract() * (above - below)
}
