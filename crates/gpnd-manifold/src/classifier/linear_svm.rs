//! A linear support vector machine for two classes.

use super::dot;
use crate::Result;
use gpnd_density::Svd;

const MAX_NEWTON_STEPS: usize = 50;

/// Newton's method, which ends in a few steps since the objective is piecewise quadratic.
pub(super) fn fit(rows: &[Vec<f64>], signs: &[f64], cost: f64) -> Result<Vec<f64>> {
    let dim = rows[0].len();
    let slack =
        |weights: &[f64], index: usize| (1.0 - signs[index] * dot(weights, &rows[index])).max(0.0);
    let objective = |weights: &[f64]| {
        dot(weights, weights) / 2.0
            + cost
                * (0..rows.len())
                    .map(|index| slack(weights, index).powi(2))
                    .sum::<f64>()
    };
    let mut weights = vec![0.0; dim];
    for _ in 0..MAX_NEWTON_STEPS {
        let (mut gradient, mut hessian) = (weights.clone(), vec![0.0; dim * dim]);
        hessian
            .iter_mut()
            .step_by(dim + 1)
            .for_each(|entry| *entry = 1.0);
        for (index, row) in rows.iter().enumerate() {
            let slack = slack(&weights, index);
            if slack > 0.0 {
                add_scaled(&mut gradient, -2.0 * cost * slack * signs[index], row);
                hessian
                    .chunks_mut(dim)
                    .zip(row)
                    .for_each(|(sums, value)| add_scaled(sums, 2.0 * cost * value, row));
            }
        }
        let (svd, mut step) = (Svd::of(&hessian, dim)?, vec![0.0; dim]);
        for (value, direction) in svd.values.iter().zip(svd.right.chunks(dim)) {
            add_scaled(
                &mut step,
                -dot(direction, &gradient) / value.max(1.0),
                direction,
            );
        }
        let enough = objective(&weights) * (1.0 - 1e-10);
        let trials = (0..30).map(|halvings| {
            let mut trial = weights.clone();
            add_scaled(&mut trial, 0.5f64.powi(halvings), &step);
            trial
        });
        match { trials }.find(|trial| objective(trial) < enough) {
            Some(better) => weights = better,
            None => break,
        }
    }
    Ok(weights)
}

fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum += factor * value);
}
