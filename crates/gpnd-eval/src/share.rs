//! A count out of a total.

use gpnd_core::metrics::{Interval, wilson_interval};
use std::fmt;

/// How many samples of a group were misjudged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// The misjudged samples.
    pub count: usize,
    /// All samples of the group.
    pub total: usize,
}

impl Share {
    /// `count / total`, or `None` for an empty group.
    pub fn rate(&self) -> Option<f64> {
        (self.total > 0).then(|| self.count as f64 / self.total as f64)
    }

    /// Wilson's 95% interval for the rate, or `None` for an empty group.
    pub fn interval(&self) -> Option<Interval> {
        wilson_interval(self.count, self.total, 0.95).ok()
    }

    pub(crate) fn add(&mut self, misjudged: bool) {
        self.count += usize::from(misjudged);
        self.total += 1;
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
