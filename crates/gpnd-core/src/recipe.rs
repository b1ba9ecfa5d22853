//! The presets: from a [`Config`] and the data's size to every setting of a fit.

use crate::method::ClassifierKind;
use crate::{Config, Error, JacobianOf, Method, Precision, Preset, Result};
use gpnd_data::Shape;
use gpnd_kernels::Grid;
use gpnd_manifold::{Blueprint, Domain, ScoreForm, ScoreSettings, Settings};
use gpnd_robust::{Objective, RobustSettings};
use serde::{Deserialize, Serialize};

/// Real residuals fill few of the dimensions that the manifold leaves, so the code of GPND's authors
/// scales the exponent of equation 4.23 down. This measured best on validation data.
const RESIDUAL_DIMENSION: usize = 20;

/// The settings that a fit ran with, none left open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recipe {
    /// The method.
    pub method: Method,
    /// The preset, which also chooses the score.
    pub preset: Preset,
    /// The source of all randomness.
    pub seed: u64,
    /// Channels of the first convolution.
    pub width: usize,
    /// The manifold's dimension.
    pub latent: usize,
    /// The training settings.
    pub training: Settings,
    /// The number of classes that training tells apart.
    pub classes: usize,
    /// The Jacobian in the score, if there is one.
    pub jacobian: Option<JacobianOf>,
    /// The most dimensions that the papers' score takes a residual to fill, if there is a limit.
    pub residual_dimension: Option<usize>,
    /// The settings of the robust prior, if there is one.
    pub robust: Option<RobustSettings>,
}

impl Recipe {
    pub(crate) fn new(
        config: &Config,
        shape: Shape,
        samples: usize,
        classes: usize,
    ) -> Result<Self> {
        let method = config.method.definition();
        let (width, latent, preset) = match config.preset {
            Preset::Paper => (
                method.paper_width,
                method.paper_latent,
                (method.paper_settings)(shape),
            ),
            Preset::Default => default_preset(config, shape, samples),
        };
        if config.critic == Some(true) && !preset.critic {
            let others = "this fit: only the default preset on images of 8 px or more has one";
            return Err(Error::unused("critic", others));
        }
        let mut training = Settings {
            epochs: config.epochs.unwrap_or(preset.epochs),
            batch_size: config.batch_size.unwrap_or(preset.batch_size),
            learning_rate: config.learning_rate.unwrap_or(preset.learning_rate),
            schedule: config.schedule.unwrap_or(preset.schedule),
            isometry_scale: config.isometry_scale.unwrap_or(preset.isometry_scale),
            input_noise: config.input_noise.unwrap_or(preset.input_noise),
            critic: preset.critic && config.critic != Some(false),
            ..preset
        };
        let weights = &mut training.weights;
        weights.isometry = config.isometry_weight.unwrap_or(weights.isometry);
        weights.latent_adversary = config
            .latent_adversary_weight
            .unwrap_or(weights.latent_adversary);
        weights.sample_adversary = config
            .sample_adversary_weight
            .unwrap_or(weights.sample_adversary);
        weights.orthogonality = config.orthogonality_weight.unwrap_or(weights.orthogonality);
        weights.classification = config
            .classification_weight
            .unwrap_or(weights.classification);
        let robust = (method.is_robust)
            .then(|| robust_settings(config, shape))
            .transpose()?;
        if let (Some(robust), true) = (robust, training.critic) {
            training.critic_attack_radius = 1.2 * robust.radius;
        }
        training.validate()?;
        let is_classic = method.jacobian_in.contains(&config.preset);
        let jacobian = is_classic.then_some(match config.preset {
            Preset::Default => JacobianOf::Decoder,
            Preset::Paper => JacobianOf::Published,
        });
        let has_sphere = (config.preset, method.paper_score) == (Preset::Paper, ScoreForm::Paper);
        let mut recipe = Self {
            method: config.method.resolved(),
            preset: config.preset,
            seed: config.seed,
            width: config.width.unwrap_or(width),
            latent: config.latent.unwrap_or(latent.min(shape.len() - 1)),
            training,
            classes: classes.max(1),
            jacobian: config.jacobian.or(jacobian),
            residual_dimension: (config.residual_dimension)
                .or(has_sphere.then_some(RESIDUAL_DIMENSION)),
            robust,
        };
        recipe.training.precision = config.precision.or(recipe.usual_precision(shape));
        Ok(recipe)
    }

