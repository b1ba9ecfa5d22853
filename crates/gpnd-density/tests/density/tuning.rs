//! Tuning a score's two weights on labelled outliers.

use super::*;
use gpnd_density::{GeneralizedGaussian, LatentDensity, Measurement, ModelTraits, Scorer};

/// Samples whose minus log densities lie within 4 of `along`, and residuals within 1 of `radius`.
fn cloud(along: f64, radius: f64, seed: u64) -> Vec<Measurement> {
    let mut rng = rng(seed);
    let sample = |_| Measurement {
        log_density: -along + rng.random_range(-4.0..4.0),
        squared_residual: (radius + rng.random_range(-1.0..1.0f64)).powi(2),
        ..Measurement::default()
    };
    (0..300).map(sample).collect()
}

fn scorers(normal: &[Measurement]) -> [Scorer; 2] {
    let latent =
        LatentDensity::Independent(GeneralizedGaussian::fit(&[-1.0, 0.0, 2.0], 1).unwrap());
    [
        Scorer::paper(latent.clone(), 20, normal).unwrap(),
        Scorer::weighted(latent, ModelTraits::default(), normal),
    ]
}

/// The outliers that score no higher than some normal sample.
fn missed(scorer: &Scorer, normal: &[Measurement], outliers: &[Measurement]) -> usize {
    let highest = normal
        .iter()
        .map(|sample| scorer.score(sample))
        .fold(f64::MIN, f64::max);
    outliers
        .iter()
        .filter(|sample| scorer.score(sample) <= highest)
        .count()
}

#[test]
fn tuning_finds_the_term_that_tells_new_outliers_apart() {
    let (normal, new) = (cloud(10.0, 3.0, 1), cloud(10.0, 3.0, 2));
    // The clouds are apart along the manifold, and alike off it.
    let (outliers, new_outliers) = (cloud(19.0, 3.0, 3), cloud(19.0, 3.0, 4));
    let [paper, weighted] = scorers(&normal);
    let tuned = paper.tuned(&normal, &outliers).unwrap();
    let [before, after] = [&paper, &tuned].map(|scorer| missed(scorer, &new, &new_outliers));
    assert!(before > 100 && after <= 6, "{before}, then {after}");
    let unchanged = weighted.tuned(&normal, &outliers).unwrap();
    assert_eq!(serde_json::json!(unchanged), serde_json::json!(weighted));
}

#[test]
fn a_score_that_makes_no_mistake_stays_as_it_is() {
    let (normal, outliers) = (cloud(10.0, 3.0, 1), cloud(90.0, 9.0, 2));
    for scorer in scorers(&normal).into_iter().chain([Scorer::Angle]) {
        let tuned = scorer.tuned(&normal, &outliers).unwrap();
        assert_eq!(serde_json::json!(tuned), serde_json::json!(scorer));
    }
}

#[test]
fn tuning_needs_finite_scores_of_both_kinds_and_a_stored_weight_must_be_positive() {
    let normal = cloud(10.0, 3.0, 1);
    let [scorer, _] = scorers(&normal);
    assert!(scorer.tuned(&normal, &[]).is_err() && scorer.tuned(&[], &normal).is_err());
    assert!(scorer.tuned(&normal, &cloud(f64::NAN, 3.0, 2)).is_err());
    let mut stored = serde_json::json!(scorer);
    stored["paper"]["latent_weight"] = (-1.0).into();
    assert!(serde_json::from_value::<Scorer>(stored).is_err());
}
