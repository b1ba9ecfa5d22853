//! A count out of a total.

use gpnd_core::metrics::{Interval, dependent_interval, wilson_interval};
use std::fmt;

/// How many samples of a group were misjudged.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    /// The misjudged samples.
    pub count: usize,
    /// All samples of the group.
    pub total: usize,
    /// For samples in time.
    dependent_interval: Option<Interval>,
}

impl Share {
    /// `count / total`, or `None` for an empty group.
    pub fn rate(&self) -> Option<f64> {
        (self.total > 0).then(|| self.count as f64 / self.total as f64)
    }

    /// Wilson's 95% interval for the rate, or `None` for an empty group. It is wider for rows in time.
    pub fn interval(&self) -> Option<Interval> {
        self.dependent_interval
            .or_else(|| wilson_interval(self.count, self.total, 0.95).ok())
    }

    pub(crate) fn new(is_misjudged: &[bool], is_in_time: bool) -> Self {
        Self {
            count: is_misjudged
                .iter()
                .filter(|&&is_misjudged| is_misjudged)
                .count(),
            total: is_misjudged.len(),
            dependent_interval: is_in_time
                .then(|| dependent_interval(is_misjudged, 0.95).ok())
                .flatten(),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.count, self.total)?;
        if let (Some(rate), Some(Interval { low, high })) = (self.rate(), self.interval()) {
            let [rate, low, high] = [rate, low, high].map(|fraction| 100.0 * fraction);
            write!(f, " = {rate:.1}% (95% interval {low:.1}% to {high:.1}%)")?;
        }
        Ok(())
    }
}
