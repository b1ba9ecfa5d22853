//! Linear classifiers of latent codes.

use crate::error::check;
use crate::{Error, Result};
use gpnd_density::Svd;
use gpnd_kernels::Network;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const MAX_NEWTON_STEPS: usize = 50;

/// A linear function of the code for each class. The highest wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Vec<f64>>")]
pub struct Classifier(Vec<Vec<f64>>);

impl TryFrom<Vec<Vec<f64>>> for Classifier {
    type Error = Error;

    /// From each class's weights, followed by its bias.
    fn try_from(rows: Vec<Vec<f64>>) -> Result<Self> {
        let is_valid = |row: &Vec<f64>| {
            row.len() == rows[0].len() && row.len() > 1 && row.iter().all(|value| value.is_finite())
        };
        if rows.len() < 2 || !rows.iter().all(is_valid) {
            return Err(Error::Mismatched(
                "a classifier needs two or more equally long rows of finite weights",
            ));
        }
        Ok(Self(rows))
    }
}

impl Classifier {
    /// Fits a linear support vector machine for each of `class_count` classes against the rest. Each
    /// minimises `|w|^2 / 2 + cost * sum max(0, 1 - y w.x)^2`, where `x` is a row of `codes` and a one.
    ///
    /// # Errors
    /// If there is not one row of finite codes for each of `classes`, there are fewer than two
    /// classes, or `cost` is outside 1e-9 to 1e9.
    pub fn fit_svm(
        codes: &[f64],
        classes: &[usize],
        class_count: usize,
        cost: f64,
    ) -> Result<Self> {
        check("the SVM's cost", cost, 1e-9..=1e9)?;
        let dim = codes.len() / classes.len().max(1);
        if dim == 0
            || codes.len() != dim * classes.len()
            || !codes.iter().all(|value| value.is_finite())
        {
            return Err(Error::InvalidInput(
                "an SVM needs one finite code for each label",
            ));
        }
        let rows: Vec<Vec<f64>> = codes
            .chunks(dim)
            .map(|code| [code, &[1.0]].concat())
            .collect();
        let machines = (0..class_count).into_par_iter().map(|own| {
            let signs: Vec<f64> = classes
                .iter()
                .map(|&class| if class == own { 1.0 } else { -1.0 })
                .collect();
            fit_one_against_rest(&rows, &signs, cost)
        });
        machines.collect::<Result<Vec<_>>>()?.try_into()
    }

    /// From a network of one dense layer.
    pub(crate) fn from_network(network: &Network) -> Result<Self> {
        let classes = network.architecture().output().size();
        let values = network.parameters().to_vec1::<f32>()?;
        Vec::from_iter((0..classes).map(|class| {
            values[class..]
                .iter()
                .step_by(classes)
                .map(|&value| value.into())
                .collect()
        }))
        .try_into()
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.0.len()
    }

    /// The length of a code.
    pub fn latent(&self) -> usize {
        self.0[0].len() - 1
    }

    /// Each class's weights, followed by its bias.
    pub fn weights(&self) -> &[Vec<f64>] {
        &self.0
    }

    /// The class of a code of [`Self::latent`] values, with the value of its function.
    pub fn classify(&self, code: &[f64]) -> (usize, f64) {
        let values = self.0.iter().map(|row| dot(row, code) + row[self.latent()]);
        values
            .enumerate()
            .fold((0, f64::NEG_INFINITY), |best, next| {
                if next.1 > best.1 { next } else { best }
            })
    }
}

/// Newton's method, which ends in a few steps since the objective is piecewise quadratic.
fn fit_one_against_rest(rows: &[Vec<f64>], signs: &[f64], cost: f64) -> Result<Vec<f64>> {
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

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum += factor * value);
}
