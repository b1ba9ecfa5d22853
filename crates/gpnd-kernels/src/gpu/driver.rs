//! Memory and launches, through cudarc.

use super::{Arg, Blocks, graph};
use crate::{Error, Result, slices};
use candle_core::cuda::cudarc::driver::sys::{
    CUdevice_attribute as Attribute, CUfunction, CUmemPool_attribute, CUresult,
};
use candle_core::cuda::cudarc::driver::{
    CudaModule, CudaSlice, CudaStream, DevicePtr, DeviceRepr, DriverError, ValidAsZeroBits, result,
};
use candle_core::cuda::cudarc::nvrtc::Ptx;
use candle_core::cuda::{CudaStorage, CudaStorageSlice};
use candle_core::op::BackpropOp;
use candle_core::{CudaDevice, DType, Device, Shape, Storage, Tensor, WithDType};
use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// Machine code for the usual cards, and PTX for the others.
const KERNELS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/all.fatbin"));

/// A CUDA device. Its work is queued on candle's stream, in order with candle's own.
#[derive(Clone)]
pub(crate) struct Gpu {
    device: CudaDevice,
    pub(super) stream: Arc<CudaStream>,
}

/// A kernel with its arguments.
pub(super) struct Launch {
    pub function: CUfunction,
    pub grid: [u32; 3],
    pub threads: u32,
    /// Each argument's bytes, aligned for any field.
    values: Vec<Vec<u64>>,
    pub accesses: Vec<Access>,
}

pub(super) struct Access {
    pub tensor: Tensor,
    pub bytes: Range<u64>,
    pub writes: bool,
}

impl Gpu {
    pub(crate) fn open(ordinal: usize) -> Result<Device> {
        let unusable = |reason: String| Error::NoGpu { ordinal, reason };
        result::init().map_err(|error| unusable(describe(error)))?;
        let found = result::device::get(ordinal.try_into().unwrap_or(i32::MAX))
            .map_err(|error| unusable(describe(error)))?;
        // SAFETY: the driver has just given this device.
        let major = unsafe {
            result::device::get_attribute(
                found,
                Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            )
        }?;
        if major < 8 {
            return Err(unusable(format!(
                "its compute capability is {major}, and 8 is needed"
            )));
        }
        // `new_cuda` takes each thread's default stream. Cudarc frees memory on that without binding
        // the context, which fails on a thread that has not used the GPU.
        let device =
            Device::new_cuda_with_stream(ordinal).map_err(|error| unusable(error.to_string()))?;
        let stream = device.as_cuda_device()?.cuda_stream();
        // Cudarc would wait for one event and record another at every use of a tensor.
        // SAFETY: the device's tensors are all used on this one stream, except by `Staging`, which
        // has events of its own.
        unsafe { stream.context().disable_event_tracking() };
        if stream.context().has_async_alloc() {
            // By default the pool gives back all free memory at every synchronisation.
            // SAFETY: the device has a pool, and the attribute has 64 bits.
            unsafe {
                let mut kept = result::device::total_mem(found)? as u64 / 4;
                result::mem_pool::set_attribute(
                    result::device::get_mem_pool(found)?,
                    CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                    (&raw mut kept).cast(),
                )?;
            }
        }
        Ok(device)
    }

    pub(crate) fn on(device: &Device) -> Result<Option<Self>> {
        match device {
            Device::Cpu => Ok(None),
            Device::Cuda(device) => Ok(Some(Self {
                device: device.clone(),
                stream: device.cuda_stream(),
            })),
            Device::Metal(_) => Err(Error::UnsupportedTensor),
        }
    }

    pub(crate) fn multiprocessors(&self) -> Result<usize> {
        Ok(self
            .stream
            .context()
            .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize)
    }

    /// An `f32` or `f64` tensor that a kernel must fill.
    pub(crate) fn allocate(&self, shape: Shape, dtype: DType) -> Result<Tensor> {
        fn memory<T: DeviceRepr + ValidAsZeroBits>(
            gpu: &Gpu,
            count: usize,
        ) -> Result<CudaSlice<T>> {
            Ok(match count {
                // The driver has no empty memory, and candle reads all that a tensor has.
                0 => gpu.stream.alloc_zeros(1)?,
                // SAFETY: any bits are a number, and the memory is the device's, which Rust never reads.
                _ => unsafe { gpu.stream.alloc(count) }?,
            })
        }
        let count = shape.elem_count();
        let slice = match dtype {
            DType::F64 => CudaStorageSlice::F64(memory(self, count)?),
            _ => CudaStorageSlice::F32(memory(self, count)?),
        };
        // The kernels index in 32 bits.
        narrow(count)?;
        Ok(self.wrap(slice, shape))
    }

    /// Copies a CPU tensor over, and waits, so that any thread may use the copy.
    pub(crate) fn upload(&self, tensor: &Tensor) -> Result<Tensor> {
        fn values<T: WithDType>(tensor: &Tensor) -> Result<Vec<T>> {
            Ok(tensor.flatten_all()?.to_vec1()?)
        }
        if tensor.elem_count() == 0 {
            return self.allocate(tensor.shape().clone(), tensor.dtype());
        }
        let slice = match tensor.dtype() {
            DType::F64 => CudaStorageSlice::F64(self.stream.clone_htod(&values(tensor)?)?),
            DType::U32 => CudaStorageSlice::U32(self.stream.clone_htod(&values(tensor)?)?),
            _ => CudaStorageSlice::F32(slices::read(tensor, |values| {
                self.stream.clone_htod(values)
            })??),
        };
        self.stream.synchronize()?;
        Ok(self.wrap(slice, tensor.shape().clone()))
    }

