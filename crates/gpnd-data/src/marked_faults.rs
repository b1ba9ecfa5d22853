//! Rows that their own table calls faulty.

use crate::formats::table::fault_flag;
use crate::labels::flag;
use crate::{Dataset, Error, Result};

impl Dataset {
    /// Without the rows that a column marks as faults: true under a heading such as `anomaly`, or
    /// false under one such as `is_normal`. A `target` or a `label` may name normal classes, so it
    /// leaves none out. The [notes](Self::notes) say how many went.
    ///
    /// # Errors
    /// If every row is marked.
    pub fn without_marked_faults(self) -> Result<Self> {
        let marks =
            (self.labels()).and_then(|labels| Some((labels, fault_flag(labels.column()?)?)));
        let Some((labels, fault)) = marks else {
            return Ok(self);
        };
        let kept =
            Vec::from_iter((0..self.len()).filter(|&row| flag(labels.get(row)) != Some(fault)));
        match self.len() - kept.len() {
            0 => Ok(self),
            _ if kept.is_empty() => Err(Error::AllFaults {
                origin: self.origin().into(),
            }),
            faults => {
                let note = format!("left out {faults} rows that it marks as faults");
                Ok(self.select(&kept)?.with_notes([note]))
            }
        }
    }
}
