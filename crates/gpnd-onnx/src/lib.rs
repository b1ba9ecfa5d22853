//! A fitted model, with its preprocessing and calibration, as one ONNX graph of operator set 18.
//!
//! The graph takes an [`Input`]. Its outputs `score` and `p_value` are `f64`, `(N)`, and the last, `novel`,
//! is `bool`. A model of photographs with patches also gives `heat`, `f32` `(N, H, W)`. A sample that
//! holds NaN or infinity has an infinite score, unless the model takes missing values. The graph names no class.

mod backbone;
mod cells;
mod density;
mod envelope;
mod error;
mod graph;
mod input;
mod manifold;
mod neighbours;
mod network;
mod photos;
mod proto;

pub use error::{Error, Result};
pub use input::Input;

use gpnd_backbone::Weights;
use gpnd_calibrate::{Calibration, Envelope};
use gpnd_data::{Preprocessing, Shape};
use gpnd_manifold::ManifoldModel;
use gpnd_photo::{Extraction, PhotoModel};
use gpnd_tabular::NeighbourModel;
use graph::{Builder, Value};
use prost::Message;
use proto::{BOOL, DOUBLE, FLOAT};

const OPSET: i64 = 18;
const IR_VERSION: i64 = 8;

/// What turns a preprocessed sample into a score.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Model<'a> {
    /// An autoencoder, with a score that has no Jacobian in it.
    Manifold(&'a ManifoldModel),
    /// Normal rows, which the graph then holds. NaN in its input is a missing value, if the
    /// preprocessing [takes missing values](Preprocessing::takes_missing_values).
    Neighbours(&'a NeighbourModel),
    /// A model of photographs with the backbone that it was fitted on, which the graph then holds.
    Photos(&'a PhotoModel, &'a Weights, Extraction),
}

/// The contents of an `.onnx` file. `metadata` is stored in it as it is.
///
/// # Errors
/// [`Error::NotExportable`] if the model has no ONNX form.
pub fn export(
    input: Input,
    preprocessing: &Preprocessing,
    model: Model,
    envelope: Option<&Envelope>,
    (calibration, threshold): (&Calibration, f64),
    metadata: impl IntoIterator<Item = (String, String)>,
) -> Result<Vec<u8>> {
    let (builder, dims) = (Builder::default(), preprocessing.shape().dims());
    let (mut input, mut is_bad) = (input.add(&builder, preprocessing)?, None);
    if !preprocessing.takes_missing_values() {
        let found = input::finite(input, preprocessing);
        (input, is_bad) = (found.0, Some(found.1));
    }
    let samples = preprocessed(input, preprocessing);
    let (scores, heat) = match (model, &dims[..]) {
        (Model::Manifold(model), _) => {
            // A missing value is its column's mean, as in `fill_missing_values`.
            let is_missing = preprocessing
                .takes_missing_values()
                .then(|| input.apply("IsNaN").shaped(&[dims[0], 1, 1]));
            let filled = is_missing.map_or(samples, |is_missing| {
                is_missing.op("Where", &[builder.float(0.0), samples], &[])
            });
            (manifold::scores(model, filled)?, None)
        }
        (Model::Neighbours(model), _) => {
            let is_missing = input.apply("IsNaN");
            let may_be_missing = preprocessing.takes_missing_values();
            let scores = neighbours::scores(model, samples, is_missing, may_be_missing);
            (scores, None)
        }
        (Model::Photos(model, weights, extraction), &[channels, height, width]) => {
            let size = [channels, height, width];
            photos::scores(model, (weights, extraction), samples, size)?
        }
        (Model::Photos(..), _) => return Err(Error::NotExportable("its samples are not images")),
    };
    let scores = scores.shaped(&[]);
    let scores = envelope.map_or(scores, |envelope| {
        envelope::lifted(envelope, input, samples, scores)
    });
    let scores = is_bad.map_or(scores, |is_bad| {
        is_bad.op(
            "Where",
            &[builder.doubles([f64::INFINITY], &[]), scores],
            &[],
        )
    });
    builder.output("score", scores, DOUBLE, &[]);
    let p_values = density::p_value(calibration, scores);
    builder.output("p_value", p_values, DOUBLE, &[]);
    if let Some(heat) = heat {
        builder.output("heat", heat, FLOAT, &dims[1..]);
    }

    // Written so that NaN is novel too.
    let is_novel = scores.with("LessOrEqual", threshold).apply("Not");
    builder.output("novel", is_novel, BOOL, &[]);

    let entry = |(key, value)| proto::Entry { key, value };
    let model = proto::Model {
        ir_version: IR_VERSION,
        producer_name: "gpnd".to_owned(),
        graph: Some(proto::Graph {
            name: "detector".to_owned(),
            ..builder.0.into_inner()
        }),
        opset_import: vec![proto::OperatorSet { version: OPSET }],
        metadata_props: metadata.into_iter().map(entry).collect(),
    };
    Ok(model.encode_to_vec())
}

/// The graph's input, scaled and masked. A vector becomes an image of one pixel.
fn preprocessed<'a>(input: Value<'a>, preprocessing: &Preprocessing) -> Value<'a> {
    let (shape, scaling) = (preprocessing.shape(), preprocessing.scaling());
    let planes = match shape {
        Shape::Image { .. } => shape.dims(),
        _ => vec![shape.len(), 1, 1],
    };
    let raw = input.cast(DOUBLE).shaped(&planes);
    let per_plane = |values: &[f64]| input.graph.doubles(values.to_vec(), &[values.len(), 1, 1]);
    let samples = ((raw - per_plane(&scaling.offsets)) / per_plane(&scaling.scales))
        .with("Max", -scaling.limit)
        .with("Min", scaling.limit)
        .cast(FLOAT);
    preprocessing.blanked_pixels().map_or(samples, |blanks| {
        let plane = |value: fn(&Option<f32>) -> f32| {
            (input.graph).floats(blanks.iter().map(value).collect(), &planes[1..])
        };
        samples * plane(|blank| blank.is_none().into()) + plane(|blank| blank.unwrap_or(0.0))
    })
}
