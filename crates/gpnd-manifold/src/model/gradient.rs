//! The score as a differentiable function of a sample, for attacks.

use super::ManifoldModel;
use crate::{Classifier, Critic, Error, Result, Trained};
use candle_core::{D, Device, IndexOp, Tensor, Var};
use gpnd_density::{Measure, Penalty, Scorer, Term};
use gpnd_kernels::density::{Latent, Residual};
use gpnd_kernels::{Loss, Mode, nchw, ops, to_device};

impl ManifoldModel {
    /// The score of each sample of an `(N, H, W, C)` batch, with its gradient.
    ///
    /// # Errors
    /// If the batch has another shape or device, the score has a Jacobian in it, or the networks
    /// are your own.
    pub fn differentiate(&self, batch: &Tensor) -> Result<Loss> {
        let networks = self.measurer.networks();
        let (Some(trained), None) = (networks.trained(), self.measurer.jacobian()) else {
            return Err(Error::NotDifferentiable);
        };
        let (autoencoder, wanted) = (&trained.autoencoder, self.scorer.wanted());
        let encoded = autoencoder.encoder().forward(batch, Mode::Eval)?;
        let decoded = autoencoder
            .decoder()
            .forward(encoded.output(), Mode::Eval)?;
        let reconstruction = autoencoder.domain().squashed(decoded.output())?;
        let mut criticised = Vec::new();
        if let Some(critic) = &trained.critic {
            for (&view, choices) in critic.views().iter().zip(critic.choices(batch.dim(0)?)?) {
                let warped = critic.warps().apply(batch, &choices)?;
                criticised.push((view, critic.network().forward(&warped, Mode::Eval)?));
            }
        }
        let reencoded = wanted
            .angle
            .then(|| autoencoder.encoder().forward(&reconstruction, Mode::Eval))
            .transpose()?;

        // The networks' outputs are the variables of a small graph on the CPU.
        let variable =
            |tensor: &Tensor| Ok::<_, Error>(Var::from_tensor(&to_device(tensor, &Device::Cpu)?)?);
        let outputs = Outputs {
            samples: variable(batch)?,
            codes: variable(encoded.output())?,
            reconstruction: variable(&reconstruction)?,
            logits: (criticised.iter())
                .map(|(view, pass)| Ok((*view, variable(pass.output())?)))
                .collect::<Result<_>>()?,
            second_codes: variable(reencoded.as_ref().unwrap_or(&encoded).output())?,
        };
        let scores = outputs.scores(&self.scorer, trained)?;
        let gradients = scores.backward()?;
        let of = |variable: &Var| {
            Ok::<_, Error>(to_device(
                &gradients
                    .get(variable)
                    .map_or_else(|| variable.zeros_like(), |it| it.contiguous())?,
                networks.device(),
            )?)
        };
        let add = |a: &Tensor, b: &Tensor| ops::add_scaled(a, 1.0, b);

        let mut of_reconstruction = of(&outputs.reconstruction)?;
        if let Some(reencoded) = reencoded {
            of_reconstruction = add(
                &of_reconstruction,
                &reencoded.input_gradient(&of(&outputs.second_codes)?)?,
            )?;
        }
        let of_codes = add(
            &of(&outputs.codes)?,
            &decoded.input_gradient(
                &autoencoder
                    .domain()
                    .times_slope(&reconstruction, &of_reconstruction)?,
            )?,
        )?;
        let mut gradient = add(&of(&outputs.samples)?, &encoded.input_gradient(&of_codes)?)?;
        if let Some(critic) = &trained.critic {
            for (choice, (_, pass)) in criticised.iter().enumerate() {
                let of_warped = pass.input_gradient(&of(&outputs.logits[choice].1)?)?;
                gradient = add(
                    &gradient,
                    &critic.warps().input_gradient(choice, &of_warped)?,
                )?;
            }
        }
        Ok(Loss {
            value: to_device(&scores, networks.device())?,
            gradient,
        })
    }
}

struct Outputs {
    samples: Var,
    codes: Var,
    reconstruction: Var,
    /// The critic's, with the view that each is from.
    logits: Vec<(usize, Var)>,
    second_codes: Var,
}

impl Outputs {
    fn scores(&self, scorer: &Scorer, trained: &Trained) -> Result<Tensor> {
        let Some(latent) = scorer.latent() else {
            return Ok(self.angles()?);
        };
        let residuals = self.samples.sub(&self.reconstruction)?;
        let mut scores = Latent::new(latent, &Device::Cpu)?
            .differentiate(&self.codes)?
            .tracked(&self.codes)?
            .neg()?;
        match scorer {
            Scorer::Paper {
                residual,
                latent_weight,
                ..
            } => {
                let off = Residual::new(residual, &Device::Cpu)?
                    .differentiate(&residuals, &residuals.zeros_like()?)?;
                scores = ((scores * *latent_weight)? - off.tracked(&residuals)?)?;
            }
            Scorer::Weighted {
                terms,
                class_scales,
                ..
            } => {
                if !class_scales.is_empty() {
                    let classes = self.class_values(trained)?.argmax(1)?;
                    let rows = class_scales
                        .iter()
                        .flat_map(|it| [it.factor as f32, it.offset as f32]);
                    let rows = Tensor::from_iter(rows, &Device::Cpu)?.reshape(((), 2))?;
                    let scales = rows.index_select(&classes, 0)?;
                    scores = ((scores * scales.i((.., 0))?)? + scales.i((.., 1))?)?;
                }
                for term in terms {
                    scores = (scores + self.term(term, &residuals, trained)?)?;
                }
            }
            Scorer::Angle => {}
        }
        Ok(scores)
    }

