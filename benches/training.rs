//! A whole training iteration, and the autoencoder's forward and backward pass beside stock candle.

mod support;

use candle_nn::{Conv2dConfig, ConvTranspose2dConfig, VarBuilder, VarMap};
use criterion::{Criterion, SamplingMode};
use gpnd_core::candle::{DType, Device, ModuleT, Result};
use gpnd_core::kernels::{Activation, Architecture, Layer, Map, Precision, nchw};

const BATCH: usize = 128;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    iterations(&mut criterion);
    forward_and_backward(&mut criterion).unwrap();
    criterion.final_summary();
}

fn iterations(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("iteration");
    group.sampling_mode(SamplingMode::Flat);
    let batch = support::tensor(&support::GREY_32.batch(BATCH));
    for width in [16, 32, 128] {
        for (name, isometry) in [("adversarial", false), ("isometric", true)] {
            let mut trainer =
                support::paper_trainer(width, BATCH, isometry, Precision::Int16, &Device::Cpu);
            group.bench_function(format!("width{width}/{name}"), |bencher| {
                bencher.iter(|| trainer.step(&batch, &[], support::LEARNING_RATE).unwrap())
            });
        }
    }
}

/// The same width-32 autoencoder three ways, all through candle's own backward pass.
fn forward_and_backward(criterion: &mut Criterion) -> Result<()> {
    let trainer = support::paper_trainer(32, BATCH, false, Precision::F32, &Device::Cpu);
    let networks = [
        trainer.autoencoder().encoder(),
        trainer.autoencoder().decoder(),
    ];
    let layered = |fast: bool| -> Result<Vec<_>> {
        let [encoder, decoder] = networks.map(|network| nchw_layers(network.architecture(), fast));
        Ok(encoder?.into_iter().chain(decoder?).collect())
    };
    let fused: Vec<Box<dyn ModuleT>> =
        vec![Box::new(networks[0].clone()), Box::new(networks[1].clone())];

    let mut group = criterion.benchmark_group("forward_backward/width32");
    group.sampling_mode(SamplingMode::Flat);
    for (name, modules, dims) in [
        ("stock_layers", layered(false)?, [BATCH, 1, 32, 32]),
        ("drop_in_layers", layered(true)?, [BATCH, 1, 32, 32]),
        ("network", fused, [BATCH, 32, 32, 1]),
    ] {
        let batch = support::tensor(&dims);
        let pass = || {
            let output = modules
                .iter()
                .try_fold(batch.clone(), |x, module| module.forward_t(&x, true))?;
            candle_nn::loss::mse(&output, &batch)?.backward()
        };
        group.bench_function(name, |bencher| bencher.iter(|| pass().unwrap()));
    }
    Ok(())
}

fn nchw_layers(architecture: &Architecture, fast: bool) -> Result<Vec<Box<dyn ModuleT>>> {
    let variables = VarBuilder::from_varmap(&VarMap::new(), DType::F32, &Device::Cpu);
    let mut modules: Vec<Box<dyn ModuleT>> = Vec::new();
    let mut inputs = architecture.input().channels;
    for (
        index,
        &Layer {
            map,
            channels,
            batch_norm,
            activation,
        },
    ) in architecture.layers().iter().enumerate()
    {
        let variables = variables.pp(index);
        let (stride, padding) = if matches!(map, Map::Dense | Map::Expand { .. }) {
            (1, 0)
        } else {
            (2, 1)
        };
        if matches!(map, Map::Conv { .. } | Map::Dense) {
            let config = Conv2dConfig {
                stride,
                padding,
                ..Default::default()
            };
            let stock = candle_nn::conv2d(inputs, channels, 4, config, variables.pp("conv"))?;
            modules.push(if fast {
                Box::new(nchw::Conv2d::from(stock))
            } else {
                Box::new(stock)
            });
        } else {
            let config = ConvTranspose2dConfig {
                stride,
                padding,
                ..Default::default()
            };
            let stock =
                candle_nn::conv_transpose2d(inputs, channels, 4, config, variables.pp("conv"))?;
            modules.push(if fast {
                Box::new(nchw::ConvTranspose2d::from(stock))
            } else {
                Box::new(stock)
            });
        }
        inputs = channels;

        if batch_norm && fast {
            modules.push(Box::new(nchw::BatchNorm::new(
                channels, 1e-5, activation, variables,
            )?));
            continue;
        } else if batch_norm {
            modules.push(Box::new(candle_nn::batch_norm(channels, 1e-5, variables)?));
        }
        match activation {
            Activation::Identity => {}
            Activation::Relu => modules.push(Box::new(candle_nn::Activation::Relu)),
            Activation::LeakyRelu(slope) => {
                modules.push(Box::new(candle_nn::Activation::LeakyRelu(slope.into())))
            }
        }
    }
    Ok(modules)
}
