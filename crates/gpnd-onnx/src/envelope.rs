//! The bounds beyond which a row is novel, as ONNX operators.

use crate::graph::Value;
use crate::proto::FLOAT;
use gpnd_calibrate::Envelope;

/// The `scores`, raised to the floor where the `input`, or the preprocessed `samples`, lie outside.
pub(super) fn lifted<'a>(
    envelope: &Envelope,
    input: Value<'a>,
    samples: Value<'a>,
    scores: Value<'a>,
) -> Value<'a> {
    let graph = input.graph;
    let columns = |rows: Value<'a>| {
        rows.apply("Flatten")
            .gather(1, envelope.positions.iter().copied())
    };
    let count = |flags: Value<'a>| flags.cast(FLOAT).reduce("ReduceSum", 1).shaped(&[]);
    let is_missing = columns(input).apply("IsNaN");
    let values = is_missing.op("Where", &[graph.float(0.0), columns(samples)], &[]);
    let beyond = |operator: &str, side: usize| {
        let bounds: Vec<f32> = envelope.bounds.iter().map(|bounds| bounds[side]).collect();
        count(values.op(operator, &[graph.vector(&bounds)], &[]))
    };
    let is_far = (beyond("Less", 0) + beyond("Greater", 1)).op("Greater", &[graph.float(0.0)], &[]);
    let is_empty =
        count(is_missing).op("Greater", &[graph.float(envelope.most_missing as f32)], &[]);
    let is_outside = is_far.op("Or", &[is_empty], &[]);
    is_outside.op("Where", &[scores.with("Max", envelope.floor), scores], &[])
}
