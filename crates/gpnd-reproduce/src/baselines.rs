//! Two scores that need no training, on the same preprocessed values as a detector's.

use crate::Result;
use gpnd_core::candle::{DType, Device, Tensor};
use gpnd_core::data::{Dataset, ImageSize, Preprocessing, TrainingSet};
use gpnd_core::density::Svd;
use std::sync::{Mutex, PoisonError};

const COMPONENTS: usize = 32;
const POWER_ITERATIONS: usize = 12;
/// Distances that are held at once.
const DISTANCES: usize = 1 << 25;

pub(crate) fn scores(
    baseline: fn(&[Tensor; 2]) -> Result<Vec<f64>>,
    [training, test]: [&Dataset; 2],
    device: &Device,
) -> Result<Vec<f64>> {
    // Candle has one cuBLAS handle for a device, whose workspace two jobs' streams would share.
    static TURN: Mutex<()> = Mutex::new(());
    let _alone = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    baseline(&matrices(training, test, device)?)
}

/// The training and the test samples as rows, less the training samples' mean.
fn matrices(training: &Dataset, test: &Dataset, device: &Device) -> Result<[Tensor; 2]> {
    let preprocessing = Preprocessing::fit(training, ImageSize::AtMost(64))?;
    let load = |samples: &Dataset| -> Result<Tensor> {
        let loaded = TrainingSet::load(samples, &preprocessing)?;
        let size = preprocessing.shape().len();
        let mut values = vec![0.0; loaded.len() * size];
        for (index, row) in values.chunks_mut(size).enumerate() {
            loaded.copy(index, row);
        }
        Ok(Tensor::from_vec(values, (loaded.len(), size), device)?)
    };
    let (training, test) = (load(training)?, load(test)?);
    let mean = (Tensor::ones((1, training.dim(0)?), DType::F32, device)?.matmul(&training)?
        / training.dim(0)? as f64)?;
    Ok([training.broadcast_sub(&mean)?, test.broadcast_sub(&mean)?])
}

/// The squared distance to the nearest training sample.
pub(crate) fn nearest_neighbour([training, test]: &[Tensor; 2]) -> Result<Vec<f64>> {
    let lengths = squared_lengths(training)?.unsqueeze(0)?;
    let step = (DISTANCES / training.dim(0)?).max(1);
    let mut scores = Vec::new();
    for first in (0..test.dim(0)?).step_by(step) {
        let rows = test.narrow(0, first, step.min(test.dim(0)? - first))?;
        let products = (&rows * 2.0)?.matmul(&training.t()?)?;
        let nearest = lengths.broadcast_sub(&products)?.min(1)?;
        scores.extend(wide(&(nearest + squared_lengths(&rows)?)?)?);
    }
    Ok(scores)
}

/// The squared distance to the space of the 32 principal components, or of half the dimensions.
pub(crate) fn principal_residual([training, test]: &[Tensor; 2]) -> Result<Vec<f64>> {
    let (count, size) = training.dims2()?;
    let kept = COMPONENTS.min(size.div_ceil(2)).min(count);
    // Subspace iteration from evenly spaced samples. Spare directions make it converge sooner.
    let spanned = (2 * kept).min(size).min(count);
    let starts = (0..spanned).map(|index| (index * count / spanned) as u32);
    let mut basis = training.index_select(&Tensor::from_iter(starts, training.device())?, 0)?;
    for _ in 0..POWER_ITERATIONS {
        let turned = basis.matmul(&training.t()?)?.matmul(training)?;
        let svd = Svd::of(&wide(&turned)?, size).map_err(gpnd_core::Error::from)?;
        let directions = svd.right.into_iter().map(|value| value as f32);
        basis = Tensor::from_iter(directions, training.device())?.reshape((spanned, size))?;
    }
    let basis = basis.narrow(0, 0, kept)?;
    let projections = test.matmul(&basis.t()?)?.matmul(&basis)?;
    wide(&squared_lengths(&(test - projections)?)?)
}

fn squared_lengths(rows: &Tensor) -> Result<Tensor> {
    Ok(rows.sqr()?.sum(1)?)
}

pub(crate) fn wide(values: &Tensor) -> Result<Vec<f64>> {
    let values = values.flatten_all()?.to_vec1::<f32>()?;
    Ok(values.into_iter().map(f64::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_off_a_plane_score_their_squared_distances() -> Result<()> {
        let plane = (0..200).flat_map(|i| [(i % 20) as f32, (i / 20) as f32, 0.0, 0.0]);
        let rows = [
            Tensor::from_iter(plane, &Device::Cpu)?.reshape((200, 4))?,
            Tensor::new(
                &[[3.25f32, 4.0, 0.0, 2.0], [30.0, 9.0, 0.0, 0.0]],
                &Device::Cpu,
            )?,
        ];
        let found = [nearest_neighbour(&rows)?, principal_residual(&rows)?].concat();
        for (found, expected) in found.into_iter().zip([4.0625, 121.0, 4.0, 0.0]) {
            assert!((found - expected).abs() < 1e-3, "{found} is not {expected}");
        }
        Ok(())
    }
}
