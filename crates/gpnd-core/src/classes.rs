//! The classes of a method that learns from labels.

use crate::{Error, Method, Result};
use gpnd_data::Dataset;

/// The fewest samples of a class in the data, and in the part of it that trains.
const LEAST_SAMPLES: usize = 10;
const LEAST_TRAINING_SAMPLES: usize = 2;

/// The names of the classes of `normal`, or none if the method uses no labels.
pub(crate) fn names(method: Method, normal: &Dataset) -> Result<Vec<String>> {
    if !method.uses_labels() {
        return Ok(Vec::new());
    }
    let classes = normal.labels().map_or(&[][..], |labels| labels.classes());
    if classes.len() < 2 {
        return Err(Error::LabelsNeeded {
            method,
            origin: normal.origin().to_owned(),
            found: classes.len(),
        });
    }
    of_samples(normal, classes, LEAST_SAMPLES, "").map(|_| classes.to_vec())
}

/// Each training sample's position in `names`.
pub(crate) fn of_training_samples(training: &Dataset, names: &[String]) -> Result<Vec<usize>> {
    of_samples(training, names, LEAST_TRAINING_SAMPLES, " left to train on")
}

fn of_samples(
    samples: &Dataset,
    names: &[String],
    needed: usize,
    part: &'static str,
) -> Result<Vec<usize>> {
    let Some(labels) = samples.labels().filter(|_| !names.is_empty()) else {
        return Ok(Vec::new());
    };
    // This refuses blank labels.
    labels.is_in(&[] as &[&str])?;
    // A selection keeps its classes in order, but only those that it has.
    let mut position = 0..names.len();
    let positions: Vec<usize> = labels
        .classes()
        .iter()
        .filter_map(|class| position.find(|&at| names[at] == *class))
        .collect();
    let classes: Vec<usize> = (0..labels.len())
        .map(|index| positions[labels.class_index(index)])
        .collect();
    let mut counts = vec![0; names.len()];
    classes.iter().for_each(|&class| counts[class] += 1);
    match counts.iter().position(|&count| count < needed) {
        Some(at) => Err(Error::TooFewOfClass {
            class: names[at].clone(),
            origin: samples.origin().to_owned(),
            part,
            needed,
            found: counts[at],
        }),
        None => Ok(classes),
    }
}

/// Refuses calibration samples of other classes than `names`. Labels that have none of those names
/// are taken to mean something else, such as days.
pub(crate) fn check_known(normal: &Dataset, names: &[String]) -> Result<()> {
    let Some(labels) = normal.labels() else {
        return Ok(());
    };
    let shared: Vec<&String> = names
        .iter()
        .filter(|name| labels.is_in(&[name]).is_ok())
        .collect();
    if shared.is_empty() {
        return Ok(());
    }
    match labels.is_in(&shared)?.iter().position(|known| !known) {
        Some(index) => Err(Error::ForeignClass {
            origin: normal.origin().to_owned(),
            class: labels.get(index).to_owned(),
        }),
        None => Ok(()),
    }
}
