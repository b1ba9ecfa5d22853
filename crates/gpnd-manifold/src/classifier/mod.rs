//! Classifiers of latent codes.

mod linear_svm;
mod rbf_svm;

use crate::error::check;
use crate::{Error, Result};
use gpnd_kernels::Network;
use rayon::prelude::*;
use rbf_svm::Kernel;
use serde::{Deserialize, Serialize};

/// A linear function for each class, of the code or of its kernel features. The highest wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Classifier {
    weights: Vec<Vec<f64>>,
    kernel: Option<Kernel>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Linear(Vec<Vec<f64>>),
    Rbf {
        weights: Vec<Vec<f64>>,
        kernel: Kernel,
    },
}

impl TryFrom<Stored> for Classifier {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        match stored {
            Stored::Linear(weights) => weights.try_into(),
            Stored::Rbf { weights, kernel } => Self::try_from(weights)?.with_kernel(kernel),
        }
    }
}

impl From<Classifier> for Stored {
    fn from(Classifier { weights, kernel }: Classifier) -> Self {
        match kernel {
            None => Self::Linear(weights),
            Some(kernel) => Self::Rbf { weights, kernel },
        }
    }
}

impl TryFrom<Vec<Vec<f64>>> for Classifier {
    type Error = Error;

    /// A linear one, from each class's weights, followed by its bias.
    fn try_from(weights: Vec<Vec<f64>>) -> Result<Self> {
        if weights.len() < 2 || weights[0].len() < 2 || !is_finite_matrix(&weights) {
            return Err(Error::Mismatched(
                "a classifier needs two or more equally long rows of finite weights",
            ));
        }
        Ok(Self {
            weights,
            kernel: None,
        })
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
        let rows = checked_rows(codes, classes, cost)?;
        let rows = Vec::from_iter(rows.map(|code| [code, &[1.0]].concat()));
        let machines = (0..class_count)
            .into_par_iter()
            .map(|own| linear_svm::fit(&rows, &signs(classes, own), cost));
        machines.collect::<Result<Vec<_>>>()?.try_into()
    }

    /// As [`Self::fit_svm`], but with the plain hinge and the kernel `exp(-|a - b|^2 / v)`, where `v`
    /// is the codes' total variance. It keeps its support vectors. The classes share a budget of
    /// 30,000 codes, or of `2^21 / (code length + classes)` if that is less.
    ///
    /// # Errors
    /// As [`Self::fit_svm`], and if a class has no code.
    pub fn fit_rbf_svm(
        codes: &[f64],
        classes: &[usize],
        class_count: usize,
        cost: f64,
    ) -> Result<Self> {
        let rows = checked_rows(codes, classes, cost)?.zip(classes);
        let of_class = Vec::from_iter((0..class_count).map(|own| {
            let members = rows.clone().filter(|&(_, &class)| class == own);
            Vec::from_iter(members.map(|(code, _)| code))
        }));
        if class_count < 2 || of_class.iter().any(Vec::is_empty) {
            return Err(Error::InvalidInput(
                "an SVM needs codes of each of two or more classes",
            ));
        }
        let (kernel, weights) = rbf_svm::fit(&of_class, cost);
        Self::try_from(weights)?.with_kernel(kernel)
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

    fn with_kernel(self, kernel: Kernel) -> Result<Self> {
        let has_each_centre = kernel.centres.len() + 1 == self.weights[0].len();
        let has_width = kernel.gamma.is_finite() && kernel.gamma > 0.0;
        if !(has_each_centre && has_width && is_finite_matrix(&kernel.centres)) {
            return Err(Error::Mismatched(
                "a kernel needs a positive gamma, and a finite centre for each weight",
            ));
        }
        Ok(Self {
            kernel: Some(kernel),
            ..self
        })
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.weights.len()
    }

    /// The length of a code.
    pub fn latent(&self) -> usize {
        match &self.kernel {
            Some(kernel) => kernel.centres[0].len(),
            None => self.weights[0].len() - 1,
        }
    }

    /// Whether its weights apply to the code itself, and not to kernel features.
    pub fn is_linear(&self) -> bool {
        self.kernel.is_none()
    }

    /// Each class's weights, followed by its bias.
    pub fn weights(&self) -> &[Vec<f64>] {
        &self.weights
    }

    /// The class of a code of [`Self::latent`] values, with the value of its function.
    pub fn classify(&self, code: &[f64]) -> (usize, f64) {
        let features = self.kernel.as_ref().map(|kernel| kernel.features(code));
        let features = features.as_deref().unwrap_or(code);
        let values = (self.weights.iter()).map(|row| dot(row, features) + row[row.len() - 1]);
        values
            .enumerate()
            .fold((0, f64::NEG_INFINITY), |best, next| {
                if next.1 > best.1 { next } else { best }
            })
    }
}

fn checked_rows<'a>(
    codes: &'a [f64],
    classes: &[usize],
    cost: f64,
) -> Result<std::slice::Chunks<'a, f64>> {
    check("the SVM's cost", cost, 1e-9..=1e9)?;
    let dim = codes.len() / classes.len().max(1);
    if dim == 0 || codes.len() != dim * classes.len() || !codes.iter().all(|it| it.is_finite()) {
        return Err(Error::InvalidInput(
            "an SVM needs one finite code for each label",
        ));
    }
    Ok(codes.chunks(dim))
}

/// The targets of the machine for class `own` against the rest.
fn signs(classes: &[usize], own: usize) -> Vec<f64> {
    let sign = |&class: &usize| if class == own { 1.0 } else { -1.0 };
    classes.iter().map(sign).collect()
}

fn is_finite_matrix(rows: &[Vec<f64>]) -> bool {
    (rows.iter()).all(|row| row.len() == rows[0].len() && row.iter().all(|it| it.is_finite()))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
