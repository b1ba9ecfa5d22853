//! Both losses against their definitions, in stock candle and `f64`, by finite differences.

use super::*;
use crate::{Blueprint, Domain, Settings, Trainer};
use candle_core::{DType, Var};
use gpnd_kernels::{Grid, Network};
use rand::{SeedableRng, rngs::ChaCha8Rng};

const GRID: Grid = Grid {
    height: 12,
    width: 12,
    channels: 2,
};
const SAMPLES: usize = 3;
const WEIGHT: f32 = 0.7;

fn wave(dims: &[usize], frequency: f32) -> Tensor {
    let values =
        (0..dims.iter().product()).map(|i: usize| (i as f32 * frequency).sin() / 2.0 + 0.5);
    Tensor::from_iter(values, &Device::Cpu)
        .unwrap()
        .reshape(dims)
        .unwrap()
}

fn directions() -> candle_core::Result<Tensor> {
    Tensor::from_vec(
        unit_directions(SAMPLES, 4, &mut ChaCha8Rng::seed_from_u64(2)),
        (SAMPLES, 1, 1, 4),
        &Device::Cpu,
    )
}

fn precise(tensor: &Tensor) -> Tensor {
    tensor.detach().to_dtype(DType::F64).unwrap()
}

/// A few steps in, so that no bias or statistic is at its neutral value.
fn autoencoder(domain: Domain) -> Autoencoder {
    let mut trainer = Trainer::new(
        &Blueprint::new(GRID, domain, 3, 4),
        Settings::plain(1),
        1,
        &Device::Cpu,
    )
    .unwrap();
    for _ in 0..5 {
        trainer.step(&wave(&GRID.batch(8), 0.7), &[], 0.02).unwrap();
    }
    trainer.autoencoder().clone()
}

/// The mean of `(factor * length - 1)^2` over a batch of vectors.
fn penalty(vectors: Tensor, factor: f32) -> Result<f64> {
    let lengths = vectors.flatten_from(1)?.sqr()?.sum(1)?.sqrt()?;
    Ok(lengths
        .affine(factor.into(), -1.0)?
        .sqr()?
        .mean_all()?
        .to_scalar()?)
}

fn assert_matches(
    network: &Network,
    value: Tensor,
    gradient: &Gradient,
    loss: impl Fn(&Tensor) -> Result<f64>,
) -> Result<()> {
    let parameters = precise(network.parameters());
    assert!((f64::from(value.to_scalar::<f32>()?) / loss(&parameters)? - 1.0).abs() < 1e-4);
    for frequency in [1.3, 2.9, 7.7] {
        let direction = (precise(&wave(parameters.dims(), frequency)) - 0.5)?;
        let moved = |step: f64| loss(&(&parameters + (&direction * step)?)?);
        let expected = f64::from(WEIGHT) * (moved(1e-6)? - moved(-1e-6)?) / 2e-6;
        let actual: f64 = direction
            .to_vec1::<f64>()?
            .iter()
            .zip(gradient.values()?)
            .map(|(a, b)| a * f64::from(b))
            .sum();
        assert!(
            (actual - expected).abs() < 2e-3 * expected.abs() + 2e-4,
            "{actual} is not {expected}"
        );
    }
    Ok(())
}

#[test]
fn the_isometry_loss_has_the_value_and_gradient_of_its_definition() -> Result<()> {
    for (domain, scale) in [
        (Domain::Unit, IsometryScale::Unit),
        (Domain::Unit, IsometryScale::Free),
        (Domain::Real, IsometryScale::Unit),
    ] {
        let autoencoder = autoencoder(domain);
        let networks = [autoencoder.encoder(), autoencoder.decoder()];
        let (batch, directions) = (wave(&GRID.batch(SAMPLES), 1.9), directions()?);
        let encoded = networks[0].forward(&batch, Mode::Eval)?;
        let mut gradients = networks.map(|it| Gradient::zeros_like(it.parameters()).unwrap());
        let (value, scale) = autoencoder.isometry_loss(
            (&encoded, &directions),
            scale,
            WEIGHT,
            gradients.each_mut(),
        )?;
        let scale = scale.as_ref().map_or(Ok(1.0), Tensor::to_scalar::<f32>)?;

        let loss = |[of_encoder, of_decoder]: [Tensor; 2]| {
            let codes = networks[0].forward_reference(&precise(&batch), &of_encoder, false)?;
            let decode = |step: f64| -> Result<Tensor> {
                let moved = (&codes + (precise(&directions) * step)?)?;
                let output = networks[1].forward_reference(&moved, &of_decoder, false)?;
                Ok(if domain == Domain::Unit {
                    output.tanh()?.affine(0.5, 0.5)?
                } else {
                    output
                })
            };
            penalty(((decode(1e-5)? - decode(-1e-5)?)? / 2e-5)?, scale.recip())
        };
        for (at, gradient) in gradients.iter().enumerate() {
            assert_matches(networks[at], value.clone(), gradient, |changed| {
                let mut parameters = networks.map(|it| precise(it.parameters()));
                parameters[at] = changed.clone();
                loss(parameters)
            })?;
        }
    }
    Ok(())
}

#[test]
fn the_pseudo_inverse_loss_has_the_value_and_gradient_of_its_definition() -> Result<()> {
    let autoencoder = autoencoder(Domain::Unit);
    let (encoder, batch) = (autoencoder.encoder(), wave(&GRID.batch(SAMPLES), 0.3));
    let directions = directions()?;
    let mut gradient = Gradient::zeros_like(encoder.parameters())?;
    let value = Autoencoder::pseudo_inverse_loss(
        (&encoder.forward(&batch, Mode::Eval)?, &directions),
        Some(&Tensor::new(1.7f32, &Device::Cpu)?),
        WEIGHT,
        &mut gradient,
    )?;

    assert_matches(encoder, value, &gradient, |parameters| {
        let batch = Var::from_tensor(&precise(&batch))?;
        let along = (encoder.forward_reference(&batch, parameters, false)? * precise(&directions))?
            .sum_all()?;
        penalty(
            along
                .backward()?
                .remove(&batch)
                .expect("the batch is tracked"),
            1.7,
        )
    })
}
