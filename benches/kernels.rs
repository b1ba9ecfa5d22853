//! Each kernel beside stock candle's, forward and backward, at the sizes of the width-32 model.

mod support;

use candle_nn::{AdamW, Conv2dConfig, ConvTranspose2dConfig, Optimizer, VarBuilder, VarMap};
use criterion::Criterion;
use gpnd_core::candle::{DType, Device, ModuleT, Result, Var};
use gpnd_core::kernels::{Activation, Adam, Gradient, Sigmoid, Target, nchw};

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let variables = || VarBuilder::from_varmap(&VarMap::new(), DType::F32, &Device::Cpu);

    let config = Conv2dConfig {
        stride: 2,
        padding: 1,
        ..Default::default()
    };
    let stock = candle_nn::conv2d(32, 64, 4, config, variables())?;
    layer(
        &mut criterion,
        "conv2d",
        [128, 32, 16, 16],
        &stock,
        &nchw::Conv2d::from(stock.clone()),
    )?;

    let config = ConvTranspose2dConfig {
        stride: 2,
        padding: 1,
        ..Default::default()
    };
    let stock = candle_nn::conv_transpose2d(64, 32, 4, config, variables())?;
    layer(
        &mut criterion,
        "conv_transpose2d",
        [128, 64, 8, 8],
        &stock,
        &nchw::ConvTranspose2d::from(stock.clone()),
    )?;

    let norm = candle_nn::batch_norm(64, 1e-5, variables())?;
    let stock = candle_nn::func_t(move |x, train| {
        candle_nn::ops::leaky_relu(&norm.forward_t(x, train)?, 0.2)
    });
    let ours = nchw::BatchNorm::new(64, 1e-5, Activation::LeakyRelu(0.2), variables())?;
    layer(
        &mut criterion,
        "batch_norm_leaky_relu",
        [128, 64, 8, 8],
        &stock,
        &ours,
    )?;

    cross_entropy(&mut criterion)?;
    adam(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}

fn layer(
    criterion: &mut Criterion,
    name: &str,
    dims: [usize; 4],
    stock: &dyn ModuleT,
    ours: &dyn ModuleT,
) -> Result<()> {
    let input = Var::from_tensor(&support::tensor(&dims))?;
    let mut group = criterion.benchmark_group(name);
    for (maker, module) in [("candle", stock), ("gpnd", ours)] {
        let forward = || module.forward_t(&input, true).unwrap();
        group.bench_function(format!("forward/{maker}"), |bencher| bencher.iter(forward));
        group.bench_function(format!("forward_backward/{maker}"), |bencher| {
            bencher.iter(|| forward().backward().unwrap())
        });
    }
    Ok(())
}

fn cross_entropy(criterion: &mut Criterion) -> Result<()> {
    let target = support::tensor(&[128, 1024]);
    let logits = Var::from_tensor(&target)?;
    let stock = || candle_nn::loss::binary_cross_entropy_with_logit(&logits, &target)?.backward();
    let ours = || Sigmoid::LOGISTIC.cross_entropy(&logits, Target::Each(&target), 1.0);
    let mut group = criterion.benchmark_group("cross_entropy");
    group.bench_function("candle", |bencher| bencher.iter(|| stock().unwrap()));
    group.bench_function("gpnd", |bencher| bencher.iter(|| ours().unwrap()));
    Ok(())
}

fn adam(criterion: &mut Criterion) -> Result<()> {
    let parameters = Var::from_tensor(&support::tensor(&[300_000]))?;
    let (mut stock, gradients) = (
        AdamW::new_lr(vec![parameters.clone()], 1e-6)?,
        parameters.sum_all()?.backward()?,
    );
    let (mut ours, mut gradient) = (
        Adam::new(&parameters, [0.9, 0.999]).unwrap(),
        Gradient::zeros_like(&parameters).unwrap(),
    );
    let rate_and_step = gpnd_core::candle::Tensor::new(&[1e-6f32, 1.0], parameters.device())?;
    let mut group = criterion.benchmark_group("adam");
    group.bench_function("candle", |bencher| {
        bencher.iter(|| stock.step(&gradients).unwrap())
    });
    group.bench_function("gpnd", |bencher| {
        bencher.iter(|| {
            ours.step(&parameters, &mut gradient, &rate_and_step)
                .unwrap()
        })
    });
    Ok(())
}
