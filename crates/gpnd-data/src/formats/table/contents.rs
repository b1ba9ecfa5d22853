//! What one column holds, learned cell by cell.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::cell::{self, DecimalMark};
use super::headings::{self, LabelHeading};
use super::trend::Trend;
use super::{Value, time};
use crate::ColumnKind;
use crate::limits::MAX_CATEGORIES;

/// So many values are few: they may be codes, and not measurements or names.
const FEW_VALUES: usize = 32;
/// So many values that each fill one run of rows are lots. Fewer are sorted categories.
const FEWEST_LOTS: usize = 12;

#[derive(Default)]
pub(super) struct Contents {
    may_hold_numbers: bool,
    /// Whether its name says that its numbers may name things.
    may_hold_ids: bool,
    pub filled: usize,
    numbers: usize,
    quantities: usize,
    /// Cells such as `24107A`.
    serials: usize,
    times: usize,
    /// Numbers that could be timestamps.
    epochs: usize,
    has_fractions: bool,
    greatest: f64,
    pub trend: Trend,
    /// How often each value's hash occurs, until there are too many to matter.
    counts: HashMap<u64, u32>,
    /// The hash of each typed number's text, by its bits. A workbook may hold both 1 and "1".
    number_hashes: HashMap<u64, u64>,
    is_countless: bool,
    last: u64,
    /// Stretches of rows with one value.
    runs: usize,
    pub marks: Marks,
}

/// What a column shows of its decimal mark.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub points: bool,
    pub commas: bool,
    /// The least size of the cells such as `1.005`, read as decimals.
    pub least_doubtful: Option<f64>,
    /// The greatest size of the cells without a mark.
    pub greatest_whole: f64,
}

