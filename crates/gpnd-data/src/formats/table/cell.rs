//! Reads the number in a table cell.

/// The character between the whole part and the fraction.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that a cell proves to be in use. `1,234` and `1.234` prove nothing: they may be thousands.
    pub fn shown_by(cell: &str) -> Option<Self> {
        let (whole, fraction) = cell.split_once(['.', ','])?;
        let digits = whole.trim_start_matches(['-', '+', '−']);
        let may_be_thousands =
            (1..=3).contains(&digits.len()) && !digits.starts_with('0') && fraction.len() == 3;
        let mark = if cell[whole.len()..].starts_with('.') {
            Self::Point
        } else {
            Self::Comma
        };
        (!may_be_thousands && mark.parse(cell).is_some()).then_some(mark)
    }

    pub fn parse(self, cell: &str) -> Option<f64> {
        match self {
            Self::Point if let Ok(value) = cell.parse() => Some(value),
            _ if cell.eq_ignore_ascii_case("true") => Some(1.0),
            _ if cell.eq_ignore_ascii_case("false") => Some(0.0),
            Self::Point => cell.replace('−', "-").parse().ok(),
            Self::Comma if cell.contains('.') => None,
            Self::Comma => cell.replace('−', "-").replace(',', ".").parse().ok(),
        }
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    DecimalMark::Point
        .parse(cell)
        .or_else(|| DecimalMark::Comma.parse(cell))
        .is_some()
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
    !cell[..start].contains(char::is_alphabetic)
        && !cell[start..]
            .trim_start_matches(in_number)
            .contains(char::is_numeric)
}

/// Whether a cell stands for a missing value.
pub(super) fn is_missing(cell: &str) -> bool {
    ["", "-", "?", "na", "n/a", "#n/a", "null", "none"]
        .iter()
        .any(|marker| cell.eq_ignore_ascii_case(marker))
}

/// Why a cell could not be read, to follow its text in a message.
pub(super) fn broken_rule(cell: &str) -> &'static str {
    if is_missing(cell) {
        "a missing value; fill it in or remove the row"
    } else if is_number(cell) {
        "whose mark may be decimal or thousands; use one decimal mark in the file and no thousands separators"
    } else if is_quantity(cell) {
        "which is not a plain number; write it like -1234.5, without units or thousands separators"
    } else {
        "which is not a number"
    }
}
