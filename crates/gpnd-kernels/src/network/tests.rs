//! Whole networks on every device and instruction set, against stock candle and finite differences.

use super::*;
use crate::testing::*;
use crate::{Error, Grid};
use candle_core::{DType, Device};
use proptest::prelude::*;

/// An autoencoder with every kind of layer, and with nothing left at its neutral starting value.
fn network(input: Grid, channels: [usize; 2], isa: Isa) -> Network {
    let layer = |map, channels, batch_norm, activation| Layer {
        map,
        channels,
        batch_norm,
        activation,
    };
    let down = Map::Conv {
        kernel: 4,
        stride: 2,
        padding: 1,
    };
    let up = |by: usize| Map::ConvTranspose {
        kernel: 4,
        stride: 2,
        padding: 1,
        height: input.height / by,
        width: input.width / by,
    };
    let layers = vec![
        layer(down, channels[0], false, Activation::LeakyRelu(0.2)),
        layer(down, channels[1], true, Activation::LeakyRelu(0.2)),
        layer(Map::Dense, 5, false, Activation::Identity),
        layer(
            Map::Expand {
                height: input.height / 4,
                width: input.width / 4,
            },
            channels[1],
            false,
            Activation::Relu,
        ),
        layer(up(2), channels[0], true, Activation::Relu),
        layer(up(1), input.channels, false, Activation::Identity),
    ];
    Network {
        isa,
        ..randomised(Architecture::new(input, layers).unwrap())
    }
}

fn randomised(architecture: Architecture) -> Network {
    let parameters = noise(architecture.parameter_count(), 1)
        .iter()
        .map(|value| 0.3 * value)
        .collect();
    let statistics = noise(architecture.statistic_count(), 2)
        .iter()
        .map(|value| 0.6 + 0.5 * value)
        .collect();
    Network::from_values(architecture, parameters, statistics).unwrap()
}

fn shapes() -> impl Strategy<Value = (Grid, [usize; 2], usize)> {
    let grid = (4..19usize, 4..19usize, 1..5usize).prop_map(|(height, width, channels)| Grid {
        height,
        width,
        channels,
    });
    let channels = || prop_oneof![1..20usize, Just(16), Just(32)];
    (grid, [channels(), channels()], 3..12usize)
}

/// On the CPU, one for each instruction set.
fn networks(device: &Device, grid: Grid, channels: [usize; 2]) -> Vec<Network> {
    let sets = Isa::available().take(if device.is_cpu() { usize::MAX } else { 1 });
    sets.map(|isa| network(grid, channels, isa).to_device(device).unwrap())
        .collect()
}

fn reference(network: &Network, input: &Tensor, parameters: &Tensor, train: bool) -> Tensor {
    network
        .forward_reference(&precise(input), &precise(parameters), train)
        .unwrap()
}

/// `J direction` by central differences.
fn slope(network: &Network, input: &Tensor, direction: &Tensor) -> Tensor {
    let moved = |step: f64| {
        reference(
            network,
            &(precise(input) + (precise(direction) * step).unwrap()).unwrap(),
            network.parameters(),
            false,
        )
    };
    ((moved(1e-8) - moved(-1e-8)).unwrap() / 2e-8).unwrap()
}

