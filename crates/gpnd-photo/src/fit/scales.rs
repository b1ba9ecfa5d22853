//! The scales of a model's distances, from those of held-out photographs.

use crate::model::Distances;
use crate::{MemoryBank, PatchModel, PhotoModel};
use gpnd_density::{Rank, quantile_by};

// The least spreads. A few photographs, or those of one batch, may be more alike than later ones will be.
const PATCH_SPREAD: f64 = 0.04;
const LAYOUT_SPREAD: f64 = 0.05;
const COLOUR_SPREAD: f64 = 0.2;

/// `peaks` has the distance of each photograph's highest patch.
pub(super) fn set(model: &mut PhotoModel, held_out: &[&Distances], peaks: &[f64]) {
    let (Some(PatchModel::MemoryBank(patches)), Some(layout)) =
        (&mut model.patches, &mut model.layout)
    else {
        return;
    };
    let scale =
        |bank: &mut MemoryBank, least: f64, distance: &dyn Fn(&Distances) -> Option<f64>| {
            let distances: Vec<_> = held_out
                .iter()
                .filter_map(|found| distance(found))
                .collect();
            let [usual, high] = [0.5, 0.8].map(|share| quantile(&distances, share));
            (bank.usual, bank.spread) = (usual as f32, (high / usual).ln().max(least) as f32);
        };
    scale(patches, PATCH_SPREAD, &|found| found.patches);
    scale(&mut layout.density, LAYOUT_SPREAD, &|found| found.layout);
    for (area, bank) in model.colours.iter_mut().enumerate() {
        scale(bank, COLOUR_SPREAD, &|found| {
            found.colours.get(area).copied()
        });
    }
    model.heat_unit = quantile(peaks, 0.9);
}

fn quantile(distances: &[f64], share: f64) -> f64 {
    quantile_by(Rank::Covering, distances.iter().copied(), share).max(PhotoModel::LEAST_DISTANCE)
}
