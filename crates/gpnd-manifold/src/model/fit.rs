//! What is fitted after the networks: the densities, the score's weights and the scale of heat maps.

use super::{ManifoldModel, local_residuals};
use crate::{
    Classifier, Domain, Edges, Error, JacobianOf, Measurer, Networks, Result, Samples, Trained,
};
use gpnd_density::{GeneralizedGaussian, LatentDensity, Measurement, ModelTraits, Scorer, Wanted};
use rand::Rng;

/// More codes than this do not improve a latent density.
const MOST_CODES: usize = 60_000;
const SVM_COST: f64 = 1.0;

/// The kind of [`Scorer`] to fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ScoreForm {
    /// [`Scorer::weighted`], on a mixture of Gaussians.
    #[default]
    Weighted,
    /// [`Scorer::paper`], on generalised Gaussians.
    Paper,
    /// [`Scorer::Angle`].
    Angle,
}

/// How a [`ManifoldModel`] scores. The default is that of a default detector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScoreSettings {
    /// The kind of score.
    pub form: ScoreForm,
    /// The Jacobian in the score, if any.
    pub jacobian: Option<JacobianOf>,
    /// The most dimensions that the papers' score takes a residual to fill. Without a limit it is all
    /// that the manifold leaves, as in equation 4.23.
    pub residual_dimension: Option<usize>,
    /// Whether to leave out the terms that a small perturbation would raise.
    pub robust: bool,
    /// If given, an SVM is fitted to the codes, for this many classes. It has a Gaussian kernel,
    /// except for the weighted score, which takes a linear one's value as a term.
    pub svm_classes: Option<usize>,
}

impl ManifoldModel {
    /// Fits the score of `networks` that were trained on the `training` samples. The `held_out` ones
    /// are normal too, but the networks have not seen them.
    ///
    /// # Errors
    /// As [`UnweightedModel::fit`].
    pub fn fit(
        networks: Networks,
        settings: ScoreSettings,
        training: &dyn Samples,
        held_out: &dyn Samples,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let model = UnweightedModel::fit(networks, settings, training, rng)?;
        let held_out = model.measure(held_out)?;
        Ok(model.weigh(held_out)?.0)
    }
}

/// The first step of [`ManifoldModel::fit`], for cross-fitting: all that is learned from the
/// training samples. The score's terms still need their weights.
#[derive(Debug)]
pub struct UnweightedModel {
    measurer: Measurer,
    settings: ScoreSettings,
    latent: Option<LatentDensity>,
    /// The median log density of the training samples' codes.
    usual_log_density: f64,
    samples: usize,
    outliers: Vec<HeldOut>,
}

/// What an [`UnweightedModel`] measures of a sample that it has not seen.
#[derive(Clone, Debug)]
pub struct HeldOut {
    /// Its log density is less the model's usual one. Each fold's codes have a scale of their own,
    /// which shifts all its log densities alike.
    measurement: Measurement,
    /// The greatest local residual.
    peak: f32,
}

impl UnweightedModel {
    /// Fits the density of the `training` samples' codes, and any SVM or [`Edges`].
    ///
    /// # Errors
    /// If the samples are too few or have another size, the networks give them all one
    /// reconstruction, or the settings do not suit the networks.
    pub fn fit(
        networks: Networks,
        settings: ScoreSettings,
        training: &dyn Samples,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        if training.count() < 2 {
            return Err(Error::TooFewSamples(training.count()));
        }
        let mut measurer = Measurer::new(networks, settings.jacobian, None)?;
        check_for_collapse(&measurer, training)?;
        let step = match settings.svm_classes {
            // Skipping samples could lose a class.
            Some(_) => 1,
            None => training.count().div_ceil(MOST_CODES),
        };
        let codes = measurer.measure_every(step, training, Wanted::default(), |it| it.code)?;
        let (dim, codes) = (codes[0].len(), codes.concat());
        if let Some(trained) = measurer.networks().trained() {
            let trained = complete(trained.clone(), settings, training, &codes)?;
            measurer = Measurer::new(trained.into(), settings.jacobian, None)?;
        } else if settings.svm_classes.is_some() {
            return Err(Error::OwnNetworks("be given an SVM"));
        }
        let latent = match settings.form {
            ScoreForm::Weighted => Some(LatentDensity::fit_mixture(&codes, dim, rng)?),
            ScoreForm::Paper => Some(LatentDensity::Independent(GeneralizedGaussian::fit(
                &codes, dim,
            )?)),
            ScoreForm::Angle => None,
        };
        let some_codes = codes.chunks(dim).step_by(codes.len().div_ceil(1 << 16));
        let mut log_densities =
            Vec::from_iter(some_codes.map(|code| log_density(latent.as_ref(), code)));
        log_densities.sort_by(f64::total_cmp);
        Ok(Self {
            usual_log_density: log_densities[log_densities.len() / 2],
            samples: training.count(),
            outliers: Vec::new(),
            measurer,
            settings,
            latent,
        })
    }

    /// Has [`Self::weigh`] [tune](Scorer::tuned) the score on these labelled `outliers`.
    ///
    /// # Errors
    /// As [`Self::measure`].
    pub fn with_outliers(mut self, outliers: &dyn Samples) -> Result<Self> {
        self.outliers = self.measure(outliers)?;
        Ok(self)
    }

