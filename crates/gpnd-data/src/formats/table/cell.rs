//! Reads the number in a table cell.

use super::Value;
use crate::Fault;

/// The character between the whole part and the fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
    /// Points may separate thousands, and nothing shows that commas do not.
    Unknown,
}

impl DecimalMark {
    /// The mark that a cell proves to be in use. `1,234` and `1.234` prove nothing: they may be
    /// thousands. `1.234.567` and `1.234,5` prove the comma.
    pub fn shown_by(cell: &str) -> Option<Self> {
        let at = cell.find(['.', ','])?;
        let (first, mark, other) = match cell.as_bytes()[at] {
            b'.' => ('.', Self::Point, Self::Comma),
            _ => (',', Self::Comma, Self::Point),
        };
        if may_be_thousands(cell, first) {
            None
        } else if mark.parse(cell).is_some() {
            Some(mark)
        } else {
            let is_grouped = may_be_thousands(cell.get(..at + 4)?, first)
                && cell[at + 4..].starts_with(['.', ','])
                && other.parse(&cell.replace(first, "")).is_some();
            is_grouped.then_some(other)
        }
    }

    /// A typed number has no mark, and stays as it is.
    pub fn read(self, cell: Value) -> Option<f64> {
        match cell {
            Value::Text(text) => self.parse(text),
            Value::Number(number, _) => Some(number),
            Value::Timestamp(_) => None,
        }
    }

    fn parse(self, cell: &str) -> Option<f64> {
        if let Self::Point = self
            && let Ok(value) = cell.parse()
        {
            return Some(value);
        }
        match self {
            _ if cell.eq_ignore_ascii_case("true") => Some(1.0),
            _ if cell.eq_ignore_ascii_case("false") => Some(0.0),
            Self::Comma | Self::Unknown if cell.contains('.') => None,
            Self::Point | Self::Unknown => cell.replace('−', "-").parse().ok(),
            Self::Comma => cell.replace('−', "-").replace(',', ".").parse().ok(),
        }
    }
}

/// Whether a cell is such as `1.005` or `-12.500`, where `mark` is the point.
pub(super) fn may_be_thousands(cell: &str, mark: char) -> bool {
    let unsigned = cell.trim_start_matches(['-', '+', '−']);
    unsigned.split_once(mark).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && whole
                .bytes()
                .chain(rest.bytes())
                .all(|byte| byte.is_ascii_digit())
    })
}

/// A cell's value with either decimal mark.
pub(super) fn number(cell: Value) -> Option<f64> {
    (DecimalMark::Point.read(cell)).or_else(|| DecimalMark::Comma.read(cell))
}

pub(super) fn is_number(cell: &str) -> bool {
    number(Value::Text(cell)).is_some()
}

/// Whether a cell is meant as a number, even if it cannot be read as one: `1.234,5`, `$5`, `12 kg`.
/// Names, codes and most dates are not.
pub(super) fn is_quantity(cell: &str) -> bool {
    if is_number(cell) {
        return true;
    }
    let Some(start) = cell.find(char::is_numeric) else {
        return false;
    };
    let in_number = |c: char| c.is_numeric() || c.is_whitespace() || ".,'’．".contains(c);
    let unit = cell[start..].trim_start_matches(in_number);
    // An address has several words after its number.
    let is_address = unit
        .split_whitespace()
        .filter(|word| word.starts_with(char::is_uppercase) && word.len() > 1)
        .count()
        > 1;
    !cell[..start].contains(char::is_alphabetic) && !unit.contains(char::is_numeric) && !is_address
}

/// Whether a cell is four digits or more, and then capitals, as `24107A` is.
pub(super) fn is_serial(cell: &str) -> bool {
    let letters = cell.trim_start_matches(|c: char| c.is_ascii_digit());
    cell.len() >= letters.len() + 4
        && !letters.is_empty()
        && letters.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// Whether a cell is `None`, which among categories is one of them, such as no coating.
pub(crate) fn is_none(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("none")
}

/// Whether a cell has letters and is not meant as a number, as a historian's `I/O Timeout` is not.
pub fn is_status_word(cell: &str) -> bool {
    cell.contains(char::is_alphabetic) && !is_quantity(cell)
}

/// Whether a cell stands for a missing value. A spreadsheet's errors do.
pub(crate) fn is_missing(cell: &str) -> bool {
    const MARKERS: [&str; 26] = [
        "", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat",
        "null", "none", "nil", "missing", "\\n", "#n/a", "#div/0!", "#value!", "#num!", "#ref!",
        "#name?", "#null!",
    ];
    // No marker ends in a digit.
    !cell.ends_with(|c: char| c.is_ascii_digit())
        && MARKERS
            .iter()
            .any(|marker| cell.eq_ignore_ascii_case(marker))
}

pub(crate) fn fault(column: &str, text: &str, rule: &'static str) -> Fault {
    Fault::Cell {
        column: column.into(),
        text: text.chars().take(60).collect(),
        rule,
    }
}

/// Why a cell could not be read, to follow its text in a message.
pub(crate) fn broken_rule(cell: &str) -> &'static str {
    if is_missing(cell) {
        "a missing value, which this model does not take; fill it in, or fit the model again on a table"
    } else if is_number(cell) {
        "whose mark may be decimal or thousands; use one decimal mark in the file and no thousands separators, and show a fourth decimal if there are three"
    } else if is_quantity(cell) {
        "which is not a plain number; write it like -1234.5, without units or thousands separators"
    } else {
        "which is not a number"
    }
}
