//! The training loop.

use crate::critic::CriticLearner;
use crate::error::check;
use crate::learner::Learner;
use crate::random::{Stream, with_noise};
use crate::samples::gather;
use crate::step::Players;
use crate::{Autoencoder, Blueprint, Critic, Error, LossTerm, Losses, Result, Samples, Settings};
use candle_core::Tensor;
use gpnd_kernels::{Loss, Mode, Network, Target};
use rand::seq::SliceRandom;

/// No sound run comes near this, for samples of about unit scale.
const DIVERGED_LOSS: f64 = 1e12;
/// The encoder's share of an iteration. Past this, training would take tens of gigabytes.
const MAX_ACTIVATIONS: f64 = (1 << 29) as f64;
/// Batches over which the final normalisation statistics are measured.
const SETTLING_BATCHES: usize = 32;

/// Where a run stands, after an iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// Iterations done.
    pub iteration: usize,
    /// Iterations in the whole run.
    pub iterations: usize,
    /// The current epoch, from zero.
    pub epoch: usize,
    /// The last iteration's losses.
    pub losses: Losses,
}

/// The networks that scoring needs.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The encoder and decoder.
    pub autoencoder: Autoencoder,
    /// The critic, if the settings asked for one.
    pub critic: Option<Critic>,
}

impl Trained {
    /// Each network, with the name of its role.
    pub fn networks(&self) -> impl Iterator<Item = (&'static str, &Network)> {
        let pair = [
            ("encoder", self.autoencoder.encoder()),
            ("decoder", self.autoencoder.decoder()),
        ];
        pair.into_iter().chain(
            self.critic
                .as_ref()
                .map(|critic| ("critic", critic.network())),
        )
    }
}

/// Networks in training. The same seed, samples, processor and thread count give the same weights.
pub struct Trainer {
    players: Players,
    critic: Option<CriticLearner>,
    settings: Settings,
    seed: u64,
    iteration: usize,
    /// An epoch, and its order of samples.
    order: (usize, Vec<usize>),
}

impl Trainer {
    /// Builds the networks that `settings` has a use for, with random weights.
    ///
    /// # Errors
    /// If a size or a setting is outside its range.
    pub fn new(blueprint: &Blueprint, settings: Settings, seed: u64) -> Result<Self> {
        settings.validate()?;
        let values = settings.batch_size as f64 * blueprint.encoder()?.activation_count() as f64;
        check(
            "a batch's activations (lower size, width or batch_size)",
            values,
            0.0..=MAX_ACTIVATIONS,
        )?;
        let mut rng = Stream::Weights.open(seed);
        let players = Players::new(blueprint, &settings, &mut rng)?;
        let critic = settings
            .critic
            .then(|| Learner::random(blueprint.critic()?, &settings, &mut rng));
        let critic = critic.transpose()?.map(CriticLearner::new);
        Ok(Self {
            players,
            critic,
            settings,
            seed,
            iteration: 0,
            order: (0, Vec::new()),
        })
    }

    /// Adds a term to the autoencoder's loss.
    pub fn add_term(&mut self, term: LossTerm) {
        self.players.terms.push(term);
    }

    /// The networks as they are now.
    pub fn autoencoder(&self) -> &Autoencoder {
        &self.players.autoencoder
    }

    /// Iterations done.
    pub fn iteration(&self) -> usize {
        self.iteration
    }

    /// One iteration on a `(N, H, W, C)` batch, at learning rate `rate`.
    ///
    /// # Errors
    /// If the batch has another shape, or training diverges.
    pub fn step(&mut self, batch: &Tensor, rate: f32) -> Result<Losses> {
        let mut rng = Stream::Iteration(self.iteration).open(self.seed);
        // This also moves the work into the pool, where its many forks are much cheaper.
        let (losses, critic) = rayon::join(
            || self.players.step(batch, &self.settings, rate, &mut rng),
            || {
                self.critic
                    .as_mut()
                    .map_or(Ok(0.0), |critic| critic.learn(batch, self.iteration, rate))
            },
        );
        let losses = Losses {
            critic: critic?,
            ..losses?
        };
        self.iteration += 1;
        match losses
            .named()
            .into_iter()
            .find(|(_, value)| value.is_nan() || value.abs() > DIVERGED_LOSS)
        {
            Some((loss, value)) => Err(Error::Diverged {
                iteration: self.iteration,
                loss,
                value,
            }),
            None => Ok(losses),
        }
    }

