//! Samples that their own folder or table calls faulty.

use std::path::PathBuf;

use crate::formats::table::{hints_at_verdicts, marks_under};
use crate::labels::Marks;
use crate::{ColumnKind, Dataset, Error, Labels, Result};

impl Dataset {
    /// The indices of the samples that neither their labels nor a column such as `anomaly` mark as faults,
    /// by [`Labels::normal_classes`]. Classes that give no sign of faults are all normal, and so are those
    /// that [`Self::keep_classes`] chose, unless another column marks them.
    ///
    /// # Errors
    /// If every sample is marked, or some seem to be faults and it is unclear which.
    pub fn unmarked_rows(&self) -> Result<Vec<usize>> {
        let mut rows: Vec<usize> = (0..self.len()).collect();
        for labels in &self.marks()? {
            let (classes, before) = (labels.classes(), rows.len());
            let is_unclear = if let Some(normal) = labels.normal_classes() {
                let is_normal =
                    Vec::from_iter(classes.iter().map(|class| normal.contains(&&class[..])));
                rows.retain(|&row| is_normal[labels.class_index(row)]);
                // `normal` beside `large` and `small` is a size, and a `target` that is mostly 1 may mean good.
                2 * rows.len() <= before && !rows.is_empty() && !labels.are_plain()
            } else {
                labels.hint_at_faults() && !self.is_empty()
            };
            if is_unclear && !self.has_chosen_classes {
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

    /// The indices of the samples that are marked as faults, however many they are.
    ///
    /// # Errors
    /// If a column of marks cannot be read.
    pub fn marked_rows(&self) -> Result<Vec<usize>> {
        let marks = self.marks()?;
        let normal = Vec::from_iter(
            marks
                .iter()
                .filter_map(|labels| Some((labels, labels.normal_classes()?))),
        );
        let is_marked = |&row: &usize| {
            normal
                .iter()
                .any(|(labels, normal)| !normal.contains(&labels.get(row)))
        };
        Ok((0..self.len()).filter(is_marked).collect())
    }

    /// The labels, and any marks beside them, such as a column `anomaly` beside `class`, or the folders in `lot1`.
    fn marks(&self) -> Result<Vec<Labels>> {
        let own = self.labels().and_then(Labels::column);
        let mut all = Vec::from_iter(self.labels().filter(|_| !self.has_chosen_classes).cloned());
        for column in self
            .columns
            .iter()
            .filter(|column| own != Some(&column.name))
        {
            let marks = marks_under(&column.name);
            let is_mark =
                column.kind == ColumnKind::Label && matches!(marks, Marks::Faults | Marks::Passes);
            if is_mark || (column.kind == ColumnKind::Category && hints_at_verdicts(&column.name)) {
                let cells = self.cells(&[&column.name])?.collect::<Result<Vec<_>>>()?;
                let mut labels = Labels::new(cells.concat());
                labels.marks = marks;
                if is_mark || labels.are_verdicts() {
                    all.push(labels);
                }
            }
        }
        let inner_folder = |index| {
            let folder = self.relative_file(index)?.parent()?;
            Some(
                folder
                    .iter()
                    .skip(1)
                    .collect::<PathBuf>()
                    .display()
                    .to_string(),
            )
        };
        let folders = (0..self.len())
            .map(inner_folder)
            .collect::<Option<Vec<_>>>();
        all.extend(folders.map(Labels::new).filter(Labels::are_plain));
        Ok(all)
    }
}
