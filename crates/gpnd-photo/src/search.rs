//! A [`MemoryBank`]'s search among its points, in candle's operations, for a GPU.

use crate::points::squared_length;
use crate::{MemoryBank, Result};
use candle_core::{Device, Tensor};
use gpnd_kernels::to_device;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The most pairs of a query and a point that are compared at once: 64 MB.
const MOST_PAIRS: usize = 1 << 24;
/// The most queries in those, each of which also takes a copy of its neighbours.
const MOST_QUERIES: usize = 2048;

/// At least one point, on a device.
#[derive(Clone, Debug)]
pub(crate) struct TensorPoints {
    rows: Tensor,
    /// `-|p|^2 / 2` for each point `p`.
    bias: Tensor,
}

impl TensorPoints {
    pub fn new(rows: &[f32], dim: usize, device: &Device) -> Result<Self> {
        let bias = rows.chunks(dim).map(|row| -0.5 * squared_length(row));
        Ok(Self {
            bias: to_device(&Tensor::from_iter(bias, &Device::Cpu)?, device)?,
            rows: to_device(&Tensor::from_slice(rows, ((), dim), &Device::Cpu)?, device)?,
        })
    }

    pub fn device(&self) -> &Device {
        self.rows.device()
    }

    /// Each query's squared distance from the weighted mean of so many of its `neighbours`.
    pub fn squared_residuals(&self, queries: &[f32], neighbours: usize) -> Result<Vec<f32>> {
        let ((count, dim), mut squares) = (self.rows.dims2()?, Vec::new());
        let _alone = take_turn(self.device());
        for block in queries.chunks((MOST_PAIRS / count).clamp(1, MOST_QUERIES) * dim) {
            let block = Tensor::from_slice(block, ((), dim), self.device())?;
            let residuals = (&block - self.means(&block, neighbours.min(count))?)?;
            squares.extend(residuals.sqr()?.sum(1)?.to_vec1::<f32>()?);
        }
        Ok(squares)
    }

    fn means(&self, queries: &Tensor, neighbours: usize) -> candle_core::Result<Tensor> {
        let (count, dim) = queries.dims2()?;
        let closeness = queries.matmul(&self.rows.t()?)?.broadcast_add(&self.bias)?;
        let taken = Tensor::full(f32::NEG_INFINITY, (count, 1), self.device())?;
        let (mut indices, mut values) = (Vec::new(), Vec::new());
        // Candle has no partial sort, and its whole one needs a row to fit in shared memory.
        for _ in 0..neighbours {
            let nearest = closeness.argmax_keepdim(1)?;
            values.push(closeness.gather(&nearest, 1)?);
            closeness.scatter_set(&nearest, &taken, 1)?;
            indices.push(nearest);
        }
        let margins = Tensor::cat(&values, 1)?.broadcast_sub(&values[neighbours - 1])?;
        let weights = (margins + f64::from(MemoryBank::LEAST_WEIGHT))?;
        let shares = weights.broadcast_div(&weights.sum_keepdim(1)?)?;
        let indices = Tensor::cat(&indices, 1)?.flatten_all()?;
        let rows = self.rows.index_select(&indices, 0)?;
        let rows = rows.reshape((count, neighbours, dim))?;
        rows.broadcast_mul(&shares.unsqueeze(2)?)?.sum(1)
    }
}

/// Threads use a GPU in turn. That bounds the memory, and candle has only one cuBLAS handle.
pub(crate) fn take_turn(device: &Device) -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    (!device.is_cpu()).then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner))
}
