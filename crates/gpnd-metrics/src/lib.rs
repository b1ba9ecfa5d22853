//! Exact ROC, precision-recall and threshold measures for novelty scores.
//!
//! A higher score is more novel, and a threshold flags the samples with `score > threshold`.
//! [`Ranking`] sorts labelled scores once, in O(n log n); each measure then takes O(n) and is
//! exact under ties. Measures are fractions, and one that is undefined is an [`Error`].
//!
//! ```
//! use gpnd_metrics::{Class, Ranking};
//!
//! let ranking = Ranking::new(&[0.1, 0.4, 0.35, 0.8], &[false, false, true, true])?;
//! assert_eq!(ranking.auroc(), 0.75);
//! let best = ranking.best_f1(Class::Novel);
//! assert_eq!((best.f1, best.threshold), (0.8, 0.1));
//! # Ok::<(), gpnd_metrics::Error>(())
//! ```

mod bootstrap;
mod dependence;
mod error;
mod events;
mod interval;
mod open_set;
mod pixels;
mod precision_recall;
mod ranking;
mod roc;

pub use dependence::{autocorrelation_time, dependent_auroc_interval, dependent_interval};
pub use error::{Error, Result};
pub use events::{Events, FaultEvent};
pub use interval::{Interval, wilson_interval};
pub use open_set::{open_set_f1, openness};
pub use pixels::PixelRanking;
pub use precision_recall::{BestF1, PrecisionRecallPoint};
pub use ranking::{Class, Ranking};
pub use roc::{RocPoint, auroc};
