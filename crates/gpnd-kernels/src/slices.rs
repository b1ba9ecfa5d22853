//! Between candle tensors and the slices that the CPU kernels take.

use crate::{Error, Result};
use candle_core::{
    CpuStorage, CustomOp3, DType, Device, InplaceOp1, Layout, Shape, Storage, Tensor,
};
use std::cell::Cell;
use std::sync::Mutex;

pub(crate) fn is_cpu_f32(tensor: &Tensor) -> bool {
    tensor.device().is_cpu() && tensor.dtype() == DType::F32
}

/// Lends a tensor's values in row-major order.
pub(crate) fn read<R>(tensor: &Tensor, reader: impl FnOnce(&[f32]) -> R) -> Result<R> {
    let tensor = tensor.detach().contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    match &*storage {
        Storage::Cpu(CpuStorage::F32(values)) => Ok(reader(
            &values[layout.start_offset()..][..tensor.elem_count()],
        )),
        _ => Err(Error::NotCpuF32),
    }
}

/// Changes a contiguous tensor's values in place.
pub(crate) fn write(tensor: &Tensor, writer: impl FnOnce(&mut [f32])) -> Result<()> {
    struct Write<F>(Cell<Option<F>>);

    impl<F: FnOnce(&mut [f32])> InplaceOp1 for Write<F> {
        fn name(&self) -> &'static str {
            "gpnd-write"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> candle_core::Result<()> {
            match (storage, layout.contiguous_offsets(), self.0.take()) {
                (CpuStorage::F32(values), Some((start, end)), Some(writer)) => {
                    writer(&mut values[start..end]);
                    Ok(())
                }
                _ => Err(Error::NotCpuF32.into()),
            }
        }
    }

    Ok(tensor.inplace_op1(&Write(Cell::new(Some(writer))))?)
}

pub(crate) fn tensor(values: Vec<f32>, dims: &[usize]) -> Result<Tensor> {
    Ok(Tensor::from_vec(values, dims, &Device::Cpu)?)
}

/// The gradients of an operation's three inputs.
pub(crate) type InputGradients = [Option<Tensor>; 3];

/// Enters `values`, computed from `inputs`, in candle's graph. `backward` receives the inputs and
/// the result's gradient, and must return a gradient for each input that is tracked.
///
/// Candle would run the computation while it holds its inputs' locks and would keep nothing of it
/// but the result. This way `backward` can own whatever the forward pass saved.
pub(crate) fn record<F>(
    inputs: [&Tensor; 3],
    values: Vec<f32>,
    dims: &[usize],
    backward: F,
) -> Result<Tensor>
where
    F: Fn([&Tensor; 3], &Tensor) -> Result<InputGradients> + Send + Sync + 'static,
{
    struct Recorded<F> {
        values: Mutex<Vec<f32>>,
        shape: Shape,
        backward: F,
    }

    impl<F: Fn([&Tensor; 3], &Tensor) -> Result<InputGradients>> CustomOp3 for Recorded<F> {
        fn name(&self) -> &'static str {
            "gpnd-kernel"
        }

        fn cpu_fwd(
            &self,
            _: &CpuStorage,
            _: &Layout,
            _: &CpuStorage,
            _: &Layout,
            _: &CpuStorage,
            _: &Layout,
        ) -> candle_core::Result<(CpuStorage, Shape)> {
            let mut values = self
                .values
                .lock()
                .unwrap_or_else(std::sync::PoisonError::into_inner);
            Ok((
                CpuStorage::F32(std::mem::take(&mut values)),
                self.shape.clone(),
            ))
        }

        fn bwd(
            &self,
            first: &Tensor,
            second: &Tensor,
            third: &Tensor,
            _: &Tensor,
            gradient: &Tensor,
        ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
            Ok((self.backward)([first, second, third], gradient)?.into())
        }
    }

    let recorded = Recorded {
        values: Mutex::new(values),
        shape: dims.into(),
        backward,
    };
    Ok(inputs[0].apply_op3(inputs[1], inputs[2], recorded)?)
}