    fn usual_precision(&self, shape: Shape) -> Precision {
        // Smaller networks have few products large enough to gain.
        let gains = self.preset == Preset::Paper && self.width >= 32;
        // A vector's residual can be tiny beside its values, and a Jacobian jumps where rounding
        // takes a unit across zero.
        let is_safe = matches!(shape, Shape::Image { .. }) && self.jacobian.is_none();
        match gains && is_safe {
            true => Precision::Int16,
            false => Precision::F32,
        }
    }

    pub(crate) fn iterations(&self, samples: usize) -> usize {
        (self.training.epochs).saturating_mul(self.training.batches_per_epoch(samples))
    }

    pub(crate) fn score_settings(&self) -> ScoreSettings {
        let method = self.method.definition();
        ScoreSettings {
            form: match self.preset {
                Preset::Default => ScoreForm::Weighted,
                Preset::Paper => method.paper_score,
            },
            jacobian: self.jacobian,
            residual_dimension: self.residual_dimension,
            robust: method.is_robust,
            svm_classes: (method.classifier == Some(ClassifierKind::Svm)).then_some(self.classes),
        }
    }

    pub(crate) fn blueprint(&self, shape: Shape) -> Blueprint {
        let (input, domain) = layout(shape);
        Blueprint {
            classes: self.classes,
            deeper: self.method.definition().deeper_in.contains(&self.preset),
            ..Blueprint::new(input, domain, self.width, self.latent)
        }
    }
}

fn robust_settings(config: &Config, shape: Shape) -> Result<RobustSettings> {
    let preset = match config.preset {
        Preset::Paper => RobustSettings::paper(),
        Preset::Default => RobustSettings {
            // 1 for images of 28 x 28 px, and as much for each value of any other sample.
            radius: (shape.len() as f32).sqrt() / 28.0,
            objective: Objective::Hinge,
            attack_weight: 2.0,
            share: 0.8,
            mixture: true,
            ..RobustSettings::paper()
        },
    };
    let settings = RobustSettings {
        radius: config.robust_radius.unwrap_or(preset.radius),
        rate: config.robust_rate.unwrap_or(preset.rate),
        weight: config.robust_weight.unwrap_or(preset.weight),
        objective: config.robust_objective.unwrap_or(preset.objective),
        false_alarm_rate: config.rate(),
        ..preset
    };
    Ok(settings.validate().map(|()| settings)?)
}

/// The width, the latent dimension and the training settings.
fn default_preset(config: &Config, shape: Shape, samples: usize) -> (usize, usize, Settings) {
    let mut settings = Settings::plain(1);
    settings.batch_size = config.batch_size.unwrap_or(settings.batch_size);
    let labelled = config.method.uses_labels();
    if labelled {
        (
            settings.weights.orthogonality,
            settings.weights.classification,
        ) = (0.25, 0.5);
        settings.label_smoothing = 0.1;
    }
    let (width, latent, iterations) = match shape {
        Shape::Image { height, width, .. } => {
            // Smaller images have no room for the warps.
            settings.critic = height.min(width) >= 8;
            if config.method.definition().is_robust {
                settings.input_noise = 0.3;
            }
            // A latent density needs several samples for each of its dimensions.
            (
                if labelled { 32 } else { 16 },
                (samples / 3).clamp(4, 32),
                (samples / 3).clamp(400, 4000),
            )
        }
        _ => {
            // More would blur close classes into each other.
            settings.input_noise = if labelled { 0.3 } else { 1.2 };
            (64, 32, (samples / 2).clamp(1000, 4000))
        }
    };
    settings.epochs = iterations.div_ceil(settings.batches_per_epoch(samples));
    (width, latent, settings)
}

/// How the networks see samples of `shape`.
pub(crate) fn layout(shape: Shape) -> (Grid, Domain) {
    match shape {
        Shape::Image {
            channels,
            height,
            width,
        } => (
            Grid {
                height,
                width,
                channels,
            },
            Domain::Unit,
        ),
        _ => (Grid::vector(shape.len()), Domain::Real),
    }
}