impl Marks {
    fn add(&mut self, cell: Value, number: Option<f64>) {
        // A typed fraction shows what its text would. Nearly always, the first one settles the mark.
        let text = &match cell {
            Value::Number(number, _) if number.fract() == 0.0 => Default::default(),
            Value::Timestamp(_) => return,
            _ => cell.text(),
        };
        match (DecimalMark::shown_by(text), number.map(f64::abs)) {
            (Some(DecimalMark::Point), _) => self.points = true,
            (Some(_), _) => self.commas = true,
            (None, Some(size)) if cell::may_be_thousands(text, '.') => {
                self.least_doubtful = Some(size.min(self.least_doubtful.unwrap_or(size)));
            }
            (None, Some(size)) => self.greatest_whole = size.max(self.greatest_whole),
            (None, None) => {}
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Contents {
    pub fn new(may_hold_numbers: bool, name: Option<&str>) -> Self {
        Self {
            may_hold_ids: name.is_some_and(headings::is_id_name),
            may_hold_numbers,
            ..Self::default()
        }
    }

    pub fn add(&mut self, row: usize, cell: Value) {
        if cell.is_missing() {
            return;
        }
        let number = cell::number(cell).filter(|_| self.may_hold_numbers);
        self.filled += 1;
        if let Some(value) = number {
            self.numbers += 1;
            self.quantities += 1;
            self.epochs += usize::from(time::epoch_unit(value).is_some());
            self.has_fractions = self.has_fractions || value.fract() != 0.0;
            self.greatest = self.greatest.max(value.abs());
            self.trend.add(row, value);
        } else if self.filled < 2 * self.times + 100 && time::is_time(cell) {
            self.times += 1;
        } else {
            self.serials += usize::from(cell::is_serial(&cell.text()));
            self.quantities +=
                usize::from(self.may_hold_numbers && cell::is_quantity(&cell.text()));
        }
        if !self.marks.points {
            self.marks.add(cell, number);
        }
        if !self.is_countless {
            self.count(cell);
        }
    }

    fn count(&mut self, cell: Value) {
        let value = match cell {
            Value::Text(text) => hash(text),
            Value::Timestamp(time) => hash(time),
            Value::Number(number, _) => {
                let known = self.number_hashes.entry(number.to_bits());
                *known.or_insert_with(|| hash(cell.text()))
            }
        };
        *self.counts.entry(value).or_default() += 1;
        self.runs += usize::from(value != self.last);
        self.last = value;
        let most = if self.numbers == self.filled && !self.may_hold_ids {
            FEW_VALUES
        } else {
            MAX_CATEGORIES
        };
        if self.counts.len() > most {
            (self.counts, self.number_hashes) = Default::default();
            self.is_countless = true;
        }
    }

    /// Whether several rows are known to hold `text`.
    pub fn repeats(&self, text: &str) -> bool {
        self.counts.get(&hash(text)).is_some_and(|&count| count > 1)
    }

    fn has_at_most(&self, values: usize) -> bool {
        !self.is_countless && self.counts.len() <= values
    }

    /// How the column is read if the user asks for it.
    pub fn plain_kind(&self) -> ColumnKind {
        // Such as 1st and 2nd, or 1, 2 and 3+.
        let are_codes = self.has_at_most(FEW_VALUES.min(self.filled / 5))
            && 20 * (self.filled - self.numbers) > self.filled
            && !(self.marks.points || self.marks.commas);
        // Readings with a unit, such as 1500W, come again.
        let are_serials = 2 * self.serials > self.filled && !self.has_at_most(self.filled * 9 / 10);
        if 2 * self.times > self.filled {
            ColumnKind::Time
        } else if 2 * self.quantities >= self.filled && !are_codes && !are_serials {
            ColumnKind::Number
        } else {
            ColumnKind::Category
        }
    }

    /// Under a header. Without `may_count`, steady numbers are measurements.
    pub fn kind(&self, name: &str, may_count: bool) -> ColumnKind {
        use ColumnKind::{Category, Counter, Identifier, Number, Remarks, Time};
        let plain = self.plain_kind();
        let label = headings::label_heading(name).filter(|&heading| self.holds_labels(heading));
        let are_epochs = 2 * self.epochs > self.filled;
        // Numbers with decimals are measurements, whatever their name, and though the table is sorted by them.
        let are_measured = plain == Number && self.has_fractions && !are_epochs;
        let is_steady =
            may_count && self.trend.is_steady() && (!are_measured || self.trend.has_even_steps());
        match plain {
            _ if label.is_some() => ColumnKind::Label,
            Time => Time,
            _ if headings::is_time_name(name) => Time,
            // Times in a spelling that is not read.
            Category if headings::hints_at_time(name) && self.unnamed_kind() == Identifier => Time,
            Number if are_measured && !is_steady && !headings::hints_at_time(name) => Number,
            Number if headings::names_row_numbers(name) => Counter,
            _ if headings::is_lot_name(name) => Identifier,
            // A machine_id comes again and again, and an order_id does not.
            _ if headings::is_id_name(name) && self.takes_turns() => Category,
            _ if headings::is_id_name(name) => Identifier,
            Number if headings::hints_at_time(name) && (are_epochs || self.trend.only_rises()) => {
                Time
            }
            Number if is_steady && are_epochs => Time,
            Number if is_steady => Counter,
            // Like a lot, a month that is over does not come again, and the next would be novel.
            _ if headings::is_period_name(name) && self.never_returns() => Identifier,
            Category if headings::is_remark_name(name) => Remarks,
            Category
                if headings::group_rank(name).is_some()
                    && !self.has_at_most(FEW_VALUES)
                    && !self.takes_turns() =>
            {
                Identifier
            }
            _ => self.unnamed_kind(),
        }
    }

    pub fn unnamed_kind(&self) -> ColumnKind {
        let singles = self.counts.values().filter(|&&count| count == 1).count();
        let are_lots = self.runs >= FEWEST_LOTS && self.never_returns();
        match self.plain_kind() {
            ColumnKind::Category if self.is_countless || 2 * singles > self.filled || are_lots => {
                ColumnKind::Identifier
            }
            plain => plain,
        }
    }

    /// Whether each value fills one run of rows.
    fn never_returns(&self) -> bool {
        self.runs > 0 && self.runs == self.counts.len()
    }

    fn takes_turns(&self) -> bool {
        !self.is_countless && self.runs >= 10 * self.counts.len().max(1)
    }

    /// A `target` of 62.5 is a set point, and a `y` of 7 is a place.
    fn holds_labels(&self, heading: LabelHeading) -> bool {
        let most = match heading {
            LabelHeading::Class => return !self.has_fractions || self.has_at_most(FEW_VALUES),
            LabelHeading::Y | LabelHeading::Pass => 1,
            LabelHeading::Fault | LabelHeading::Target | LabelHeading::Change => FEW_VALUES - 1,
        };
        // A fault's code may be any number.
        let are_small = heading == LabelHeading::Fault || self.greatest <= most as f64;
        self.has_at_most(most + 1) && !self.has_fractions && are_small
    }
}