    /// Runs the next iteration of the schedule, or gives `None` if none remains.
    ///
    /// # Errors
    /// If the samples are too few or of another size, or training diverges.
    pub fn advance(&mut self, samples: &(impl Samples + ?Sized)) -> Result<Option<Progress>> {
        let batches = self.settings.batches_per_epoch(samples.count());
        let (iterations, epoch) = (batches * self.settings.epochs, self.iteration / batches);
        if self.iteration >= iterations {
            return Ok(None);
        }
        let batch = self.batch(samples, epoch, self.iteration % batches)?;
        let done = (self.iteration as f64 + 0.5) / iterations as f64;
        let losses = self.step(
            &batch,
            self.settings.learning_rate * self.settings.schedule.factor(epoch, done),
        )?;
        Ok(Some(Progress {
            iteration: self.iteration,
            iterations,
            epoch,
            losses,
        }))
    }

    /// A copy of every weight and optimiser moment. With [`Self::iteration`], it is all that
    /// [`Self::restore`] needs to go on to the same result as an unbroken run.
    ///
    /// # Errors
    /// Only if candle cannot make a tensor.
    pub fn state(&mut self) -> Result<Vec<(String, Tensor)>> {
        let mut state = Vec::new();
        for (role, learner) in self.learners() {
            state.extend(
                learner
                    .state()?
                    .into_iter()
                    .map(|(name, tensor)| (format!("{role}.{name}"), tensor)),
            );
        }
        Ok(state)
    }

    /// Returns to the [`Self::state`] that a trainer like this one had after `iteration`.
    ///
    /// # Errors
    /// If a tensor is missing or misshapen.
    pub fn restore(
        mut self,
        iteration: usize,
        mut find: impl FnMut(&str) -> Option<Tensor>,
    ) -> Result<Self> {
        for (role, learner) in self.learners() {
            learner.restore(iteration, |name| find(&format!("{role}.{name}")))?;
        }
        Ok(Self { iteration, ..self })
    }

    /// Measures the normalisation statistics afresh, and hands the networks over. The running
    /// averages trail the weights, which ruins a short run, and they include samples of the prior.
    ///
    /// # Errors
    /// If the samples are too few or of another size, or the networks have diverged.
    pub fn finish(mut self, samples: &(impl Samples + ?Sized)) -> Result<Trained> {
        let batches = self
            .settings
            .batches_per_epoch(samples.count())
            .min(SETTLING_BATCHES);
        let autoencoder = self.players.autoencoder.clone();
        let (mut error, mut energy) = (0.0, 0.0);
        for index in 0..batches {
            let batch = self.batch(samples, self.settings.epochs, index)?;
            let mut rng = Stream::Iteration(self.iteration + index).open(self.seed);
            // The layers learned to expect noise and warps.
            let input = with_noise(&batch, self.settings.input_noise, &mut rng)?;
            let mode = Mode::Train {
                momentum: 1.0 / (index + 1) as f32,
            };
            if let Some(critic) = &self.critic {
                critic.forward(&batch, index, mode)?;
            }
            let encoded = autoencoder.encoder.forward(&input, mode)?;
            let decoded = autoencoder.decoder.forward(encoded.output(), mode)?;
            error += autoencoder
                .domain
                .reconstruction_loss(decoded.output(), &batch, 1.0)?
                .value;
            energy += Loss::squared_error(&batch, Target::All(0.0), 1.0)?
                .value
                .max(1.0);
        }
        // Untrained networks stay well below this. Adam can blow up without ever reaching NaN.
        if error.is_nan() || error > 4.0 * energy {
            return Err(Error::Diverged {
                iteration: self.iteration,
                loss: "reconstruction",
                value: error / batches as f64,
            });
        }
        let critic = self
            .critic
            .map(|critic| Critic::new(critic.learner.network))
            .transpose()?;
        Ok(Trained {
            autoencoder,
            critic,
        })
    }

    fn learners(&mut self) -> Vec<(&'static str, &mut Learner)> {
        let mut learners = self.players.learners();
        learners.extend(
            self.critic
                .as_mut()
                .map(|critic| ("critic", &mut critic.learner)),
        );
        learners
    }

    fn batch(
        &mut self,
        samples: &(impl Samples + ?Sized),
        epoch: usize,
        index: usize,
    ) -> Result<Tensor> {
        let count = samples.count();
        if count < 2 {
            return Err(Error::TooFewSamples(count));
        }
        if self.order.0 != epoch || self.order.1.len() != count {
            self.order = (epoch, (0..count).collect());
            self.order
                .1
                .shuffle(&mut Stream::Epoch(epoch).open(self.seed));
        }
        let batches = self.settings.batches_per_epoch(count);
        let indices = &self.order.1[index * count / batches..(index + 1) * count / batches];
        gather(samples, indices, self.autoencoder().input())
    }
}
