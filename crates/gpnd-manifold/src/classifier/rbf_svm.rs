//! Support vector machines with a Gaussian kernel, which LIBSVM's solver fits.

use super::signs;
use libsvm_rs::{SvmNode, SvmParameter, SvmProblem};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The time to fit grows with the square of the number of codes.
const MOST_CODES: usize = 30_000;
/// Keeps the centres and their weights within the header of a model's file.
const MOST_VALUES: usize = 1 << 21;

/// The features `exp(-gamma |code - centre|^2)`, one for each centre.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Kernel {
    pub gamma: f64,
    pub centres: Vec<Vec<f64>>,
}

impl Kernel {
    pub(super) fn features(&self, code: &[f64]) -> Vec<f64> {
        let feature = |centre: &Vec<f64>| {
            let squares = centre.iter().zip(code).map(|(a, b)| (a - b).powi(2));
            (-self.gamma * squares.sum::<f64>()).exp()
        };
        self.centres.iter().map(feature).collect()
    }
}

/// The support vectors of all machines, and each class's weights on them, followed by its bias.
/// There must be two or more classes, each with a code.
pub(super) fn fit(of_class: &[Vec<&[f64]>], cost: f64) -> (Kernel, Vec<Vec<f64>>) {
    let (codes, classes) = thinned(of_class);
    let parameters = SvmParameter {
        gamma: 1.0 / total_variance(&codes).max(f64::MIN_POSITIVE),
        c: cost,
        ..SvmParameter::default()
    };
    libsvm_rs::set_quiet(true);
    let machines: Vec<Vec<f64>> = (0..of_class.len())
        .into_par_iter()
        .map(|own| fit_one(&codes, signs(&classes, own), &parameters))
        .collect();

    let is_used = |&at: &usize| machines.iter().any(|weights| weights[at] != 0.0);
    let used: Vec<usize> = (0..codes.len()).filter(is_used).collect();
    let rows = machines.iter().map(|weights| {
        let bias = weights[codes.len()];
        used.iter().map(|&at| weights[at]).chain([bias]).collect()
    });
    let kernel = Kernel {
        gamma: parameters.gamma,
        centres: used.iter().map(|&at| codes[at].to_vec()).collect(),
    };
    (kernel, rows.collect())
}

/// A weight for each code, and then the bias.
fn fit_one(codes: &[&[f64]], signs: Vec<f64>, parameters: &SvmParameter) -> Vec<f64> {
    let nodes = |code: &&[f64]| {
        let numbered = (1..).zip(code.iter());
        Vec::from_iter(numbered.map(|(index, &value)| SvmNode { index, value }))
    };
    let problem = SvmProblem {
        labels: signs,
        instances: codes.iter().map(nodes).collect(),
    };
    let model = libsvm_rs::train::svm_train(&problem, parameters);
    let mut weights = vec![0.0; codes.len()];
    for (number, &weight) in model.sv_indices.iter().zip(&model.sv_coef[0]) {
        weights[number - 1] = weight;
    }
    weights.push(-model.rho[0]);
    weights
}

/// Codes and their classes, taken evenly from each class that has too many.
fn thinned<'a>(of_class: &[Vec<&'a [f64]>]) -> (Vec<&'a [f64]>, Vec<usize>) {
    let values_per_code = of_class[0][0].len() + of_class.len();
    let most = ((MOST_VALUES / values_per_code).min(MOST_CODES) / of_class.len()).max(1);
    let kept = of_class.iter().enumerate().flat_map(|(class, codes)| {
        let count = codes.len().min(most);
        (0..count).map(move |at| (codes[at * codes.len() / count], class))
    });
    kept.unzip()
}

/// The mean squared distance from the mean.
fn total_variance(codes: &[&[f64]]) -> f64 {
    let count = codes.len() as f64;
    let variance = |axis: usize| {
        let values = codes.iter().map(|code| code[axis]);
        let mean = values.clone().sum::<f64>() / count;
        values.map(|value| (value - mean).powi(2)).sum::<f64>() / count
    };
    (0..codes[0].len()).map(variance).sum()
}
