//! The defects in many images.

use crate::Result;
use crate::heat_maps::{check_has_heat, group_len};
use gpnd_core::Detector;
use gpnd_core::data::Dataset;
use gpnd_core::density::Region;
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
    check_has_heat(detector)?;
    let mut defects = Vec::new();
    for indices in indices.chunks(group_len(detector)) {
        let explanations = detector.explain(&samples.select(indices)?)?;
        for (&index, explanation) in indices.iter().zip(explanations) {
            defects.extend(explanation.regions.into_iter().map(|region| Defect {
                id: samples.id(index),
                region,
            }));
        }
    }
    Ok(defects)
}
