//! Tells held-out scores that are far beyond the rest from a heavy tail.

use gpnd_density::quantile;

/// An exponential tail has one score in 550 beyond so many of its lengths above the 90% quantile.
const TAIL_LENGTHS: f64 = 4.0;
/// Fewer scores than this give a rough length of their tail, so the fence moves out.
const ENOUGH_SCORES: f64 = 28.0;

/// The score above which a sample is an outlier among those with these `scores`, of which at most a
/// share `most` may be. It is infinite if there is none.
///
/// An exponential tail with the median and the 90% quantile of the lower scores has the length
/// `(q90 - q50) / ln 5`. Scores up to four such lengths above `q90` join the lower ones, until no more do:
/// a forward search. So a heavy tail raises its own fence step by step, and stays. Scores that are all
/// positive, as distances are, count by their logarithms.
///
/// ```
/// let mut scores: Vec<f64> = (1..100).map(|i| 100.0 / f64::from(i)).collect();
/// assert!(gpnd_calibrate::outlier_fence(scores.clone(), 0.1).is_infinite());
/// scores.extend([1e5, 2e5, 3e5]);
/// assert!((100.0..1e5).contains(&gpnd_calibrate::outlier_fence(scores, 0.1)));
/// ```
pub fn outlier_fence(mut scores: Vec<f64>, most: f64) -> f64 {
    scores.sort_unstable_by(f64::total_cmp);
    // The many equal scores of discrete data would make its tail look short.
    scores.dedup();
    let mut accepted = ((1.0 - most) * scores.len() as f64).ceil() as usize;
    while (1..scores.len()).contains(&accepted) {
        let fence = fence_of(&scores[..accepted]);
        let within = scores.partition_point(|&score| score <= fence);
        match within.cmp(&accepted) {
            std::cmp::Ordering::Greater => accepted = within,
            std::cmp::Ordering::Equal => return fence,
            // More than `most` lie beyond, so they are a kind of normal sample.
            std::cmp::Ordering::Less => break,
        }
    }
    f64::INFINITY
}

/// The upper side of the valley below the `highest` so many of the `scores`, if they stand apart: under a third
/// as many lie near the lowest of them. Near is within three tenths of its distance from the median.
pub fn valley_below(mut scores: Vec<f64>, highest: usize) -> Option<f64> {
    scores.sort_unstable_by(|a, b| b.total_cmp(a));
    let edge = *scores.get(highest.checked_sub(1)?)?;
    let reach = 0.3 * (edge - scores[scores.len() / 2]);
    let near = scores
        .iter()
        .filter(|&&score| (score - edge).abs() <= reach);
    (3 * near.count() < highest).then_some(edge + reach)
}

/// Whether the `highest` so many of the `scores` are only the end of their tail: at most one in 200, and none
/// three times as far from the median as the next one. Any large set has a few beyond its fence.
///
/// ```
/// let scores = Vec::from_iter((1..1000).map(|i| -(f64::from(i) / 1000.0).ln()));
/// assert!(gpnd_calibrate::are_tail(scores.clone(), 3));
/// assert!(!gpnd_calibrate::are_tail([scores, vec![40.0]].concat(), 1));
/// ```
pub fn are_tail(mut scores: Vec<f64>, highest: usize) -> bool {
    scores.sort_unstable_by(|a, b| b.total_cmp(a));
    let excess = |rank: usize| scores[rank] - scores[scores.len() / 2];
    highest == 0 || (200 * highest <= scores.len() && excess(0) < 3.0 * excess(highest))
}

/// It is infinite if most of the `sorted` scores are equal, since those give no scale.
pub(crate) fn fence_of(sorted: &[f64]) -> f64 {
    let [median, high] = [0.5, 0.9].map(|share| quantile(sorted.iter().copied(), share));
    let lengths = TAIL_LENGTHS * (ENOUGH_SCORES / sorted.len() as f64).max(1.0).powi(2) / 5f64.ln();
    if high <= median {
        f64::INFINITY
    } else if sorted[0] > 0.0 {
        high * (high / median).powf(lengths)
    } else {
        high + lengths * (high - median)
    }
}
