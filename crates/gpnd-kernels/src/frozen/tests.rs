//! Every layer on every instruction set, against stock candle.

use super::workspace::TESTED_ISA;
use super::*;
use crate::cpu::simd::Isa;
use crate::testing::noise_tensor;
use crate::{Grid, Precision};
use candle_core::{D, Tensor};

fn on_every_isa(test: impl Fn(&Workspace) -> Result<()>) -> Result<()> {
    Isa::available().try_for_each(|isa| {
        TESTED_ISA.set(Some(isa));
        // Stale memory must not reach a result.
        let workspace = Workspace::default();
        let mut stale: Vec<_> = (0..8).map(|_| workspace.take(1 << 17)).collect();
        stale.iter_mut().for_each(|values| values.fill(f32::NAN));
        drop(stale);
        test(&workspace)
    })
}

fn random(dims: &[usize]) -> Tensor {
    noise_tensor(dims, dims.iter().sum::<usize>() as u64)
}

fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

#[track_caller]
fn assert_near(found: &[f32], expected: &Tensor, tolerance: f32) {
    let expected = flat(expected);
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "{found} {expected}");
    }
}

fn window(side: usize, stride: usize, padding: usize) -> Window {
    Window {
        side,
        stride,
        padding,
    }
}

fn grid(height: usize, width: usize, channels: usize) -> Grid {
    Grid {
        height,
        width,
        channels,
    }
}

#[test]
fn dense_layers_match_candle() -> Result<()> {
    on_every_isa(|workspace| {
        for [rows, inputs, outputs] in [[1, 1, 1], [7, 600, 70], [19, 33, 130]] {
            let (weight, bias) = (random(&[outputs, inputs]), random(&[outputs]));
            let (input, total) = (random(&[rows, inputs]), random(&[rows, outputs]));
            let expected = input.matmul(&weight.t()?)?.broadcast_add(&bias)?;
            let layer = Linear::new(&flat(&weight), &flat(&bias))?;
            assert_near(&layer.forward(&flat(&input), workspace)?, &expected, 5e-5);
            let mut sum = flat(&total);
            layer.add_to(&flat(&input), &mut sum)?;
            assert_near(&sum, &(expected + total)?, 5e-5);
        }
        Ok(())
    })
}

#[test]
fn weights_that_are_rounded_to_bytes_move_little_and_give_the_same_layer() -> Result<()> {
    on_every_isa(|workspace| {
        for inputs in [40, 256] {
            let (weight, input) = (random(&[33, inputs]), flat(&random(&[5, inputs])));
            let mut rounded = flat(&weight);
            Linear::round_to_bytes(&mut rounded, inputs);
            assert_ne!(rounded, flat(&weight));
            assert_near(&rounded, &weight, 0.025);
            let layer =
                |weight: &[f32]| Linear::with_precision(weight, &[0.0; 33], Precision::Int8);
            if layer(&rounded)?.precision() == Precision::Int8 {
                let expected = layer(&flat(&weight))?.forward(&input, workspace)?;
                let expected = Tensor::new(&*expected, weight.device())?;
                assert_near(
                    &layer(&rounded)?.forward(&input, workspace)?,
                    &expected,
                    1e-4,
                );
            }
        }
        Ok(())
    })
}

#[test]
fn convolutions_match_candle() -> Result<()> {
    let cases = [
        (window(3, 1, 1), grid(1, 1, 16), 16),
        (window(3, 1, 1), grid(27, 22, 32), 80),
        (window(3, 1, 1), grid(5, 6, 7), 9),
        (window(3, 2, 1), grid(9, 12, 16), 32),
        (window(1, 2, 0), grid(7, 4, 16), 5),
        (window(7, 2, 3), grid(30, 21, 3), 16),
        (window(7, 2, 3), grid(2, 1, 3), 16),
        (window(14, 14, 0), grid(28, 42, 3), 24),
    ];
    on_every_isa(|workspace| {
        for (window, grid, outputs) in cases {
            let weight = random(&[outputs, grid.channels, window.side, window.side]);
            let (bias, input) = (random(&[outputs]), random(&grid.batch(3)));
            let planes = input.permute((0, 3, 1, 2))?.contiguous()?;
            let expected = planes.conv2d(&weight, window.padding, window.stride, 1, 1)?;
            let expected = expected.permute((0, 2, 3, 1))?.broadcast_add(&bias)?;
            let layer = Conv::new(&flat(&weight), &flat(&bias), window)?;
            let (mut found, result) = layer.forward(&flat(&input), grid, workspace)?;
            assert_eq!(result.batch(3), expected.dims());
            assert_near(&found, &expected, 3e-4);
            layer.add_to(&flat(&input), grid, &mut found, workspace)?;
            assert_near(&found, &(expected * 2.0)?, 6e-4);
        }
        Ok(())
    })
}

