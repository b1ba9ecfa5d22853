//! Measures for classifiers that may answer "unknown".

use crate::error::{require, require_paired};
use crate::{Error, Result};

/// F1 over the known classes, micro-averaged, where `None` means unknown.
///
/// A known sample given its own class is a true positive, and otherwise a false negative. Any
/// sample given a wrong known class is a false positive. A rejected unknown sample counts as
/// nothing. This is scikit-learn's `f1_score(labels=known_classes, average="micro")`.
///
/// # Errors
/// The lengths differ, or `truth` has no known sample.
pub fn open_set_f1<T: PartialEq>(predicted: &[Option<T>], truth: &[Option<T>]) -> Result<f64> {
    require_paired(predicted.len(), truth.len())?;
    let known = truth.iter().flatten().count();
    if known == 0 {
        return Err(Error::NoKnownSamples {
            samples: truth.len(),
        });
    }
    let accepted = predicted.iter().flatten().count();
    let right = predicted
        .iter()
        .zip(truth)
        .filter(|(predicted, truth)| truth.is_some() && predicted == truth)
        .count();
    Ok(2.0 * right as f64 / (known + accepted) as f64)
}

/// `1 - sqrt(2 training / (testing + target))`, from the numbers of classes seen in training,
/// seen in testing, and to be recognised. A closed problem has openness 0.
///
/// This is equation 4.15 of Ranya Almohsen, "Learning Representations for Novelty and Anomaly
/// Detection".
///
/// # Errors
/// A count is zero, or `training` is so large that the openness would be negative.
pub fn openness(training: usize, testing: usize, target: usize) -> Result<f64> {
    let [training, testing, target] = [training, testing, target].map(|count| count as f64);
    require(
        testing >= 1.0,
        "the number of testing classes",
        testing,
        "at least 1",
    )?;
    require(
        target >= 1.0,
        "the number of target classes",
        target,
        "at least 1",
    )?;
    let mean = testing.midpoint(target);
    require(
        (1.0..=mean).contains(&training),
        "the number of training classes",
        training,
        "from 1 to the mean of the testing and target counts",
    )?;
    Ok(1.0 - (training / mean).sqrt())
}
