//! Batch normalisation with its activation, forward and backward.

use super::Arg::{self, Fields, Float, In, Int, Out};
use super::conv::Finish;
use super::{Blocks, Gpu, THREADS};
use crate::Result;
use candle_core::{DType, Tensor};

/// Channels-last values, as in `norm.cu`.
struct Sheet {
    fields: [Arg<'static>; 3],
    blocks: Blocks,
    channels: usize,
}

impl Sheet {
    fn new(values: &Tensor) -> Self {
        let channels = values.dims().last().copied().unwrap_or(1);
        let (rows, lanes) = (
            values.elem_count() / channels,
            channels.next_power_of_two().min(32),
        );
        let groups = channels.div_ceil(lanes);
        // Each block reads every part's sums, so more parts soon cost more than they gain.
        let parts = (rows * lanes)
            .div_ceil(4 * THREADS)
            .min((512 / groups).clamp(1, 128));
        Self {
            fields: [rows, channels, lanes].map(Int),
            blocks: Blocks {
                grid: [groups, parts, 1],
                threads: THREADS,
            },
            channels,
        }
    }

    fn sums(&self, gpu: &Gpu, kernel: &str, source: Arg) -> Result<Tensor> {
        let sums = gpu.allocate((self.blocks.grid[1], self.channels, 2).into(), DType::F64)?;
        gpu.launch(
            kernel,
            self.blocks,
            &[Fields(&self.fields), source, Out(&sums)],
        )?;
        Ok(sums)
    }
}

/// What a layer's backward pass needs from its forward pass.
#[derive(Clone)]
pub(crate) struct Finished {
    /// Holds the statistics that were used.
    pub finish: Finish,
    /// The values before normalisation, if there was one.
    pub linear: Option<Tensor>,
    /// Whether gradients flow through the statistics.
    pub of_batch: bool,
    pub output: Tensor,
}

impl Gpu {
    /// Applies `finish`, which holds running statistics. With a `momentum` it uses the batch's own,
    /// and moves the running ones toward them.
    pub(crate) fn normalise(
        &self,
        linear: Tensor,
        finish: Finish,
        momentum: Option<f32>,
    ) -> Result<Finished> {
        let sheet = Sheet::new(&linear);
        let sums = momentum
            .map(|_| sheet.sums(self, "channel_moments", In(&linear)))
            .transpose()?;
        let (used, output) = (
            self.empty((2, sheet.channels))?,
            self.empty(linear.shape())?,
        );
        let running = if momentum.is_some() {
            Arg::maybe_out
        } else {
            Arg::maybe_in
        };
        let args = [
            Fields(&sheet.fields),
            In(&linear),
            Arg::maybe_in(sums.as_ref()),
            Arg::maybe_in(finish.scale.as_ref()),
            Arg::maybe_in(finish.bias.as_ref()),
            running(finish.mean.as_ref()),
            running(finish.variance.as_ref()),
            Float(momentum.unwrap_or(0.0)),
            Float(finish.epsilon),
            Float(finish.slope),
            Out(&used),
            Out(&output),
        ];
        self.launch("normalise", sheet.blocks, &args)?;
        let finish = Finish {
            mean: Some(used.get(0)?),
            variance: Some(used.get(1)?),
            ..finish
        };
        Ok(Finished {
            finish,
            linear: Some(linear),
            of_batch: momentum.is_some(),
            output,
        })
    }

    /// Takes the gradient of a layer's outputs back to its linear map's, and adds to the gradients
    /// of the bias and the scale that are given. With `running_statistics_gradient`, their
    /// earlier sums flow through the batch's statistics too.
    pub(crate) fn unfinish(
        &self,
        layer: &Finished,
        upstream: &Tensor,
        [of_bias, of_scale]: [Option<&Tensor>; 2],
        running_statistics_gradient: bool,
    ) -> Result<Tensor> {
        let (sheet, finish) = (Sheet::new(&layer.output), &layer.finish);
        let gates = (finish.slope != 1.0).then(|| finish.gates.as_ref().unwrap_or(&layer.output));
        let [linear, mean, variance, scale] =
            [&layer.linear, &finish.mean, &finish.variance, &finish.scale]
                .map(|tensor| Arg::maybe_in(tensor.as_ref()));
        let fields = [
            In(upstream),
            Arg::maybe_in(gates),
            linear,
            mean,
            variance,
            scale,
            Float(finish.slope),
            Float(finish.epsilon),
        ];
        let learns = of_bias.is_some() || of_scale.is_some();
        let sums = (learns || layer.of_batch)
            .then(|| sheet.sums(self, "gated_sums", Fields(&fields)))
            .transpose()?;
        if let (Some(sums), true) = (&sums, learns) {
            let args = [
                Fields(&fields),
                In(sums),
                Int(sheet.blocks.grid[1]),
                Arg::maybe_out(of_bias),
                Arg::maybe_out(of_scale),
            ];
            self.launch(
                "add_channel_gradients",
                Blocks::for_rows(sheet.channels),
                &args,
            )?;
        }
        if gates.is_none() && layer.linear.is_none() {
            return Ok(upstream.clone());
        }
        let of_linear = self.empty(layer.output.shape())?;
        let [all_bias, all_scale] = [of_bias, of_scale].map(|total| {
            Arg::maybe_in(total.filter(|_| running_statistics_gradient && layer.of_batch))
        });
        let args = [
            Fields(&sheet.fields),
            Fields(&fields),
            Arg::maybe_in(sums.as_ref().filter(|_| layer.of_batch)),
            all_bias,
            all_scale,
            Out(&of_linear),
        ];
        self.launch("gated_gradient", sheet.blocks, &args)?;
        Ok(of_linear)
    }
}
