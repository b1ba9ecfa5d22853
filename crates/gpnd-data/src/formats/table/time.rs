//! Reads dates and clock times in their usual spellings.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::Value;

/// With every separator as a space. A year of two digits is tried before one of four.
const DATES: [&str; 8] = [
    "%Y %m %d",
    "%d %B %y",
    "%d %B %Y",
    "%B %d %Y",
    "%Y %B %d",
    "%a %d %B %Y",
    "%A %d %B %Y",
    "%A %B %d %Y",
];
const DAY_FIRST: [&str; 2] = ["%d %m %y", "%d %m %Y"];
const MONTH_FIRST: [&str; 2] = ["%m %d %y", "%m %d %Y"];
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// Spellings that do not part into a date and then a clock time: ISO 8601's basic form, and C's `ctime`.
const WHOLE: [&str; 3] = [
    "%Y%m%dT%H%M%S%.f",
    "%a %b %e %H:%M:%S%.f %Y",
    "%Y%m%d_%H%M%S",
];

/// Seconds with the day first and with the month first, since `01/02/2024` may be either.
type Readings = [Option<f64>; 2];

pub(super) fn is_time(cell: Value) -> bool {
    seconds(cell) != [None; 2]
}

/// Seconds since 1970, or since midnight for a clock time alone. Without a zone it is UTC.
pub(super) fn seconds(cell: Value) -> Readings {
    match cell {
        Value::Text(text) if text.len() <= 48 && text.contains(|c: char| c.is_ascii_digit()) => {
            match date_and_clock(text) {
                Some(readings @ ([Some(_), _] | [_, Some(_)])) => readings,
                _ => [whole(text); 2],
            }
        }
        Value::Timestamp(time) => [since_1970(time); 2],
        _ => [None; 2],
    }
}

/// So many `seconds` since 1970 as a date and a clock time, to the millisecond.
pub fn time_text(seconds: f64) -> Option<String> {
    Some(
        DateTime::from_timestamp_millis((1e3 * seconds).round() as i64)?
            .naive_utc()
            .to_string(),
    )
}

fn since_1970(time: NaiveDateTime) -> Option<f64> {
    Some(midnight(time.date())? + since_midnight(time.time()))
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

fn whole(cell: &str) -> Option<f64> {
    // Unix's `date` puts the zone before the year.
    let cell = cell.replace(" UTC ", " ");
    let (time, zone) =
        (WHOLE.iter()).find_map(|format| NaiveDateTime::parse_and_remainder(&cell, format).ok())?;
    Some(since_1970(time)? - offset(zone.trim())?)
}

fn date_and_clock(cell: &str) -> Option<Readings> {
    let Some(colon) = cell.find(':') else {
        return date(cell);
    };
    let mut day = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    // A web server's log has a colon after the year.
    if colon - day.len() == 4 {
        day = &cell[..=colon];
    }
    let time = clock(&cell[day.len()..])?;
    match day.trim_end_matches([' ', 'T', ',', '_', ':']) {
        // Such as 06:00-14:00 is a shift.
        "" => (!cell.contains('-')).then_some([Some(time); 2]),
        day => Some(date(day)?.map(|midnight| Some(midnight? + time))),
    }
}

fn date(text: &str) -> Option<Readings> {
    if let Some((year, month)) = text.split_once('-').filter(|_| text.len() == 7)
        && (year.len(), month.len()) == (4, 2)
    {
        return date(&format!("{text}-01"));
    }
    // The usual spelling is worth a short way.
    if let Some(date) = text.parse().ok().and_then(midnight) {
        return Some([Some(date); 2]);
    }
    let parts = text.split(['-', '/', '.', ',', ' ']);
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    // Such as 1.2.3 is a version.
    if parts.len() < 3 || (parts[0].len() < 4 && parts[parts.len() - 1].len() < 2) {
        return None;
    }
    let text = parts.join(" ");
    let read = |formats: &[&str]| {
        (formats.iter()).find_map(|format| midnight(NaiveDate::parse_from_str(&text, format).ok()?))
    };
    Some(read(&DATES).map_or_else(
        || [read(&DAY_FIRST), read(&MONTH_FIRST)],
        |date| [Some(date); 2],
    ))
}

fn clock(text: &str) -> Option<f64> {
    // Such as 1:2 is a ratio.
    let minutes = text.split_once(':')?.1.get(..2)?;
    minutes.parse::<u8>().ok()?;
    if let Ok(time) = text.parse() {
        return Some(since_midnight(time));
    }
    let text = text.replace(',', ".").replace('\u{202f}', " ");
    let (time, zone) =
        (CLOCKS.iter()).find_map(|format| NaiveTime::parse_and_remainder(&text, format).ok())?;
    Some(since_midnight(time) - offset(zone.trim())?)
}

/// A zone that has only a name, such as CET, counts as UTC.
fn offset(zone: &str) -> Option<f64> {
    let zone = zone.trim_matches(|c: char| c.is_ascii_uppercase() || c == ' ');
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

/// A Unix time in any unit, or digits such as 20240301100000, in seconds. Any other number stays as it is.
pub(super) fn of_number(value: f64) -> f64 {
    let digits = (1.9e13..2.2e13)
        .contains(&value)
        .then(|| NaiveDateTime::parse_from_str(&value.to_string(), "%Y%m%d%H%M%S").ok());
    digits
        .flatten()
        .and_then(since_1970)
        .unwrap_or(value / epoch_unit(value).unwrap_or(1.0))
}

/// How many units of a timestamp make a second, if it is one from 2001 to 2065.
pub(super) fn epoch_unit(value: f64) -> Option<f64> {
    [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .take_while(|_| value >= 1e9)
        .find(|unit| (1e9..3e9).contains(&(value / unit)))
}
