//! A model that learns from the samples' own values, with an autoencoder.

mod gradient;
pub(crate) mod instrument;
mod learn;
mod scorer;

pub(crate) use learn::Unweighted;
pub(crate) use scorer::{Measure, Scorer, Term};

use crate::model::{Judged, Load};
use crate::{Explanation, JacobianOf, Result};
use candle_core::Device;
use gpnd_kernels::Grid;
use gpnd_manifold::Trained;
use instrument::{Instrument, Reading, Wanted};

#[derive(Debug)]
pub(crate) struct Pixels {
    pub trained: Trained,
    pub scorer: Scorer,
    /// The local residual that a heat map shows as barely warm.
    pub usual_peak: f32,
    pub jacobian: Option<JacobianOf>,
    instrument: Instrument,
}

impl Pixels {
    pub(crate) fn new(
        trained: Trained,
        scorer: Scorer,
        usual_peak: f32,
        jacobian: Option<JacobianOf>,
    ) -> Result<Self> {
        let instrument = Instrument::new(&trained, jacobian, scorer.latent())?;
        Ok(Self {
            trained,
            scorer,
            usual_peak,
            jacobian,
            instrument,
        })
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        Self::new(
            self.trained.to_device(device)?,
            self.scorer.clone(),
            self.usual_peak,
            self.jacobian,
        )
    }

    pub(crate) fn batch_size(&self) -> usize {
        self.instrument.batch_size()
    }

    pub(crate) fn judge(&self, count: usize, load: Load) -> Result<Vec<Result<Judged>>> {
        self.instrument
            .read(self.scorer.wanted(), count, load, |_, reading| {
                let class = reading.class.map(|(class, _)| class);
                Ok((self.score(&reading), class))
            })
    }

    pub(crate) fn explain(&self, count: usize, load: Load) -> Result<Vec<Result<Explanation>>> {
        let wanted = Wanted {
            images: true,
            angle: true,
            ..self.scorer.wanted()
        };
        self.instrument.read(wanted, count, load, |_, reading| {
            Ok(Explanation {
                terms: self.terms(&reading),
                heat: local_residual(&reading, self.trained.autoencoder.input())
                    .into_iter()
                    .map(|value| value / self.usual_peak)
                    .collect(),
                code: reading.code.iter().map(|&value| value as f32).collect(),
                angle: Some(reading.angle),
                sample: reading.sample,
                reconstruction: reading.nearest,
            })
        })
    }

    fn score(&self, reading: &Reading) -> f64 {
        self.terms(reading).into_iter().map(|(_, term)| term).sum()
    }

    fn terms(&self, reading: &Reading) -> Vec<(&'static str, f64)> {
        self.scorer.terms(reading, self.jacobian.is_some())
    }
}

/// The root mean square of the residual in the 3 x 3 window around each pixel.
fn local_residual(reading: &Reading, grid: Grid) -> Vec<f32> {
    let pixels = reading
        .sample
        .chunks(grid.channels)
        .zip(reading.nearest.chunks(grid.channels));
    let squares: Vec<f32> = pixels
        .map(|(a, b)| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum())
        .collect();
    let around = |at: usize, side: usize| at.saturating_sub(1)..side.min(at + 2);
    let windows = (0..grid.pixels()).map(|pixel| {
        let (rows, columns) = (
            around(pixel / grid.width, grid.height),
            around(pixel % grid.width, grid.width),
        );
        let count = rows.len() * columns.len() * grid.channels;
        let sum: f32 = rows
            .flat_map(|row| &squares[row * grid.width..][columns.clone()])
            .sum();
        (sum / count as f32).sqrt()
    });
    windows.collect()
}
