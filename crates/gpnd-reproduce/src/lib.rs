//! The papers' experiments, on their data or on yours.
//!
//! A [`Protocol`] divides a labelled [`Benchmark`] into [`Task`]s. An [`Experiment`] runs
//! [`Contender`]s on them, and keeps its [`Results`] in a file, from which it goes on after an
//! interruption.
//!
//! ```no_run
//! use gpnd_reproduce::{Benchmark, Contender, Experiment, Protocol};
//!
//! let benchmark = Benchmark::new("parts", gpnd_core::data::open("parts/by-kind")?)?;
//! let contenders = vec![Contender::named("gpndi")?, Contender::named("neighbours")?];
//! let results = Experiment::new(Protocol::OneClass, benchmark, contenders).run("parts.jsonl".as_ref(), &|_| {})?;
//! println!("{}", results.tables());
//! # Ok::<(), gpnd_reproduce::Error>(())
//! ```

mod baselines;
mod benchmark;
mod contender;
mod error;
mod experiment;
mod parts;
mod protocol;
mod published;
mod results;
mod tables;

pub use benchmark::Benchmark;
pub use contender::{Contender, Model};
pub use error::{Error, Result};
pub use experiment::Experiment;
pub use protocol::{Case, Protocol, Scope, Task};
pub use results::{Figure, Results, Run};
