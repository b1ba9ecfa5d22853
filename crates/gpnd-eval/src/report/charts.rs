//! The report's curves.

use super::chart::Chart;
use crate::Evaluation;
use gpnd_core::Summary;
use gpnd_core::density::{Rank, quantile_by};
use gpnd_core::metrics::Class;
use maud::{Markup, html};

const BINS: usize = 40;

pub(super) fn of_scores(evaluation: &Evaluation) -> Markup {
    let mut charts = vec![histograms(evaluation)];
    if let Some(ranking) = &evaluation.ranking {
        let (false_alarms, misses) = (evaluation.false_alarms.rate(), evaluation.misses.rate());
        let roc = ranking.roc_curve().into_iter();
        let roc = roc.map(|point| [point.false_positive_rate, point.true_positive_rate]);
        charts.push(Chart {
            title: "ROC",
            axes: ["normal samples flagged", "novel samples flagged"],
            series: vec![("", roc.collect())],
            mark: false_alarms.map(|rate| ("threshold", rate)),
        });
        let precision = ranking.precision_recall_curve(Class::Novel).into_iter();
        let precision = precision.map(|point| [point.recall, point.precision]);
        charts.push(Chart {
            title: "Precision and recall",
            axes: ["novel samples flagged", "flagged samples that are novel"],
            series: vec![("", precision.collect())],
            mark: misses.map(|rate| ("threshold", 1.0 - rate)),
        });
    }
    html! { @for chart in charts { (chart.render()) } }
}

fn histograms(evaluation: &Evaluation) -> Chart<'static> {
    let threshold = evaluation.detector.threshold();
    let scores = evaluation.verdicts.iter().map(|verdict| verdict.score);
    let low = scores.clone().fold(threshold, f64::min);
    // Far scores would squeeze the rest into one bin, so the last bin gathers them.
    let most = quantile_by(Rank::Covering, scores.clone(), 0.99).max(threshold);
    let high = if threshold > low {
        most.min(low + 8.0 * (threshold - low))
    } else {
        most
    };
    let width = (high - low).max(1e-6) / BINS as f64;

    let outline = |novel: bool, total: usize| {
        let mut shares = [0.0; BINS];
        let labelled = scores.clone().zip(&evaluation.is_novel);
        for (score, _) in labelled.filter(|(_, truth)| **truth == novel) {
            shares[(((score - low) / width) as usize).min(BINS - 1)] += 1.0 / total as f64;
        }
        let edge = |bin: usize| low + bin as f64 * width;
        let steps =
            (0..BINS).flat_map(|bin| [[edge(bin), shares[bin]], [edge(bin + 1), shares[bin]]]);
        [vec![[low, 0.0]], steps.collect(), vec![[edge(BINS), 0.0]]].concat()
    };
    let groups = [
        ("normal", false, evaluation.false_alarms.total),
        ("novel", true, evaluation.misses.total),
    ];
    Chart {
        title: "Scores",
        axes: [
            "score (the last bin holds all higher ones)",
            "share of samples",
        ],
        series: groups
            .into_iter()
            .filter(|group| group.2 > 0)
            .map(|(name, novel, total)| (name, outline(novel, total)))
            .collect(),
        mark: Some(("threshold", threshold)),
    }
}

/// A chart for each loss that was turned on.
pub(super) fn of_losses(summary: &Summary) -> Markup {
    let iteration =
        |point: usize| ((point + 1) * summary.iterations) as f64 / summary.losses.len() as f64;
    let mut series: Vec<(&str, Vec<_>)> = Vec::new();
    for (point, losses) in summary.losses.iter().enumerate() {
        for (index, (name, loss)) in losses.named().into_iter().enumerate() {
            if point == 0 {
                series.push((name, Vec::new()));
            }
            series[index].1.push([iteration(point), loss]);
        }
    }
    series.retain(|(_, points)| points.iter().any(|&[_, loss]| loss != 0.0));
    let charts = series.into_iter().map(|(title, points)| Chart {
        title,
        axes: ["iteration", "loss"],
        series: vec![("", points)],
        mark: None,
    });
    html! { @for chart in charts { (chart.render()) } }
}
