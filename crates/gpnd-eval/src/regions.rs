//! The defects in many images.

use crate::Result;
use crate::heat_maps::{check_has_heat, group_len};
use gpnd_core::data::Dataset;
use gpnd_core::density::Region;
use gpnd_core::{Detector, Explanation};
use serde::Serialize;

/// A region of the sample with this id.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Defect {
    /// The sample's [id](Dataset::id).
    pub id: String,
    /// Where it is, in the sample's own pixels.
    #[serde(flatten)]
    pub region: Region,
}

/// The [regions](gpnd_core::Explanation::regions) of the samples at `indices`, in bounded memory.
///
/// # Errors
/// If the detector gives no heat, or a sample cannot be read.
pub fn defects(detector: &Detector, samples: &Dataset, indices: &[usize]) -> Result<Vec<Defect>> {
    let mut defects = Vec::new();
    for (&index, explanation) in indices
        .iter()
        .zip(explain_images(detector, samples, indices)?)
    {
        defects.extend(explanation?.regions.into_iter().map(|region| Defect {
            id: samples.id(index),
            region,
        }));
    }
    Ok(defects)
}

/// The explanations of the images at `indices`, in order and in bounded memory. Stop at an error,
/// which stands for several images.
///
/// # Errors
/// If the detector gives no heat.
pub fn explain_images(
    detector: &Detector,
    samples: &Dataset,
    indices: &[usize],
) -> Result<impl Iterator<Item = Result<Explanation>>> {
    check_has_heat(detector)?;
    let explain = |indices| Ok(detector.explain(&samples.select(indices)?)?);
    let groups = indices.chunks(group_len(detector)).map(explain);
    Ok(groups.flat_map(|group| match group {
        Ok(explanations) => explanations.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}