    fn wrap(&self, slice: CudaStorageSlice, shape: Shape) -> Tensor {
        let storage = CudaStorage {
            slice,
            device: self.device.clone(),
        };
        Tensor::from_storage(Storage::Cuda(storage), shape, BackpropOp::none(), false)
    }

    /// The caller has checked that each tensor is as large as the kernel will take it to be.
    pub(crate) fn launch(&self, kernel: &str, blocks: Blocks, args: &[Arg]) -> Result<()> {
        if blocks.grid.contains(&0) {
            return Ok(());
        }
        self.stream.context().bind_to_thread()?;
        let [x, y, z] = blocks.grid.map(narrow);
        let mut launch = Launch {
            function: self.function(kernel)?,
            grid: [x?, y?, z?],
            threads: narrow(blocks.threads)?,
            values: Vec::new(),
            accesses: Vec::new(),
        };
        for arg in args {
            let mut bytes = Vec::new();
            self.encode(arg, &mut bytes, &mut launch.accesses)?;
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            launch.values.push(
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(u64::from_ne_bytes)
                    .collect(),
            );
        }
        // SAFETY: the function is loaded, the arguments outlive the call, and the tensors are freed
        // in stream order. The emulated driver's tests check each caller's argument list.
        unsafe {
            result::launch_kernel(
                launch.function,
                launch.grid.into(),
                (launch.threads, 1, 1),
                0,
                self.stream.cu_stream(),
                &mut launch.pointers(),
            )?;
        }
        graph::note(launch);
        Ok(())
    }

    /// It stays valid, since each GPU's module is loaded once and kept. Candle's cache takes only PTX.
    fn function(&self, kernel: &str) -> Result<CUfunction> {
        static MODULES: Mutex<BTreeMap<usize, Arc<CudaModule>>> = Mutex::new(BTreeMap::new());
        let context = self.stream.context();
        let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
        let module = match modules.entry(context.ordinal()) {
            Entry::Occupied(loaded) => loaded.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(context.load_module(Ptx::from_binary(KERNELS.into()))?)
            }
        };
        Ok(module.load_function(kernel)?.cu_function())
    }

    fn encode(&self, arg: &Arg, bytes: &mut Vec<u8>, accesses: &mut Vec<Access>) -> Result<()> {
        let mut push = |field: &[u8]| {
            bytes.resize(bytes.len().next_multiple_of(field.len()), 0);
            bytes.extend(field);
        };
        match *arg {
            Arg::In(tensor) | Arg::Out(tensor) => {
                let writes = matches!(arg, Arg::Out(_));
                let tensor = if writes {
                    tensor.detach()
                } else {
                    tensor.detach().contiguous()?
                };
                let place = self.place(&tensor)?;
                push(&place.start.to_ne_bytes());
                accesses.push(Access {
                    tensor,
                    bytes: place,
                    writes,
                });
            }
            Arg::Null => push(&0u64.to_ne_bytes()),
            Arg::Int(value) => push(&narrow(value)?.to_ne_bytes()),
            Arg::Signed(value) => push(&value.to_ne_bytes()),
            Arg::Float(value) => push(&value.to_ne_bytes()),
            Arg::Double(value) => push(&value.to_ne_bytes()),
            Arg::Fields(fields) => fields
                .iter()
                .try_for_each(|field| self.encode(field, bytes, accesses))?,
        }
        Ok(())
    }

    /// The addresses of a contiguous tensor of this device.
    pub(super) fn place(&self, tensor: &Tensor) -> Result<Range<u64>> {
        let (storage, layout) = tensor.storage_and_layout();
        let (Storage::Cuda(storage), Some((start, end))) = (&*storage, layout.contiguous_offsets())
        else {
            return Err(Error::UnsupportedTensor);
        };
        let base = match &storage.slice {
            _ if storage.device.id() != self.device.id() => return Err(Error::UnsupportedTensor),
            CudaStorageSlice::F32(slice) => slice.device_ptr(&self.stream).0,
            CudaStorageSlice::F64(slice) => slice.device_ptr(&self.stream).0,
            CudaStorageSlice::U32(slice) => slice.device_ptr(&self.stream).0,
            _ => return Err(Error::UnsupportedTensor),
        };
        let address = |index: usize| base + (index * tensor.dtype().size_in_bytes()) as u64;
        Ok(address(start)..address(end))
    }
}

impl Launch {
    /// The driver ignores the final null pointer. The emulated one counts the arguments by it.
    pub(super) fn pointers(&self) -> Vec<*mut c_void> {
        let pointers = self
            .values
            .iter()
            .map(|value| value.as_ptr().cast_mut().cast());
        pointers.chain([std::ptr::null_mut()]).collect()
    }
}

fn narrow(count: usize) -> Result<u32> {
    i32::try_from(count)
        .map(i32::cast_unsigned)
        .map_err(|_| Error::TooLargeForGpu(count))
}

fn describe(error: DriverError) -> String {
    match error.error_string() {
        Ok(text) => format!("{} ({:?})", text.to_string_lossy(), error.0),
        Err(_) => format!("{:?}", error.0),
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfGpuMemory,
            _ => Self::Cuda(describe(error)),
        }
    }
}
