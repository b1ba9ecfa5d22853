//! Novelty detection from normal samples only, at a false-alarm rate that you choose.
//!
//! A [`Detector`] learns the manifold that normal samples lie on, with a density along it and a
//! density off it. For each new sample it gives a [`Verdict`]: a score, a p-value, and whether the
//! sample is novel.
//!
//! ```
//! use gpnd_core::{Config, Detector, data::Dataset};
//!
//! // 8 x 8 pictures of a horizontal bar. For files, use `data::open("parts/good")`.
//! let bar = |i: usize| (0..64).map(move |p| if p / 8 == i % 8 { 150 + (i / 8) as u8 } else { 0 });
//! let normal = Dataset::from_vec((0..400).flat_map(bar).collect(), [400, 8, 8])?;
//! let detector = Detector::fit(&normal, &Config { epochs: Some(30), ..Config::default() })?;
//!
//! let folder = tempfile::tempdir()?;
//! detector.save(folder.path().join("bars.safetensors"))?;
//! let detector = Detector::load(folder.path().join("bars.safetensors"))?;
//!
//! let diagonal = (0..64).map(|p| if p / 8 == p % 8 { 175 } else { 0 });
//! let new = Dataset::from_vec(bar(203).chain(diagonal).collect(), [2, 8, 8])?;
//! let verdicts = detector.score(&new)?;
//! assert!(!verdicts[0].is_novel && verdicts[1].is_novel);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Work runs on the current [rayon] pool; call from `ThreadPool::install` to limit the threads.
//! The crates that a detector is made of are re-exported as modules, and each is useful alone.

mod backbone_choice;
mod brightness;
mod classes;
mod config;
mod detector;
mod error;
mod explain;
#[cfg(feature = "onnx")]
mod export;
mod file;
mod fit;
mod job;
mod limits;
mod live;
mod log;
mod method;
mod model_file;
mod models;
mod normal;
mod note;
mod plan;
mod provenance;
mod reasons;
mod recalibrate;
mod recipe;
mod record;
mod samples;
mod score;
mod summary;
mod synthesis;
mod update;

pub use backbone_choice::{BackboneChoice, BackboneRecord};
pub use config::{Config, ModelChoice, PrecisionChoice};
pub use detector::{Detector, Verdict};
pub use error::{Error, ErrorKind, Result};
pub use explain::Explanation;
pub use file::{AtomicFile, FORMAT_VERSION};
pub use fit::{Fit, PreparedFit};
pub use gpnd_calibrate::{Learner, Model, Monitor, Outputs};
pub use gpnd_kernels::{Precision, open_device};
pub use gpnd_manifold::JacobianOf;
pub use gpnd_photo::{FeatureCache, Features};
pub use gpnd_series::{Event, EventRate};
pub use live::Live;
pub use method::{Method, Preset};
pub use note::Note;
pub use plan::{Decision, Division, Grouping, Input, Parts, Plan};
pub use provenance::VERSION;
pub use reasons::Reason;
pub use recalibrate::Recalibration;
pub use recipe::Recipe;
pub use samples::dataset_from_tensor;
pub use score::{Inspection, Inspections, Verdicts};
pub use summary::Summary;
pub use synthesis::Synthesis;

pub use candle_core as candle;
pub use gpnd_backbone as backbone;
pub use gpnd_calibrate as calibrate;
pub use gpnd_data as data;
pub use gpnd_density as density;
pub use gpnd_kernels as kernels;
pub use gpnd_manifold as manifold;
pub use gpnd_metrics as metrics;
#[cfg(feature = "onnx")]
pub use gpnd_onnx as onnx;
pub use gpnd_photo as photo;
pub use gpnd_robust as robust;
pub use gpnd_series as series;
pub use gpnd_tabular as tabular;
pub use {gpnd_data::ndarray, rand, rayon};
