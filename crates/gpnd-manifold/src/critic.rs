//! A second opinion on images: how much one looks like a warped normal image.
//!
//! An autoencoder reconstructs a slightly taller, wider or leaning shape as well as a normal one.
//! A network that must tell which warp was applied learns exactly those proportions. The idea is
//! from Golan and El-Yaniv, "Deep Anomaly Detection Using Geometric Transformations"; here the
//! test image is not warped, so that scoring takes one pass.

use crate::learner::Learner;
use crate::samples::values;
use crate::warp::{WARPS, Warp};
use crate::{Error, Result};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Grid, Mode, Network, Pass, Plan};

/// Keeps the logits from growing without bound, which would drown the score's other terms.
const LABEL_SMOOTHING: f32 = 0.1;

/// A network with one logit for each of 16 warps, the first of which changes nothing.
#[derive(Clone, Debug)]
pub struct Critic(Network);

impl Critic {
    /// The shape of the network's output.
    pub const OUTPUT: Grid = Grid::vector(WARPS.len());

    /// Wraps a trained network.
    ///
    /// # Errors
    /// [`Error::Mismatched`] unless its output is [`Self::OUTPUT`].
    pub fn new(network: Network) -> Result<Self> {
        if network.architecture().output() != Self::OUTPUT {
            return Err(Error::Mismatched(
                "a critic must have one output for each warp",
            ));
        }
        Ok(Self(network))
    }

    /// The network.
    pub fn network(&self) -> &Network {
        &self.0
    }

    /// A copy for fast inference.
    ///
    /// # Errors
    /// Only if candle cannot read the parameters.
    pub fn freeze(&self) -> Result<FrozenCritic> {
        Ok(FrozenCritic(self.0.freeze()?))
    }
}

/// A frozen [`Critic`]. It runs on the calling thread, and many threads can share it.
#[derive(Debug)]
pub struct FrozenCritic(Plan);

impl FrozenCritic {
    /// For each channels-last image, the log odds that it is a warped normal image, and not an
    /// unchanged one.
    ///
    /// # Errors
    /// If `images` is not a whole number of images.
    pub fn log_odds(&self, images: &[f32]) -> Result<Vec<f64>> {
        let mut logits = vec![0.0; images.len() / self.0.input().size() * WARPS.len()];
        self.0.run(images, &mut logits)?;
        let odds = logits
            .chunks(WARPS.len())
            .map(|logits| f64::from(log_sum_exp(&logits[1..]) - logits[0]));
        Ok(odds.collect())
    }
}

/// A critic in training.
pub(crate) struct CriticLearner {
    pub learner: Learner,
    warps: [Warp; WARPS.len()],
}

impl CriticLearner {
    pub(crate) fn new(learner: Learner) -> Self {
        let grid = learner.network.architecture().input();
        Self {
            learner,
            warps: WARPS.map(|matrix| Warp::new(matrix, grid)),
        }
    }

    /// Gives the batch's images the warps in turn, starting at `first`.
    pub(crate) fn forward(&self, batch: &Tensor, first: usize, mode: Mode) -> Result<Pass> {
        let size = self.learner.network.architecture().input().size();
        let (images, mut warped) = (values(batch)?, vec![0.0; batch.elem_count()]);
        for (index, (image, target)) in images
            .chunks_exact(size)
            .zip(warped.chunks_exact_mut(size))
            .enumerate()
        {
            self.warps[(first + index) % WARPS.len()].apply(image, target);
        }
        Ok(self.learner.network.forward(
            &Tensor::from_vec(warped, batch.shape(), &Device::Cpu)?,
            mode,
        )?)
    }

    /// One update of the softmax cross-entropy, whose value it returns.
    pub(crate) fn learn(&mut self, batch: &Tensor, first: usize, rate: f32) -> Result<f64> {
        let pass = self.forward(batch, first, Mode::TRAIN)?;
        let mut logits = values(pass.output())?;
        let loss = cross_entropy(&mut logits, first);
        let outer = Tensor::from_vec(logits, pass.output().shape(), &Device::Cpu)?;
        pass.parameter_gradient(&outer, &mut self.learner.gradient)?;
        self.learner.step(rate)?;
        Ok(loss.into())
    }
}

/// The mean loss of samples whose classes count up from `first`. Turns `logits` into its gradient.
fn cross_entropy(logits: &mut [f32], first: usize) -> f32 {
    let share = WARPS.len() as f32 / logits.len() as f32;
    let mut loss = 0.0;
    for (index, logits) in logits.chunks_mut(WARPS.len()).enumerate() {
        let total = log_sum_exp(logits);
        for (class, logit) in logits.iter_mut().enumerate() {
            let is_true = class == (first + index) % WARPS.len();
            let target =
                LABEL_SMOOTHING / WARPS.len() as f32 + f32::from(is_true) * (1.0 - LABEL_SMOOTHING);
            loss += share * target * (total - *logit);
            *logit = share * ((*logit - total).exp() - target);
        }
    }
    loss
}

fn log_sum_exp(logits: &[f32]) -> f32 {
    let most = logits.iter().copied().fold(f32::MIN, f32::max);
    most + logits
        .iter()
        .map(|logit| (logit - most).exp())
        .sum::<f32>()
        .ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_of_equal_logits_is_ln_16_and_its_gradient_matches_finite_differences() {
        assert!((cross_entropy(&mut [3.0; 32], 5) - 16f32.ln()).abs() < 1e-5);
        let logits: Vec<f32> = (0..48).map(|i| (i as f32).sin()).collect();
        let mut gradient = logits.clone();
        cross_entropy(&mut gradient, 15);
        for (index, slope) in gradient.into_iter().enumerate() {
            let moved = |step: f32| {
                let mut logits = logits.clone();
                logits[index] += step;
                cross_entropy(&mut logits, 15)
            };
            assert!(
                ((moved(0.02) - moved(-0.02)) / 0.04 - slope).abs() < 2e-4,
                "logit {index}"
            );
        }
    }
}
