//! Rows that their own table calls faulty.

use crate::formats::table::fault_flag;
use crate::labels::flag;
use crate::{Dataset, Error, Result};

impl Dataset {
    /// The indices of the rows that no label column marks as faults. A fault is true under a heading
    /// such as `anomaly`, or false under one such as `is_normal`. A `target` or a `label` may name
    /// normal classes, so it marks none. Nor does any column after [`Self::keep_classes`].
    ///
    /// # Errors
    /// If every row is marked.
    pub fn unmarked_rows(&self) -> Result<Vec<usize>> {
        let labels = self.labels().filter(|_| !self.has_chosen_classes);
        let marks = labels.and_then(|labels| Some((labels, fault_flag(labels.column()?)?)));
        let is_fault =
            |row| marks.is_some_and(|(labels, fault)| flag(labels.get(row)) == Some(fault));
        let rows: Vec<usize> = (0..self.len()).filter(|&row| !is_fault(row)).collect();
        if rows.is_empty() && !self.is_empty() {
            return Err(Error::AllFaults {
                origin: self.origin().into(),
            });
        }
        Ok(rows)
    }

    /// The [unmarked rows](Self::unmarked_rows). A fit and a calibration take only those by themselves.
    ///
    /// # Errors
    /// If every row is marked.
    pub fn without_marked_faults(self) -> Result<Self> {
        self.select(&self.unmarked_rows()?)
    }
}
