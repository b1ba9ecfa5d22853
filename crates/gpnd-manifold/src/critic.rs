//! A self-supervised classifier that tells which geometric warp was applied to an image.
//!
//! An autoencoder reconstructs a slightly taller, wider or leaning shape as well as a normal one.
//! A network that must tell which warp was applied learns exactly those proportions. The idea is
//! from Golan and El-Yaniv, "Deep Anomaly Detection Using Geometric Transformations"; here the
//! test image is not warped, so that scoring takes one pass.

use crate::draws::{DeviceDraws, Draws, Item};
use crate::learner::Learner;
use crate::{Error, Result};
use candle_core::Tensor;
use gpnd_kernels::ops::{self, Warps};
use gpnd_kernels::{Grid, Loss, Mode, Network};

/// Keeps the logits from growing without bound, which would drown the score's other terms.
const LABEL_SMOOTHING: f32 = 0.1;

const SHIFT: f32 = 0.14;
const ZOOM: f32 = 0.74;
const SHEAR: f32 = 0.39;

/// The identity, four shifts, four stretches, four shears and three rotations.
const WARPS: [[f32; 6]; 16] = [
    [1.0, 0.0, 0.0, 1.0, 0.0, 0.0],
    [1.0, 0.0, 0.0, 1.0, SHIFT, 0.0],
    [1.0, 0.0, 0.0, 1.0, -SHIFT, 0.0],
    [1.0, 0.0, 0.0, 1.0, 0.0, SHIFT],
    [1.0, 0.0, 0.0, 1.0, 0.0, -SHIFT],
    [ZOOM, 0.0, 0.0, 1.0, 0.0, 0.0],
    [1.0 / ZOOM, 0.0, 0.0, 1.0, 0.0, 0.0],
    [1.0, 0.0, 0.0, ZOOM, 0.0, 0.0],
    [1.0, 0.0, 0.0, 1.0 / ZOOM, 0.0, 0.0],
    [1.0, SHEAR, 0.0, 1.0, 0.0, 0.0],
    [1.0, -SHEAR, 0.0, 1.0, 0.0, 0.0],
    [1.0, 0.0, SHEAR, 1.0, 0.0, 0.0],
    [1.0, 0.0, -SHEAR, 1.0, 0.0, 0.0],
    [0.0, 1.0, -1.0, 0.0, 0.0, 0.0],
    [-1.0, 0.0, 0.0, -1.0, 0.0, 0.0],
    [0.0, -1.0, 1.0, 0.0, 0.0, 0.0],
];

/// A network with one logit for each of 16 warps, the first of which changes nothing.
#[derive(Clone, Debug)]
pub struct Critic(Network);

impl Critic {
    /// The number of warps.
    pub const WARPS: usize = WARPS.len();

    /// Wraps a trained network.
    ///
    /// # Errors
    /// [`Error::Mismatched`] unless its output is a vector with a value for each warp.
    pub fn new(network: Network) -> Result<Self> {
        if network.architecture().output() != Grid::vector(Self::WARPS) {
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

    /// From one image's `logits`, the log odds that it is a warped normal image, and not an unchanged one.
    pub fn log_odds(logits: &[f32]) -> f64 {
        let Some((unchanged, warped)) = logits.split_first() else {
            return f64::NAN;
        };
        let most = warped.iter().copied().fold(f32::MIN, f32::max);
        f64::from(
            most + warped
                .iter()
                .map(|logit| (logit - most).exp())
                .sum::<f32>()
                .ln()
                - unchanged,
        )
    }
}

/// A critic in training.
pub(crate) struct CriticLearner {
    pub learner: Learner,
    warps: Warps,
}

impl CriticLearner {
    pub(crate) fn new(learner: Learner) -> Result<Self> {
        let warps = Warps::new(
            &WARPS,
            learner.network.architecture().input(),
            learner.network.device(),
        )?;
        Ok(Self { learner, warps })
    }

    /// Gives `count` images the warps in turn, starting at `first`.
    pub(crate) fn draw(count: usize, first: usize, draws: &mut Draws) {
        draws.push_integers(
            Item::Warps,
            (first..first + count).map(|index| index % WARPS.len()),
        );
    }

    pub(crate) fn warped(&self, batch: &Tensor, drawn: DeviceDraws) -> Result<Tensor> {
        Ok(self.warps.apply(batch, &drawn.get(Item::Warps)?)?)
    }

    /// One update on the softmax cross-entropy, which it returns. With an `attack_radius`, it also
    /// trains on adversarial images: one step of that length along the loss's gradient.
    pub(crate) fn update(
        &mut self,
        batch: &Tensor,
        drawn: DeviceDraws,
        attack_radius: f32,
    ) -> Result<Tensor> {
        let (mut images, targets) = (self.warped(batch, drawn)?, drawn.get(Item::Warps)?);
        let Learner {
            network, gradient, ..
        } = &mut self.learner;
        let forward = |images: &Tensor| -> Result<_> {
            let pass = network.forward(images, Mode::TRAIN)?;
            Ok((
                Loss::softmax_cross_entropy(pass.output(), &targets, LABEL_SMOOTHING, 1.0)?,
                pass,
            ))
        };
        if attack_radius > 0.0 {
            let (loss, pass) = forward(&images)?;
            let [ascent, _] = ops::unit_rows(&pass.backward(&loss.gradient, gradient)?)?;
            images = ops::add_scaled(&images, attack_radius, &ascent)?;
        }
        let (loss, pass) = forward(&images)?;
        pass.parameter_gradient(&loss.gradient, gradient)?;
        self.learner.step(&drawn.get(Item::AdversaryRateAndStep)?)?;
        Ok(loss.value)
    }
}
