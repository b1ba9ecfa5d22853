//! A step's copies: its input, from page-locked memory to a fixed place, and its results back.

use super::Gpu;
use crate::Result;
use candle_core::Tensor;
use candle_core::cuda::cudarc::driver::{CudaEvent, CudaStream, PinnedHostSlice, result};
use std::sync::Arc;

pub(crate) struct Staging {
    gpu: Gpu,
    host: PinnedHostSlice<f32>,
    device: Tensor,
    /// For the copies alone, so that they run beside other steps' kernels.
    stream: Arc<CudaStream>,
    copied: CudaEvent,
    /// The end of the latest work on `device`.
    ended: CudaEvent,
}

impl Staging {
    pub(crate) fn new(gpu: &Gpu, capacity: usize) -> Result<Self> {
        let context = gpu.stream.context();
        let device = gpu.empty(capacity)?;
        // SAFETY: every value is written before the slice is first lent.
        let host = unsafe {
            let mut host = context.alloc_pinned_with_flags::<f32>(capacity, 0)?;
            host.as_mut_ptr()?.write_bytes(0, capacity);
            host
        };
        Ok(Self {
            gpu: gpu.clone(),
            host,
            device,
            stream: context.new_stream()?,
            copied: context.new_event(None)?,
            ended: gpu.stream.record_event(None)?,
        })
    }

    pub(crate) fn capacity(&self) -> usize {
        self.host.len()
    }

    /// Lets `fill` write `len` values, and queues their copy behind the previous step.
    pub(crate) fn send(&mut self, len: usize, fill: impl FnOnce(&mut [f32])) -> Result<Tensor> {
        self.copied.synchronize()?;
        let (values, target) = (
            &mut self.host.as_mut_slice()?[..len],
            self.device.narrow(0, 0, len)?,
        );
        fill(values);
        self.stream.wait(&self.ended)?;
        // SAFETY: the target has `len` values, and the source is left alone until `copied`.
        unsafe {
            result::memcpy_htod_async(
                self.gpu.place(&target)?.start,
                values,
                self.stream.cu_stream(),
            )
        }?;
        self.copied.record(&self.stream)?;
        self.gpu.stream.wait(&self.copied)?;
        Ok(target)
    }

    /// The values of an `f32` result of the latest step. It waits for no later work.
    pub(crate) fn fetch(&self, source: &Tensor) -> Result<Vec<f32>> {
        let (start, mut values) = (
            self.gpu.place(source)?.start,
            vec![0.0; source.elem_count()],
        );
        self.wait()?;
        // SAFETY: the source has as many values, and both outlive the copy.
        unsafe { result::memcpy_dtoh_async(&mut values, start, self.stream.cu_stream()) }?;
        self.stream.synchronize()?;
        Ok(values)
    }

    pub(crate) fn mark_end(&self) -> Result<()> {
        Ok(self.ended.record(&self.gpu.stream)?)
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.copied.synchronize()?;
        Ok(self.ended.synchronize()?)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The memory must outlive the copy. A failure has been reported by then, or never matters.
        let _ = self.wait();
    }
}
