//! Whether data still comes from the source that a detector was calibrated on.

use crate::Result;
use gpnd_core::Detector;
use gpnd_core::calibrate::{Alert, Direction, Observation, Signal};
use gpnd_core::data::{Dataset, Encoding};
use gpnd_core::series::{Series, SeriesModel};
use std::collections::{HashMap, HashSet};

/// The columns are compared over at least this many rows from the change on, if there are as many.
const FEWEST_COMPARED: usize = 200;
const MOST_COMPARED: usize = 1000;
const MOST_COLUMNS: usize = 5;

/// What a detector's [`Monitor`](gpnd_core::Monitor) makes of some data, taken in order.
#[derive(Debug)]
#[non_exhaustive]
pub struct Drift {
    /// Where the source changed, if it did. Its positions are indices of the samples.
    pub alert: Option<Alert>,
    /// How many samples were looked at: all, or those up to the alert.
    pub watched: usize,
    /// Why some of those could not be scored.
    pub failures: Vec<gpnd_core::Error>,
    /// For vectors, up to five columns that changed, the most changed first.
    pub columns: Vec<ColumnChange>,
}

/// How a column differs from the training data, after a change.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ColumnChange {
    /// Its name, or else its position from one, such as `#3`.
    pub name: String,
    /// What changed: the column itself, or in a window perhaps `#2 (roughness)`.
    pub measure: String,
    /// How far its mean has moved, in standard deviations of the training data. Only numbers have this.
    pub shift: Option<f64>,
    /// Its standard deviation over that of the training data.
    pub spread: Option<f64>,
}

impl Drift {
    /// Scores `samples` until there is an alert.
    ///
    /// # Errors
    /// If the data does not suit the detector, or no sample can be scored.
    pub fn new(detector: &Detector, samples: &Dataset) -> Result<Self> {
        let samples = &detector.form(samples)?;
        let (mut monitor, mut failures) = (detector.monitor()?, Vec::new());
        for result in detector.stream(samples)? {
            let observation = match result {
                Ok(verdict) => Observation::from(verdict),
                Err(error) if error.concerns_one_sample() => {
                    failures.push(error);
                    f64::NAN.into()
                }
                Err(error) => return Err(error.into()),
            };
            if monitor.observe(observation).is_some() {
                break;
            }
        }
        let (alert, watched) = (monitor.alert(), monitor.seen() as usize);
        if watched > 0 && failures.len() == watched {
            return Err(failures.swap_remove(0).into());
        }
        let mut columns = Vec::new();
        if let Some(alert) = alert.filter(|_| !samples.holds_images()) {
            let since = alert.since as usize;
            let count = (watched - since).clamp(FEWEST_COMPARED, MOST_COMPARED);
            let after = Vec::from_iter(since..samples.len().min(since + count));
            columns = changed_columns(detector, &samples.select(&after)?, alert.direction)?;
        }
        Ok(Self {
            alert,
            watched,
            failures,
            columns,
        })
    }
}

fn changed_columns(
    detector: &Detector,
    samples: &Dataset,
    direction: Direction,
) -> Result<Vec<ColumnChange>> {
    let encoding = detector.preprocessing().encoding();
    let names = detector.series().map_or_else(
        || encoding.iter().map(|it| it.name.clone()).collect(),
        Series::origins,
    );
    let moments = moments(detector, samples)?;
    let change = |at: usize| {
        let is_number = matches!(encoding[at].encoding, Encoding::Number { .. });
        let moments = moments[encoding[at].span.start].filter(|_| is_number);
        ColumnChange {
            name: names[at].clone(),
            measure: encoding[at].name.clone(),
            shift: moments.map(|[mean, _]| mean),
            spread: moments.map(|[_, deviation]| deviation),
        }
    };
    // The Wasserstein distance between two Gaussians.
    let distance = |it: &ColumnChange| {
        it.shift
            .unwrap_or(0.0)
            .hypot(it.spread.unwrap_or(1.0) - 1.0)
    };
    let mut columns = Vec::from_iter((0..encoding.len()).map(change));
    columns.retain(|it| !is_constant(it));
    columns.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
    // Changes that chance explains, or that are small beside the greatest, would only mislead.
    let chance = 4.0 / (samples.len() as f64).sqrt();
    let least = chance.max(columns.first().map_or(0.0, distance) / 4.0);
    columns.retain(|it| distance(it) >= least);

    // A new category, a missing value or a broken relation moves no mean.
    if direction == Direction::Up {
        let mut blamed = HashMap::<_, usize>::new();
        let firsts = detector
            .reasons(samples)?
            .filter_map(|reasons| reasons.ok()?.into_iter().next());
        for first in firsts {
            *blamed.entry(first.column).or_default() += 1;
        }
        // A log's column may wander far and still be normal, so there only the blame counts.
        if detector.model::<SeriesModel>().is_some() {
            columns.retain(|column| {
                blamed
                    .get(&column.name)
                    .is_some_and(|rows| 5 * rows > samples.len())
            });
        }
        blamed.retain(|_, rows| 5 * *rows > 3 * samples.len());
        let is_blamed = |&at: &usize| blamed.contains_key(&encoding[at].name);
        columns.extend((0..encoding.len()).find(is_blamed).map(change));
    }
    let mut seen = HashSet::new();
    columns.retain(|it| seen.insert(it.name.clone()));
    columns.truncate(MOST_COLUMNS);
    Ok(columns)
}

/// A column that keeps its one value has no spread now, and had none before.
fn is_constant(column: &ColumnChange) -> bool {
    column.shift.is_some_and(|shift| shift.abs() < 1e-3) && column.spread == Some(0.0)
}

/// The mean and standard deviation of each preprocessed value, unless it is always missing.
fn moments(detector: &Detector, samples: &Dataset) -> Result<Vec<Option<[f64; 2]>>> {
    let reader = detector.preprocessing().reader(samples)?;
    let mut row = vec![0.0; reader.shape().len()];
    let mut sums = vec![[0.0; 3]; row.len()];
    for batch in samples.batches(1024) {
        let batch = batch?;
        for index in 0..batch.len() {
            if reader.read(&batch, index, &mut row).is_err() {
                continue;
            }
            // Welford's updates, which are exact for a constant.
            for ([count, mean, squares], &value) in
                sums.iter_mut().zip(&row).filter(|it| !it.1.is_nan())
            {
                let step = f64::from(value) - *mean;
                *count += 1.0;
                *mean += step / *count;
                *squares += step * (f64::from(value) - *mean);
            }
        }
    }
    let finish =
        |[count, mean, squares]: [f64; 3]| (count > 0.0).then(|| [mean, (squares / count).sqrt()]);
    Ok(sums.into_iter().map(finish).collect())
}

/// What an `alert` means for the user, as a sentence without its full stop.
pub fn effect_of_drift(alert: Alert) -> &'static str {
    match (alert.signal, alert.direction) {
        (Signal::Score, Direction::Up) => {
            "Scores have risen, so expect more alarms than you asked for"
        }
        (Signal::Score, Direction::Down) => {
            "Scores have fallen, so the threshold is looser than it need be"
        }
        (Signal::Missing, _) => "Values are missing more often than they were; check the sensors",
        (Signal::Brightness, Direction::Up) => {
            "The images have become brighter; check the lighting"
        }
        (Signal::Brightness, Direction::Down) => {
            "The images have become darker; check the lighting"
        }
    }
}
