//! Intervals for samples in time, of which near ones depend on each other.

use rand::{Rng, RngExt};

use crate::error::require_paired;
use crate::{Interval, Ranking, Result, bootstrap, wilson_interval};

/// A series is cut into this many blocks, which are taken to be independent.
const BLOCKS: usize = 20;

/// How many of these `flags` are worth one independent flag, by the method of batch means. It is at least 1.
///
/// ```
/// let runs: Vec<bool> = (0..2000).map(|at| at / 100 % 2 == 0).collect();
/// assert_eq!(gpnd_metrics::autocorrelation_time(&runs).round(), 105.0);
/// ```
pub fn autocorrelation_time(flags: &[bool]) -> f64 {
    let share =
        |flags: &[bool]| flags.iter().filter(|&&flag| flag).count() as f64 / flags.len() as f64;
    let (whole, blocks) = (
        share(flags),
        flags.chunks(flags.len().div_ceil(BLOCKS).max(1)),
    );
    let squares: f64 = blocks
        .clone()
        .map(|block| block.len() as f64 * (share(block) - whole).powi(2))
        .sum();
    (squares / (blocks.len() as f64 - 1.0) / (whole * (1.0 - whole))).max(1.0)
}

/// Wilson's interval for the share of `flags` that are set, from as many independent flags as they are worth.
/// If all are alike, that cannot be measured, and each block counts as one.
///
/// # Errors
/// As [`wilson_interval`].
pub fn dependent_interval(flags: &[bool], level: f64) -> Result<Interval> {
    let count = flags.iter().filter(|&&flag| flag).count();
    let share = count as f64 / flags.len() as f64;
    let trials = if count == 0 || count == flags.len() {
        flags.len().min(BLOCKS)
    } else {
        (flags.len() as f64 / autocorrelation_time(flags)).ceil() as usize
    };
    let Interval { low, .. } =
        wilson_interval((share * trials as f64).floor() as usize, trials, level)?;
    let Interval { high, .. } =
        wilson_interval((share * trials as f64).ceil() as usize, trials, level)?;
    Ok(Interval { low, high })
}

/// The block bootstrap's interval for the AUROC of `scores` in time. Each class is cut into 20 stretches, which are
/// drawn with replacement.
///
/// # Errors
/// As [`Ranking::new`] and [`Ranking::bootstrap_interval`].
pub fn dependent_auroc_interval(
    scores: &[f64],
    is_novel: &[bool],
    resamples: usize,
    level: f64,
    rng: &mut impl Rng,
) -> Result<Interval> {
    require_paired(scores.len(), is_novel.len())?;
    Ranking::new(scores, is_novel)?;
    let [normal, novel] = [false, true].map(|class| {
        let scores: Vec<f64> = scores
            .iter()
            .zip(is_novel)
            .filter(|(_, is_novel)| **is_novel == class)
            .map(|(score, _)| *score)
            .collect();
        let mut blocks: Vec<Vec<f64>> = scores
            .chunks(scores.len().div_ceil(BLOCKS))
            .map(Vec::from)
            .collect();
        blocks
            .iter_mut()
            .for_each(|block| block.sort_unstable_by(f64::total_cmp));
        blocks
    });
    // For each pair of blocks, the pairs of samples that are ranked rightly, where a tie is half.
    let wins = |normal: &[f64], novel: &[f64]| {
        let below = |score: &f64| {
            normal.partition_point(|other| other < score)
                + normal.partition_point(|other| other <= score)
        };
        novel.iter().map(below).sum::<usize>() as f64 / 2.0
    };
    let wins: Vec<Vec<f64>> = normal
        .iter()
        .map(|normal| novel.iter().map(|novel| wins(normal, novel)).collect())
        .collect();
    bootstrap::percentile_interval(resamples, level, || {
        let [rows, columns] = [normal.len(), novel.len()].map(|count| {
            (0..count)
                .map(|_| rng.random_range(0..count))
                .collect::<Vec<_>>()
        });
        let pairs = || {
            rows.iter()
                .flat_map(|&row| columns.iter().map(move |&column| (row, column)))
        };
        pairs().map(|(row, column)| wins[row][column]).sum::<f64>()
            / pairs()
                .map(|(row, column)| (normal[row].len() * novel[column].len()) as f64)
                .sum::<f64>()
    })
}
