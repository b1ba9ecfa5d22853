//! Tells a header of numbers, such as wavelengths or years, from a sample.
//!
//! Being unlike the other rows is not enough, since a novel sample is that too. Names also differ
//! from each other, and they are usually in order, evenly spaced or whole.

use super::Row;
use super::cell::number;

/// This many evenly spaced numbers are unlikely to be chance.
const SURELY_EVEN: usize = 6;
/// This many sorted numbers are unlikely to be chance.
const SURELY_ORDERED: usize = 10;
/// Fewer rows say little about the range or the digits of a column.
const ENOUGH_ROWS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowKind {
    Sample,
    Names,
    Unclear,
}

/// The ways in which a row is like names, and unlike the rows below it.
#[derive(Default)]
pub(super) struct Signs {
    len: usize,
    rows_below: usize,
    /// Its numbers rise or fall throughout.
    ordered: bool,
    /// No row below comes near to doing so.
    unordered_below: bool,
    /// Most rows below come near to it.
    ordered_below: bool,
    /// They do so in equal steps, and no row below does.
    even: bool,
    whole: bool,
    /// They are whole, and every row below is mostly fractions.
    only_whole_row: bool,
    /// Most of them occur nowhere in their columns.
    unseen: bool,
    /// Nearly all lie far outside their columns.
    apart: bool,
    /// Nearly all lie within their columns' ranges, as a sample's values do.
    among: bool,
    /// The first cell is empty, above a filled column.
    has_corner: bool,
}

impl Signs {
    /// `numeric` are the columns that hold numbers.
    pub fn of(row: &Row, below: &[Row], numeric: &[usize]) -> Self {
        let (columns, names): (Vec<_>, Vec<_>) = (numeric.iter())
            .filter_map(|&column| Some((column, number(row.value(column))?)))
            .unzip();
        let mut sorted = names.clone();
        sorted.sort_by(f64::total_cmp);
        if names.len() < 2 || !sorted.is_sorted_by(|a, b| a < b) {
            return Self::default();
        }
        let cells = |row: &Row| columns.iter().map(|&at| number(row.value(at))).collect();
        let table: Vec<Vec<_>> = below.iter().map(cells).collect();
        let rows = || (table.iter()).map(|row| Vec::from_iter(row.iter().flatten().copied()));
        let share_of_names = |test: fn(f64, &[f64]) -> bool| {
            let passes = |&at: &usize| {
                let column: Vec<_> = table.iter().filter_map(|row| row[at]).collect();
                test(names[at], &column)
            };
            (0..names.len()).filter(passes).count() as f64 / names.len() as f64
        };
        let fractions = |row: &[f64]| row.iter().filter(|value| value.fract() != 0.0).count();
        let whole = fractions(&names) == 0;
        Self {
            len: names.len(),
            rows_below: below.len(),
            ordered: names.len() > 2 && orderliness(&names) == 1.0,
            unordered_below: !below.is_empty() && rows().all(|row| orderliness(&row) < 0.8),
            ordered_below: 2 * rows().filter(|row| orderliness(row) >= 0.8).count() > below.len(),
            even: is_even(&names) && !rows().any(|row| is_even(&row)),
            whole,
            only_whole_row: whole
                && !below.is_empty()
                && rows().all(|row| 2 * fractions(&row) > row.len()),
            unseen: share_of_names(|name, column| !column.contains(&name)) > 0.5,
            apart: share_of_names(is_apart) >= 0.8,
            among: share_of_names(is_among) >= 0.8,
            has_corner: row.value(0).is_empty() && below.iter().all(|row| !row.value(0).is_empty()),
        }
    }

    /// Below a header a row is most likely a sample, so it takes more to say that it is not.
    pub fn is_surely_a_header(&self) -> bool {
        self.apart && self.len >= SURELY_EVEN && self.kind() == RowKind::Names
    }

    pub fn kind(&self) -> RowKind {
        let enough_rows = self.rows_below >= ENOUGH_ROWS;
        let long_axis = (self.even && self.len >= SURELY_EVEN)
            || (self.ordered && self.unordered_below && self.len >= SURELY_ORDERED);
        let regular = self.even
            || (self.ordered && self.only_whole_row)
            || (self.ordered && self.unordered_below && self.len >= SURELY_EVEN);
        let like_names = (long_axis && self.rows_below > 0)
            || (regular && (self.apart || self.has_corner))
            || (self.even && self.only_whole_row && enough_rows);
        // Where every row is a ramp, the first may be an exact one.
        let like_the_others = self.among && self.ordered_below;
        if like_names && !like_the_others {
            RowKind::Names
        } else if like_names
            || long_axis
            || (self.apart && (self.ordered || self.only_whole_row || (self.whole && enough_rows)))
            || (self.even && self.unseen && self.len > 3 && enough_rows)
            || (self.ordered && self.only_whole_row && self.len > 3 && enough_rows)
        {
            RowKind::Unclear
        } else {
            RowKind::Sample
        }
    }
}

/// The share of the steps from one value to the next that go the commoner way.
fn orderliness(values: &[f64]) -> f64 {
    let rises = values.windows(2).filter(|pair| pair[0] < pair[1]).count();
    let falls = values.windows(2).filter(|pair| pair[0] > pair[1]).count();
    rises.max(falls) as f64 / (rises + falls).max(1) as f64
}

fn is_even(values: &[f64]) -> bool {
    let &[first, second, _, ..] = values else {
        return false;
    };
    let step = second - first;
    (values.windows(2)).all(|pair| (pair[1] - pair[0] - step).abs() < 1e-6 * step.abs())
}

fn is_among(value: f64, column: &[f64]) -> bool {
    column.iter().any(|&other| other <= value) && column.iter().any(|&other| other >= value)
}

fn is_apart(value: f64, column: &[f64]) -> bool {
    let low = column.iter().copied().fold(f64::INFINITY, f64::min);
    let high = column.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let margin = match column.len() {
        0 => return false,
        ENOUGH_ROWS.. => 2.0 * (high - low),
        _ => (high - low + high.abs().max(low.abs())) * 10.0,
    };
    !(low - margin..=high + margin).contains(&value)
}
