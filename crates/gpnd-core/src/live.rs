//! Scores readings as they arrive.

use crate::{Detector, Error, Inspection, Outputs, Result, Verdict};
use gpnd_data::{Cell, Sample};
use gpnd_series::legacy::History;
use gpnd_series::{Event, Memory, Series, SeriesModel};

/// Scores a stream one row at a time, in constant memory. [`Detector::live`] gives it.
#[derive(Clone, Debug)]
pub struct Live {
    detector: Detector,
    memory: Memory,
    /// The event that the last row ended.
    ended: Option<Event>,
    /// In place of the memory, for a log of format version 2.
    history: Option<History>,
}

impl Detector {
    /// A scorer for a live stream. For a model of a log it remembers each machine's last rows, and gives the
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
            memory: Memory::default(),
            ended: None,
            history: self.series().and_then(Series::log).map(History::new),
        }
    }

    /// Goes on from the `state` that [`Live::to_bytes`] gave, for this model or one that it was updated from.
    ///
    /// # Errors
    /// If it is no model of a log, or the state is damaged or another model's.
    pub fn resume_live(&self, state: &[u8]) -> Result<Live> {
        let model = self.model().ok_or(Error::NoEvents)?;
        Ok(Live {
            memory: Memory::from_bytes(state, model)?,
            ..self.live()
        })
    }
}

impl Live {
    /// The verdict on the next `row`, which has the table's [columns](Detector::table_columns). `time` is in
    /// seconds since 1970, or in the units of a time column of plain numbers. Without one, there is no gap.
    /// Seconds since another start serve too, but not for the time of day.
    ///
    /// # Errors
    /// If the row does not suit the model. The stream can go on without it.
    pub fn score<'a>(&mut self, time: Option<f64>, row: impl Into<Sample<'a>>) -> Result<Verdict> {
        let (detector, row) = (&self.detector, row.into());
        self.ended = None;
        if let Some(model) = detector.model::<SeriesModel>() {
            let cells = match row {
                Sample::Values(values) => {
                    values.iter().map(|&value| Cell::from_f32(value)).collect()
                }
                Sample::Cells(cells) => cells.to_vec(),
                _ => return Err(Error::unused("an image", "a model of a log")),
            };
            let scored;
            (scored, self.ended) =
                model.score_next(&mut self.memory, time, &cells, detector.threshold())?;
            let Inspection { verdict, .. } = detector.log_inspection(scored, Outputs::default())?;
            return Ok(verdict);
        }
        match &mut self.history {
            Some(history) => detector.score_formed(Sample::Cells(&history.push(time, row)?)),
            None => detector.score_one(row),
        }
    }

    /// The event that the last row ended, by being the last of a lull.
    pub fn ended_event(&self) -> Option<&Event> {
        self.ended.as_ref()
    }

    /// The events that are under way, as far as they have come. There is at most one for each machine.
    pub fn open_events(&self) -> Vec<Event> {
        self.detector
            .model()
            .map_or(Vec::new(), |model| self.memory.open_events(model))
    }

    /// All that it remembers, for [`Detector::resume_live`] after a restart.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.memory.to_bytes()
    }
}
