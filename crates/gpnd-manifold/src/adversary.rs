//! The discriminators `Dz` and `Dx`.

use crate::Result;
use crate::learner::Learner;
use candle_core::Tensor;
use gpnd_kernels::{Loss, Mode, Sigmoid, Target};

/// Tells real values from made ones, with one logit for each sample.
pub(crate) struct Discriminator(pub Learner);

impl Discriminator {
    /// One update that maximises `log D(real) + log(1 - D(made))`. Returns the negative of that.
    pub(crate) fn learn(&mut self, real: &Tensor, made: &Tensor, rate: f32) -> Result<f64> {
        let mut total = 0.0;
        for (batch, label) in [(real, 1.0), (made, 0.0)] {
            let pass = self.0.network.forward(batch, Mode::TRAIN)?;
            let loss = Sigmoid::LOGISTIC.cross_entropy(pass.output(), Target::All(label), 1.0)?;
            pass.parameter_gradient(&loss.gradient, &mut self.0.gradient)?;
            total += loss.value;
        }
        self.0.step(rate)?;
        Ok(total)
    }

    /// The maker's loss, `-log D(made)`, with its gradient with respect to `made`. Unlike
    /// `log(1 - D(made))`, it does not vanish when the discriminator is winning.
    pub(crate) fn judge(&self, made: &Tensor, weight: f32) -> Result<Loss> {
        let pass = self.0.network.forward(made, Mode::TRAIN)?;
        let loss = Sigmoid::LOGISTIC.cross_entropy(pass.output(), Target::All(1.0), weight)?;
        Ok(Loss {
            value: loss.value,
            gradient: pass.input_gradient(&loss.gradient)?,
        })
    }
}
