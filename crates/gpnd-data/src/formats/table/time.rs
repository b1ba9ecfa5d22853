//! Reads dates and clock times in their usual spellings.

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};

use super::Value;

/// With every separator as a space. A year of two digits is tried before one of four.
const DATES: [&str; 6] = [
    "%Y %m %d",
    "%d %B %y",
    "%d %B %Y",
    "%B %d %Y",
    "%Y %B %d",
    "%a %d %B %Y",
];
const DAY_FIRST: [&str; 2] = ["%d %m %y", "%d %m %Y"];
const MONTH_FIRST: [&str; 2] = ["%m %d %y", "%m %d %Y"];
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// How to read `01/02/2024`.
#[derive(Clone, Copy)]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

pub(super) fn is_time(cell: Value) -> bool {
    (seconds(cell, Order::DayFirst).or_else(|| seconds(cell, Order::MonthFirst))).is_some()
}

/// Seconds since 1970, or since midnight for a clock time alone. Without a zone it is UTC.
pub(super) fn seconds(cell: Value, order: Order) -> Option<f64> {
    match cell {
        Value::Text(text) => parse(text, order),
        Value::Timestamp(time) => Some(midnight(time.date())? + since_midnight(time.time())),
        Value::Number(..) => None,
    }
}

/// `None` for a year that no log has.
fn midnight(date: NaiveDate) -> Option<f64> {
    let seconds = date.and_time(NaiveTime::MIN).and_utc().timestamp();
    (1800..2200)
        .contains(&date.year())
        .then_some(seconds as f64)
}

fn since_midnight(time: NaiveTime) -> f64 {
    f64::from(time.num_seconds_from_midnight()) + 1e-9 * f64::from(time.nanosecond())
}

fn parse(cell: &str, order: Order) -> Option<f64> {
    if cell.len() > 48 || !cell.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let Some(colon) = cell.find(':') else {
        return date(cell, order);
    };
    let day = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let time = clock(&cell[day.len()..])?;
    match day.trim_end_matches([' ', 'T', ',', '_']) {
        // Such as 06:00-14:00 is a shift.
        "" => (!cell.contains('-')).then_some(time),
        day => Some(date(day, order)? + time),
    }
}

fn date(text: &str, order: Order) -> Option<f64> {
    if let Some((year, month)) = text.split_once('-').filter(|_| text.len() == 7)
        && (year.len(), month.len()) == (4, 2)
    {
        return date(&format!("{text}-01"), order);
    }
    let parts = text.split(['-', '/', '.', ',', ' ']);
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    // Such as 1.2.3 is a version.
    if parts.len() < 3 || (parts[0].len() < 4 && parts[parts.len() - 1].len() < 2) {
        return None;
    }
    let ambiguous = match order {
        Order::DayFirst => DAY_FIRST,
        Order::MonthFirst => MONTH_FIRST,
    };
    let text = parts.join(" ");
    (DATES.iter().chain(&ambiguous))
        .find_map(|format| midnight(NaiveDate::parse_from_str(&text, format).ok()?))
}

fn clock(text: &str) -> Option<f64> {
    // Such as 1:2 is a ratio.
    let minutes = text.split_once(':')?.1.get(..2)?;
    minutes.parse::<u8>().ok()?;
    let text = text.replace(',', ".").replace('\u{202f}', " ");
    let (time, zone) =
        (CLOCKS.iter()).find_map(|format| NaiveTime::parse_and_remainder(&text, format).ok())?;
    Some(since_midnight(time) - offset(zone.trim())?)
}

/// A zone that has only a name, such as CET, counts as UTC.
fn offset(zone: &str) -> Option<f64> {
    let zone = zone.trim_start_matches(|c: char| c.is_ascii_uppercase());
    if zone.is_empty() {
        return Some(0.0);
    }
    let (sign, digits) = (zone.strip_prefix('+').map(|rest| (1.0, rest)))
        .or_else(|| zone.strip_prefix('-').map(|rest| (-1.0, rest)))?;
    let digits = digits.replace(':', "");
    let (hours, minutes) = match (digits.len(), digits.parse::<u16>().ok()?) {
        (1 | 2, hours) => (hours, 0),
        (4, both) => (both / 100, both % 100),
        _ => return None,
    };
    (hours <= 14).then(|| sign * 60.0 * f64::from(60 * hours + minutes))
}

/// How many units of a timestamp make a second, if it is one from 2001 to 2065.
pub(super) fn epoch_unit(value: f64) -> Option<f64> {
    [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .find(|unit| (1e9..3e9).contains(&(value / unit)))
}
