//! The codes and residual lengths that a likelihood is fitted to.

use crate::Result;
use candle_core::Tensor;
use gpnd_kernels::ops;
use gpnd_manifold::{Autoencoder, Manifold, Samples};

/// Larger sets are thinned evenly, since training refits the likelihood several times.
const MAX_SAMPLES: usize = 4096;
const BATCH: usize = 256;

#[derive(Default)]
pub(crate) struct Projected {
    /// Row by row.
    pub codes: Vec<f64>,
    /// The residuals' lengths.
    pub radii: Vec<f64>,
    pub sample_size: usize,
}

impl Projected {
    pub(crate) fn by_autoencoder(autoencoder: &Autoencoder, samples: &dyn Samples) -> Result<Self> {
        Self::in_batches(samples.count(), |indices| {
            let batch = samples.gather(indices, autoencoder.input(), autoencoder.device())?;
            let [codes, nearest] = autoencoder.project(&batch)?;
            Ok([batch, codes, nearest])
        })
    }

    pub(crate) fn by_manifold(manifold: &impl Manifold, samples: &Tensor) -> Result<Self> {
        let samples = samples.detach().contiguous()?;
        Self::in_batches(samples.dim(0)?, |indices| {
            let indices = Tensor::from_iter(indices.iter().map(|&i| i as i64), samples.device())?;
            let batch = samples.index_select(&indices, 0)?;
            let codes = manifold.encode(&batch)?;
            let nearest = manifold.decode(&codes)?;
            Ok([batch, codes, nearest])
        })
    }

    /// `project` gives the samples at some indices, their codes and their projections.
    fn in_batches(count: usize, project: impl Fn(&[usize]) -> Result<[Tensor; 3]>) -> Result<Self> {
        let indices = Vec::from_iter((0..count).step_by(count.div_ceil(MAX_SAMPLES).max(1)));
        let mut all = Self::default();
        for indices in indices.chunks(BATCH) {
            let [batch, codes, nearest] = project(indices)?;
            let codes = codes.flatten_all()?.to_vec1::<f32>()?;
            let squares = ops::squared_distances(&batch, &nearest)?.to_vec1::<f32>()?;
            all.codes.extend(codes.into_iter().map(f64::from));
            all.radii
                .extend(squares.into_iter().map(|square| f64::from(square).sqrt()));
            all.sample_size = batch.elem_count() / indices.len();
        }
        Ok(all)
    }
}
