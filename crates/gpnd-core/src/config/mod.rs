//! What the user chooses.

mod check;
mod model_list;
mod precision;

pub use model_list::ModelChoice;
pub(crate) use model_list::with_models;
pub use precision::PrecisionChoice;

use crate::{BackboneChoice, Features, JacobianOf, Method, Preset};
use gpnd_manifold::{IsometryScale, Schedule};
use gpnd_robust::Objective;
use gpnd_series::EventRate;
use serde::{Deserialize, Serialize};

pub(crate) const USUAL_RATE: f64 = 0.05;
pub(crate) const USUAL_SHARE: f64 = 0.15;

/// The settings of a fit. Each `None` takes the [`Preset`]'s value. A fit refuses a setting that
/// would have no effect.
///
/// ```
/// use gpnd_core::Config;
///
/// let config = Config { false_alarm_rate: 0.01, seed: 7, ..Config::default() };
/// assert_eq!(config.width, None);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The model. By default the data and the other settings choose it.
    pub model: ModelChoice,
    /// The method. Naming one asks for the autoencoder, unless a backbone suits the data.
    pub method: Method,
    /// The preset.
    pub preset: Preset,
    /// The share of normal samples to flag as novel, between 0 and 1. Only the default,
    /// [`Self::AUTO_RATE`], gives way to a higher rate when the samples are too few for it.
    pub false_alarm_rate: f64,
    /// The share of the samples set aside for calibration, above 0 and at most 0.5. It grows to
    /// what the rate needs. Any but the default, [`Self::AUTO_SHARE`], asks for a split, and not a cross-fit.
    pub calibration_share: f64,
    /// Whether every sample both trains and calibrates, at the cost of five more fits. By default
    /// it does where those are cheap, or the samples are too few to divide.
    pub cross_fit: Option<bool>,
    /// Whether to learn even the samples whose held-out scores are far beyond the rest, such as a standby
    /// pump's few hours. The `paper` preset and the methods with labels always do.
    pub keep_outliers: bool,
    /// The source of all randomness. Default 0.
    pub seed: u64,
    /// What large matrix products on the CPU are rounded to. The model records it.
    pub precision: PrecisionChoice,
    /// A log's column of times, or `"none"` if the order of the readings means nothing. By default a
    /// table is a log if its rows depend on those before.
    pub time: Option<String>,
    /// The most rows of a log that are compared with normal ones at once: from 1 to 1000. By default it is
    /// 256, or less in a short log. It makes any table or array of vectors a log.
    pub window: Option<usize>,
    /// The column that names each row's machine or tag, which is then judged against its own history, or
    /// `"none"`. By default it is one whose values plainly have a course each. In a plain table it makes the column a category.
    pub by: Option<String>,
    /// Columns that help to predict the others and are never blamed, such as a set point or the weather.
    pub given: Vec<String>,
    /// For a log, how often a false event may come, such as `1/week`. It takes the place of the false-alarm rate.
    pub false_alarms: Option<EventRate>,
    /// The pretrained network to learn from. With one, the settings after `full_size` are refused.
    pub backbone: BackboneChoice,
    /// Its features. By default the patches', and the whole image's too for scenes or classes. Images
    /// up to 64 px get only the whole image's.
    pub features: Option<Features>,
    /// The side of the square that images are resized to, from 2 to 4096. With a backbone they keep
    /// their shape, and get about that square's area.
    pub size: Option<usize>,
    /// Whether a backbone sees the original pixels, tile by tile, in place of a `size`. Time and disk
    /// space grow with their number.
    pub full_size: bool,
    /// Channels of the first convolution, from 1 to 1024. Multiples of 16 are fastest.
    pub width: Option<usize>,
    /// The manifold's dimension: at least 1, at most 1024, and less than a sample's size.
    pub latent: Option<usize>,
    /// Passes over the training samples, at least 1.
    pub epochs: Option<usize>,
    /// The most samples in a batch, at least 2.
    pub batch_size: Option<usize>,
    /// Adam's rate, before the schedule.
    pub learning_rate: Option<f32>,
    /// How the learning rate changes.
    pub schedule: Option<Schedule>,
    /// The weight of the isometry and pseudo-inverse losses, relative to reconstruction.
    pub isometry_weight: Option<f32>,
    /// The stretch that those losses ask of the decoder.
    pub isometry_scale: Option<IsometryScale>,
    /// The weight of the latent discriminator `Dz`. Zero turns it off.
    pub latent_adversary_weight: Option<f32>,
    /// The weight of the sample discriminator `Dx`. Zero turns it off.
    pub sample_adversary_weight: Option<f32>,
    /// The largest standard deviation of the noise that the encoder learns to undo.
    pub input_noise: Option<f32>,
    /// `false` drops the [critic](gpnd_manifold::Critic), which only the default for images has.
    pub critic: Option<bool>,
    /// The Jacobian of `gpnd`, or of `open-set`, whose default preset has none unless this is given.
    pub jacobian: Option<JacobianOf>,
    /// The most dimensions that the `paper` preset's score takes a residual to fill, at least 1.
    /// Default 20. A sample's size gives equation 4.23 as printed, where the residual drowns the rest.
    pub residual_dimension: Option<usize>,
    /// The weight of the OLE loss, for a method with labels.
    pub orthogonality_weight: Option<f32>,
    /// The weight of the classifier's loss, for a method with labels. `oaae` needs one above zero.
    pub classification_weight: Option<f32>,
    /// The 2-norm of the perturbations that `robust` learns to withstand.
    pub robust_radius: Option<f32>,
    /// One over the mean distance of its synthetic outliers beyond the boundary.
    pub robust_rate: Option<f32>,
    /// The weight of its prior.
    pub robust_weight: Option<f32>,
    /// The form of its prior.
    pub robust_objective: Option<Objective>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            model: ModelChoice::Auto,
            method: Method::Auto,
            preset: Preset::default(),
            false_alarm_rate: Self::AUTO_RATE,
            calibration_share: Self::AUTO_SHARE,
            cross_fit: None,
            keep_outliers: false,
            seed: 0,
            precision: PrecisionChoice::Auto,
            time: None,
            window: None,
            by: None,
            given: Vec::new(),
            false_alarms: None,
            backbone: BackboneChoice::Auto,
            features: None,
            size: None,
            full_size: false,
            width: None,
            latent: None,
            epochs: None,
            batch_size: None,
            learning_rate: None,
            schedule: None,
            isometry_weight: None,
            isometry_scale: None,
            latent_adversary_weight: None,
            sample_adversary_weight: None,
            input_noise: None,
            critic: None,
            jacobian: None,
            residual_dimension: None,
            orthogonality_weight: None,
            classification_weight: None,
            robust_radius: None,
            robust_rate: None,
            robust_weight: None,
            robust_objective: None,
        }
    }
}

