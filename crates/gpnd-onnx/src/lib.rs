//! A fitted model, with its preprocessing and calibration, as one ONNX graph of operator set 18.
//!
//! The graph's `input` is `f32`, `(N, C, H, W)` or `(N, D)` at the preprocessing's shape, on the
//! [scale](Preprocessing::scaling) of the data that was fitted on. Its outputs `score` and `p_value`
//! are `f64`, `(N)`. It checks no input, and names no class.

mod density;
mod error;
mod graph;
mod manifold;
mod neighbours;
mod network;
mod proto;

pub use error::{Error, Result};

use gpnd_data::{Preprocessing, Shape};
use gpnd_density::{Calibration, NeighbourModel};
use gpnd_manifold::ManifoldModel;
use graph::{Builder, Value};
use prost::Message;
use proto::{DOUBLE, FLOAT};

const OPSET: i64 = 18;
const IR_VERSION: i64 = 8;

/// What turns a preprocessed sample into a score.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Model<'a> {
    /// An autoencoder, with a score that has no Jacobian in it.
    Manifold(&'a ManifoldModel),
    /// Normal rows, which the graph then holds. NaN in its input is a missing value, if the
    /// preprocessing [takes holes](Preprocessing::takes_holes).
    Neighbours(&'a NeighbourModel),
}

/// The contents of an `.onnx` file. `metadata` is stored in it as it is.
///
/// # Errors
/// [`Error::NotExportable`] if the model has no ONNX form.
pub fn export(
    preprocessing: &Preprocessing,
    model: Model,
    calibration: &Calibration,
    metadata: impl IntoIterator<Item = (String, String)>,
) -> Result<Vec<u8>> {
    let builder = Builder::default();
    let input = builder.input(&preprocessing.shape().dims());
    let samples = preprocessed(input, preprocessing);
    let scores = match model {
        Model::Manifold(model) => manifold::scores(model, samples)?,
        Model::Neighbours(model) => neighbours::scores(
            model,
            samples,
            input.apply("IsNaN"),
            preprocessing.takes_holes(),
        ),
    };
    let scores = scores.shaped(&[]);
    builder.output("score", scores);
    builder.output("p_value", density::p_value(calibration, scores));

    let entries = metadata.into_iter();
    let model = proto::Model {
        ir_version: IR_VERSION,
        producer_name: "gpnd".to_owned(),
        graph: Some(proto::Graph {
            name: "detector".to_owned(),
            ..builder.0.into_inner()
        }),
        opset_import: vec![proto::OperatorSet { version: OPSET }],
        metadata_props: Vec::from_iter(entries.map(|(key, value)| proto::Entry { key, value })),
    };
    Ok(model.encode_to_vec())
}

/// The graph's input, scaled. A vector becomes an image of one pixel.
fn preprocessed<'a>(input: Value<'a>, preprocessing: &Preprocessing) -> Value<'a> {
    let (shape, scaling) = (preprocessing.shape(), preprocessing.scaling());
    let planes = match shape {
        Shape::Vector { len } => vec![len, 1, 1],
        Shape::Image { .. } => shape.dims(),
    };
    let raw = input.cast(DOUBLE).shaped(&planes);
    let [offsets, scales] = [scaling.offsets, scaling.scales].map(|values| {
        input
            .graph
            .doubles(values.iter().copied(), &[values.len(), 1, 1])
    });
    ((raw - offsets) / scales)
        .with("Max", -scaling.limit)
        .with("Min", scaling.limit)
        .cast(FLOAT)
}
