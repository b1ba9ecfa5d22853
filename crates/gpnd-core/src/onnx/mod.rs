//! A detector as one standard ONNX graph.

mod density;
mod graph;
mod network;
mod proto;

use crate::{AtomicFile, Detector, Error, Result};
use gpnd_density::{Measure, Penalty, Scorer, Term};
use gpnd_kernels::ops::LEAST_VARIANCE;
use gpnd_manifold::{Critic, Trained};
use graph::Setting::{Int, Ints};
use graph::{Builder, Value};
use prost::Message;
use proto::{DOUBLE, FLOAT};
use std::io::Write;
use std::path::Path;

const OPSET: i64 = 18;
const IR_VERSION: i64 = 8;

impl Detector {
    /// Writes the detector as an ONNX graph of operator set 18.
    ///
    /// Its `input` is `f32`, `(N, C, H, W)` or `(N, D)` at [`Self::input_shape`], on the
    /// [scale](gpnd_data::Preprocessing::scaling) of the data that was fitted on. Its outputs `score`
    /// and `p_value` are `f64`, `(N)`. A sample is novel if its score is above the `threshold` in the
    /// graph's metadata. The graph checks no input, and names no class.
    ///
    /// # Errors
    /// [`Error::NotExportable`] if the score has a Jacobian or a backbone in it, and if the file cannot be written.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        let model = self.manifold_model().ok_or(Error::NotExportable("its backbone is not part of the model; only models fitted with the backbone none can be"))?;
        let trained = model.measurer().networks().trained();
        let trained = trained.ok_or(Error::NotExportable("its networks are your own"))?;
        if model.measurer().jacobian().is_some() {
            return Err(Error::NotExportable(
                "its score decomposes a Jacobian for each sample, for which ONNX has no operator; fit a Jacobian-free method such as gpndi",
            ));
        }
        let (builder, grid, scaling) = (
            Builder::default(),
            trained.autoencoder.input(),
            self.preprocessing().scaling(),
        );
        let raw = builder
            .input(&self.input_shape().dims())
            .cast(DOUBLE)
            .shaped(&[grid.channels, grid.height, grid.width]);
        let [offsets, scales] = [scaling.offsets, scaling.scales]
            .map(|values| builder.doubles(values.iter().copied(), &[values.len(), 1, 1]));
        let samples = ((raw - offsets) / scales)
            .with("Max", -scaling.limit)
            .with("Min", scaling.limit)
            .cast(FLOAT);
        let scores = scores(trained, model.scorer(), samples)?.shaped(&[]);
        builder.output("score", scores);
        builder.output("p_value", density::p_value(self.calibration(), scores));

        let metadata = [
            ("threshold", Some(self.threshold().to_string())),
            (
                "false_alarm_rate",
                self.false_alarm_rate().map(|rate| rate.to_string()),
            ),
            (
                "columns",
                self.preprocessing()
                    .columns()
                    .map(|names| serde_json::json!(names).to_string()),
            ),
        ];
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "gpnd".to_owned(),
            graph: Some(proto::Graph {
                name: "detector".to_owned(),
                ..builder.0.into_inner()
            }),
            opset_import: vec![proto::OperatorSet { version: OPSET }],
            metadata_props: metadata
                .into_iter()
                .filter_map(|(key, value)| {
                    Some(proto::Entry {
                        key: key.to_owned(),
                        value: value?,
                    })
                })
                .collect(),
        };
        let mut file = AtomicFile::create(path.as_ref())?;
        file.write_all(&model.encode_to_vec())
            .map_err(Error::io("write", path.as_ref()))?;
        file.commit()
    }
}

