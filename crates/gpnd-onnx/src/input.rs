//! From the graph's input to samples of the preprocessing's shape.

use crate::graph::{Builder, Value};
use crate::proto::{DOUBLE, FLOAT, UINT8};
use crate::{Error, Result};
use gpnd_data::{EncodedColumn, Preprocessing, Shape};

/// What a graph's `input` is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// `f32`, `(N, C, H, W)` or `(N, D)` at the preprocessing's shape, on the
    /// [scale](Preprocessing::scaling) of the data that was fitted on. It is `f64` if a column varies
    /// too little beside its size for `f32`.
    #[default]
    Floats,
    /// `u8`, `(N, H, W, C)`: grey or RGB frames with the size of the images that were fitted on.
    Frames,
}

impl Input {
    /// Adds it to the graph, and gives it as [`Self::Floats`].
    pub(super) fn add<'a>(
        self,
        graph: &'a Builder,
        preprocessing: &Preprocessing,
    ) -> Result<Value<'a>> {
        let dims = preprocessing.shape().dims();
        if self == Self::Floats {
            return Ok(graph.input(float_type(preprocessing), &dims));
        }
        let (
            Shape::Image {
                channels,
                height,
                width,
            },
            Some(white),
        ) = (preprocessing.source_shape(), preprocessing.white_byte())
        else {
            return Err(Error::NotExportable(
                "it was not fitted on 8-bit images, so it takes no frames",
            ));
        };
        let frames = graph.input(UINT8, &[height, width, channels]);
        let planes = frames.cast(FLOAT).transposed(&[0, 3, 1, 2]) * graph.float(white / 255.0);
        let Some([down, across]) = preprocessing.resizing() else {
            return Ok(planes);
        };
        let planes = planes.batches(&[height, width]);
        let resized = planes.resampled([
            graph.floats(down, &[height, dims[1]]),
            graph.floats(across, &[width, dims[2]]),
        ]);
        // Resizing does not overshoot.
        let [low, high] =
            ["ReduceMin", "ReduceMax"].map(|extreme| planes.reduce(extreme, 2).reduce(extreme, 1));
        Ok(resized
            .op("Max", &[low], &[])
            .op("Min", &[high], &[])
            .batches(&dims))
    }
}

fn float_type(preprocessing: &Preprocessing) -> i32 {
    if preprocessing
        .encoding()
        .iter()
        .any(EncodedColumn::needs_f64)
    {
        DOUBLE
    } else {
        FLOAT
    }
}

/// The `input` with 0 for each value that is NaN or infinite, and whether each sample has any.
pub(super) fn finite<'a>(
    input: Value<'a>,
    preprocessing: &Preprocessing,
) -> (Value<'a>, Value<'a>) {
    let graph = input.graph;
    let number = |value| graph.float(value).cast(float_type(preprocessing));
    let is_infinite = input.apply("Abs").op("Greater", &[number(f32::MAX)], &[]);
    let is_bad = input.apply("IsNaN").op("Or", &[is_infinite], &[]);
    let count = is_bad
        .cast(FLOAT)
        .apply("Flatten")
        .reduce("ReduceSum", 1)
        .shaped(&[]);
    let has_any = count.op("Greater", &[graph.float(0.0)], &[]);
    (is_bad.op("Where", &[number(0.0), input], &[]), has_any)
}
