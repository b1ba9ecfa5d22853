//! The score of a [`ManifoldModel`] as ONNX operators.

use crate::graph::Setting::{Int, Ints};
use crate::graph::Value;
use crate::proto::{DOUBLE, FLOAT};
use crate::{Error, Result, density, network};
use gpnd_density::{ClassScale, Measure, Penalty, Scorer, Term};
use gpnd_kernels::ops::LEAST_VARIANCE;
use gpnd_manifold::{Classifier, Critic, Edges, ManifoldModel, Trained};

pub(super) fn scores<'a>(model: &ManifoldModel, samples: Value<'a>) -> Result<Value<'a>> {
    let trained = model.measurer().networks().trained();
    let trained = trained.ok_or(Error::NotExportable("its networks are your own"))?;
    if model.measurer().jacobian().is_some() {
        return Err(Error::NotExportable(
            "its score decomposes a Jacobian for each sample, for which ONNX has no operator; fit a Jacobian-free method such as gpndi",
        ));
    }
    let autoencoder = &trained.autoencoder;
    let codes = network::forward(autoencoder.encoder(), samples)?;
    let mut reconstruction = network::forward(autoencoder.decoder(), codes)?;
    if let Some(sigmoid) = autoencoder.domain().sigmoid() {
        reconstruction = (reconstruction * samples.graph.float(sigmoid.gain)).apply("Sigmoid");
    }
    Ok(match model.scorer() {
        Scorer::Paper {
            latent,
            residual,
            latent_weight,
        } => {
            let radii = (samples - reconstruction).rows().length();
            density::latent(latent, codes.rows()) * -latent_weight
                - density::residual(residual, radii)
        }
        Scorer::Angle => {
            let again = network::forward(autoencoder.encoder(), reconstruction)?;
            let unit = |codes: Value<'a>| codes / codes.length().with("Max", 1e-12);
            let (a, b) = (unit(codes.rows()), unit(again.rows()));
            // Between unit vectors, the angle is 2 atan(|a - b| / |a + b|).
            let ratio = (a - b).squared_length() / (a + b).squared_length().with("Max", 1e-24);
            ratio.apply("Sqrt").cast(FLOAT).apply("Atan").cast(DOUBLE) * 2.0
        }
        Scorer::Weighted {
            latent,
            terms,
            class_scales,
        } => {
            let mut along = density::latent(latent, codes.rows()) * -1.0;
            if let (Some(classifier), [_, ..]) = (&trained.classifier, &class_scales[..]) {
                along = scaled(along, class_scales, class_values(classifier, codes));
            }
            let parts = [samples, codes, samples - reconstruction];
            terms.iter().try_fold(along, |sum, term| {
                let values = measure(trained, term.measure(), parts)?;
                Ok::<_, Error>(sum + penalty(term, values) * term.weight())
            })?
        }
    })
}

fn class_values<'a>(classifier: &Classifier, codes: Value<'a>) -> Value<'a> {
    let (graph, rows, dim) = (codes.graph, classifier.weights(), classifier.latent());
    let columns = (0..dim).flat_map(|axis| rows.iter().map(move |row| row[axis]));
    let weights = graph.doubles(columns, &[dim, rows.len()]);
    codes.rows().times(weights) + graph.doubles(rows.iter().map(|row| row[dim]), &[rows.len()])
}

/// The latent term on the scale of each sample's class.
fn scaled<'a>(along: Value<'a>, scales: &[ClassScale], class_values: Value<'a>) -> Value<'a> {
    // Not every runtime has this operator for doubles.
    let class_values = class_values.cast(FLOAT);
    let classes = class_values.op("ArgMax", &[], &[Int("axis", 1)]);
    let of_class = |value: fn(&ClassScale) -> f64| {
        let table = scales.iter().map(value);
        along.graph.doubles(table, &[scales.len()]).at(classes)
    };
    along * of_class(|scale| scale.factor) + of_class(|scale| scale.offset)
}

fn penalty<'a>(term: &Term, values: Value<'a>) -> Value<'a> {
    match term.measure().penalty() {
        Penalty::Linear => values - term.median(),
        Penalty::Student => (values / term.median() + 1.0).apply("Log"),
        Penalty::Square => (values / term.median()).squared_length(),
    }
}

