//! The CUDA side. Only `driver` and `graph` need the `cuda` feature: without it no [`Gpu`] can
//! exist, and the code that would launch kernels is still type-checked.

pub(crate) mod conv;
pub(crate) mod norm;
#[cfg(test)]
mod tests;
pub(crate) mod tiles;

#[cfg(not(feature = "cuda"))]
mod absent;
#[cfg(feature = "cuda")]
mod driver;
#[cfg(feature = "cuda")]
mod graph;
#[cfg(feature = "cuda")]
mod staging;

#[cfg(not(feature = "cuda"))]
pub(crate) use absent::{Gpu, Graph, Staging};
#[cfg(feature = "cuda")]
pub(crate) use {driver::Gpu, graph::Graph, staging::Staging};

use crate::Result;
use candle_core::{DType, Shape, Tensor};

/// Threads in a block, unless a kernel says otherwise.
pub(crate) const THREADS: usize = 256;

/// One argument of a kernel. Whether a tensor is written decides what may run beside the kernel.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) enum Arg<'a> {
    In(&'a Tensor),
    /// Written, and perhaps read.
    Out(&'a Tensor),
    Null,
    Int(usize),
    Signed(i32),
    Float(f32),
    Double(f64),
    /// A C structure with these fields.
    Fields(&'a [Arg<'a>]),
}

impl<'a> Arg<'a> {
    pub(crate) fn maybe_in(tensor: Option<&'a Tensor>) -> Self {
        tensor.map_or(Self::Null, Self::In)
    }

    pub(crate) fn maybe_out(tensor: Option<&'a Tensor>) -> Self {
        tensor.map_or(Self::Null, Self::Out)
    }
}

/// The shape of a launch.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) struct Blocks {
    pub grid: [usize; 3],
    pub threads: usize,
}

impl Blocks {
    pub(crate) fn for_values(count: usize) -> Self {
        Self::for_rows(count.div_ceil(THREADS))
    }

    pub(crate) fn for_rows(rows: usize) -> Self {
        Self {
            grid: [rows, 1, 1],
            threads: THREADS,
        }
    }
}

impl Gpu {
    /// An `f32` tensor that a kernel must fill.
    pub(crate) fn empty(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        self.allocate(shape.into(), DType::F32)
    }

    pub(crate) fn zeros(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        let zeros = self.empty(shape)?;
        let count = zeros.elem_count();
        self.launch(
            "clear",
            Blocks::for_values(count),
            &[Arg::Out(&zeros), Arg::Int(count)],
        )?;
        Ok(zeros)
    }

    /// Copies `source`, of any type, to the start of `target`.
    pub(crate) fn copy(&self, source: &Tensor, target: &Tensor) -> Result<()> {
        let count = words(source).min(words(target));
        self.launch(
            "copy_words",
            Blocks::for_values(count),
            &[Arg::In(source), Arg::Out(target), Arg::Int(count)],
        )
    }

    /// Transposes each `rows` x `columns` matrix of `source`.
    pub(crate) fn transpose(
        &self,
        source: &Tensor,
        [rows, columns]: [usize; 2],
        dims: &[usize],
    ) -> Result<Tensor> {
        let target = self.empty(dims)?;
        let tiles =
            source.elem_count() / (rows * columns) * rows.div_ceil(32) * columns.div_ceil(32);
        let args = [
            Arg::In(source),
            Arg::Int(rows),
            Arg::Int(columns),
            Arg::Out(&target),
        ];
        self.launch("transpose", Blocks::for_rows(tiles), &args)?;
        Ok(target)
    }
}

/// A tensor's size in units of four bytes.
pub(crate) fn words(tensor: &Tensor) -> usize {
    tensor.elem_count() * tensor.dtype().size_in_bytes() / 4
}
