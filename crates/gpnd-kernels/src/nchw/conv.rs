//! Convolution and transposed convolution.

use super::{channels_first, channels_last, grid_of, is_supported, on_gpu, storage};
use crate::cpu::channels::{Affine, sum_channels};
use crate::cpu::conv::Conv;
use crate::cpu::in_pool;
use crate::cpu::pool::{Buffer, Pool};
use crate::cpu::simd::Isa;
use crate::cpu::transpose::transpose;
use crate::device::{gpu_of, zeros};
use crate::geometry::{Direction, GEOMETRY_RULE, Geometry, Window};
use crate::record::{InputGradients, record, record_storage};
use crate::{Error, Grid, Precision, Result, slices};
use candle_core::{Module, Tensor};
use candle_nn::{Conv2dConfig, ConvTranspose2dConfig};

/// A faster [`candle_nn::Conv2d`], which also keeps its working memory between calls.
#[derive(Clone, Debug)]
pub struct Conv2d(candle_nn::Conv2d, Pool);

/// A faster [`candle_nn::ConvTranspose2d`], which also keeps its working memory between calls.
#[derive(Clone, Debug)]
pub struct ConvTranspose2d(candle_nn::ConvTranspose2d, Pool);

impl From<candle_nn::Conv2d> for Conv2d {
    fn from(stock: candle_nn::Conv2d) -> Self {
        Self(stock, Pool::default())
    }
}

impl From<candle_nn::ConvTranspose2d> for ConvTranspose2d {
    fn from(stock: candle_nn::ConvTranspose2d) -> Self {
        Self(stock, Pool::default())
    }
}

/// Convolves `(N, C_in, H, W)` with weights `(C_out, C_in, kH, kW)`, as one differentiable op.
///
/// # Errors
/// If the shapes do not fit together.
pub fn conv2d(
    input: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    config: Conv2dConfig,
) -> candle_core::Result<Tensor> {
    Conv2d::from(candle_nn::Conv2d::new(
        weight.clone(),
        bias.cloned(),
        config,
    ))
    .forward(input)
}

/// The transposed convolution of `(N, C_in, H, W)` with weights `(C_in, C_out, kH, kW)`, as one
/// differentiable op.
///
/// # Errors
/// If the shapes do not fit together.
pub fn conv_transpose2d(
    input: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    config: ConvTranspose2dConfig,
) -> candle_core::Result<Tensor> {
    ConvTranspose2d::from(candle_nn::ConvTranspose2d::new(
        weight.clone(),
        bias.cloned(),
        config,
    ))
    .forward(input)
}

impl Module for Conv2d {
    fn forward(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        let Self(stock, pool) = self;
        let Conv2dConfig {
            stride,
            padding,
            dilation,
            groups,
            ..
        } = *stock.config();
        if !is_supported(input) || groups != 1 {
            return stock.forward(input);
        }
        let (channels, _, rows, columns) = stock.weight().dims4()?;
        let window = Window {
            kernel: [rows, columns],
            stride,
            padding,
            dilation,
        };
        let geometry = window.over(grid_of(input)?, channels);
        Ok(apply(
            geometry,
            Direction::Down,
            input,
            stock.weight(),
            stock.bias(),
            pool,
        )?)
    }
}

impl Module for ConvTranspose2d {
    fn forward(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        let Self(stock, pool) = self;
        let ConvTranspose2dConfig {
            stride,
            padding,
            dilation,
            output_padding,
        } = *stock.config();
        if !is_supported(input) || (stride > 0 && output_padding >= stride) {
            return stock.forward(input);
        }
        let (_, channels, rows, columns) = stock.weight().dims4()?;
        let coarse = grid_of(input)?;
        let side = |coarse: usize, kernel: usize| {
            let spans = [(coarse, stride), (kernel, dilation)]
                .map(|(count, step)| count.saturating_sub(1).saturating_mul(step));
            let whole = spans[0]
                .saturating_add(spans[1])
                .saturating_add(output_padding)
                .saturating_add(1);
            whole.saturating_sub(padding.saturating_mul(2))
        };
        let fine = Grid {
            height: side(coarse.height, rows),
            width: side(coarse.width, columns),
            channels,
        };
        let window = Window {
            kernel: [rows, columns],
            stride,
            padding,
            dilation,
        };
        let geometry = window
            .over(fine, coarse.channels)
            .filter(|geometry| geometry.coarse == coarse);
        Ok(apply(
            geometry,
            Direction::Up,
            input,
            stock.weight(),
            stock.bias(),
            pool,
        )?)
    }
}

