//! The drop-in layers on a GPU: the channels-last kernels between two transpositions.

use super::grid_of;
use crate::Result;
use crate::device::gpu_of;
use crate::geometry::{Direction, Geometry};
use crate::gpu::Gpu;
use crate::gpu::conv::Finish;
use crate::gpu::norm::Finished;
use crate::gpu::tiles::Rounding;
use crate::record::InputGradients;
use candle_core::Tensor;

/// A layer's output, and what takes that one's gradient to those of its three operands.
pub(super) type Applied<F> = Result<(Tensor, F)>;

fn channels_last(gpu: &Gpu, tensor: &Tensor) -> Result<Tensor> {
    let grid = grid_of(tensor)?;
    gpu.transpose(
        tensor,
        [grid.channels, grid.pixels()],
        &grid.batch(tensor.dim(0)?),
    )
}

fn channels_first(gpu: &Gpu, tensor: &Tensor) -> Result<Tensor> {
    let (samples, height, width, channels) = tensor.dims4()?;
    gpu.transpose(
        tensor,
        [height * width, channels],
        &[samples, channels, height, width],
    )
}

pub(super) fn convolve(
    gpu: Gpu,
    (geometry, direction): (Geometry, Direction),
    [input, weight, bias]: [&Tensor; 3],
) -> Applied<impl Fn([&Tensor; 3], &Tensor) -> Result<InputGradients> + use<>> {
    let [rows, columns, fine, coarse] = geometry.weight_dims();
    let source = channels_last(&gpu, input)?;
    let weights = gpu.transpose(
        &channels_last(&gpu, weight)?,
        [coarse, geometry.patch_len()],
        &geometry.weight_dims(),
    )?;
    let finish = Finish {
        bias: Some(bias.detach()),
        ..Finish::none()
    };
    let output = gpu.convolve(
        (geometry, direction),
        &source,
        &weights,
        &finish,
        Rounding::Free,
    )?;
    let result = channels_first(&gpu, &output)?;
    let layer = Finished {
        finish,
        linear: None,
        of_batch: false,
        output,
    };

    Ok((
        result,
        move |[input, weight, bias]: [&Tensor; 3], upstream: &Tensor| {
            gpu_of([input, upstream])?;
            let of_bias = bias
                .track_op()
                .then(|| gpu.zeros(bias.shape()))
                .transpose()?;
            let upstream = gpu.unfinish(
                &layer,
                &channels_last(&gpu, upstream)?,
                [of_bias.as_ref(), None],
                false,
            )?;
            let of_input = input.track_op().then(|| {
                let back = (geometry, direction.reversed());
                channels_first(
                    &gpu,
                    &gpu.convolve(back, &upstream, &weights, &Finish::none(), Rounding::Free)?,
                )
            });
            let of_weight = weight.track_op().then(|| {
                let gradient = gpu.zeros(weights.shape())?;
                gpu.learn((geometry, direction), &source, &upstream, &gradient)?;
                channels_first(
                    &gpu,
                    &gpu.transpose(
                        &gradient,
                        [geometry.patch_len(), coarse],
                        &[coarse, rows, columns, fine],
                    )?,
                )
            });
            Ok([of_input.transpose()?, of_weight.transpose()?, of_bias])
        },
    ))
}

/// `finish` holds the running statistics, which a `momentum` updates.
pub(super) fn normalise(
    gpu: Gpu,
    input: &Tensor,
    finish: Finish,
    momentum: Option<f32>,
) -> Applied<impl Fn([&Tensor; 3], &Tensor) -> Result<InputGradients> + use<>> {
    let layer = gpu.normalise(channels_last(&gpu, input)?, finish, momentum)?;
    Ok((
        channels_first(&gpu, &layer.output)?,
        move |[input, scale, shift]: [&Tensor; 3], upstream: &Tensor| {
            gpu_of([input, upstream])?;
            let (of_scale, of_shift) = (gpu.zeros(scale.shape())?, gpu.zeros(shift.shape())?);
            let of_input = gpu.unfinish(
                &layer,
                &channels_last(&gpu, upstream)?,
                [Some(&of_shift), Some(&of_scale)],
                false,
            )?;
            Ok([channels_first(&gpu, &of_input)?, of_scale, of_shift].map(Some))
        },
    ))
}
