//! Finds the column that tells a fleet's machines, or a historian's tags, apart.

use std::collections::HashMap;

use super::Head;
use crate::clock::is_dated;
use crate::mean;
use gpnd_data::{Dataset, Result, category_key, limits};

/// With fewer steps, chance could make one order look smoother than the other.
const FEWEST_STEPS: usize = 50;
/// More columns than this are not tried.
const MOST_CANDIDATES: usize = 16;

/// A column's value in each row, by number.
#[derive(Default)]
pub(super) struct Codes {
    pub of_rows: Vec<u32>,
    by_text: HashMap<String, u32>,
    pub count: usize,
}

impl Codes {
    /// A column with more values than a category may have gets none.
    pub fn read(data: &Dataset, names: &[String]) -> Result<Vec<Self>> {
        let mut columns: Vec<Self> = names.iter().map(|_| Self::default()).collect();
        if names.is_empty() {
            return Ok(columns);
        }
        for cells in data.cells(names)? {
            let open = columns
                .iter_mut()
                .zip(cells?)
                .filter(|(codes, _)| codes.count <= limits::MAX_CATEGORIES);
            open.for_each(|(codes, text)| codes.push(text));
        }
        columns
            .iter_mut()
            .filter(|codes| codes.count > limits::MAX_CATEGORIES)
            .for_each(|codes| *codes = Self::default());
        Ok(columns)
    }

    fn push(&mut self, text: String) {
        if let Some(&code) = self.by_text.get(&text) {
            return self.of_rows.push(code);
        }
        let code = *self
            .by_text
            .entry(category_key(&text))
            .or_insert(self.count as u32);
        self.count = self.count.max(code as usize + 1);
        self.by_text.insert(text, code);
        self.of_rows.push(code);
    }

    /// Each value's rows among those in this `order`.
    pub fn rows(&self, order: &[usize]) -> Vec<Vec<usize>> {
        let mut rows = vec![Vec::new(); self.count];
        order
            .iter()
            .for_each(|&row| rows[self.of_rows[row] as usize].push(row));
        rows
    }
}

/// The column of `data`, if any, whose values each have a course of their own throughout the log. `times` has
/// one for each row, and `order` puts the oldest first.
pub(super) fn find(
    data: &Dataset,
    head: &Head,
    times: &[f64],
    order: &[usize],
) -> Result<Option<String>> {
    let names = &head.may_name_machines[..head.may_name_machines.len().min(MOST_CANDIDATES)];
    let whole = [order.to_vec()];
    // Undated times that start again are runs of one machine, and the next run will have a new name.
    let shares_times = 4 * late_rows(&whole, times) > order.len()
        && (times.iter().any(|&time| is_dated(time))
            || 4 * times.windows(2).filter(|pair| pair[0] == pair[1]).count() > times.len());
    let (data, order) = if shares_times {
        (data, order.to_vec())
    } else {
        (
            &head.rows,
            order
                .iter()
                .copied()
                .filter(|&row| row < head.rows.len())
                .collect(),
        )
    };
    let candidates = names
        .iter()
        .zip(Codes::read(data, names)?)
        .filter(|(_, codes)| codes.count > 1);
    let parts = |(_, codes): &(&String, Codes)| {
        let machines = codes.rows(&order);
        let place = |row: usize| if shares_times { times[row] } else { row as f64 };
        let span = |rows: &[usize]| {
            let places = || rows.iter().map(|&row| place(row));
            places().fold(f64::NAN, f64::max) - places().fold(f64::NAN, f64::min)
        };
        // Lots come and go, but machines stay.
        let whole_span = span(&order);
        let lasting = machines
            .iter()
            .filter(|rows| rows.len() > 2 && 2.0 * span(rows) >= whole_span);
        2 * lasting.map(Vec::len).sum::<usize>() > order.len()
            && if shares_times {
                20 * late_rows(&machines, times) <= order.len()
            } else {
                let turns = codes
                    .of_rows
                    .windows(2)
                    .filter(|pair| pair[0] != pair[1])
                    .count();
                5 * turns >= 2 * order.len()
                    && head
                        .numbers
                        .iter()
                        .any(|readings| is_smoother_apart(readings, codes))
            }
    };
    Ok(candidates
        .filter(parts)
        .min_by_key(|(_, codes)| codes.count)
        .map(|(name, _)| name.clone()))
}

/// The rows that are no later than some row before them of the same machine.
pub(super) fn late_rows(machines: &[Vec<usize>], times: &[f64]) -> usize {
    let late = |rows: &Vec<usize>| {
        let mut latest = f64::NEG_INFINITY;
        let is_late = |&&row: &&usize| {
            let is_late = times[row] <= latest;
            latest = latest.max(times[row]);
            is_late
        };
        rows.iter().filter(is_late).count()
    };
    machines.iter().map(late).sum()
}

/// Whether a reading is much nearer its machine's last one than the row before, levels aside.
fn is_smoother_apart(readings: &[f64], machines: &Codes) -> bool {
    let present: Vec<usize> = (0..readings.len())
        .filter(|&row| !readings[row].is_nan())
        .collect();
    let levels: Vec<f64> = machines
        .rows(&present)
        .iter()
        .map(|rows| mean(rows.iter().map(|&row| readings[row])))
        .collect();
    let (mut lasts, mut before) = (vec![None; machines.count], 0.0);
    let (mut steps, mut apart, mut together) = (0, 0.0, 0.0);
    for row in present {
        let machine = machines.of_rows[row] as usize;
        let value = readings[row] - levels[machine];
        if let Some(last) = lasts[machine].replace(value) {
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