on_every_device! {
    fn passes_match_stock_candle_and_finite_differences(device) {
        for_cases(12, (shapes(), any::<bool>()), |((grid, channels, samples), train)| {
            for network in networks(device, grid, channels) {
                let [input, upstream] = [3, 4].map(|seed| on(device, &noise_tensor(&grid.batch(samples), seed)));
                let parameters = network.parameters();
                let pass = network.forward(&input, if train { Mode::TRAIN } else { Mode::Eval }).unwrap();
                assert_tensors_close(pass.output(), &reference(&network, &input, parameters, train), 2e-5, "output");

                let mut gradient = Gradient::zeros_like(parameters).unwrap();
                let of_input = pass.backward(&upstream, &mut gradient).unwrap();
                let loss = |input: &Tensor, parameters: &Tensor| dot(&reference(&network, input, parameters, train), &upstream);
                assert_gradient(&of_input, &input, |input| loss(input, parameters), "input");
                assert_gradient(&gradient.0, parameters, |parameters| loss(&input, parameters), "parameters");

                let mut alone = Gradient::zeros_like(parameters).unwrap();
                pass.parameter_gradient(&upstream, &mut alone).unwrap();
                assert_eq!(values(&alone.0), values(&gradient.0));
                assert_eq!(values(&pass.input_gradient(&upstream).unwrap()), values(&of_input));
            }
        });
    }

    fn inference_matches_stock_candle_and_ignores_the_batch(device) {
        for_cases(6, shapes(), |(grid, channels, samples)| {
            for network in networks(device, grid, channels) {
                let plan = network.freeze().unwrap();
                let run = |batch: &Tensor| {
                    let mut output = vec![0.0; batch.elem_count()];
                    plan.run(&slices::fetch(batch).unwrap(), &mut output).unwrap();
                    if device.is_cpu() { output } else { slices::fetch(&network.infer(batch).unwrap()).unwrap() }
                };
                let batch = on(device, &noise_tensor(&grid.batch(samples * 7), 3));
                let together = run(&batch);
                assert_close(&together, &values(&reference(&network, &batch, network.parameters(), false)), 2e-5, "output");
                for (index, together) in together.chunks(grid.size()).enumerate().step_by(if device.is_cpu() { 1 } else { 20 }) {
                    assert_eq!(run(&batch.narrow(0, index, 1).unwrap()), together);
                }
            }
        });
    }

    fn tangents_match_finite_differences_and_their_gradients_obey_eulers_theorem(device) {
        for_cases(6, shapes(), |(grid, channels, samples)| {
            let network = &networks(device, grid, channels)[0];
            let [input, direction, upstream] = [3, 4, 5].map(|seed| on(device, &noise_tensor(&grid.batch(samples), seed)));
            let tangent = network.forward(&input, Mode::Eval).unwrap().tangent(&direction).unwrap();
            let expected = slope(network, &input, &direction);
            assert_tensors_close(tangent.output(), &expected, 1e-4, "tangent");

            // The tangent is linear in each parameter tensor, so Euler's theorem gives its gradient's
            // product with that tensor exactly: the loss itself for a weight or a scale, else zero.
            let mut gradient = Gradient::zeros_like(network.parameters()).unwrap();
            tangent.parameter_gradient(&upstream, &mut gradient).unwrap();
            let (loss, parameters, gradient) = (dot(&expected, &upstream), values(network.parameters()), values(&gradient.0));
            let size = (dot(&expected, &expected)).sqrt();
            for stage in network.architecture.stages() {
                assert!(gradient[stage.bias.clone()].iter().all(|&value| value == 0.0));
                for place in stage.norm.iter().map(|norm| &norm.scale).chain([&stage.weights]) {
                    let product: f64 = place.clone().map(|i| parameters[i] * gradient[i]).sum();
                    assert!((product - loss).abs() <= 1e-3 * size + 1e-6, "{product} is not {loss}");
                }
            }
        });
    }

    fn jacobians_match_finite_differences_from_either_end(device) {
        for_cases(4, shapes(), |(grid, channels, _)| {
            let layers = network(grid, channels, Isa::best()).architecture.layers().to_vec();
            for (from, layers) in [(grid, &layers[..3]), (Grid::vector(5), &layers[3..])] {
                let half = randomised(Architecture::new(from, layers.to_vec()).unwrap()).to_device(device).unwrap();
                let (input, direction) = (noise_tensor(&from.batch(3), 3), noise_tensor(&from.batch(3), 4));
                let jacobians = precise(&half.jacobians(&on(device, &input)).unwrap());
                let jacobians = if from == grid { jacobians } else { jacobians.t().unwrap() };
                let product = jacobians.matmul(&precise(&direction).reshape((3, (), 1)).unwrap()).unwrap();
                assert_close(&values(&product), &values(&slope(&half, &input, &direction)), 1e-4, "Jacobian");
            }
        });
    }

    fn wide_and_deep_layers_keep_the_accuracy_of_f32(device) {
        let grid = Grid { height: 8, width: 8, channels: 132 };
        let layer = |map| Layer { map, channels: 132, batch_norm: false, activation: Activation::Identity };
        let down = Map::Conv { kernel: 4, stride: 2, padding: 1 };
        let up = Map::ConvTranspose { kernel: 4, stride: 2, padding: 1, height: 8, width: 8 };
        let network = randomised(Architecture::new(grid, vec![layer(down), layer(up)]).unwrap()).to_device(device).unwrap();
        let [input, upstream] = [3, 4].map(|seed| on(device, &noise_tensor(&grid.batch(7), seed)));
        let pass = network.forward(&input, Mode::Eval).unwrap();
        let tolerance = if device.is_cpu() { 4e-6 } else { 2.0 * TENSOR_CORE_ERROR };
        assert_tensors_close(pass.output(), &reference(&network, &input, network.parameters(), false), tolerance, "output");
        let mut gradient = Gradient::zeros_like(network.parameters()).unwrap();
        pass.parameter_gradient(&upstream, &mut gradient).unwrap();
        assert_gradient(&gradient.0, network.parameters(), |parameters| dot(&reference(&network, &input, parameters, false), &upstream), "parameters");
    }

    fn the_running_statistics_gradient_leaves_none_along_weights_that_normalisation_cancels(device) {
        let network = networks(device, GRID, [4, 6]).remove(0);
        let [batch, other] = [(60, 3), (4, 4)].map(|(samples, seed)| on(device, &noise_tensor(&GRID.batch(samples), seed)));
        let pass = network.forward(&batch, Mode::Train { momentum: 1.0 }).unwrap();
        let [plain, completed] = [pass.clone(), pass.with_running_statistics_gradient()].map(|pass| {
            let (mut gradient, evaluated) = (Gradient::zeros_like(network.parameters()).unwrap(), network.forward(&other, Mode::Eval).unwrap());
            evaluated.parameter_gradient(evaluated.output(), &mut gradient).unwrap();
            pass.parameter_gradient(&crate::device::zeros(batch.shape(), device).unwrap(), &mut gradient).unwrap();
            let (parameters, gradient) = (values(network.parameters()), values(&gradient.0));
            [1, 4].map(|stage| network.architecture.stages()[stage].weights.clone().map(|i| parameters[i] * gradient[i]).sum::<f64>())
        });
        assert!((0..2).all(|stage| completed[stage].abs() < 0.02 * plain[stage].abs()), "{completed:?}, {plain:?}");
    }

    fn training_passes_move_the_running_statistics_as_on_the_cpu(device) {
        let networks = [&Device::Cpu, device].map(|device| networks(device, GRID, [40, 6]).remove(0));
        let before = values(&networks[1].statistics);
        for network in &networks {
            network.forward(&on(network.device(), &noise_tensor(&GRID.batch(5), 3)), Mode::TRAIN).unwrap();
        }
        assert_ne!(values(&networks[1].statistics), before);
        assert_tensors_close(&networks[1].statistics, &networks[0].statistics, 1e-5, "statistics");
    }
}

