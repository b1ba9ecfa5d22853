//! The training loop.

mod iteration;

use crate::batches::Batches;
use crate::critic::CriticLearner;
use crate::draws::DeviceDraws;
use crate::error::check;
use crate::learner::Learner;
use crate::random::Stream;
use crate::step::AdversarialAutoencoder;
use crate::{
    Autoencoder, Blueprint, Classifier, Critic, Error, LossTerm, Losses, Prior, Result, Samples,
    Settings, Trained, TrainingData,
};
use candle_core::{Device, Tensor, TensorId};
use gpnd_kernels::{Loss, Mode, Replay, Target, to_device};
use iteration::{Source, with_noise};

/// The most activations of the encoder for one batch. More would take tens of gigabytes.
const MAX_ACTIVATIONS: f64 = (1 << 29) as f64;
/// Batches over which the final normalisation statistics are measured.
const BATCH_NORM_BATCHES: usize = 32;
/// Reading a GPU's losses waits for it, so that is done only this often.
const UPDATES_BETWEEN_LOSS_READS: usize = 16;

/// Where a run stands, after an iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// Iterations done.
    pub iteration: usize,
    /// Iterations in the whole run.
    pub iterations: usize,
    /// The current epoch, from zero.
    pub epoch: usize,
    /// The latest known losses. A GPU's are read once in 16 updates of the autoencoder.
    pub losses: Losses,
}

impl Progress {
    /// A sentence for the user, at the first iteration of a build without optimisation.
    pub fn hint(&self) -> Option<&'static str> {
        (self.iteration == 1 && !gpnd_kernels::IS_OPTIMISED).then_some(
            "This is a debug build, which is many times slower. Build with --release, or put opt-level = 3 under [profile.dev.package.\"*\"] in Cargo.toml.",
        )
    }
}

/// Networks in training. The same seed, samples, processor and thread count give the same weights.
pub struct Trainer {
    /// Declared first, so that dropping it waits for the GPU before the networks are freed.
    replay: Replay<(TensorId, usize, bool)>,
    model: AdversarialAutoencoder,
    critic: Option<CriticLearner>,
    settings: Settings,
    classes: usize,
    seed: u64,
    iteration: usize,
    batches: Batches,
    latest: Option<Losses>,
    /// The value of a loss that is turned off.
    zero: Tensor,
}

impl Trainer {
    /// Builds the networks that `settings` needs on `device`, with random weights.
    ///
    /// # Errors
    /// If a size or a setting is outside its range, or the device has no room.
    pub fn new(
        blueprint: &Blueprint,
        settings: Settings,
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        settings.validate()?;
        let values = settings.batch_size as f64 * blueprint.encoder()?.activation_count() as f64;
        check(
            "a batch's activations (lower size, width or batch_size)",
            values,
            0.0..=MAX_ACTIVATIONS,
        )?;
        let mut rng = Stream::Weights.open(seed);
        let model = AdversarialAutoencoder::new(blueprint, &settings, device, &mut rng)?;
        let critic = settings.critic.then(|| {
            CriticLearner::new(Learner::random(
                blueprint.critic()?,
                &settings,
                device,
                &mut rng,
            )?)
        });
        Ok(Self {
            replay: Replay::new(device)?,
            critic: critic.transpose()?,
            // This copy waits for the device, so that any thread may use the trainer next.
            zero: to_device(&Tensor::new(0f32, &Device::Cpu)?, device)?,
            model,
            settings,
            classes: blueprint.classes,
            seed,
            iteration: 0,
            batches: Batches::new(seed),
            latest: None,
        })
    }

