//! The drop-in layers against the stock ones, and their gradients against finite differences.

use super::*;
use crate::testing::*;
use crate::{Activation, Loss};
use candle_core::{DType, Device, ModuleT, Var};
use candle_nn::{Conv2dConfig, ConvTranspose2dConfig, VarBuilder, VarMap};
use proptest::prelude::*;

/// `op` takes the stock path for `f64` operands, which makes that the reference.
fn check(
    device: &Device,
    dims: [&[usize]; 3],
    op: impl Fn(&[Tensor; 3]) -> candle_core::Result<Tensor>,
) {
    let operands = [0, 1, 2].map(|i| {
        Var::from_tensor(&on(device, &noise_tensor(dims[i], i as u64)))
            .unwrap()
            .into_inner()
    });
    let precise = operands.each_ref().map(precise);
    let output = op(&operands).unwrap();
    assert_tensors_close(&output, &op(&precise).unwrap(), 2e-5, "output");

    let upstream = noise_tensor(output.dims(), 9);
    let loss = match device {
        // The transposition hands the op a strided gradient.
        Device::Cpu => (output.t().unwrap() * upstream.t().unwrap())
            .unwrap()
            .sum_all()
            .unwrap(),
        // The emulated GPU has few of candle's own kernels.
        _ => Loss {
            value: tensor(device, &[0.0]),
            gradient: on(device, &upstream),
        }
        .tracked(&output)
        .unwrap(),
    };
    let gradients = loss.backward().unwrap();
    for (index, operand) in operands.iter().enumerate() {
        let loss = |moved: &Tensor| {
            let mut operands = precise.clone();
            operands[index] = moved.clone();
            dot(&op(&operands).unwrap(), &upstream)
        };
        assert_gradient(
            gradients.get(operand).unwrap(),
            operand,
            loss,
            &format!("operand {index}"),
        );
    }
}

fn channels() -> impl Strategy<Value = usize> {
    prop_oneof![1..20usize, Just(16)]
}

/// Kernel, stride, padding and dilation.
fn windows() -> impl Strategy<Value = ([usize; 2], usize, usize, usize)> {
    prop_oneof![
        Just(([4, 4], 2, 1, 1)),
        ([1..5usize, 1..5usize], 1..4usize, 0..3usize, 1..3usize)
    ]
}

on_every_device! {
    fn convolution_matches_candle(device) {
        let cases = ((1..5usize, 7..16usize, 7..16usize), (channels(), channels()), windows());
        for_cases(48, cases, |((samples, height, width), (from, to), ([rows, columns], stride, padding, dilation))| {
            let config = Conv2dConfig { stride, padding, dilation, ..Default::default() };
            let dims: [&[usize]; 3] = [&[samples, from, height, width], &[to, from, rows, columns], &[to]];
            check(device, dims, |[input, weight, bias]| conv2d(input, weight, Some(bias), config));
        });
    }

    fn transposed_convolution_matches_candle(device) {
        let cases = ((1..5usize, 5..10usize, 5..10usize, 0..3usize), (channels(), channels()), windows());
        for_cases(48, cases, |((samples, height, width, extra), (from, to), ([rows, columns], stride, padding, dilation))| {
            let config = ConvTranspose2dConfig { stride, padding, dilation, output_padding: extra % stride };
            let dims: [&[usize]; 3] = [&[samples, from, height, width], &[from, to, rows, columns], &[to]];
            check(device, dims, |[input, weight, bias]| conv_transpose2d(input, weight, Some(bias), config));
        });
    }

    fn batch_norm_matches_candle(device) {
        let cases = ((3..6usize, prop_oneof![1..40usize, Just(300)], 1..9usize, 2..9usize), any::<bool>());
        for_cases(48, cases, |((samples, channels, height, width), train)| {
            check(device, [&[samples, channels, height, width], &[channels], &[channels]], |[input, scale, shift]| {
                let running = || Ok::<_, candle_core::Error>(on(input.device(), &(noise_tensor(&[channels], 5) + 1.5)?.to_dtype(input.dtype())?));
                let named = [("weight", scale.clone()), ("bias", shift.clone()), ("running_mean", running()?), ("running_var", running()?)];
                let variables = VarBuilder::from_tensors(named.map(|(name, tensor)| (name.to_owned(), tensor)).into(), input.dtype(), input.device());
                BatchNorm::new(channels, 1e-5, Activation::LeakyRelu(0.2), variables)?.forward_t(input, train)
            });
        });
    }
}

#[test]
fn batch_norm_keeps_the_running_statistics_of_the_stock_layer_despite_a_large_mean() {
    let input = (noise_tensor(&[4, 3, 5, 5], 1) + 1000.0).unwrap();
    let [ours, stock] = [DType::F32, DType::F64].map(|dtype| {
        let map = VarMap::new();
        let layer = BatchNorm::new(
            3,
            1e-5,
            Activation::Relu,
            VarBuilder::from_varmap(&map, dtype, &Device::Cpu),
        );
        layer
            .unwrap()
            .forward_t(&input.to_dtype(dtype).unwrap(), true)
            .unwrap();
        ["running_mean", "running_var"].map(|name| map.data().lock().unwrap()[name].clone())
    });
    assert_tensors_close(&ours[0], &stock[0], 1e-6, "mean");
    assert_tensors_close(&ours[1], &stock[1], 1e-6, "variance");
}

#[test]
fn shapes_that_do_not_fit_are_errors_and_an_empty_batch_is_not() {
    let weight = noise_tensor(&[4, 3, 5, 5], 1);
    let run = |dims: &[usize], config| conv2d(&noise_tensor(dims, 2), &weight, None, config);
    assert!(run(&[1, 2, 8, 8], Conv2dConfig::default()).is_err());
    assert!(run(&[1, 3, 4, 8], Conv2dConfig::default()).is_err());
    assert!(run(&[3, 8, 8], Conv2dConfig::default()).is_err());
    assert!(
        run(
            &[1, 3, 8, 8],
            Conv2dConfig {
                stride: 0,
                ..Default::default()
            }
        )
        .is_err()
    );
    assert_eq!(
        run(&[0, 3, 8, 8], Conv2dConfig::default()).unwrap().dims(),
        [0, 4, 4, 4]
    );
    let huge = ConvTranspose2dConfig {
        stride: usize::MAX / 2 + 1,
        ..Default::default()
    };
    assert!(conv_transpose2d(&noise_tensor(&[1, 4, 2, 2], 2), &weight, None, huge).is_err());
    let cropped = ConvTranspose2dConfig {
        padding: 9,
        ..Default::default()
    };
    assert!(conv_transpose2d(&noise_tensor(&[1, 4, 2, 2], 2), &weight, None, cropped).is_err());
}
