//! Saves and restores a fit in progress.

use super::history::History;
use crate::file::{container, move_aside};
use crate::{AtomicFile, Error, Recipe, Result};
use candle_core::Tensor;
use gpnd_manifold::{Samples, Trainer};
use gpnd_robust::Likelihood;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const KIND: &str = "checkpoint";
const SHORTEST_INTERVAL: Duration = Duration::from_secs(2);
/// Training time for each unit of time spent on saving.
const WORK_PER_SAVE: u32 = 50;

/// What makes two fits the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    recipe: Recipe,
    samples: [usize; 2],
    samples_checksum: u32,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    identity: Identity,
    /// Another count would round differently.
    threads: usize,
    /// The last iteration of each training run that has begun. A cross-fit has several.
    runs: Vec<(usize, RunState)>,
}

/// What a run has beside its networks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RunState {
    pub history: History,
    /// The likelihood of the robust prior, once it has begun.
    pub likelihood: Option<Likelihood>,
}

pub(super) struct Checkpoint {
    path: PathBuf,
    saved: Saved,
    /// The trainers' states. Each name starts with the number of its run.
    tensors: HashMap<String, Tensor>,
    due: Instant,
}

impl Identity {
    pub(super) fn new(
        recipe: &Recipe,
        samples: &dyn Samples,
        outliers: Option<&dyn Samples>,
        folds: &[Vec<usize>],
    ) -> Self {
        let (mut hasher, mut sample) = (crc32fast::Hasher::new(), vec![0.0; samples.size()]);
        for samples in outliers.into_iter().chain([samples]) {
            for index in 0..samples.count() {
                samples.copy(index, &mut sample);
                hasher.update(bytemuck::cast_slice(&sample));
                hasher.update(&samples.class(index).to_le_bytes());
            }
        }
        folds
            .iter()
            .for_each(|fold| hasher.update(bytemuck::cast_slice(fold)));
        Self {
            recipe: recipe.clone(),
            samples: [samples.count(), samples.size()],
            samples_checksum: hasher.finalize(),
        }
    }
}

impl Checkpoint {
    /// Goes on from the file if it is this fit's. Any other file is an error if the caller asked to
    /// `resume`, and is otherwise moved aside, since it may hold hours of work.
    pub(super) fn open(path: &Path, identity: Identity, resume: bool) -> Result<Self> {
        AtomicFile::create(path)?;
        let mut checkpoint = Self {
            path: path.to_owned(),
            saved: Saved {
                identity,
                threads: rayon::current_num_threads(),
                runs: Vec::new(),
            },
            tensors: HashMap::new(),
            due: Instant::now() + SHORTEST_INTERVAL,
        };
        if path.exists() {
            match checkpoint.read(resume) {
                Err(_) if !resume => move_aside(path)?,
                outcome => outcome?,
            }
        }
        Ok(checkpoint)
    }

    fn read(&mut self, resume: bool) -> Result<()> {
        let container::Contents {
            content: found,
            tensors,
            ..
        } = container::read::<Saved>(&self.path, KIND)?;
        let (own, other) = (&self.saved.identity, &found.identity);
        let difference = if own == other && resume && found.threads != self.saved.threads {
            &format!("settings (threads: {})", found.threads)
        } else if own == other {
            (self.saved.runs, self.tensors) = (found.runs, tensors);
            return Ok(());
        } else if own.recipe == other.recipe {
            "data"
        } else if own.samples_checksum == other.samples_checksum {
            "settings"
        } else {
            "data or settings"
        };
        Err(Error::OtherRun {
            path: self.path.clone(),
            difference: difference.to_owned(),
        })
    }

    /// Brings `trainer` to where the run with this number stopped, if it had begun.
    pub(super) fn restore(&self, run: usize, trainer: Trainer) -> Result<(Trainer, RunState)> {
        let Some((iteration, run_state)) = self.saved.runs.get(run) else {
            return Ok((trainer, RunState::default()));
        };
        let tensor = |name: &str| self.tensors.get(&format!("{run}.{name}"))?.copy().ok();
        Ok((trainer.restore(*iteration, tensor)?, run_state.clone()))
    }

    pub(super) fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    /// Notes where a run stands, for the next [`Self::save`].
    pub(super) fn record(
        &mut self,
        run: usize,
        trainer: &mut Trainer,
        run_state: RunState,
    ) -> Result<()> {
        self.saved.runs.truncate(run);
        self.saved.runs.push((trainer.iteration(), run_state));
        let state = trainer.state()?.into_iter();
        self.tensors
            .extend(state.map(|(name, tensor)| (format!("{run}.{name}"), tensor)));
        Ok(())
    }

    pub(super) fn save(&mut self) -> Result<()> {
        let start = Instant::now();
        let tensors = self.tensors.clone().into_iter().collect();
        container::write(&self.path, KIND, &self.saved, tensors)?;
        self.due = Instant::now() + SHORTEST_INTERVAL.max(start.elapsed() * WORK_PER_SAVE);
        Ok(())
    }
}