impl Config {
    /// 5%, or the least rate that the samples can keep. It is the `f64` next to 0.05, so that it reads
    /// as that rate, yet differs from a 0.05 that you chose.
    pub const AUTO_RATE: f64 = USUAL_RATE.next_up();
    /// 15% where the fit chooses to split. Likewise, it is the `f64` next to 0.15.
    pub const AUTO_SHARE: f64 = USUAL_SHARE.next_up();

    pub(crate) fn given_rate(&self) -> Option<f64> {
        Some(self.false_alarm_rate).filter(|&rate| rate != Self::AUTO_RATE)
    }

    /// A class that is hard to learn scores high, and must not be dropped for that.
    pub(crate) fn seeks_outliers(&self) -> bool {
        !self.keep_outliers && self.preset != Preset::Paper && !self.method.uses_labels()
    }

    pub(crate) fn named_by(&self) -> Option<&str> {
        self.by
            .as_deref()
            .filter(|by| !by.eq_ignore_ascii_case("none"))
    }

    pub(crate) fn rate(&self) -> f64 {
        self.given_rate().unwrap_or(USUAL_RATE)
    }

    pub(crate) fn given_share(&self) -> Option<f64> {
        Some(self.calibration_share).filter(|&share| share != Self::AUTO_SHARE)
    }

    pub(crate) fn names_backbone(&self) -> bool {
        !matches!(self.backbone, BackboneChoice::Auto | BackboneChoice::None)
    }

    /// The [`Preset::Paper`], with nothing overridden.
    pub fn paper() -> Self {
        Self {
            preset: Preset::Paper,
            ..Self::default()
        }
    }
}
