//! How brightly images are lit. A dimmer lamp hardly moves their scores, so drift is sought here too.

use crate::Result;
use crate::normal::Normal;
use gpnd_calibrate::Calibration;
use gpnd_data::{Preprocessing, Shape};
use rayon::prelude::*;

/// More images would cost a fit time, and hardly hasten an alert.
const MOST_IMAGES: usize = 300;
const LANES: usize = 16;

/// The mean of a preprocessed image's values, weighted by their fourth powers. So it is the level of
/// the highlights, which follows the lamp more than the part.
pub(crate) fn of_image(values: &[f32]) -> f64 {
    let (mut weighted, mut weights) = ([0.0f32; LANES], [0.0f32; LANES]);
    for chunk in values.chunks(LANES) {
        for ((weighted, weights), &value) in weighted.iter_mut().zip(&mut weights).zip(chunk) {
            let weight = (value * value) * (value * value);
            *weighted += weight * value;
            *weights += weight;
        }
    }
    let level = weighted.iter().sum::<f32>() / weights.iter().sum::<f32>();
    if level.is_finite() { level.into() } else { 0.0 }
}

/// The brightness of one image from each of some groups. Vectors have none. Nothing is learned from it, so
/// training images serve as well as any.
pub(crate) fn calibrate(
    preprocessing: &Preprocessing,
    normal: &Normal,
) -> Result<Option<Calibration>> {
    let shape @ Shape::Image { .. } = preprocessing.shape() else {
        return Ok(None);
    };
    let step = normal.groups.len().div_ceil(MOST_IMAGES).max(1);
    let groups = normal.groups.iter().step_by(step);
    let mut chosen = Vec::from_iter(groups.map(|group| group[group.len() / 2]));
    chosen.sort_unstable();
    let images = normal.samples().select(&chosen)?;
    let (reader, mut levels) = (preprocessing.reader(&images)?, Vec::new());
    for batch in images.batches(MOST_IMAGES) {
        let batch = batch?;
        levels.par_extend((0..batch.len()).into_par_iter().filter_map(|index| {
            let mut values = vec![0.0; shape.len()];
            reader.read(&batch, index, &mut values).ok()?;
            Some(of_image(&values))
        }));
    }
    Ok(Calibration::new(levels).ok())
}