    fn term(
        &self,
        term: &Term,
        residuals: &Tensor,
        trained: &Trained,
    ) -> candle_core::Result<Tensor> {
        let total = |values: Tensor| values.flatten_from(1)?.sum(1);
        let contrast = || {
            let pixels = self.samples.flatten_from(1)?;
            (pixels
                .broadcast_sub(&pixels.mean_keepdim(1)?)?
                .sqr()?
                .mean(1)?
                + f64::from(ops::LEAST_VARIANCE))?
            .sqrt()
        };
        let planes = || residuals.permute((0, 3, 1, 2));
        let values = match term.measure() {
            Measure::LogVolume => candle_core::bail!("{}", Error::NotDifferentiable),
            Measure::Residual => total(residuals.sqr()?)?,
            Measure::CoarseResidual => (total(halve(&halve(&planes()?)?)?.sqr()?)? / contrast()?)?,
            Measure::PeakResidual => {
                let local = halve(&planes()?.sqr()?.sum_keepdim(1)?)?;
                (local.flatten_from(1)?.max(1)? / contrast()?)?
            }
            Measure::Critic => {
                let odds = self.logits.iter().map(|(view, logits)| {
                    let order =
                        Tensor::new(&Critic::order(*view).map(|at| at as u32), &Device::Cpu)?;
                    let logits = logits.flatten_from(1)?.index_select(&order, 1)?;
                    logits.narrow(1, 1, Critic::WARPS - 1)?.log_sum_exp(1)? - logits.i((.., 0))?
                });
                Tensor::stack(&odds.collect::<candle_core::Result<Vec<_>>>()?, 1)?.mean(1)?
            }
            Measure::Edges => match &trained.edges {
                Some(edges) => edges.distances(&self.samples)?,
                None => candle_core::bail!("{}", Error::NotDifferentiable),
            },
            Measure::Classifier => self.class_values(trained)?.max(1)?.neg()?,
        };
        let penalty = match term.measure().penalty() {
            Penalty::Linear => (values - term.median())?,
            Penalty::Student => values.affine(term.median().recip(), 1.0)?.log()?,
            Penalty::Square => (values / term.median())?.sqr()?,
        };
        penalty * term.weight()
    }

    fn class_values(&self, trained: &Trained) -> candle_core::Result<Tensor> {
        let rows = (trained.classifier.as_ref()).map_or(&[][..], Classifier::weights);
        let weights = rows.iter().flatten().map(|&value| value as f32);
        let weights = Tensor::from_iter(weights, &Device::Cpu)?.reshape((rows.len(), ()))?;
        let ones = Tensor::ones((self.codes.dim(0)?, 1), weights.dtype(), &Device::Cpu)?;
        Tensor::cat(&[self.codes.flatten_from(1)?, ones], 1)?.matmul(&weights.t()?)
    }

    /// Exact angles, with the gradient of the distance between the unit vectors.
    fn angles(&self) -> Result<Tensor, gpnd_kernels::Error> {
        let lengths = |rows: &Tensor| (rows.sqr()?.sum_keepdim(D::Minus1)? + 1e-24)?.sqrt();
        let unit = |codes: &Tensor| codes.broadcast_div(&lengths(codes)?);
        let chords = lengths(&(unit(&self.codes)? - unit(&self.second_codes)?)?)?.flatten_all()?;
        let value = ops::angles(&self.codes, &self.second_codes)?;
        let gradient = (&value / 2.0)?.cos()?.maximum(1e-6)?.recip()?;
        Loss { value, gradient }.tracked(&chords)
    }
}

/// As the halving of [`ops::residual_profile`], on `(N, C, H, W)`.
fn halve(images: &Tensor) -> candle_core::Result<Tensor> {
    let (count, channels, height, width) = images.dims4()?;
    let taps = Tensor::new(&[[0.125f32, 0.375, 0.375, 0.125]], &Device::Cpu)?;
    let padded = images
        .reshape((count * channels, 1, height, width))?
        .pad_with_zeros(2, 1, 2)?
        .pad_with_zeros(3, 1, 2)?;
    let config = candle_nn::Conv2dConfig {
        stride: 2,
        ..Default::default()
    };
    let halved = nchw::conv2d(
        &padded,
        &taps.t()?.matmul(&taps)?.reshape((1, 1, 4, 4))?,
        None,
        config,
    )?;
    halved.reshape((count, channels, height.div_ceil(2), width.div_ceil(2)))
}
