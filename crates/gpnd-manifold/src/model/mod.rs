//! Networks with a fitted score.

mod fit;
mod gradient;

use crate::{Error, JacobianOf, Measurer, Networks, Result, Samples, Trained};
use candle_core::Device;
pub use fit::{HeldOut, ScoreForm, ScoreSettings, UnweightedModel};
use gpnd_density::{Measure, Measurement, Scorer, Term};
use gpnd_kernels::Grid;

/// Scores samples by where they lie on the manifold of normal samples, and how far off it.
///
/// ```
/// use gpnd_kernels::Grid;
/// use gpnd_manifold::{Blueprint, Domain, ManifoldModel, ScoreSettings, Settings, Trainer};
/// use rand::{SeedableRng, rngs::ChaCha8Rng};
///
/// let line = |step| Vec::from_iter((-50..50).step_by(step).map(|i| [i as f32 / 50.0, i as f32 / 25.0]));
/// let (training, held_out) = (line(2), line(7));
/// let blueprint = Blueprint::new(Grid::vector(2), Domain::Real, 8, 1);
/// let mut trainer = Trainer::new(&blueprint, Settings::plain(300), 0, &candle_core::Device::Cpu)?;
/// let data = trainer.load(&training)?;
/// while trainer.advance(&data)?.is_some() {}
///
/// let (networks, mut rng) = (trainer.finish(&data)?.into(), ChaCha8Rng::seed_from_u64(0));
/// let model = ManifoldModel::fit(networks, ScoreSettings::default(), &training, &held_out, &mut rng)?;
/// let scores = model.scores(&vec![[0.5, 1.0], [0.5, -1.0]])?;
/// assert!(scores[0] < scores[1]);
/// # Ok::<(), gpnd_manifold::Error>(())
/// ```
#[derive(Debug)]
pub struct ManifoldModel {
    measurer: Measurer,
    scorer: Scorer,
    heat_unit: f32,
}

impl ManifoldModel {
    /// Builds the model from stored parts.
    ///
    /// # Errors
    /// If the parts do not belong together, or the device has no room.
    pub fn new(
        networks: Networks,
        jacobian: Option<JacobianOf>,
        scorer: Scorer,
        heat_unit: f32,
    ) -> Result<Self> {
        if !is_measurable(&scorer, networks.trained(), jacobian) {
            return Err(Error::Mismatched(
                "the score has a term that they cannot measure",
            ));
        }
        if !(heat_unit.is_normal() && heat_unit > 0.0) {
            return Err(Error::InvalidSetting {
                name: "the heat scale",
                value: heat_unit.into(),
                rule: "a positive number".to_owned(),
            });
        }
        Ok(Self {
            measurer: Measurer::new(networks, jacobian, scorer.latent())?,
            scorer,
            heat_unit,
        })
    }

    /// A copy on `device`.
    ///
    /// # Errors
    /// If the networks are your own, or the device has no room.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let trained = self.measurer.networks().trained();
        let trained = trained.ok_or(Error::OwnNetworks("be moved to another device"))?;
        let (networks, jacobian) = (trained.to_device(device)?.into(), self.measurer.jacobian());
        Self::new(networks, jacobian, self.scorer.clone(), self.heat_unit)
    }

    /// What takes samples through the networks.
    pub fn measurer(&self) -> &Measurer {
        &self.measurer
    }

    /// What turns its measurements into scores.
    pub fn scorer(&self) -> &Scorer {
        &self.scorer
    }

    /// The local residual that has heat 1. Nine held-out samples in ten stay below it everywhere.
    pub fn heat_unit(&self) -> f32 {
        self.heat_unit
    }

    /// The score of each sample. Higher is more novel. It is not finite if the networks overflow.
    ///
    /// # Errors
    /// If the samples have another size, or the device fails.
    pub fn scores(&self, samples: &dyn Samples) -> Result<Vec<f64>> {
        let score = |measurement| self.scorer.score(&measurement);
        self.measurer
            .measure_every(1, samples, self.scorer.wanted(), score)
    }

    /// How unusual each pixel's surroundings are, for a measurement that has the
    /// [reconstruction](gpnd_density::Wanted::reconstruction). It is empty for any other.
    pub fn heat(&self, measurement: &Measurement) -> Vec<f32> {
        let residuals = local_residuals(measurement, self.measurer.networks().input());
        residuals
            .iter()
            .map(|residual| residual / self.heat_unit)
            .collect()
    }
}

fn is_measurable(scorer: &Scorer, trained: Option<&Trained>, jacobian: Option<JacobianOf>) -> bool {
    let Scorer::Weighted {
        terms,
        class_scales,
        ..
    } = scorer
    else {
        return true;
    };
    let classes = trained.map_or(0, Trained::linear_classes);
    let has_measure = |term: &Term| match term.measure() {
        Measure::Critic => trained.is_some_and(|it| it.critic.is_some()),
        Measure::Edges => trained.is_some_and(|it| it.edges.is_some()),
        Measure::Classifier => classes > 0,
        Measure::LogVolume => jacobian.is_some(),
        _ => true,
    };
    terms.iter().all(has_measure)
        && [0, classes].contains(&class_scales.len())
        && class_scales.iter().all(|scale| scale.factor > 0.0)
}

/// The root mean square of the residual in the 3 x 3 window around each pixel.
fn local_residuals(measurement: &Measurement, grid: Grid) -> Vec<f32> {
    let pixels = (measurement.sample.chunks(grid.channels))
        .zip(measurement.reconstruction.chunks(grid.channels));
    let squares: Vec<f32> = pixels
        .map(|(a, b)| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum())
        .collect();
    if squares.len() != grid.pixels() {
        return Vec::new();
    }
    let around = |at: usize, side: usize| at.saturating_sub(1)..side.min(at + 2);
    let windows = (0..grid.pixels()).map(|pixel| {
        let rows = around(pixel / grid.width, grid.height);
        let columns = around(pixel % grid.width, grid.width);
        let count = rows.len() * columns.len() * grid.channels;
        let sum: f32 = rows
            .flat_map(|row| &squares[row * grid.width..][columns.clone()])
            .sum();
        (sum / count as f32).sqrt()
    });
    windows.collect()
}
