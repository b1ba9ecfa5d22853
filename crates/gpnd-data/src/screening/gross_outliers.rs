//! Gross outliers, such as a sensor's 999999: those that a wide empty gap parts from the others.
//!
//! A gap, and not a distance from the mean, since a heavy tail is normal and has none.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rayon::prelude::*;

/// Values held at once to find each column's range.
const VALUES_HELD: usize = 1 << 22;
/// So many rows may always be outlying.
const FEW_ROWS: usize = 3;
/// So many values may be codes, such as one for "no reading". More are measurements.
const FEW_CODES: usize = 3;

/// What counts as a gross outlier.
#[derive(Clone, Copy)]
struct Rule {
    /// The empty gap, in multiples of the range of the values before it.
    gap: f64,
    /// A constant has no range, so this many times its size stands for one.
    constant_range: f64,
    /// Whether any change is outlying in a column that is constant in 99 rows of 100.
    constants_hold: bool,
    /// Fewer values show too little of their range.
    fewest_values: usize,
    /// If more rows than this share are outlying, such values are usual in this data.
    most: f64,
}

/// Each rule that finds few enough rows applies. Rows that are left out count toward no rate, so
/// the more there are, the further out they must be.
const RULES: [Rule; 3] = [
    Rule {
        gap: 5.0,
        constant_range: 1.0,
        constants_hold: true,
        fewest_values: 10,
        most: 0.003,
    },
    Rule {
        gap: 10.0,
        constant_range: 1.0,
        constants_hold: false,
        fewest_values: 10,
        most: 0.02,
    },
    Rule {
        gap: 100.0,
        constant_range: 30.0,
        constants_hold: false,
        fewest_values: 5,
        most: 0.2,
    },
];

impl Rule {
    fn most_rows(self, rows: usize) -> usize {
        ((self.most * rows as f64) as usize).max(FEW_ROWS)
    }

    fn inlier_range(self, sorted: &[f64]) -> RangeInclusive<f64> {
        let (count, everything) = (sorted.len(), f64::MIN..=f64::MAX);
        if count < self.fewest_values {
            return everything;
        }
        let range = self.grown_range(
            sorted,
            self.most_rows(count).max(count.div_ceil(20)).min(count / 4),
        );
        let mut outliers = Vec::from_iter(sorted.iter().filter(|value| !range.contains(value)));
        let are_many = outliers.len() > count / 20;
        outliers.dedup();
        // Many far values that vary are a second mode, such as a machine's running beside its idling.
        if are_many && outliers.len() > FEW_CODES {
            everything
        } else {
            range
        }
    }

    /// Starts from all but `trimmed` values at each end, and takes in those within reach.
    fn grown_range(self, sorted: &[f64], trimmed: usize) -> RangeInclusive<f64> {
        let (mut low, mut high) = (trimmed, sorted.len() - 1 - trimmed);
        let least_range = match sorted[high] - sorted[low] <= rounding(sorted[low]) {
            true => self.range_of_constant(sorted[low], sorted),
            false => 0.0,
        };
        loop {
            let reach = self.gap * (sorted[high] - sorted[low]).max(least_range);
            let range = sorted[low] - reach..=sorted[high] + reach;
            let first = sorted.partition_point(|value| value < range.start());
            let last = sorted.partition_point(|value| value <= range.end()) - 1;
            if (first, last) == (low, high) {
                return range;
            }
            (low, high) = (first, last);
        }
    }

    /// What stands for the range of a column that is mostly `constant`.
    fn range_of_constant(self, constant: f64, sorted: &[f64]) -> f64 {
        let changes = sorted.iter().map(|value| (value - constant).abs());
        let mut changes = Vec::from_iter(changes.filter(|&change| change > rounding(constant)));
        if self.constants_hold && sorted.len() >= 50 && changes.len() <= (sorted.len() / 100).max(1)
        {
            return rounding(constant);
        }
        changes.sort_unstable_by(f64::total_cmp);
        changes.dedup();
        match changes.len() {
            // Changes of many sizes are measurements, such as refunds.
            count if count > FEW_CODES => changes[count / 2],
            _ => self.constant_range * constant.abs().max(1.0),
        }
    }
}

/// A change this small may come from storing `value` as an `f32`.
fn rounding(value: f64) -> f64 {
    1e-7 * value.abs()
}

/// The rows of a log that hold a gross outlier, each with its column. `rows` lie end to end, and NaN is a missing value.
/// `is_number` says for each column whether it is looked at. The keenest rule does not apply, since a
/// machine has rare states, such as a standby pump's running.
pub fn gross_outliers(rows: &[f64], is_number: &[bool]) -> Vec<(usize, usize)> {
    let columns = is_number.len();
    let all = rows.chunks_exact(columns);
    let some = all
        .clone()
        .step_by(sampling_step(all.len(), columns))
        .flatten()
        .zip(is_number.iter().cycle());
    let some: Vec<f64> = some
        .map(|(&value, &is_number)| if is_number { value } else { f64::NAN })
        .collect();
    let mut outliers = GrossOutliers::new(&some, columns);
    for (index, row) in all.clone().enumerate() {
        outliers.check(index, row, |column| column);
    }
    outliers.found[0].clear();
    outliers.finish(all.len())
}

/// One row in so many is enough to find each column's range.
pub(super) fn sampling_step(rows: usize, columns: usize) -> usize {
    rows.div_ceil((VALUES_HELD / columns).clamp(20, 10_000))
        .max(1)
}

/// Collects the rows with gross outliers, each with a description `T`.
pub(super) struct GrossOutliers<T> {
    /// For each column and rule, the values that are not outlying.
    inliers: Vec<[RangeInclusive<f64>; RULES.len()]>,
    found: [Vec<(usize, T)>; RULES.len()],
}

impl<T> GrossOutliers<T> {
    /// `rows` is a fair sample, row by row. NaN is a missing value.
    pub fn new(rows: &[f64], columns: usize) -> Self {
        let ranges = (0..columns).into_par_iter().map(|column| {
            let mut values: Vec<f64> = rows.iter().skip(column).step_by(columns).copied().collect();
            values.retain(|value| !value.is_nan());
            values.sort_unstable_by(f64::total_cmp);
            RULES.map(|rule| rule.inlier_range(&values))
        });
        Self {
            inliers: ranges.collect(),
            found: Default::default(),
        }
    }

    /// Notes whether the row with this `index` is outlying. `describe` is told the column.
    pub fn check(&mut self, index: usize, row: &[f64], describe: impl Fn(usize) -> T) {
        for (rule, found) in self.found.iter_mut().enumerate() {
            let mut columns = row.iter().zip(&self.inliers);
            let column = columns
                .position(|(value, ranges)| !value.is_nan() && !ranges[rule].contains(value));
            found.extend(column.map(|column| (index, describe(column))));
        }
    }

    /// The gross outliers among all the `rows` that were checked.
    pub fn finish(self, rows: usize) -> Vec<(usize, T)> {
        let by_rule = self.found.into_iter().zip(RULES);
        let few = by_rule.filter(|(found, rule)| found.len() <= rule.most_rows(rows));
        let by_index = BTreeMap::from_iter(few.flat_map(|(found, _)| found));
        by_index.into_iter().collect()
    }
}