#[test]
fn attention_matches_candle() -> Result<()> {
    on_every_isa(|workspace| {
        for [tokens, heads, depth] in [[1, 1, 1], [65, 2, 64], [30, 3, 5]] {
            let projected = (random(&[tokens, 3, heads, depth]) * 3.0)?;
            let parts = projected.permute((1, 2, 0, 3))?.contiguous()?;
            let logits = (parts.get(0)?.matmul(&parts.get(1)?.t()?)? / (depth as f64).sqrt())?;
            let expected = candle_nn::ops::softmax(&logits, D::Minus1)?.matmul(&parts.get(2)?)?;
            for head in 0..heads {
                for (precision, tolerance) in
                    Precision::ALL.into_iter().zip([2e-5, 8e-2, 4e-3, 0.15])
                {
                    let found = attention(
                        &flat(&projected),
                        heads * depth,
                        head,
                        heads,
                        precision,
                        workspace,
                    )?;
                    assert_near(&found, &expected.get(head)?, tolerance);
                }
            }
        }
        Ok(())
    })
}

#[test]
fn normalisation_activations_and_pooling_match_candle() -> Result<()> {
    on_every_isa(|workspace| {
        let (input, weight) = ((random(&[50, 37]) * 12.0)?, random(&[37]));
        let bias = weight.cos()?;
        let expected = candle_nn::ops::layer_norm_slow(&input, &weight, &bias, 0.5)?;
        let layer = LayerNorm::new(&flat(&weight), &flat(&bias), 0.5)?;
        assert_near(&layer.forward(&flat(&input), workspace)?, &expected, 1e-5);

        let mut values = flat(&input);
        gelu(&mut values);
        assert_near(&values, &input.gelu_erf()?, 1e-6);
        let mut values = flat(&input);
        rough_gelu(&mut values);
        assert_near(&values, &input.gelu_erf()?, 3e-4);
        let mut values = flat(&input);
        relu(&mut values);
        assert_near(&values, &input.relu()?, 0.0);

        let input = random(&[2, 7, 10, 19]);
        let planes = input.permute((0, 3, 1, 2))?;
        let padded = planes.pad_with_same(2, 1, 1)?.pad_with_same(3, 1, 1)?;
        let expected = padded.max_pool2d_with_stride(3, 2)?.permute((0, 2, 3, 1))?;
        let (found, _) = max_pool(&flat(&input), grid(7, 10, 19), window(3, 2, 1), workspace)?;
        assert_near(&found, &expected, 0.0);
        Ok(())
    })
}

#[test]
fn misshapen_arguments_are_refused() -> Result<()> {
    let (workspace, ones) = (&Workspace::default(), [1.0; 36]);
    assert!(Linear::new(&ones, &[]).is_err() && Linear::new(&[1.0], &[]).is_err());
    assert!(Linear::new(&[], &ones).is_err() && Linear::new(&ones, &ones[..5]).is_err());
    let dense = Linear::new(&ones, &ones[..4])?;
    assert!(dense.forward(&ones[..10], workspace).is_err());
    assert!(dense.add_to(&ones[..9], &mut [0.0; 5]).is_err());
    assert!(LayerNorm::new(&ones, &ones, f32::NAN).is_err());
    for (width, heads) in [(0, 1), (4, 0), (4, 3), (5, 1), (usize::MAX, 1)] {
        assert!(attention(&ones, width, 0, heads, Precision::F32, workspace).is_err());
    }
    assert!(Conv::new(&ones, &ones[..2], window(3, 0, 1)).is_err());
    let conv = Conv::new(&ones, &ones[..2], window(3, 1, 0))?;
    for grid in [
        grid(3, 3, 4),
        grid(2, 9, 2),
        grid(0, 9, 2),
        grid(4, 4, 2),
        grid(usize::MAX, 3, 2),
    ] {
        assert!(conv.forward(&ones, grid, workspace).is_err());
    }
    Ok(())
}
