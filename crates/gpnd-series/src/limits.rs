//! The least lasting shift of each column that a threshold catches.

use rayon::prelude::*;

use crate::model::follow;
use crate::readings::Row;
use crate::{Detail, Log, SeriesModel};
use gpnd_calibrate::{DetectionLimits, Limit};

/// Of a wide log or a fleet, only so many columns are tried, evenly spread.
const MOST_COLUMNS: usize = 16;
/// A machine's last rows are shifted, and one in four of them is scored.
const ROWS: usize = 400;
/// The sizes that are searched, as powers of two times the column's standard deviation.
const RANGE: [f64; 2] = [-10.0, 10.0];
const HALVINGS: usize = 8;

impl SeriesModel {
    /// Finds by bisection the least shift of each column of a normal `log` for which nine rows in ten
    /// score above the `threshold`. The shift is there from the first row, so it is not found by its onset.
    pub fn detection_limits(&self, log: &Log, threshold: f64) -> DetectionLimits {
        let machines = self
            .learned
            .machines
            .iter()
            .zip(&log.machines)
            .zip(&self.columns.parts.machines);
        let mut tried = Vec::new();
        for ((regimes, readings), name) in
            machines.filter(|((regimes, readings), _)| !regimes.is_empty() && readings.len() > 0)
        {
            let levels = regimes[0]
                .judged_columns()
                .filter(|&(_, scale, is_counter)| scale.is_finite() && !is_counter);
            tried.extend(levels.map(|(column, scale, _)| (regimes, readings, name, column, scale)));
        }
        let step = tried.len().div_ceil(MOST_COLUMNS).max(1);
        let limits =
            tried
                .into_par_iter()
                .step_by(step)
                .map(|(regimes, readings, name, column, scale)| {
                    let (first, width) = (readings.len().saturating_sub(ROWS), readings.width());
                    let is_caught = |shift: f64| {
                        let mut values = readings.values[first * width..].to_vec();
                        values[column..]
                            .iter_mut()
                            .step_by(width)
                            .for_each(|value| *value += shift);
                        let row = |(values, row): (_, usize)| {
                            (
                                Row {
                                    values,
                                    ..readings.row(row)
                                },
                                (readings.len() - 1 - row).is_multiple_of(4),
                            )
                        };
                        let rows: Vec<_> =
                            values.chunks_exact(width).zip(first..).map(row).collect();
                        let findings = follow(regimes, &mut Vec::new(), &rows, Detail::Score);
                        findings
                            .into_iter()
                            .map(|finding| finding.score > threshold)
                    };
                    let mut bracket = RANGE;
                    for _ in 0..HALVINGS {
                        let middle = bracket[0].midpoint(bracket[1]);
                        let caught: Vec<bool> = [1.0, -1.0]
                            .into_iter()
                            .flat_map(|sign| is_caught(sign * scale * middle.exp2()))
                            .collect();
                        bracket[usize::from(
                            10 * caught.iter().filter(|&&is_caught| is_caught).count()
                                >= 9 * caught.len(),
                        )] = middle;
                    }
                    let column = self.columns.name(column);
                    let name = if name.is_empty() {
                        column.to_owned()
                    } else {
                        format!("{column} of {name}")
                    };
                    Limit::new(
                        Some(name),
                        (bracket[1] < RANGE[1]).then(|| scale * bracket[1].exp2()),
                    )
                });
        DetectionLimits::new(threshold, limits.collect())
    }
}
