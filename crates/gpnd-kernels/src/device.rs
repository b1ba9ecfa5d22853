//! Choosing a device, and moving tensors to it.

use crate::gpu::Gpu;
use crate::{Error, Result};
use candle_core::{DType, Device, Shape, Tensor};

/// Opens the device called `cpu`, `cuda` or `cuda:N`. It never gives another in its place.
///
/// Unlike those of candle's `Device::new_cuda`, its tensors can be dropped on any thread. The
/// process keeps up to a quarter of a GPU's memory for reuse. Each call gives a queue of its own, so
/// move tensors between two of them with [`to_device`], which waits.
///
/// # Errors
/// If the name is none of these, the build lacks the `cuda` feature, or there is no such GPU with
/// compute capability 8.0 or more.
pub fn open_device(name: &str) -> Result<Device> {
    match (name, name.strip_prefix("cuda:").map(str::parse)) {
        ("cpu", _) => Ok(Device::Cpu),
        ("cuda", _) => Gpu::open(0),
        (_, Some(Ok(ordinal))) => Gpu::open(ordinal),
        _ => Err(Error::UnknownDevice(name.to_owned())),
    }
}

/// The tensor on `device`, outside candle's graph. Any thread may use the result at once.
///
/// # Errors
/// [`Error::OutOfGpuMemory`] if it does not fit.
pub fn to_device(tensor: &Tensor, device: &Device) -> Result<Tensor> {
    if tensor.device().same_device(device) {
        return Ok(tensor.detach());
    }
    let host = tensor.detach().to_device(&Device::Cpu)?;
    Gpu::on(device)?.map_or(Ok(host.clone()), |gpu| gpu.upload(&host))
}

pub(crate) fn zeros(shape: impl Into<Shape>, device: &Device) -> Result<Tensor> {
    match Gpu::on(device)? {
        Some(gpu) => gpu.zeros(shape),
        None => Ok(Tensor::zeros(shape, DType::F32, device)?),
    }
}

/// The GPU that all of these `f32` tensors are on, or `None` if they are on the CPU.
pub(crate) fn gpu_of<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Result<Option<Gpu>> {
    let mut device: Option<&Device> = None;
    for tensor in tensors {
        if tensor.dtype() != DType::F32
            || !device
                .get_or_insert(tensor.device())
                .same_device(tensor.device())
        {
            return Err(Error::UnsupportedTensor);
        }
    }
    device.map_or(Ok(None), Gpu::on)
}
