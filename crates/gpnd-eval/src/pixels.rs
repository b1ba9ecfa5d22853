//! How well heat maps find the defective pixels.

use crate::heat_maps::{check_has_heat, group_len};
use crate::{Error, Result};
use gpnd_core::Detector;
use gpnd_core::data::{Dataset, Masks, Shape};
use gpnd_core::metrics::PixelRanking;
use gpnd_core::photo::ScoreMap;

/// The heat of all pixels of the samples at `indices`, normal samples included, for AUROC and AUPRO. Each
/// heat map is brought to its mask's size. Memory does not grow with the number of samples.
///
/// # Errors
/// If the detector takes vectors, or a sample or a mask cannot be read.
pub fn pixel_ranking(
    detector: &Detector,
    samples: &Dataset,
    indices: &[usize],
    masks: &Masks,
) -> Result<PixelRanking> {
    check_has_heat(detector)?;
    let Shape::Image { height, width, .. } = detector.input_shape() else {
        return Err(Error::NotImages);
    };
    let mut pixels = PixelRanking::default();
    for indices in indices.chunks(group_len(detector)) {
        let explanations = detector.explain(&samples.select(indices)?)?;
        for (&index, explanation) in indices.iter().zip(explanations) {
            let mask = masks.read(index)?;
            let heat = ScoreMap::new(explanation.heat, height, width)
                .and_then(|heat| heat.resized(mask.height, mask.width))
                .map_err(gpnd_core::Error::from)?;
            pixels.add(heat.values(), &mask.is_defective)?;
            let marks = mask.is_defective.into_iter().map(f32::from).collect();
            let marks = ScoreMap::new(marks, mask.height, mask.width);
            for defect in marks.map_err(gpnd_core::Error::from)?.segments(0.0) {
                pixels.add_region(&Vec::from_iter(defect.iter().map(|&at| heat.values()[at])));
            }
        }
    }
    Ok(pixels)
}
