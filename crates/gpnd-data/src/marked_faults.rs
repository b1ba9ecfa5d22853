//! Samples that their own folder or table calls faulty.

use crate::formats::table::marks_under;
use crate::labels::Marks;
use crate::{ColumnKind, Dataset, Error, Labels, Result};

impl Dataset {
    /// The indices of the samples that neither their labels nor a column such as `anomaly` mark as faults,
    /// by [`Labels::normal_classes`]. Classes that give no sign of faults are all normal, and so are those
    /// that [`Self::keep_classes`] chose.
    ///
    /// # Errors
    /// If every sample is marked, or some seem to be faults and it is unclear which.
    pub fn unmarked_rows(&self) -> Result<Vec<usize>> {
        let mut rows: Vec<usize> = (0..self.len()).collect();
        if self.has_chosen_classes {
            return Ok(rows);
        }
        for labels in self.labels().into_iter().chain(&self.other_marks()?) {
            let classes = labels.classes();
            if let Some(normal) = labels.normal_classes() {
                let is_normal: Vec<bool> = classes
                    .iter()
                    .map(|class| normal.contains(&&class[..]))
                    .collect();
                rows.retain(|&row| is_normal[labels.class_index(row)]);
            } else if labels.hint_at_faults() && !self.is_empty() {
                return Err(Error::UnclearClasses {
                    origin: self.origin().into(),
                    classes: classes.to_vec(),
                });
            }
        }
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
    /// As [`Self::unmarked_rows`].
    pub fn without_marked_faults(self) -> Result<Self> {
        self.select(&self.unmarked_rows()?)
    }

    /// The columns that mark faults beside the one that gives the labels, such as `anomaly` beside `class`.
    fn other_marks(&self) -> Result<Vec<Labels>> {
        let own = self.labels().and_then(Labels::column);
        let mut all = Vec::new();
        for column in self
            .columns
            .iter()
            .filter(|column| column.kind == ColumnKind::Label)
        {
            let marks = marks_under(&column.name);
            if matches!(marks, Marks::Faults | Marks::Passes) && own != Some(&column.name) {
                let cells = self.cells(&[&column.name])?.collect::<Result<Vec<_>>>()?;
                let mut labels = Labels::new(cells.concat());
                labels.marks = marks;
                all.push(labels);
            }
        }
        Ok(all)
    }
}
