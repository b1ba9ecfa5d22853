//! Finds a table in which the logs of several machines take turns.

use std::collections::HashMap;

use crate::mean;
use gpnd_data::{Dataset, Encoding, Preprocessing, Result};

/// Cells that are looked at.
const MOST_CELLS: usize = 1 << 16;
/// With fewer steps, chance could make one order look smoother than the other.
const FEWEST_STEPS: usize = 50;

/// The name of a column of categories, if each of its values has a course of its own in time.
pub(crate) fn machine_column<'a>(
    rows: &Dataset,
    columns: &'a Preprocessing,
) -> Result<Option<&'a str>> {
    let encoding = columns.encoding();
    let (categories, numbers): (Vec<_>, Vec<_>) =
        (0..encoding.len()).partition(|&at| matches!(encoding[at].encoding, Encoding::Category(_)));
    if categories.is_empty() {
        return Ok(None);
    }
    let first = Vec::from_iter(0..rows.len().min(MOST_CELLS / encoding.len()));
    let (rows, mut codes) = (rows.select(&first)?, HashMap::new());
    let (mut machines, mut readings) = (vec![vec![]; encoding.len()], vec![vec![]; encoding.len()]);
    let raw = columns.raw_rows(&rows)?;
    raw.for_each(&rows, |batch, index, values| {
        let values = values.map_err(|fault| batch.sample_error(index, fault))?;
        (numbers.iter()).for_each(|&at| readings[at].push(values[at]));
        for &at in &categories {
            let (text, next) = (raw.text(batch, index, at).map(String::from), codes.len());
            machines[at].push(*codes.entry(text).or_insert(next));
        }
        Ok(())
    })?;
    let parts = |&at: &usize| {
        (numbers.iter()).any(|&number| is_smoother_apart(&readings[number], &machines[at]))
    };
    let found = categories.into_iter().find(parts);
    Ok(found.map(|at| encoding[at].name.as_str()))
}

/// Whether a reading is much nearer its machine's last one than the row before, levels aside.
fn is_smoother_apart(readings: &[f64], machines: &[usize]) -> bool {
    let present = || readings.iter().zip(machines).filter(|it| !it.0.is_nan());
    let mut levels = HashMap::<_, Vec<f64>>::new();
    present().for_each(|(&reading, machine)| levels.entry(machine).or_default().push(reading));
    let levels: HashMap<_, _> = (levels.into_iter())
        .map(|(machine, all)| (machine, mean(all.into_iter())))
        .collect();
    let (mut lasts, mut before) = (HashMap::new(), 0.0);
    let (mut steps, mut apart, mut together) = (0, 0.0, 0.0);
    for (reading, machine) in present() {
        let value = reading - levels[machine];
        if let Some(last) = lasts.insert(machine, value) {
            steps += 1;
            apart += f64::abs(value - last);
            together += f64::abs(value - before);
        }
        before = value;
    }
    // Columns that the category decides leave only rounding.
    let size = mean(readings.iter().map(|reading| reading.abs()));
    steps >= FEWEST_STEPS && apart < 0.6 * together && together > 1e-9 * size * steps as f64
}