fn scores<'a>(trained: &Trained, scorer: &Scorer, samples: Value<'a>) -> Result<Value<'a>> {
    let autoencoder = &trained.autoencoder;
    let codes = network::forward(autoencoder.encoder(), samples)?;
    let mut reconstruction = network::forward(autoencoder.decoder(), codes)?;
    if let Some(sigmoid) = autoencoder.domain().sigmoid() {
        reconstruction =
            (reconstruction * samples.graph.floats(vec![sigmoid.gain], &[])).apply("Sigmoid");
    }
    Ok(match scorer {
        Scorer::Paper { latent, residual } => {
            (density::latent(latent, codes.rows())
                + density::residual(
                    residual,
                    (samples - reconstruction)
                        .rows()
                        .squared_length()
                        .apply("Sqrt"),
                ))
                * -1.0
        }
        Scorer::Angle => {
            let [a, b] = [
                codes,
                network::forward(autoencoder.encoder(), reconstruction)?,
            ]
            .map(|codes| {
                codes.rows()
                    / codes
                        .rows()
                        .squared_length()
                        .apply("Sqrt")
                        .with("Max", 1e-12)
            });
            ((a - b).squared_length() / (a + b).squared_length().with("Max", 1e-24))
                .apply("Sqrt")
                .cast(FLOAT)
                .apply("Atan")
                .cast(DOUBLE)
                * 2.0
        }
        Scorer::Weighted { latent, terms } => {
            let along = density::latent(latent, codes.rows()) * -1.0;
            terms.iter().try_fold(along, |sum, term| {
                let values = measure(
                    trained,
                    term.measure(),
                    [samples, codes, samples - reconstruction],
                )?;
                Ok::<_, Error>(sum + penalty(term, values) * term.weight())
            })?
        }
    })
}

fn penalty<'a>(term: &Term, values: Value<'a>) -> Value<'a> {
    match term.measure().penalty() {
        Penalty::Linear => values - term.median(),
        Penalty::Student => (values / term.median() + 1.0).apply("Log"),
        Penalty::Square => (values / term.median()).squared_length(),
    }
}

fn measure<'a>(
    trained: &Trained,
    measure: Measure,
    [samples, codes, residuals]: [Value<'a>; 3],
) -> Result<Value<'a>> {
    let (graph, channels) = (samples.graph, trained.autoencoder.input().channels);
    let contrast = || {
        let centred = samples.rows() - samples.rows().reduce("ReduceMean", 1);
        ((centred * centred).reduce("ReduceMean", 1) + f64::from(LEAST_VARIANCE)).apply("Sqrt")
    };
    let halve = |images: Value<'a>, channels: usize| {
        let taps = [0.125, 0.375, 0.375, 0.125];
        let kernel = graph.floats(
            (0..16 * channels)
                .map(|at| taps[at / 4 % 4] * taps[at % 4])
                .collect(),
            &[channels, 1, 4, 4],
        );
        images.op(
            "Conv",
            &[kernel],
            &[
                Ints("strides", &[2, 2]),
                Ints("pads", &[1, 1, 2, 2]),
                Int("group", channels as i64),
            ],
        )
    };
    Ok(match (measure, &trained.critic, &trained.classifier) {
        (Measure::Residual, ..) => residuals.rows().squared_length(),
        (Measure::CoarseResidual, ..) => {
            halve(halve(residuals, channels), channels)
                .rows()
                .squared_length()
                / contrast()
        }
        (Measure::PeakResidual, ..) => {
            halve(residuals.squared_length(), 1)
                .rows()
                .reduce("ReduceMax", 1)
                / contrast()
        }
        (Measure::Critic, Some(critic), _) => {
            let logits = network::forward(critic.network(), samples)?.rows();
            let part = |from: i64, to: i64| {
                logits.op(
                    "Slice",
                    &[from, to, 1].map(|bound| graph.ints(&[bound])),
                    &[],
                )
            };
            part(1, Critic::WARPS as i64).log_sum_exp() - part(0, 1)
        }
        (Measure::Classifier, _, Some(classifier)) => {
            let (rows, dim) = (classifier.weights(), classifier.latent());
            let weights = graph.doubles(
                (0..dim).flat_map(|axis| rows.iter().map(move |row| row[axis])),
                &[dim, rows.len()],
            );
            let values = codes.rows().op("MatMul", &[weights], &[])
                + graph.doubles(rows.iter().map(|row| row[dim]), &[rows.len()]);
            values.reduce("ReduceMax", 1) * -1.0
        }
        _ => {
            return Err(Error::NotExportable(
                "its score needs a network that it lacks",
            ));
        }
    })
}
