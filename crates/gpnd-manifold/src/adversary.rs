//! The discriminators `Dz` and `Dx`.

use crate::learner::Learner;
use crate::samples::values;
use crate::{Domain, Result};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Loss, Mode, Sigmoid, Target};

/// Tells real values from made ones, with one logit for each sample.
pub(crate) struct Discriminator(pub Learner);

impl Discriminator {
    /// One update that maximises `log D(real) + log(1 - D(made))`. Returns the negative of that,
    /// and then the maker's loss, `-log D(made)`, with its gradient with respect to `made`. Unlike
    /// `log(1 - D(made))`, that does not vanish when the discriminator is winning.
    pub(crate) fn play(
        &mut self,
        real: &Tensor,
        made: &Tensor,
        weight: f32,
        rate: f32,
    ) -> Result<(f64, Loss)> {
        let mut own = 0.0;
        for (batch, label) in [(real, 1.0), (made, 0.0)] {
            let pass = self.0.network.forward(batch, Mode::TRAIN)?;
            let loss = Sigmoid::LOGISTIC.cross_entropy(pass.output(), Target::All(label), 1.0)?;
            pass.parameter_gradient(&loss.gradient, &mut self.0.gradient)?;
            own += loss.value;
        }
        self.0.step(rate)?;

        let pass = self.0.network.forward(made, Mode::TRAIN)?;
        let loss = Sigmoid::LOGISTIC.cross_entropy(pass.output(), Target::All(1.0), weight)?;
        Ok((
            own,
            Loss {
                value: loss.value,
                gradient: pass.input_gradient(&loss.gradient)?,
            },
        ))
    }
}

/// `Dx` against the decoder.
pub(crate) struct SampleContest {
    pub discriminator: Discriminator,
    /// The decoder with a second optimiser, since this loss's gradients have a scale of their own.
    pub generator: Learner,
    pub domain: Domain,
}

impl SampleContest {
    /// Updates `Dx`, then the decoder at `codes`, and returns their losses in that order.
    pub(crate) fn play(
        &mut self,
        real: &Tensor,
        codes: &Tensor,
        weight: f32,
        rate: f32,
    ) -> Result<[f64; 2]> {
        let decoded = self.generator.network.forward(codes, Mode::TRAIN)?;
        let samples = self.domain.squashed(decoded.output())?;
        let made = Tensor::from_slice(&samples, decoded.output().shape(), &Device::Cpu)?;
        let (of_discriminator, loss) = self.discriminator.play(real, &made, weight, rate)?;

        let mut outer = values(&loss.gradient)?;
        for (gradient, sample) in outer.iter_mut().zip(samples) {
            *gradient *= self.domain.slope(sample);
        }
        let outer = Tensor::from_vec(outer, made.shape(), &Device::Cpu)?;
        decoded.parameter_gradient(&outer, &mut self.generator.gradient)?;
        self.generator.step(rate)?;
        Ok([of_discriminator, loss.value])
    }
}
