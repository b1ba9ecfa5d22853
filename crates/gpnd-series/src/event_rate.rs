//! How often false events may come.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::clock::DAY;

const UNITS: [(&str, f64); 6] = [
    ("minute", 60.0),
    ("hour", 3600.0),
    ("day", DAY),
    ("week", 7.0 * DAY),
    ("month", 30.0 * DAY),
    ("year", 365.0 * DAY),
];

/// A number of events in a minute, hour, day, week, month or year. It is written as `1/week`.
///
/// ```
/// let rate: gpnd_series::EventRate = "2 per Day".parse()?;
/// assert_eq!((rate.to_string(), rate.per_second()), ("2/day".into(), 2.0 / 86_400.0));
/// assert_eq!(rate.in_words(6.0 * 3600.0), "6 hours");
/// # Ok::<(), &str>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct EventRate {
    count: f64,
    unit: usize,
}

impl EventRate {
    /// The events in a second.
    pub fn per_second(self) -> f64 {
        self.count / UNITS[self.unit].1
    }

    /// So many `seconds` in the longest unit, up to its own, of which they make two.
    pub fn in_words(self, seconds: f64) -> String {
        let units = UNITS[..=self.unit].iter().rev();
        let (name, length) = units
            .copied()
            .find(|(_, length)| seconds >= 2.0 * length)
            .unwrap_or(UNITS[0]);
        format!("{} {name}s", (10.0 * seconds / length).round() / 10.0)
    }
}

impl FromStr for EventRate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_lowercase().replace("per", "/");
        let read = || {
            let (count, unit) = text.split_once('/')?;
            let count = count
                .trim()
                .parse()
                .ok()
                .filter(|&count: &f64| count.is_normal() && count > 0.0)?;
            let unit = UNITS
                .iter()
                .position(|(name, _)| *name == unit.trim().trim_end_matches('s'))?;
            Some(Self { count, unit })
        };
        read().ok_or(
            "false alarms are a number in a minute, hour, day, week, month or year, such as 1/week",
        )
    }
}

impl fmt::Display for EventRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, UNITS[self.unit].0)
    }
}

impl TryFrom<String> for EventRate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<EventRate> for String {
    fn from(rate: EventRate) -> Self {
        rate.to_string()
    }
}
