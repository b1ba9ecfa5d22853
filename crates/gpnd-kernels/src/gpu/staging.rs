//! A fixed place on the device for a step's input, filled from page-locked memory.

use super::Gpu;
use crate::Result;
use candle_core::Tensor;
use candle_core::cuda::cudarc::driver::{CudaEvent, PinnedHostSlice, result};

pub(crate) struct Staging {
    gpu: Gpu,
    host: PinnedHostSlice<f32>,
    device: Tensor,
    /// Cudarc's own events do not record on such a device as `Device::new_cuda` gives.
    copied: CudaEvent,
    /// There each thread has a stream, so a step on another thread has to wait for this.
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
            copied: context.new_event(None)?,
            ended: context.new_event(None)?,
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
        self.gpu.stream.wait(&self.ended)?;
        // SAFETY: the target has `len` values, and the source is left alone until `copied`.
        unsafe {
            result::memcpy_htod_async(
                self.gpu.place(&target)?.start,
                values,
                self.gpu.stream.cu_stream(),
            )
        }?;
        self.copied.record(&self.gpu.stream)?;
        Ok(target)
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
