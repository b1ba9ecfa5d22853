//! The bounds of everything seen, beyond which a row is novel whatever a model makes of it.

use gpnd_data::{Dataset, Encoding, Preprocessing};
use serde::{Deserialize, Serialize};

use crate::{Calibration, Error, Result};

/// The least margin on either side of a column's range, in multiples of that range.
const LEAST_MARGIN: f32 = 5.0;
/// The margin is twice what all but this share of the normal rows would need, had they not been seen.
const SHARE_BEYOND: f64 = 0.001;
/// Rows with no value at all are usual if they are more than this share, and more than two.
const USUAL_EMPTY: f64 = 0.01;

/// The range of each preprocessed column, with a wide margin, and how many values may be missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Envelope {
    /// Each column's position in a preprocessed row.
    pub positions: Vec<usize>,
    /// Each column's least and greatest allowed value. A category or a constant allows any.
    pub bounds: Vec<[f32; 2]>,
    /// The most columns that may be missing: halfway from the most that were, to all.
    pub most_missing: usize,
    /// For each bit of [`Self::missing`], the share of normal rows that have it.
    pub missing_shares: Vec<f64>,
    /// The least score of a row outside. It is well above every calibration score.
    pub floor: f64,
}

/// A column's two least and two greatest values.
#[derive(Clone, Copy)]
struct Extremes {
    /// Of the values and of their opposites: the greatest, and the next.
    highest: [[f32; 2]; 2],
}

impl Extremes {
    fn add(&mut self, value: f32) {
        for ([first, second], value) in self.highest.iter_mut().zip([value, -value]) {
            (*first, *second) = (first.max(value), second.max(value.min(*first)));
        }
    }

    /// How far the outermost values lie beyond all others, in multiples of the others' range.
    fn excesses(self) -> impl Iterator<Item = f32> {
        let [[high, next_high], [low, next_low]] = self.highest;
        let excesses = [
            (high - next_high) / (next_high + low),
            (low - next_low) / (next_low + high),
        ];
        excesses.into_iter().filter(|excess| excess.is_finite())
    }
}

impl Envelope {
    /// Learns from `normal` rows, and puts the floor above the `calibration`'s scores and the `threshold`.
    /// Images have none, and the columns that are `given` have no bounds.
    ///
    /// # Errors
    /// If a row cannot be read.
    pub fn fit(
        normal: &Dataset,
        preprocessing: &Preprocessing,
        (calibration, threshold): (&Calibration, f64),
        given: &[String],
    ) -> Result<Option<Self>> {
        let columns = preprocessing.encoding();
        if columns.is_empty() {
            return Ok(None);
        }
        let scores = calibration.scores();
        let highest = scores[scores.len() - 1].max(threshold);
        let mut envelope = Self {
            positions: columns.iter().map(|column| column.span.start).collect(),
            bounds: Vec::new(),
            most_missing: 0,
            missing_shares: vec![0.0; columns.len().min(u64::BITS as usize)],
            floor: highest + (3.0 * (highest - scores[scores.len() / 2])).max(1.0),
        };
        let mut extremes = vec![
            Extremes {
                highest: [[f32::NEG_INFINITY; 2]; 2]
            };
            columns.len()
        ];
        let (reader, mut row) = (
            preprocessing.reader(normal)?,
            vec![0.0; preprocessing.shape().len()],
        );
        let (mut most_missing, mut empty_rows) = (0, 0);
        for batch in normal.batches(1024) {
            let batch = batch?;
            for index in 0..batch.len() {
                reader.read(&batch, index, &mut row)?;
                let present = extremes
                    .iter_mut()
                    .zip(envelope.values(&row))
                    .filter(|(_, value)| !value.is_nan());
                match present.map(|(extremes, value)| extremes.add(value)).count() {
                    0 => empty_rows += 1,
                    count => most_missing = most_missing.max(columns.len() - count),
                }
                let missing = envelope.missing(&row);
                for (bit, share) in envelope.missing_shares.iter_mut().enumerate() {
                    *share += (missing >> bit & 1) as f64;
                }
            }
        }
        envelope
            .missing_shares
            .iter_mut()
            .for_each(|share| *share /= normal.len().max(1) as f64);
        if empty_rows as f64 > (USUAL_EMPTY * normal.len() as f64).max(2.0) {
            most_missing = columns.len();
        }
        envelope.most_missing = most_missing.midpoint(columns.len());

        let given = normal.positions(given)?;
        let is_given = |name: &String| given.iter().any(|&at| normal.columns()[at].name == *name);
        let is_number = |at: usize| {
            matches!(columns[at].encoding, Encoding::Number { .. }) && !is_given(&columns[at].name)
        };
        let mut excesses: Vec<f32> = (0..columns.len())
            .filter(|&at| is_number(at))
            .flat_map(|at| extremes[at].excesses())
            .collect();
        excesses.sort_unstable_by(|a, b| b.total_cmp(a));
        let needed = excesses.get((SHARE_BEYOND * normal.len() as f64) as usize);
        let margin = needed.map_or(LEAST_MARGIN, |excess| LEAST_MARGIN.max(2.0 * excess));
        let bounds = extremes.iter().enumerate().map(
            |(
                at,
                Extremes {
                    highest: [[high, _], [low, _]],
                },
            )| {
                let reach = if is_number(at) && high + low > 0.0 {
                    margin * (high + low)
                } else {
                    f32::INFINITY
                };
                [(-low - reach).max(f32::MIN), (high + reach).min(f32::MAX)]
            },
        );
        envelope.bounds = bounds.collect();
        Ok(Some(envelope))
    }

    /// Refuses one from a file that does not suit the file's `preprocessing`.
    ///
    /// # Errors
    /// If it has other columns, or an impossible value.
    pub fn check(&self, preprocessing: &Preprocessing) -> Result<()> {
        let starts = preprocessing
            .encoding()
            .iter()
            .map(|column| column.span.start);
        let is_sound = starts.eq(self.positions.iter().copied())
            && self.bounds.len() == self.positions.len()
            && self.missing_shares.len() <= u64::BITS as usize
            && self
                .missing_shares
                .iter()
                .all(|share| (0.0..=1.0).contains(share))
            && self.floor.is_finite();
        Error::unless(is_sound, "the envelope must suit the columns")
    }

    /// Whether a preprocessed `row` is inside.
    pub fn holds(&self, row: &[f32]) -> bool {
        let mut values = self.values(row).zip(&self.bounds);
        !values.any(|(value, &[low, high])| value < low || value > high)
            && self.values(row).filter(|value| value.is_nan()).count() <= self.most_missing
    }

    /// A bit for each column that is missing in a preprocessed `row`. Columns 64 apart share one.
    pub fn missing(&self, row: &[f32]) -> u64 {
        let bits = self.values(row).enumerate();
        bits.fold(0, |bits, (at, value)| {
            bits | u64::from(value.is_nan()).rotate_left(at as u32)
        })
    }

    fn values(&self, row: &[f32]) -> impl Iterator<Item = f32> {
        self.positions.iter().map(|&at| row[at])
    }
}
