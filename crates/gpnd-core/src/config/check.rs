//! Refuses settings that are out of range, or that would have no effect.

use super::Config;
use crate::method::ClassifierKind;
use crate::{Error, Method, Preset, Result};
use gpnd_calibrate::Calibration;
use gpnd_data::ImageSize;
use gpnd_manifold::ScoreForm;

impl Config {
    /// Refuses what can be refused without the data.
    pub(crate) fn check(&self) -> Result<()> {
        Calibration::samples_needed(self.false_alarm_rate)?;
        self.image_size()?;
        if !(self.calibration_share > 0.0 && self.calibration_share <= 0.5) {
            return Err(Error::InvalidSetting {
                name: "calibration_share",
                value: self.calibration_share,
                rule: "above 0 and at most 0.5",
            });
        }
        if self.false_alarms.is_some() && self.given_rate().is_some() {
            return Err(Error::unused(
                "false_alarm_rate",
                "a threshold that is set by false alarms in time",
            ));
        }
        if self.full_size && self.size.is_some() {
            return Err(Error::unused("size", "a fit at the full size"));
        }
        if self.given_share().is_some() && self.cross_fit == Some(true) {
            return Err(Error::unused("calibration_share", "a cross-fit"));
        }
        let mut settings = self.network_settings().into_iter();
        if let Some((name, ..)) = settings.find(|&(_, is_set, applies)| is_set && !applies) {
            return Err(Error::unused(
                name,
                format!("the {} method", self.method.resolved()),
            ));
        }
        if self.residual_dimension.is_some() && self.preset == Preset::Default {
            return Err(Error::unused("residual_dimension", "the default preset"));
        }
        if self.residual_dimension == Some(0) {
            return Err(Error::InvalidSetting {
                name: "residual_dimension",
                value: 0.0,
                rule: "at least 1",
            });
        }
        let is_joint = self.method.definition().classifier == Some(ClassifierKind::Joint);
        if is_joint && self.classification_weight == Some(0.0) {
            return Err(Error::InvalidSetting {
                name: "classification_weight",
                value: 0.0,
                rule: "above 0, since this method names classes with it",
            });
        }
        Ok(())
    }

    /// The name of a setting that is given, and that asks for a backbone.
    pub(crate) fn first_backbone_setting(&self) -> Option<&'static str> {
        first_given([
            ("backbone", self.names_backbone()),
            ("features", self.features.is_some()),
        ])
    }

    /// The name of a setting that is given, and that asks for one of the papers' methods.
    pub(crate) fn first_method_setting(&self) -> Option<&'static str> {
        first_given([
            ("method", self.method != Method::Auto),
            ("preset", self.preset == Preset::Paper),
        ])
        .or(self.first_network_setting())
    }

    /// Refuses the settings of networks and backbones, for a `model` that has none of the library's.
    pub(crate) fn check_without_networks(&self, model: &str) -> Result<()> {
        let precision = self.precision.asks_for_rounding().then_some("precision");
        match self
            .first_method_setting()
            .or(self.first_backbone_setting())
            .or(precision)
        {
            Some(name) => Err(Error::unused(name, model)),
            None => Ok(()),
        }
    }

    /// The name of a setting that is given, and that only the library's own networks have.
    pub(crate) fn first_network_setting(&self) -> Option<&'static str> {
        first_given(
            self.network_settings()
                .map(|(name, is_given, _)| (name, is_given)),
        )
    }

    /// Each one's name, whether it is given, and whether the method has a use for it.
    fn network_settings(&self) -> [(&'static str, bool, bool); 20] {
        let method = self.method.definition();
        let (labelled, robust) = (method.classifier.is_some(), method.is_robust);
        macro_rules! settings {
            ($($name:ident: $applies:expr),* $(,)?) => {
                [$((stringify!($name), self.$name.is_some(), $applies)),*]
            };
        }
        settings! {
            width: true,
            latent: true,
            epochs: true,
            batch_size: true,
            learning_rate: true,
            schedule: true,
            isometry_weight: true,
            isometry_scale: true,
            latent_adversary_weight: true,
            sample_adversary_weight: true,
            input_noise: true,
            critic: true,
            jacobian: !method.jacobian_in.is_empty(),
            residual_dimension: method.paper_score == ScoreForm::Paper,
            orthogonality_weight: labelled,
            classification_weight: labelled,
            robust_radius: robust,
            robust_rate: robust,
            robust_weight: robust,
            robust_objective: robust,
        }
    }

    pub(crate) fn image_size(&self) -> Result<ImageSize> {
        Ok(match (self.size, self.preset) {
            (Some(side @ 2..=4096), _) => ImageSize::Square(side),
            (Some(side), _) => {
                return Err(Error::InvalidSetting {
                    name: "size",
                    value: side as f64,
                    rule: "from 2 to 4096",
                });
            }
            (None, Preset::Paper) => ImageSize::Square(32),
            (None, Preset::Default) => ImageSize::AtMost(64),
        })
    }
}

fn first_given<const N: usize>(settings: [(&'static str, bool); N]) -> Option<&'static str> {
    settings
        .into_iter()
        .find_map(|(name, is_given)| is_given.then_some(name))
}