    /// The networks.
    pub fn networks(&self) -> &Networks {
        self.measurer.networks()
    }

    /// Measures normal samples that it was not trained on.
    ///
    /// # Errors
    /// If they have another size, or the device fails.
    pub fn measure(&self, held_out: &dyn Samples) -> Result<Vec<HeldOut>> {
        let (grid, traits) = (self.networks().input(), self.traits());
        let wanted = Wanted {
            latent: false,
            jacobian: true,
            profile: traits.images,
            critic: traits.critic,
            edges: traits.edges,
            angle: self.settings.form == ScoreForm::Angle,
            reconstruction: true,
        };
        self.measurer
            .measure_every(1, held_out, wanted, |measurement| HeldOut {
                peak: local_residuals(&measurement, grid)
                    .into_iter()
                    .fold(0.0, f32::max),
                measurement: Measurement {
                    log_density: log_density(self.latent.as_ref(), &measurement.code)
                        - self.usual_log_density,
                    code: Vec::new(),
                    sample: Vec::new(),
                    reconstruction: Vec::new(),
                    ..measurement
                },
            })
    }

    /// Gives the finished model, and the score of each `held_out` sample. This model may have
    /// measured them, or others that were trained like it.
    ///
    /// # Errors
    /// If the measurements are too few for the papers' score, or the device has no room.
    pub fn weigh(self, held_out: Vec<HeldOut>) -> Result<(ManifoldModel, Vec<f64>)> {
        let mut peaks = Vec::from_iter(held_out.iter().map(|sample| sample.peak));
        peaks.sort_by(f32::total_cmp);
        let heat_unit = peaks
            .get(peaks.len() * 9 / 10)
            .map_or(1.0, |peak| peak.max(1e-6));
        let (networks, traits) = (self.networks().clone(), self.traits());
        let unshifted = |HeldOut { measurement, .. }| Measurement {
            log_density: measurement.log_density + self.usual_log_density,
            ..measurement
        };
        let [measurements, outliers]: [Vec<_>; 2] =
            [held_out, self.outliers].map(|samples| samples.into_iter().map(unshifted).collect());
        let mut scorer = match (self.latent, self.settings.form) {
            (None, _) => Scorer::Angle,
            (Some(latent), ScoreForm::Paper) => {
                let left = networks.input().size().saturating_sub(latent.dim());
                let most = self.settings.residual_dimension.unwrap_or(left);
                Scorer::paper(latent, left.min(most), &measurements)?
            }
            (Some(latent), _) => Scorer::weighted(latent, traits, &measurements),
        };
        if !outliers.is_empty() {
            scorer = scorer.tuned(&measurements, &outliers)?;
        }
        for (_, network) in networks.trained().iter().flat_map(|it| it.networks()) {
            network.release_working_memory();
        }
        let scores = measurements.iter().map(|it| scorer.score(it)).collect();
        Ok((
            ManifoldModel::new(networks, self.settings.jacobian, scorer, heat_unit)?,
            scores,
        ))
    }

    fn traits(&self) -> ModelTraits {
        let trained = self.networks().trained();
        ModelTraits {
            images: self.networks().input().pixels() > 1,
            jacobian: self.settings.jacobian.is_some(),
            critic: trained.is_some_and(|it| it.critic.is_some()),
            edges: trained.is_some_and(|it| it.edges.is_some()),
            classes: trained.map_or(0, Trained::linear_classes),
            samples: self.samples,
            robust: self.settings.robust,
        }
    }
}

/// Adds the SVM and the edges, where the `settings` call for them.
fn complete(
    mut trained: Trained,
    settings: ScoreSettings,
    training: &dyn Samples,
    codes: &[f64],
) -> Result<Trained> {
    let is_weighted = settings.form == ScoreForm::Weighted;
    if let Some(count) = settings.svm_classes {
        let classes = Vec::from_iter((0..training.count()).map(|index| training.class(index)));
        trained.classifier = Some(match is_weighted {
            true => Classifier::fit_svm(codes, &classes, count, SVM_COST)?,
            false => Classifier::fit_rbf_svm(codes, &classes, count, SVM_COST)?,
        });
    }
    let (grid, domain) = (trained.autoencoder.input(), trained.autoencoder.domain());
    // Faint edges are just what an attack adds.
    let has_edges = is_weighted && !settings.robust && domain == Domain::Unit && Edges::suit(grid);
    trained.edges = (has_edges.then(|| Edges::fit(training, grid))).transpose()?;
    Ok(trained)
}

/// 0 without a density, and NaN for a code that overflowed.
fn log_density(latent: Option<&LatentDensity>, code: &[f64]) -> f64 {
    latent.map_or(0.0, |density| density.log_density(code).unwrap_or(f64::NAN))
}

fn check_for_collapse(measurer: &Measurer, training: &dyn Samples) -> Result<()> {
    let wanted = Wanted {
        reconstruction: true,
        ..Wanted::default()
    };
    let some = measurer.measure_every(training.count().div_ceil(64), training, wanted, |it| it)?;
    let differ = some.iter().any(|it| it.sample != some[0].sample);
    match differ
        && some
            .iter()
            .all(|it| it.reconstruction == some[0].reconstruction)
    {
        true => Err(Error::Collapsed),
        false => Ok(()),
    }
}
