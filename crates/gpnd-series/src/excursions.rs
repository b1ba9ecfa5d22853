//! Finds a log's start-up, stop or shutdown, which would otherwise widen every scale.

use std::ops::Range;

/// The share of a column's readings that its usual range holds.
const USUAL_SHARE: f64 = 0.75;
/// An excursion goes this many times the usual range beyond it. For noise that is 8 standard deviations.
const FAR: f64 = 3.0;
/// A shorter one is a spike.
const FEWEST_ROWS: usize = 6;
/// A log may begin with one and end with another. What comes more often is part of normal running.
const MOST_IN_A_COLUMN: usize = 2;

/// The stretches in which the `readings` leave their usual range, and stay far from it for some rows.
pub(crate) fn excursions(readings: &[f64]) -> Vec<Range<usize>> {
    let Some([low, high]) = usual_range(readings) else {
        return Vec::new();
    };
    let excess = |reading: f64| reading - reading.clamp(low, high);
    let is_far = |reading: &&f64| excess(**reading).abs() > FAR * (high - low);
    // A missing reading ends no stretch.
    let is_usual = |reading: f64| excess(reading) == 0.0;
    let (mut found, mut visits, mut start) = (Vec::new(), 0, 0);
    for run in readings.chunk_by(|&a, &b| is_usual(a) == is_usual(b)) {
        let far = run.iter().filter(is_far).count();
        visits += usize::from(far > 0);
        if far >= FEWEST_ROWS {
            found.push(start..start + run.len());
        }
        start += run.len();
    }
    found.retain(|_| visits <= MOST_IN_A_COLUMN);
    found
}

/// The shortest one, unless most readings are equal and so give no scale.
fn usual_range(readings: &[f64]) -> Option<[f64; 2]> {
    let mut sorted: Vec<f64> = readings
        .iter()
        .copied()
        .filter(|it| it.is_finite())
        .collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let span = (USUAL_SHARE * sorted.len() as f64) as usize;
    let ranges = sorted
        .iter()
        .zip(&sorted[span..])
        .map(|(&low, &high)| [low, high]);
    let shortest = ranges.min_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
    shortest.filter(|[low, high]| low < high)
}
