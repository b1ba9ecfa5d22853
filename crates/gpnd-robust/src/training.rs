//! The dissertation's Algorithm 1: training with the robust prior.

use crate::{Likelihood, Result, RobustPrior, RobustSettings, Synthesiser};
use gpnd_manifold::{Progress, Samples, Trainer, TrainingData};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

/// How many times the likelihood is fitted, since it goes stale as the networks train.
const FITS: usize = 6;

/// Drives a [`Trainer`]: as usual at first, and then with a [`RobustPrior`].
pub struct RobustTraining<'a> {
    settings: RobustSettings,
    seed: u64,
    outliers: Option<&'a dyn Samples>,
    likelihood: Option<Likelihood>,
}

impl<'a> RobustTraining<'a> {
    /// The threshold comes from labelled `outliers` if there are any, and otherwise from the normal
    /// samples alone. Nothing else is learned from them.
    ///
    /// # Errors
    /// If a setting is outside its range.
    pub fn new(
        settings: RobustSettings,
        seed: u64,
        outliers: Option<&'a dyn Samples>,
    ) -> Result<Self> {
        settings.validate()?;
        Ok(Self {
            settings,
            seed,
            outliers,
            likelihood: None,
        })
    }

    /// The prior's likelihood, once it has begun. A checkpoint needs it beside the trainer's state.
    pub fn likelihood(&self) -> Option<&Likelihood> {
        self.likelihood.as_ref()
    }

    /// Gives `trainer` the prior of this `likelihood`, as when resuming from a checkpoint.
    ///
    /// # Errors
    /// If the device fails.
    pub fn set_likelihood(&mut self, trainer: &mut Trainer, likelihood: Likelihood) -> Result<()> {
        let synthesiser =
            Synthesiser::new(&likelihood, &self.settings, trainer.autoencoder().device())?;
        self.likelihood = Some(likelihood);
        Ok(trainer.set_prior(Box::new(RobustPrior(synthesiser)))?)
    }

    /// As [`Trainer::advance`].
    ///
    /// # Errors
    /// As that, and if the likelihood cannot be fitted.
    pub fn advance(
        &mut self,
        trainer: &mut Trainer,
        data: &TrainingData,
    ) -> Result<Option<Progress>> {
        let (iteration, iterations) = (trainer.iteration(), trainer.iterations(data));
        let length =
            ((iterations as f64 * f64::from(self.settings.share)).ceil() as usize).min(iterations);
        if let Some(elapsed) = iteration.checked_sub(iterations - length)
            && iteration < iterations
            && elapsed.is_multiple_of(length.div_ceil(FITS))
        {
            trainer.recompute_batch_norm(data)?;
            let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
            rng.set_stream(u64::MAX - iteration as u64);
            let likelihood = Likelihood::fit(
                trainer.autoencoder(),
                data.samples(),
                self.outliers,
                &self.settings,
                &mut rng,
            )?;
            self.set_likelihood(trainer, likelihood)?;
        }
        Ok(trainer.advance(data)?)
    }
}
