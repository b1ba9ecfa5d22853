//! Measures samples with the user's own candle networks.

use super::measure_projection;
use crate::{Error, Manifold, Result};
use candle_core::{DType, Device, Tensor};
use gpnd_density::{Measurement, Wanted};
use gpnd_kernels::density::Latent;
use gpnd_kernels::{Grid, ops};
use std::fmt;
use std::sync::Arc;

pub(super) const BATCH_SIZE: usize = 256;

/// A [`Manifold`] with the shape of its samples. [`Networks::own`](super::Networks::own) makes one.
#[derive(Clone)]
pub struct OwnNetworks {
    pub(super) networks: Arc<dyn Manifold + Send + Sync>,
    pub(super) input: Grid,
    pub(super) device: Device,
}

impl OwnNetworks {
    pub(super) fn measure<T, E>(
        &self,
        wanted: (Wanted, Option<&Latent>),
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<(), E>,
        convert: impl Fn(Measurement) -> T,
    ) -> Result<Vec<Result<T, E>>> {
        let (size, mut all) = (self.input.size(), Vec::with_capacity(count));
        for first in (0..count).step_by(BATCH_SIZE) {
            let mut samples = vec![0.0; BATCH_SIZE.min(count - first) * size];
            let loads = (first..).zip(samples.chunks_mut(size));
            let loads = Vec::from_iter(loads.map(|(index, sample)| load(index, sample)));
            let measurements = loads.into_iter().zip(self.measure_batch(&samples, wanted)?);
            all.extend(measurements.map(|(loaded, it)| loaded.map(|()| convert(it))));
        }
        Ok(all)
    }

    fn measure_batch(
        &self,
        samples: &[f32],
        wanted: (Wanted, Option<&Latent>),
    ) -> Result<Vec<Measurement>> {
        let (size, count) = (self.input.size(), samples.len() / self.input.size());
        let batch = match self.input.pixels() {
            1 => Tensor::from_slice(samples, (count, size), &self.device)?,
            _ => Tensor::from_slice(samples, &self.input.batch(count), &self.device)?,
        };
        let codes = self.networks.encode(&batch)?;
        let decoded = self.networks.decode(&codes)?;
        if decoded.dims() != batch.dims()
            || !matches!(codes.dims(), &[rows, latent] if rows == count && latent > 0)
        {
            return Err(Error::Mismatched(
                "the encoder must give (N, latent) codes, and the decoder the samples' shape",
            ));
        }
        let rows = |values: &Tensor| {
            values
                .flatten_from(1)?
                .to_dtype(DType::F32)?
                .to_vec2::<f32>()
        };
        let projections = rows(&codes)?.into_iter().zip(rows(&decoded)?);
        let second_codes = wanted
            .0
            .angle
            .then(|| rows(&self.networks.encode(&decoded)?));
        let second_codes = second_codes.transpose()?;
        let measurements = projections.zip(samples.chunks(size)).enumerate();
        Ok(Vec::from_iter(measurements.map(
            |(row, ((code, reconstruction), sample))| Measurement {
                angle: (second_codes.as_ref()).map_or(0.0, |all| ops::angle(&code, &all[row])),
                ..measure_projection([sample, &code, &reconstruction], self.input, wanted)
            },
        )))
    }
}

impl fmt::Debug for OwnNetworks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnNetworks")
            .field("input", &self.input)
            .finish_non_exhaustive()
    }
}
