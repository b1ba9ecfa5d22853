//! Scores readings as they arrive.

use crate::{Detector, Result, Verdict};
use gpnd_data::Sample;
use gpnd_series::{History, Series};

/// Scores a stream one row at a time, in constant memory. [`Detector::live`] gives it.
#[derive(Clone, Debug)]
pub struct Live {
    detector: Detector,
    history: Option<History>,
}

impl Detector {
    /// A scorer for a live stream. For a model of a log it remembers the last rows, and gives the
    /// verdicts that [`Self::score`] gives for the same rows in a table.
    ///
    /// ```no_run
    /// use gpnd_core::Detector;
    ///
    /// let mut live = Detector::load("pump.safetensors")?.live();
    /// for (second, readings) in [(0.0, [20.5f32, 1.3]), (1.0, [20.6, 1.2])] {
    ///     println!("{}", live.score(Some(second), &readings)?.is_novel);
    /// }
    /// # Ok::<(), gpnd_core::Error>(())
    /// ```
    pub fn live(&self) -> Live {
        Live {
            detector: self.clone(),
            history: self.series().and_then(Series::log).map(History::new),
        }
    }
}

impl Live {
    /// The verdict on the next `row`, which has the table's [columns](Detector::table_columns). `time` is in
    /// seconds, or in the units of a time column of plain numbers. Without one, there is no gap.
    ///
    /// # Errors
    /// If the row does not suit the model. The stream can go on without it.
    pub fn score<'a>(&mut self, time: Option<f64>, row: impl Into<Sample<'a>>) -> Result<Verdict> {
        match &mut self.history {
            Some(history) => {
                (self.detector).score_formed(Sample::Cells(&history.push(time, row.into())?))
            }
            None => self.detector.score_one(row),
        }
    }
}
