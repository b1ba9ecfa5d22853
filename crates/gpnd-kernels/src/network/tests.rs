//! Whole networks on every instruction set, against stock candle and finite differences.

use super::*;
use crate::testing::*;
use crate::{Error, Grid};
use candle_core::DType;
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
    let architecture = Architecture::new(input, layers).unwrap();
    let parameters = noise(architecture.parameter_count(), 1)
        .iter()
        .map(|value| 0.3 * value)
        .collect();
    let statistics = noise(architecture.statistic_count(), 2)
        .iter()
        .map(|value| 0.6 + 0.5 * value)
        .collect();
    Network {
        isa,
        ..Network::from_values(architecture, parameters, statistics).unwrap()
    }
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

fn reference(network: &Network, input: &Tensor, parameters: &Tensor, train: bool) -> Tensor {
    network
        .forward_reference(
            &input.to_dtype(DType::F64).unwrap(),
            &parameters.detach(),
            train,
        )
        .unwrap()
}

fn as_tensor(gradient: Gradient) -> Tensor {
    Tensor::new(gradient.values(), &candle_core::Device::Cpu).unwrap()
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn passes_match_stock_candle_and_finite_differences((grid, channels, samples) in shapes(), train: bool) {
        for isa in Isa::available() {
            let network = network(grid, channels, isa);
            let (input, outer) = (noise_tensor(&grid.batch(samples), 3), noise_tensor(&grid.batch(samples), 4));
            let parameters = network.parameters();
            let pass = network.forward(&input, if train { Mode::TRAIN } else { Mode::Eval }).unwrap();
            assert_tensors_close(pass.output(), &reference(&network, &input, parameters, train), 2e-5, "output");

            let mut gradient = Gradient::zeros_like(parameters);
            let of_input = pass.backward(&outer, &mut gradient).unwrap();
            let loss = |input: &Tensor, parameters: &Tensor| dot(&reference(&network, input, parameters, train), &outer);
            assert_gradient(&of_input, &input, |input| loss(input, parameters), "input");
            assert_gradient(&as_tensor(gradient.clone()), parameters, |parameters| loss(&input, parameters), "parameters");

            let mut alone = Gradient::zeros_like(parameters);
            pass.parameter_gradient(&outer, &mut alone).unwrap();
            prop_assert_eq!(alone.values(), gradient.values());
            prop_assert_eq!(values(&pass.input_gradient(&outer).unwrap()), values(&of_input));
        }
    }

    #[test]
    fn a_plan_matches_stock_candle_and_ignores_the_batch((grid, channels, samples) in shapes()) {
        for isa in Isa::available() {
            let network = network(grid, channels, isa);
            let plan = network.freeze().unwrap();
            let input = noise(samples * 7 * grid.size(), 3);
            let mut together = vec![0.0; input.len()];
            plan.run(&input, &mut together).unwrap();
            let expected = reference(&network, &noise_tensor(&grid.batch(samples * 7), 3), network.parameters(), false);
            assert_close(&together, &values(&expected), 2e-5, "plan");

            for (input, together) in input.chunks(grid.size()).zip(together.chunks(grid.size())) {
                let mut alone = vec![0.0; grid.size()];
                plan.run(input, &mut alone).unwrap();
                prop_assert_eq!(alone, together);
            }
        }
    }

    #[test]
    fn tangents_match_finite_differences_and_their_gradients_obey_eulers_theorem((grid, channels, samples) in shapes()) {
        let network = network(grid, channels, Isa::best());
        let [input, direction, outer] = [3, 4, 5].map(|seed| noise_tensor(&grid.batch(samples), seed));
        let tangent = network.forward(&input, Mode::Eval).unwrap().tangent(&direction).unwrap();
        let moved = |step: f64| {
            let [input, direction] = [&input, &direction].map(|tensor| tensor.to_dtype(DType::F64).unwrap());
            reference(&network, &(input + (direction * step).unwrap()).unwrap(), network.parameters(), false)
        };
        let expected = ((moved(1e-8) - moved(-1e-8)).unwrap() / 2e-8).unwrap();
        assert_tensors_close(tangent.output(), &expected, 1e-4, "tangent");

        // The tangent is linear in each parameter tensor, so Euler's theorem gives its gradient's
        // product with that tensor exactly: the loss itself for a weight or a scale, else zero.
        let mut gradient = Gradient::zeros_like(network.parameters());
        tangent.parameter_gradient(&outer, &mut gradient).unwrap();
        let (loss, parameters) = (dot(&expected, &outer), values(network.parameters()));
        let size = (dot(&expected, &expected)).sqrt();
        for stage in network.architecture.stages() {
            prop_assert!(gradient.values()[stage.bias.clone()].iter().all(|&value| value == 0.0));
            for place in stage.norm.iter().map(|norm| &norm.scale).chain([&stage.weights]) {
                let product: f64 = place.clone().map(|i| parameters[i] * f64::from(gradient.values()[i])).sum();
                prop_assert!((product - loss).abs() <= 1e-3 * size + 1e-6, "{product} is not {loss}");
            }
        }
    }
}

const GRID: Grid = Grid {
    height: 8,
    width: 8,
    channels: 2,
};

#[test]
fn as_a_candle_module_it_has_the_gradients_of_the_stock_layers() {
    let network = network(GRID, [4, 6], Isa::best());
    let input = Var::from_tensor(&noise_tensor(&GRID.batch(5), 3)).unwrap();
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
        Err(Error::NotCpuF32)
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
