//! How to train robustly.

use crate::Result;
use crate::error::check;
use serde::{Deserialize, Serialize};

/// The form of the robust prior. Both are divided by the hypersphere's exponent, since the log
/// densities are in the thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    /// Equation 4.40, as a hinge: how far samples are on the wrong side of the threshold.
    Hinge,
    /// Equations 4.41 and 4.63, in logs: the outliers' mean log density less the inliers'.
    Ratio,
}

gpnd_density::named_values!(Objective: Hinge, Ratio);

/// The settings of Algorithm 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RobustSettings {
    /// `epsilon`, the 2-norm of the perturbations to withstand. From 0 to 1e6.
    pub radius: f32,
    /// `lambda`: outliers lie beyond the boundary by `1 / rate` on average. From 1e-6 to 1e6.
    pub rate: f32,
    /// The prior's form.
    pub objective: Objective,
    /// Its weight, from 0 to 1e6.
    pub weight: f32,
    /// The weight of reconstructing real samples from attacked ones, which the dissertation does not do.
    pub attack_weight: f32,
    /// The prior is on for this last share of the run, from 0 to 1.
    pub share: f32,
    /// The share of normal samples below the threshold, if no labelled outliers are given. From 0 to 1.
    pub false_alarm_rate: f64,
    /// Whether the codes' density is a Gaussian mixture, and not the dissertation's.
    pub mixture: bool,
}

impl RobustSettings {
    /// The dissertation's form. It gives no radius, rate or weight; these train stably.
    pub fn paper() -> Self {
        Self {
            radius: 0.1,
            rate: 1.0,
            objective: Objective::Ratio,
            weight: 0.02,
            attack_weight: 0.0,
            share: 0.25,
            false_alarm_rate: 0.05,
            mixture: false,
        }
    }

    /// Checks every setting against its range.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting) for the first that is outside.
    pub fn validate(&self) -> Result<()> {
        check("robust_radius", self.radius, [0.0, 1e6])?;
        check("robust_rate", self.rate, [1e-6, 1e6])?;
        check("robust_weight", self.weight, [0.0, 1e6])?;
        check("attack_weight", self.attack_weight, [0.0, 1e6])?;
        check("robust_share", self.share, [0.0, 1.0])?;
        check("false_alarm_rate", self.false_alarm_rate, [0.0, 1.0])
    }
}
