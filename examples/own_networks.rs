//! A detector around candle networks of your own, saved and loaded again.

mod support;

use candle_nn::{AdamW, Linear, Optimizer, VarBuilder, VarMap};
use gpnd_core::candle::{self, DType, Device, Tensor};
use gpnd_core::manifold::Manifold;
use gpnd_core::{Config, Detector, Fit};
use gpnd_eval::Evaluation;

const PIXELS: usize = 28 * 28;
const LATENT: usize = 8;
const BATCH: usize = 50;

fn main() -> support::Result<()> {
    let sneakers = support::sneakers()?;
    let fit = Fit::new(&sneakers, &Config::default()).networks_with_weights(train);
    let file = tempfile::NamedTempFile::new()?;
    fit.run()?.save(&file)?;

    let detector = Detector::load_with_networks(&file, &Device::Cpu, build)?;
    println!(
        "{}",
        Evaluation::new(&detector, &support::clothing()?, &["sneaker"])?
    );
    Ok(())
}

struct Perceptrons([Linear; 4]);

impl Manifold for Perceptrons {
    fn encode(&self, images: &Tensor) -> candle::Result<Tensor> {
        images
            .flatten_from(1)?
            .apply(&self.0[0])?
            .silu()?
            .apply(&self.0[1])
    }

    fn decode(&self, codes: &Tensor) -> candle::Result<Tensor> {
        let logits = codes.apply(&self.0[2])?.silu()?.apply(&self.0[3])?;
        candle_nn::ops::sigmoid(&logits)?.reshape(((), 28, 28, 1))
    }
}

fn build(weights: VarBuilder) -> candle::Result<Perceptrons> {
    let layer = |from, to| candle_nn::linear(from, to, weights.pp(format!("{from}-{to}")));
    Ok(Perceptrons([
        layer(PIXELS, 64)?,
        layer(64, LATENT)?,
        layer(LATENT, 64)?,
        layer(64, PIXELS)?,
    ]))
}

fn train(images: &Tensor) -> candle::Result<(Perceptrons, VarMap)> {
    let weights = VarMap::new();
    let networks = build(VarBuilder::from_varmap(
        &weights,
        DType::F32,
        images.device(),
    ))?;
    let mut optimiser = AdamW::new_lr(weights.all_vars(), 0.003)?;
    for step in 0..600 {
        let batch = images.narrow(0, step % (images.dim(0)? / BATCH) * BATCH, BATCH)?;
        let reconstruction = networks.decode(&networks.encode(&batch)?)?;
        optimiser.backward_step(&candle_nn::loss::mse(&reconstruction, &batch)?)?;
    }
    Ok((networks, weights))
}
