//! What a row is judged in the light of: its categories, and the inputs that are given.

use std::ops::Range;

use gpnd_density::matrix::{add_scaled, dot, solve};

/// A group with so many rows gets half of the allowance that its scores ask for.
const HALF_TRUSTED: f64 = 10.0;
/// False alarms come from the high scores, so groups are matched at this expectile and not at their means.
const EXPECTILE: f64 = 0.95;
const ROUNDS: usize = 5;

/// The logarithms of some `scores`.
pub(crate) fn logarithms_of(scores: &[f64]) -> Vec<f64> {
    // Copies score zero.
    let floor = 0.1 * scores.iter().sum::<f64>() / scores.len() as f64 + 1e-9;
    scores
        .iter()
        .map(|score| libm::log(score + floor))
        .collect()
}

/// What the inputs of a row stand for.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The span of each category's values.
    pub categories: Vec<Range<usize>>,
    /// The inputs that help to predict the others, and are never blamed.
    pub given: Vec<usize>,
    /// For each input that is a number, its value where its column reads zero. Empty if that is not known.
    pub zeros: Vec<Option<f32>>,
}

impl Context {
    /// How much each input of a category adds to a row's `target`, by expectile regression with a ridge. A group that
    /// varies more than others, or lies far from them, would otherwise take all the false alarms.
    pub(crate) fn allowances(&self, rows: &[f32], targets: &[f64]) -> Vec<f64> {
        let dim = rows.len() / targets.len();
        let inputs: Vec<usize> = self.categories.iter().flat_map(Range::clone).collect();
        if inputs.is_empty() || inputs.len() > targets.len() {
            return Vec::new();
        }
        let rows: Vec<Vec<f64>> = rows
            .chunks_exact(dim)
            .map(|row| inputs.iter().map(|&input| known(row[input])).collect())
            .collect();
        let (mut weights, mut slopes) = (vec![1.0; rows.len()], vec![0.0; inputs.len()]);
        for _ in 0..ROUNDS {
            let total: f64 = weights.iter().sum();
            let rest = rows
                .iter()
                .zip(targets)
                .map(|(row, target)| target - dot(row, &slopes));
            let level = dot(&rest.collect::<Vec<_>>(), &weights) / total;
            let mut gram = vec![0.0; inputs.len().pow(2)];
            slopes.fill(0.0);
            for ((row, target), weight) in rows.iter().zip(targets).zip(&weights) {
                for (line, value) in gram
                    .chunks_exact_mut(inputs.len())
                    .zip(row)
                    .filter(|(_, value)| **value != 0.0)
                {
                    add_scaled(line, weight * value, row);
                }
                add_scaled(&mut slopes, weight * (target - level), row);
            }
            solve(
                &mut gram,
                HALF_TRUSTED * total / rows.len() as f64,
                &mut slopes,
            );
            for ((weight, row), target) in weights.iter_mut().zip(&rows).zip(targets) {
                *weight = if *target > level + dot(row, &slopes) {
                    EXPECTILE
                } else {
                    1.0 - EXPECTILE
                };
            }
        }
        let mut allowances = vec![0.0; dim];
        inputs
            .into_iter()
            .zip(slopes)
            .for_each(|(input, slope)| allowances[input] = slope);
        allowances
    }
}

/// The exponential of what the `allowances` give a `row`.
pub(crate) fn allowance(allowances: &[f64], row: &[f32]) -> f64 {
    if allowances.is_empty() {
        return 1.0;
    }
    libm::exp(
        dot(
            allowances,
            &row.iter().map(|&value| known(value)).collect::<Vec<_>>(),
        )
        .clamp(-10.0, 10.0),
    )
}

fn known(value: f32) -> f64 {
    if value.is_nan() { 0.0 } else { value.into() }
}