fn apply(
    geometry: Option<Geometry>,
    direction: Direction,
    input: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    pool: &Pool,
) -> Result<Tensor> {
    let geometry = geometry.ok_or(Error::InvalidLayer {
        index: 0,
        rule: GEOMETRY_RULE,
    })?;
    let [rows, columns, fine, coarse] = geometry.weight_dims();
    let (samples, output) = (input.dim(0)?, geometry.ends(direction).1);
    let zeros = zeros(output.channels, input.device())?;
    let bias = bias.unwrap_or(&zeros);
    Error::check_shape("the weight", &[coarse, fine, rows, columns], weight.dims())?;
    Error::check_shape("the bias", zeros.dims(), bias.dims())?;

    if let Some(gpu) = gpu_of([input, weight, bias])? {
        let (result, backward) =
            on_gpu::convolve(gpu, (geometry, direction), [input, weight, bias])?;
        return record([input, weight, bias], &result, backward);
    }
    let conv = Conv::for_batch(geometry, Isa::best(), Precision::F32, samples);
    let (saved, values) = in_pool(|| {
        let source = channels_last(input, pool)?;
        let (by_tap, mut weights) = (
            channels_last(weight, pool)?,
            pool.take(geometry.weight_len()),
        );
        transpose(&by_tap, coarse, geometry.patch_len(), &mut weights);
        let affine = slices::read(bias, |bias| Affine::bias(conv.isa, bias, 1.0))?;
        let result = conv.forward(
            direction,
            &weights,
            &source,
            &|values| affine.apply(values),
            pool,
        );
        let saved = Saved {
            conv,
            direction,
            source,
            weights,
            pool: pool.clone(),
        };
        Ok::<_, Error>((saved, channels_first(&result, output)))
    })?;
    let dims = [samples, output.channels, output.height, output.width];
    record_storage(
        [input, weight, bias],
        storage(values),
        &dims,
        move |inputs, upstream| in_pool(|| saved.backward(inputs, upstream)),
    )
}

/// The forward pass's operands, channels-last.
struct Saved {
    conv: Conv,
    direction: Direction,
    source: Buffer,
    weights: Buffer,
    pool: Pool,
}

impl Saved {
    fn backward(
        &self,
        [input, weight, bias]: [&Tensor; 3],
        upstream: &Tensor,
    ) -> Result<InputGradients> {
        let (geometry, pool) = (self.conv.geometry, &self.pool);
        let upstream = channels_last(upstream, pool)?;
        let mut of_weights = weight.track_op().then(|| pool.zeros(geometry.weight_len()));
        let of_source = self.conv.backward(
            self.direction,
            &upstream,
            input.track_op().then_some(&self.weights),
            of_weights
                .as_deref_mut()
                .map(|gradient| (&*self.source, gradient)),
            pool,
        );

        let of_input =
            of_source.map(|values| channels_first(&values, geometry.ends(self.direction).0));
        let weight_grid = grid_of(weight)?;
        let of_weight = of_weights.map(|values| {
            let mut by_tap = pool.take(values.len());
            transpose(
                &values,
                geometry.patch_len(),
                geometry.coarse.channels,
                &mut by_tap,
            );
            channels_first(&by_tap, weight_grid)
        });
        let of_bias = bias
            .track_op()
            .then(|| sum_channels(self.conv.isa, &upstream, bias.elem_count()));
        let shaped = |values: Option<Vec<f32>>, like: &Tensor| {
            values
                .map(|values| slices::tensor(values, like.dims()))
                .transpose()
        };
        Ok([
            shaped(of_input, input)?,
            shaped(of_weight, weight)?,
            shaped(of_bias, bias)?,
        ])
    }
}
