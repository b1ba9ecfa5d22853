//! What a row is judged in the light of: its categories, and the inputs that are given.

use std::ops::Range;

use gpnd_density::matrix::{add_scaled, dot, solve};

/// A group with so many rows gets half of the allowance that its scores ask for.
const HALF_TRUSTED: f64 = 10.0;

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
    /// How much each input of a category adds to the logarithm of a normal row's score, by ridge regression.
    /// A group that varies more than others would otherwise take all the false alarms.
    pub(crate) fn allowances(&self, rows: &[f32], scores: &[f64]) -> Vec<f64> {
        let dim = rows.len() / scores.len();
        let inputs: Vec<usize> = self.categories.iter().flat_map(Range::clone).collect();
        if inputs.is_empty() || inputs.len() > scores.len() {
            return Vec::new();
        }
        let floor = 0.1 * scores.iter().sum::<f64>() / scores.len() as f64 + 1e-9;
        let logs: Vec<f64> = scores.iter().map(|score| libm::log(score + floor)).collect();
        let mean = logs.iter().sum::<f64>() / logs.len() as f64;
        let (mut gram, mut slopes) = (vec![0.0; inputs.len().pow(2)], vec![0.0; inputs.len()]);
        for (row, log) in rows.chunks_exact(dim).zip(logs) {
            let values: Vec<f64> = inputs.iter().map(|&input| known(row[input])).collect();
            for (line, &value) in gram.chunks_exact_mut(inputs.len()).zip(&values).filter(|(_, value)| **value != 0.0) {
                add_scaled(line, value, &values);
            }
            add_scaled(&mut slopes, log - mean, &values);
        }
        solve(&mut gram, HALF_TRUSTED, &mut slopes);
        let mut allowances = vec![0.0; dim];
        inputs.into_iter().zip(slopes).for_each(|(input, slope)| allowances[input] = slope);
        allowances
    }
}

/// What a `row`'s score is divided by.
pub(crate) fn allowance(allowances: &[f64], row: &[f32]) -> f64 {
    if allowances.is_empty() {
        return 1.0;
    }
    libm::exp(dot(allowances, &row.iter().map(|&value| known(value)).collect::<Vec<_>>()).clamp(-3.0, 3.0))
}

fn known(value: f32) -> f64 {
    if value.is_nan() { 0.0 } else { value.into() }
}