fn mean_log_odds<'a>(critic: &Critic, samples: Value<'a>) -> Result<Value<'a>> {
    let grid = critic.network().architecture().input();
    let (count, channels) = (critic.views().len(), grid.channels);
    // One batch has every view of every sample, so that the weights are written once.
    let (offsets, weights): (Vec<_>, Vec<_>) = (0..count).map(|it| critic.warps().taps(it)).unzip();
    let pixels = offsets.concat().into_flattened().into_iter();
    let weights = (samples.graph).floats(
        weights.concat().into_flattened(),
        &[count, grid.pixels(), 4],
    );
    let taps = samples
        .shaped(&[channels, grid.pixels()])
        .gather(2, pixels.map(|offset| offset as usize / channels))
        .shaped(&[channels, count, grid.pixels(), 4]);
    let views = (taps * weights)
        .reduce("ReduceSum", 4)
        .transposed(&[0, 2, 1, 3, 4])
        .batches(&[channels, grid.height, grid.width]);
    let order = (critic.views().iter().enumerate())
        .flat_map(|(at, &view)| Critic::order(view).map(|logit| at * Critic::WARPS + logit));
    let logits = network::forward(critic.network(), views)?
        .batches(&[count * Critic::WARPS])
        .gather(1, order)
        .batches(&[Critic::WARPS])
        .rows();
    let odds = logits.slice(1..Critic::WARPS).log_sum_exp() - logits.slice(0..1);
    Ok(odds.batches(&[count]).reduce("ReduceMean", 1))
}

fn edge_distance<'a>(edges: &Edges, samples: Value<'a>) -> Value<'a> {
    let graph = samples.graph;
    let grey = samples.reduce("ReduceMean", 1).apply("Relu");
    let levels = (grey + graph.float(Edges::LEVEL_FLOOR)).apply("Sqrt");
    let steps = [
        [-1.0, 1.0, 0.0, 0.0],
        [1.0, -1.0, 0.0, 0.0],
        [-1.0, 0.0, 1.0, 0.0],
        [1.0, 0.0, -1.0, 0.0],
    ];
    let rises = levels.op("Conv", &[graph.floats(steps.concat(), &[4, 1, 2, 2])], &[]);
    let (pooling, mean) = (edges.pooling(), edges.mean());
    let means = (rises.apply("Relu"))
        .batches(&pooling.each_ref().map(|(_, [steps, _])| *steps))
        .resampled(pooling.map(|(matrix, shape)| graph.floats(matrix, &shape)));
    let squares = means.batches(&[mean.len()]).rows() + f64::from(Edges::RISE_FLOOR);
    let descriptors = (squares / squares.reduce("ReduceSum", 1)).apply("Sqrt");
    (descriptors - graph.vector(mean).cast(DOUBLE)).squared_length()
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
        let kernel = (0..16 * channels).map(|at| taps[at / 4 % 4] * taps[at % 4]);
        let kernel = graph.floats(kernel.collect(), &[channels, 1, 4, 4]);
        let settings = [
            Ints("strides", &[2, 2]),
            Ints("pads", &[1, 1, 2, 2]),
            Int("group", channels as i64),
        ];
        images.op("Conv", &[kernel], &settings)
    };
    let parts = (&trained.critic, &trained.edges, &trained.classifier);
    Ok(match (measure, parts) {
        (Measure::Residual, ..) => residuals.rows().squared_length(),
        (Measure::CoarseResidual, ..) => {
            let coarse = halve(halve(residuals, channels), channels);
            coarse.rows().squared_length() / contrast()
        }
        (Measure::PeakResidual, ..) => {
            let local_means = halve(residuals.squared_length(), 1);
            local_means.rows().reduce("ReduceMax", 1) / contrast()
        }
        (Measure::Critic, (Some(critic), ..)) => mean_log_odds(critic, samples)?,
        (Measure::Edges, (_, Some(edges), _)) => edge_distance(edges, samples),
        (Measure::Classifier, (.., Some(classifier))) => {
            class_values(classifier, codes).reduce("ReduceMax", 1) * -1.0
        }
        _ => {
            return Err(Error::NotExportable(
                "its score needs a network that it lacks",
            ));
        }
    })
}
