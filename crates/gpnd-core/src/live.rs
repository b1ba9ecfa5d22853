//! Scores readings as they arrive.

use crate::log::detail;
use crate::{Detector, Error, Inspection, Monitor, Outputs, Result, Verdict};
use gpnd_calibrate::{Alert, Observation};
use gpnd_data::{Dataset, Sample};
use gpnd_series::legacy::History;
use gpnd_series::{Event, Memory, Series, SeriesModel, Stream};

/// Scores a stream as it comes, in constant memory, and watches it for drift. [`Detector::live`] gives it.
#[derive(Clone, Debug)]
pub struct Live {
    detector: Detector,
    memory: Memory,
    /// The events that the last call ended.
    ended: Vec<Event>,
    /// In place of the memory, for a log of format version 2.
    history: Option<History>,
    /// There is none if the calibration is too small to show drift.
    monitor: Option<Monitor>,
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
            ended: Vec::new(),
            monitor: self.monitor().ok(),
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
        Ok(self.inspect_one(time, row, Outputs::default())?.verdict)
    }

    /// As [`Self::score`], with the `outputs` beside the verdict.
    ///
    /// # Errors
    /// As [`Self::score`].
    pub fn inspect_one<'a>(
        &mut self,
        time: Option<f64>,
        row: impl Into<Sample<'a>>,
        outputs: Outputs,
    ) -> Result<Inspection> {
        let (detector, row) = (&self.detector, row.into());
        self.ended.clear();
        let inspection = match (detector.model::<SeriesModel>(), &mut self.history) {
            (Some(model), _) => {
                let (inspection, ended) =
                    detector.next_of_log(model, &mut self.memory, time, row, outputs)?;
                self.ended.extend(ended);
                inspection
            }
            (_, Some(history)) => {
                detector.inspect_formed(Sample::Cells(&history.push(time, row)?), outputs)?
            }
            _ => detector.inspect_one(row, outputs)?,
        };
        self.watch(inspection.verdict.into());
        Ok(inspection)
    }

    /// A result for each of the next `samples`, such as those of a [`Feed`](gpnd_data::Feed). Rows are taken in their
    /// own order, with their own times.
    ///
    /// # Errors
    /// If the samples do not suit the model, or that is of a log in format version 2. The stream can go on without them.
    pub fn inspect(
        &mut self,
        samples: &Dataset,
        outputs: Outputs,
    ) -> Result<Vec<Result<Inspection>>> {
        self.ended.clear();
        let results = self.results(
            samples,
            Outputs {
                events: false,
                ..outputs
            },
        );
        for index in 0..samples.len() {
            let inspection = results
                .as_ref()
                .ok()
                .and_then(|results| results.get(index)?.as_ref().ok());
            self.watch(inspection.map_or(f64::NAN.into(), |inspection| inspection.verdict.into()));
        }
        results
    }

    fn results(&mut self, samples: &Dataset, outputs: Outputs) -> Result<Vec<Result<Inspection>>> {
        let detector = &self.detector;
        if self.history.is_some() {
            return Err(Error::unused(
                "a stream of tables",
                "a log's model of format version 2; fit it again",
            ));
        }
        let Some(model) = detector.shared_series_model() else {
            return Ok(detector.inspect(samples, outputs)?.collect());
        };
        let mut stream = Stream::resume(
            model,
            samples,
            detail(outputs),
            detector.threshold(),
            &mut self.memory,
        )?;
        let results = stream
            .by_ref()
            .map(|row| detector.log_inspection(row?, outputs))
            .collect();
        self.ended = stream.events();
        self.memory = stream.into_memory();
        Ok(results)
    }

    fn watch(&mut self, observation: Observation) {
        if let Some(monitor) = &mut self.monitor {
            monitor.observe(observation);
        }
    }

    /// The alert of its [monitor](Detector::monitor), once the source has changed. It stands until a new stream is started or resumed.
    pub fn drift(&self) -> Option<Alert> {
        self.monitor.as_ref()?.alert()
    }

    /// The events that the last call ended, with the last row of a lull.
    pub fn ended_events(&self) -> &[Event] {
        &self.ended
    }

    /// The events that are under way, as far as they have come. There is at most one for each machine.
    pub fn open_events(&self) -> Vec<Event> {
        self.detector
            .model()
            .map_or(Vec::new(), |model| self.memory.open_events(model))
    }

    /// What it remembers of a log's rows, for [`Detector::resume_live`] after a restart.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.memory.to_bytes()
    }
}