const GRID: Grid = Grid {
    height: 8,
    width: 8,
    channels: 2,
};

on_every_device! {
fn beside_candles_kernels_a_module_has_the_gradients_of_the_stock_layers(device) {
    let network = networks(device, GRID, [4, 6]).remove(0);
    let input = Var::from_tensor(&on(device, &noise_tensor(&GRID.batch(5), 3))).unwrap();
    let outputs = [
        network.forward_t(&input, true).unwrap(),
        network
            .forward_reference(&input, network.parameters(), true)
            .unwrap(),
    ];
    let [ours, stock] =
        outputs.map(|output| output.sqr().unwrap().sum_all().unwrap().backward().unwrap());
    for variable in [&input, network.parameters()] {
        assert_tensors_close(
            ours.get(variable).unwrap(),
            stock.get(variable).unwrap(),
            1e-4,
            "gradient",
        );
    }
}

}

#[test]
fn named_tensors_rebuild_the_network_and_damaged_ones_are_refused() {
    let network = network(GRID, [4, 6], Isa::best());
    let tensors: std::collections::HashMap<_, _> = network.tensors().unwrap().into_iter().collect();
    let load = |name: &str, replacement: Option<Tensor>| {
        Network::from_tensors(network.architecture().clone(), |wanted| {
            if wanted == name {
                replacement.clone()
            } else {
                tensors.get(wanted).cloned()
            }
        })
    };
    let copy = load("", None).unwrap();
    assert_eq!(values(copy.parameters()), values(network.parameters()));
    assert_eq!(values(&copy.statistics), values(&network.statistics));

    let negative = tensors["1.variance"].neg().ok();
    assert!(matches!(
        load("1.variance", negative),
        Err(Error::InvalidTensor { .. })
    ));
    assert!(matches!(
        load("0.bias", None),
        Err(Error::InvalidTensor { .. })
    ));
    assert!(matches!(
        load("0.bias", Some(tensors["1.bias"].clone())),
        Err(Error::Shape { .. })
    ));
    assert!(matches!(
        load("0.bias", tensors["0.bias"].to_dtype(DType::F64).ok()),
        Err(Error::UnsupportedTensor)
    ));
}

#[test]
fn impossible_layers_and_batches_are_refused() {
    let single = |map, channels| {
        let layer = Layer {
            map,
            channels,
            batch_norm: false,
            activation: Activation::Relu,
        };
        Architecture::new(GRID, vec![layer])
    };
    for (map, channels) in [
        (Map::Dense, 0),
        (Map::Dense, usize::MAX),
        (
            Map::Conv {
                kernel: 9,
                stride: 1,
                padding: 0,
            },
            1,
        ),
        (
            Map::Conv {
                kernel: 3,
                stride: 0,
                padding: 0,
            },
            1,
        ),
        (
            Map::Conv {
                kernel: 3,
                stride: 1,
                padding: usize::MAX / 4,
            },
            1,
        ),
        (
            Map::ConvTranspose {
                kernel: 4,
                stride: 2,
                padding: 1,
                height: 16,
                width: 20,
            },
            1,
        ),
        (
            Map::Expand {
                height: 2,
                width: 2,
            },
            1,
        ),
    ] {
        assert!(
            matches!(single(map, channels), Err(Error::InvalidLayer { .. })),
            "{map:?}"
        );
    }
    let network = network(GRID, [4, 6], Isa::best());
    for dims in [&[0, 8, 8, 2][..], &[2, 2, 8, 8], &[128], &[]] {
        assert!(matches!(
            network.forward(&noise_tensor(dims, 1), Mode::Eval),
            Err(Error::Shape { .. })
        ));
    }
    assert!(
        network
            .freeze()
            .unwrap()
            .run(&[0.0; 129], &mut [0.0; 128])
            .is_err()
    );
}