    /// Makes `samples` ready for [`Self::advance`].
    ///
    /// # Errors
    /// If there are fewer than two, or a GPU has no room for them.
    pub fn load<'a>(&self, samples: &'a dyn Samples) -> Result<TrainingData<'a>> {
        TrainingData::new(samples, self.autoencoder().input(), self.zero.device())
    }

    /// Adds a term to the autoencoder's loss. A GPU then runs each iteration kernel by kernel, which is slower.
    pub fn add_term(&mut self, term: LossTerm) {
        self.model.terms.push(term);
    }

    /// Adds a prior to the autoencoder's loss, in place of any earlier one.
    ///
    /// # Errors
    /// If the device fails.
    pub fn set_prior(&mut self, prior: Box<dyn Prior>) -> Result<()> {
        self.replay.forget()?;
        self.model.prior = Some(prior);
        Ok(())
    }

    /// The networks as they are now.
    pub fn autoencoder(&self) -> &Autoencoder {
        &self.model.autoencoder
    }

    /// Iterations done.
    pub fn iteration(&self) -> usize {
        self.iteration
    }

    /// Iterations in the whole schedule.
    pub fn iterations(&self, data: &TrainingData) -> usize {
        self.settings.batches_per_epoch(data.samples.count()) * self.settings.epochs
    }

    /// One iteration on an `(N, H, W, C)` batch on the networks' device, at learning rate `rate`.
    /// `classes` has each sample's, or is empty without labels.
    ///
    /// # Errors
    /// If the batch has another shape, a class is unknown, or training diverges.
    pub fn step(&mut self, batch: &Tensor, classes: &[usize], rate: f32) -> Result<Losses> {
        let unlabelled = vec![0; if self.classes == 1 { batch.dim(0)? } else { 0 }];
        let classes = if classes.is_empty() {
            &unlabelled
        } else {
            classes
        };
        if classes.len() != batch.dim(0)? {
            return Err(Error::InvalidInput("each sample needs one class"));
        }
        self.run(Source::Batch(batch.clone()), classes, rate)?;
        self.read_losses()
    }

    /// Runs the next iteration of the schedule, or gives `None` if none remains.
    ///
    /// # Errors
    /// If the samples have another size or an unknown class, or training diverges.
    pub fn advance(&mut self, data: &TrainingData) -> Result<Option<Progress>> {
        let (batches, iterations) = (
            self.settings.batches_per_epoch(data.samples.count()),
            self.iterations(data),
        );
        if self.iteration >= iterations {
            return Ok(None);
        }
        let epoch = self.iteration / batches;
        let (indices, classes) = self.batch(data, epoch, self.iteration % batches);
        let (source, updates_between_reads) = match &data.on_gpu {
            Some(table) => (Source::Rows(table, &indices), UPDATES_BETWEEN_LOSS_READS),
            None => (
                Source::Batch(data.samples.gather(
                    &indices,
                    self.autoencoder().input(),
                    &Device::Cpu,
                )?),
                1,
            ),
        };
        let is_read = self
            .iteration
            .is_multiple_of(updates_between_reads * (self.settings.adversary_only + 1));
        let rate = self
            .settings
            .learning_rate_at(self.iteration, data.samples.count());
        self.run(source, &classes, rate)?;
        let losses = match self.latest {
            Some(losses) if !is_read => losses,
            _ => self.read_losses()?,
        };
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
    /// If the device fails.
    pub fn state(&mut self) -> Result<Vec<(String, Tensor)>> {
        self.replay.wait()?;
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
        self.replay.forget()?;
        for (role, learner) in self.learners() {
            learner.restore(|name| find(&format!("{role}.{name}")))?;
        }
        Ok(Self { iteration, ..self })
    }

    /// Recomputes batch normalisation's running statistics from the samples. Those kept during
    /// training lag behind the weights, which ruins a short run, and include decoded random codes.
    ///
    /// # Errors
    /// If the samples have another size, or the networks have diverged.
    pub fn recompute_batch_norm(&mut self, data: &TrainingData) -> Result<()> {
        self.replay.wait()?;
        let batches = self
            .settings
            .batches_per_epoch(data.samples.count())
            .min(BATCH_NORM_BATCHES);
        let (autoencoder, device) = (self.autoencoder().clone(), self.zero.device().clone());
        let (mut error, mut energy) = (0.0, 0.0);
        for index in 0..batches {
            let (indices, classes) = self.batch(data, self.settings.epochs, index);
            let batch = data
                .samples
                .gather(&indices, autoencoder.input(), &device)?;
            // The networks were trained with noise and warps, so the statistics include them.
            let draws = self.draw_inputs(
                &classes,
                index,
                &mut Stream::Iteration(self.iteration + index).open(self.seed),
            )?;
            let values = to_device(
                &Tensor::new(draws.values.as_slice(), &Device::Cpu)?,
                &device,
            )?;
            let (drawn, mode) = (
                DeviceDraws(&draws, &values),
                Mode::Train {
                    momentum: 1.0 / (index + 1) as f32,
                },
            );
            let input = with_noise(&batch, drawn)?;
            if let Some(critic) = &self.critic {
                critic
                    .learner
                    .network
                    .forward(&critic.warped(&input, drawn)?, mode)?;
            }
            let encoded = autoencoder.encoder.forward(&input, mode)?;
            let decoded = autoencoder.decoder.forward(encoded.output(), mode)?;
            error += autoencoder
                .domain
                .reconstruction_loss(decoded.output(), &batch, 1.0)?
                .value
                .to_scalar::<f32>()?;
            energy += Loss::squared_error(&batch, Target::All(0.0), 1.0)?
                .value
                .to_scalar::<f32>()?
                .max(1.0);
        }
        // Untrained networks stay well below this. Adam can blow up without ever reaching NaN.
        if error.is_nan() || error > 4.0 * energy {
            return Err(Error::Diverged {
                iteration: self.iteration,
                loss: "reconstruction",
                value: f64::from(error) / batches as f64,
            });
        }
        Ok(device.synchronize()?)
    }

    /// Calls [`Self::recompute_batch_norm`], and returns the networks on their device.
    ///
    /// # Errors
    /// As [`Self::recompute_batch_norm`].
    pub fn finish(mut self, data: &TrainingData) -> Result<Trained> {
        self.recompute_batch_norm(data)?;
        // Each further view would give an attack another way in.
        let is_robust = self.settings.critic_attack_radius > 0.0;
        let views: &[usize] = if is_robust { &[0] } else { &Critic::VIEWS };
        Ok(Trained {
            edges: None,
            critic: self
                .critic
                .map(|critic| Critic::with_views(critic.learner.network, views))
                .transpose()?,
            classifier: self
                .model
                .classifier
                .map(|learner| Classifier::from_network(&learner.network))
                .transpose()?,
            autoencoder: self.model.autoencoder,
        })
    }

    fn learners(&mut self) -> Vec<(&'static str, &mut Learner)> {
        let mut learners = self.model.learners();
        learners.extend(
            self.critic
                .as_mut()
                .map(|critic| ("critic", &mut critic.learner)),
        );
        learners
    }

    /// The indices and the classes of one batch of an epoch.
    fn batch(
        &mut self,
        data: &TrainingData,
        epoch: usize,
        index: usize,
    ) -> (Vec<usize>, Vec<usize>) {
        let count = data.samples.count();
        let batches = self.settings.batches_per_epoch(count);
        self.batches
            .indices(count, batches, epoch, index)
            .iter()
            .map(|&index| (index, data.samples.class(index)))
            .unzip()
    }
}
