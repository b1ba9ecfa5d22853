//! Whether data still comes from the source that a detector was calibrated on.

use crate::Result;
use gpnd_core::Detector;
use gpnd_core::data::Dataset;
use gpnd_core::density::Alert;

/// The columns are compared over at least this many rows from the change on, if there are as many.
const FEWEST_COMPARED: usize = 200;
const MOST_COMPARED: usize = 10_000;
const MOST_COLUMNS: usize = 5;

/// What a detector's [`Monitor`](gpnd_core::density::Monitor) makes of some data, taken in order.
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
    /// Its name, or its number if it has none.
    pub name: String,
    /// How far its mean has moved, in standard deviations of the training data.
    pub shift: f64,
    /// Its standard deviation over that of the training data.
    pub spread: f64,
}

impl Drift {
    /// Scores `samples` until there is an alert.
    ///
    /// # Errors
    /// If the data does not suit the detector, or no sample can be scored.
    pub fn new(detector: &Detector, samples: &Dataset) -> Result<Self> {
        let (mut monitor, mut failures) = (detector.monitor()?, Vec::new());
        for result in detector.stream(samples)? {
            let score = match result {
                Ok(verdict) => verdict.score,
                Err(error) if error.concerns_one_sample() => {
                    failures.push(error);
                    f64::NAN
                }
                Err(error) => return Err(error.into()),
            };
            if monitor.observe(score).is_some() {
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
            columns = changed_columns(detector, &samples.select(&after)?)?;
        }
        Ok(Self {
            alert,
            watched,
            failures,
            columns,
        })
    }
}

fn changed_columns(detector: &Detector, samples: &Dataset) -> Result<Vec<ColumnChange>> {
    let reader = detector.preprocessing().reader(samples)?;
    let mut row = vec![0.0; reader.shape().len()];
    let (mut sums, mut count) = (vec![[0.0; 2]; row.len()], 0.0);
    for batch in samples.batches(1024) {
        let batch = batch?;
        for index in 0..batch.len() {
            if reader.read(&batch, index, &mut row).is_ok() {
                for ([sum, squares], &value) in sums.iter_mut().zip(&row) {
                    *sum += f64::from(value);
                    *squares += f64::from(value).powi(2);
                }
                count += 1.0;
            }
        }
    }
    let names = detector.preprocessing().columns();
    let mut columns = Vec::from_iter(sums.iter().enumerate().map(|(at, [sum, squares])| {
        let shift = sum / count;
        ColumnChange {
            name: names.map_or(at.to_string(), |names| names[at].clone()),
            shift,
            spread: (squares / count - shift * shift).max(0.0).sqrt(),
        }
    }));
    // The Wasserstein distance between two Gaussians.
    let distance = |it: &ColumnChange| it.shift.hypot(it.spread - 1.0);
    columns.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
    // Changes that chance explains, or that are small beside the greatest, would only mislead.
    let least = (4.0 / count.sqrt()).max(columns.first().map_or(0.0, distance) / 4.0);
    columns.retain(|it| distance(it) >= least);
    columns.truncate(MOST_COLUMNS);
    Ok(columns)
}
