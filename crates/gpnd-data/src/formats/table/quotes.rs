//! Tells a quoted cell of several lines from a stray quote that swallows the rows after it.

use super::cell::is_missing;

/// Whether the `text` of one record, without its quotes, is really several rows of `width` cells.
///
/// The lines of a true note lack the separators of a row, or have words where a row has digits.
pub(super) fn swallows_rows(text: &str, separator: u8, width: usize) -> bool {
    let separator = char::from(separator);
    let mut lines = (text.lines())
        .filter(|line| !line.trim().is_empty())
        .map(|line| {
            let cells = line.split(separator).map(str::trim);
            Vec::from_iter(cells.filter(|cell| separator != ' ' || !cell.is_empty()))
        })
        .peekable();
    let Some(first) = lines.next().filter(|first| first.len() >= width) else {
        return false;
    };
    let has_digit = |cell: &str| cell.contains(char::is_numeric);
    let with_digits: Vec<_> = (0..width).filter(|&at| has_digit(first[at])).collect();
    if with_digits.is_empty() {
        return lines.peek().is_some() && lines.all(|line| line.len() >= width);
    }
    lines.filter(|line| line.len() >= width).any(|line| {
        let filled = || (with_digits.iter().map(|&at| line[at])).filter(|cell| !is_missing(cell));
        2 * filled().filter(|cell| has_digit(cell)).count() > filled().count()
    })
}
