//! Turns any model's scores into verdicts at a chosen false-alarm rate.
//!
//! [`groups`] finds the samples that must stay together, and a [`Split`] divides them. [`Split::fit`]
//! has a [`Learner`] make a [`Model`], and scores each held-out sample by a model that has not seen it.
//! A [`Calibration`] turns those scores into conformal p-values, and a [`Monitor`] watches for drift.
//!
//! ```
//! use gpnd_calibrate::{AnyError, Assessed, Calibration, Inputs, Learner, Model, Outputs, Split, Training};
//! use gpnd_data::{Dataset, ImageSize, Preprocessing};
//! use rand::{SeedableRng, rngs::ChaCha8Rng};
//!
//! /// Preprocessing standardises each column, so this has nothing left to learn.
//! #[derive(Debug)]
//! struct Radius;
//!
//! impl Learner for Radius {
//!     type Model = Self;
//!     fn learn(&mut self, _: Training) -> Result<Self, AnyError> { Ok(Self) }
//! }
//!
//! impl Model for Radius {
//!     fn assess(&self, inputs: Inputs, _: Outputs) -> Assessed {
//!         inputs.score_each(|row| row[0].hypot(row[1]).into())
//!     }
//! }
//!
//! let normal = Dataset::from_vec((0..400).map(|i| f64::from(i * i).sin()).collect(), [200, 2])?;
//! let mut rng = ChaCha8Rng::seed_from_u64(0);
//! let split = Split::into_folds(&gpnd_calibrate::groups(&normal)?, None, &mut rng).ok_or("too few")?;
//! let preprocess = |training: &Dataset| Ok(Preprocessing::fit(training, ImageSize::AtMost(64))?);
//! let fitted = split.fit(&normal, &mut Radius, &preprocess, &mut rng, &mut |_| Ok(()))?;
//!
//! let calibration = Calibration::from_scores(&split.calibration, &fitted.held_out)?;
//! assert!(calibration.p_value(3.0) < 0.01 && calibration.p_value(1.0) > 0.5);
//! # Ok::<(), AnyError>(())
//! ```

mod calibration;
mod cross_fit;
mod envelope;
mod error;
mod fingerprints;
mod learner;
mod limits;
mod model;
mod monitor;
mod near_duplicates;
mod outliers;
mod rounding;
mod split;
mod trade_off;

pub use calibration::Calibration;
pub use cross_fit::{FoldLearner, Run, Scores};
pub use envelope::Envelope;
pub use error::{AnyError, Error, Result};
pub use fingerprints::{Fingerprints, Overlap};
pub use learner::{Fitted, Learner, Preprocess, Training};
pub use limits::{DetectionLimits, Limit, SyntheticFault};
pub use model::{Assessed, Assessment, Blame, Inputs, Load, Model, Outputs, score_at};
pub use monitor::{Alert, Direction, Monitor, Observation, Signal};
pub use near_duplicates::{NearDuplicates, groups, near_duplicates};
pub use outliers::{are_tail, outlier_fence, valley_below};
pub use rounding::is_rounding_negligible;
pub use split::{Split, thin_groups};
pub use trade_off::{OperatingPoint, TradeOff};
