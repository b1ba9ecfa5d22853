//! The types of a build without the `cuda` feature, none of which can have a value.

use super::{Arg, Blocks};
use crate::{Error, Result};
use candle_core::{DType, Device, Shape, Tensor};

#[derive(Clone)]
pub(crate) struct Gpu(Never);
#[derive(Clone)]
enum Never {}
pub(crate) enum Graph {}
pub(crate) enum Staging {}

impl Gpu {
    pub(crate) fn open(_: usize) -> Result<Device> {
        Err(Error::NoCudaFeature)
    }

    pub(crate) fn on(device: &Device) -> Result<Option<Self>> {
        if device.is_cpu() {
            Ok(None)
        } else {
            Err(Error::NoCudaFeature)
        }
    }

    pub(crate) fn multiprocessors(&self) -> Result<usize> {
        match self.0 {}
    }

    pub(crate) fn allocate(&self, _: Shape, _: DType) -> Result<Tensor> {
        match self.0 {}
    }

    pub(crate) fn upload(&self, _: &Tensor) -> Result<Tensor> {
        match self.0 {}
    }

    pub(crate) fn launch(&self, _: &str, _: Blocks, _: &[Arg]) -> Result<()> {
        match self.0 {}
    }
}

impl Graph {
    pub(crate) fn record<T>(gpu: &Gpu, _: impl FnOnce() -> T) -> (T, Result<Option<Self>>) {
        match gpu.0 {}
    }

    pub(crate) fn launch(&self) -> Result<()> {
        match *self {}
    }
}

impl Staging {
    pub(crate) fn new(gpu: &Gpu, _: usize) -> Result<Self> {
        match gpu.0 {}
    }

    pub(crate) fn capacity(&self) -> usize {
        match *self {}
    }

    pub(crate) fn send(&mut self, _: usize, _: impl FnOnce(&mut [f32])) -> Result<Tensor> {
        match *self {}
    }

    pub(crate) fn fetch(&self, _: &Tensor) -> Result<Vec<f32>> {
        match *self {}
    }

    pub(crate) fn mark_end(&self) -> Result<()> {
        match *self {}
    }

    pub(crate) fn wait(&self) -> Result<()> {
        match *self {}
    }
}
