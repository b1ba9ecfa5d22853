//! Other scores from the same fit: its terms alone, and the papers' own formulas.

use crate::Protocol;
use crate::Result;
use gpnd_core::data::{Dataset, TrainingSet, fill_missing_values};
use gpnd_core::density::{Measurement, Scorer};
use gpnd_core::kernels::squared_distance;
use gpnd_core::{Detector, Explanation, Method, Preset};

/// Explanations that are held at once.
const EXPLAINED: usize = 2048;

/// Each one's name, and its value for each of the `samples`.
pub(crate) fn scores(
    detector: &Detector,
    protocol: Protocol,
    samples: &Dataset,
) -> Result<Vec<(String, Vec<f64>)>> {
    let recipe = detector.summary().recipe.as_ref();
    let is_ablation = protocol == Protocol::Ablation;
    let has_angle =
        recipe.is_some_and(|it| (it.method, it.preset) == (Method::Oaae, Preset::Default));
    // An explanation lacks the part of the residual that a Jacobian leaves.
    let residual_dimension = recipe
        .filter(|it| it.jacobian.is_none())
        .and_then(|it| it.residual_dimension);
    if !(is_ablation || has_angle || residual_dimension.is_some()) {
        return Ok(Vec::new());
    }
    let parts = |explanation: &Explanation| {
        let mut parts = Vec::new();
        if is_ablation {
            parts = ablated(explanation);
        }
        if has_angle && let Some(angle) = explanation.angle {
            parts.push(("angle".to_owned(), angle));
        }
        if let Some(used) = residual_dimension {
            let score = with_whole_exponent(explanation, used);
            parts.push(("whole exponent".to_owned(), score));
        }
        parts
    };

    let mut named: Vec<(String, Vec<f64>)> = Vec::new();
    for rows in Vec::from_iter(0..samples.len()).chunks(EXPLAINED) {
        for explanation in detector.explain(&samples.select(rows)?)? {
            for (index, (name, value)) in parts(&explanation).into_iter().enumerate() {
                if named.len() == index {
                    named.push((name, Vec::new()));
                }
                named[index].1.push(value);
            }
        }
    }
    Ok(named)
}

/// The measurement of each of the `samples` if the `detector` has the papers' score, or else none.
pub(crate) fn measurements(detector: &Detector, samples: &Dataset) -> Result<Vec<Measurement>> {
    let model = detector.manifold_model();
    let Some(model) = model.filter(|model| matches!(model.scorer(), Scorer::Paper { .. })) else {
        return Ok(Vec::new());
    };
    let loaded = TrainingSet::load(samples, detector.preprocessing())?;
    let load = |index, sample: &mut [f32]| {
        loaded.copy(index, sample);
        fill_missing_values(sample);
        Ok(())
    };
    let measured =
        model
            .measurer()
            .measure(model.scorer().wanted(), loaded.len(), load, |measurement| {
                measurement
            });
    measured
        .map_err(gpnd_core::Error::from)?
        .into_iter()
        .collect()
}

fn ablated(explanation: &Explanation) -> Vec<(String, f64)> {
    let (terms, total) = (explanation.terms.iter(), total(explanation));
    let only = |(name, value): &(_, f64)| (format!("only {name}"), *value);
    let mut parts: Vec<_> = terms.clone().map(only).collect();
    if terms.len() > 2 {
        parts.extend(terms.map(|(name, value)| (format!("without {name}"), total - value)));
    }
    if !explanation.reconstruction.is_empty() {
        let error = squared_residual(explanation);
        parts.push(("reconstruction error".to_owned(), error));
    }
    parts
}

/// The papers' score with equation 4.23 as printed, up to a constant.
fn with_whole_exponent(explanation: &Explanation, used_dimensions: usize) -> f64 {
    let others =
        (explanation.sample.len() - explanation.code.len()).saturating_sub(used_dimensions);
    let log_radius = squared_residual(explanation).max(f64::MIN_POSITIVE).ln() / 2.0;
    total(explanation) + others as f64 * log_radius
}

fn total(explanation: &Explanation) -> f64 {
    explanation.terms.iter().map(|term| term.1).sum()
}

fn squared_residual(explanation: &Explanation) -> f64 {
    squared_distance(&explanation.sample, &explanation.reconstruction)
}
