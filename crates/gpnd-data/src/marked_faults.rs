//! Rows that their own table calls faulty.

use crate::formats::table::fault_flag;
use crate::labels::flag;
use crate::{Dataset, Result};

impl Dataset {
    /// Without the rows that a column marks as faults: true under a heading such as `anomaly`, or
    /// false under one such as `is_normal`. A `target` or a `label` may name normal classes, so it
    /// leaves none out.
    ///
    /// # Errors
    /// As [`Self::select`].
    pub fn without_marked_faults(self) -> Result<Self> {
        let marks =
            (self.labels()).and_then(|labels| Some((labels, fault_flag(labels.column()?)?)));
        let Some((labels, fault)) = marks else {
            return Ok(self);
        };
        let kept =
            Vec::from_iter((0..self.len()).filter(|&row| flag(labels.get(row)) != Some(fault)));
        match kept.len() < self.len() {
            true => self.select(&kept),
            false => Ok(self),
        }
    }
}
