//! A self-supervised classifier that tells which geometric warp was applied to an image.
//!
//! An autoencoder reconstructs a slightly taller, wider or leaning shape as well as a normal one.
//! A network that must tell which warp was applied learns exactly those proportions. The idea is
//! from Golan and El-Yaniv, "Deep Anomaly Detection Using Geometric Transformations"; here a
//! test image gets only a few of the warps, so that scoring stays fast.

use crate::draws::{DeviceDraws, Draws, Item};
use crate::learner::Learner;
use crate::{Error, Result};
use candle_core::{Device, Tensor};
use gpnd_kernels::ops::{self, Warps};
use gpnd_kernels::{Grid, Loss, Mode, Network, to_device};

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
pub struct Critic {
    network: Network,
    views: Vec<usize>,
    warps: Warps,
}

impl Critic {
    /// The number of warps.
    pub const WARPS: usize = WARPS.len();

    /// The usual views: the image itself, the image made wider, and the image turned on its side.
    pub const VIEWS: [usize; 3] = [0, 5, 15];

    /// Wraps a trained network, which is to see only the image itself.
    ///
    /// # Errors
    /// [`Error::Mismatched`] unless its output is a vector with a value for each warp.
    pub fn new(network: Network) -> Result<Self> {
        Self::with_views(network, &[0])
    }

    /// Wraps one that is to see an image under each of the warps with these indices.
    ///
    /// # Errors
    /// Likewise, and unless there are 1 to 16 `views`, each of which is a warp.
    pub fn with_views(network: Network, views: &[usize]) -> Result<Self> {
        if network.architecture().output() != Grid::vector(Self::WARPS) {
            return Err(Error::Mismatched(
                "a critic must have one output for each warp",
            ));
        }
        let matrices: Option<Vec<_>> = views.iter().map(|&it| WARPS.get(it).copied()).collect();
        let matrices = matrices
            .filter(|all| (1..=Self::WARPS).contains(&all.len()))
            .ok_or(Error::Mismatched(
                "a critic's views must be some of its warps",
            ))?;
        Ok(Self {
            warps: Warps::new(&matrices, network.architecture().input(), network.device())?,
            views: views.into(),
            network,
        })
    }

    /// The network.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The warps that an image is seen under. Its term is the mean log odds that a view is not its own warp.
    pub fn views(&self) -> &[usize] {
        &self.views
    }

    /// Those warps, in that order.
    pub fn warps(&self) -> &Warps {
        &self.warps
    }

    /// The order that puts a `view`'s own logit first, as [`Self::log_odds`] wants it.
    pub fn order(view: usize) -> [usize; Self::WARPS] {
        std::array::from_fn(|at| (at + view) % Self::WARPS)
    }

    /// From one image's logits in each view.
    pub(crate) fn mean_log_odds<'a>(&self, logits: impl Iterator<Item = &'a [f32]>) -> f64 {
        let odds = (self.views.iter().zip(logits))
            .map(|(&view, logits)| Self::log_odds(&Self::order(view).map(|at| logits[at])));
        odds.sum::<f64>() / self.views.len() as f64
    }

    /// For each view, what makes [`Self::warps`] give it to `count` images.
    pub(crate) fn choices(&self, count: usize) -> Result<Vec<Tensor>> {
        let choices = (0..self.views.len()).map(|choice| {
            let on_host = Tensor::from_vec(vec![choice as f32; count], count, &Device::Cpu)?;
            Ok(to_device(&on_host, self.network.device())?)
        });
        choices.collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Blueprint, Domain, Settings};
    use rand::{SeedableRng, rngs::ChaCha8Rng};

    #[test]
    fn a_wider_autoencoder_has_no_wider_critic() -> Result<()> {
        let grid = Grid {
            height: 28,
            width: 28,
            channels: 1,
        };
        let critic = |width| Blueprint::new(grid, Domain::Unit, width, 2).critic();
        assert_eq!(critic(64)?, critic(16)?);
        assert_ne!(critic(8)?, critic(16)?);
        Ok(())
    }

    #[test]
    fn each_view_is_judged_by_its_own_logit_and_must_be_a_warp() -> Result<()> {
        let grid = Grid {
            height: 8,
            width: 8,
            channels: 1,
        };
        let architecture = Blueprint::new(grid, Domain::Unit, 2, 2).critic()?;
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let network =
            Learner::random(architecture, &Settings::plain(1), &Device::Cpu, &mut rng)?.network;
        let mut logits = [[0.0; 16]; 2];
        (logits[0][0], logits[1][5]) = (1.0, 3.0);
        let critic = Critic::with_views(network.clone(), &[0, 5])?;
        let found = critic.mean_log_odds(logits.iter().map(|it| &it[..]));
        assert!((found - (15f64.ln() - 2.0)).abs() < 1e-6, "{found}");
        for views in [&[][..], &[0, 16], &[0; 17]] {
            assert!(Critic::with_views(network.clone(), views).is_err());
        }
        Ok(())
    }
}
