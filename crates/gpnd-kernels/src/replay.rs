//! Repeats a step on a GPU at the cost of one copy and one launch.

use crate::gpu::{Gpu, Graph, Staging, words};
use crate::{Error, Result, slices};
use candle_core::{DType, Device, Shape, Tensor};

/// Older recordings than this many are forgotten.
const MOST_RECORDINGS: usize = 16;

/// Runs a step again and again with new input. On a GPU it records the step's kernels as a CUDA
/// graph, and later replays that without waiting for it. On the CPU it simply runs the step.
///
/// ```
/// use gpnd_kernels::{Replay, ops, open_device};
///
/// let mut replay = Replay::new(&open_device("cpu")?)?;
/// for value in [1.0, 2.0] {
///     replay.run(Some("mean"), 3, |input| input.fill(value), |input| ops::mean(input).map(|mean| vec![mean]))?;
///     assert_eq!(replay.results()?[0].to_scalar::<f32>()?, value);
/// }
/// # Ok::<(), gpnd_kernels::Error>(())
/// ```
pub struct Replay<K> {
    gpu: Option<Gpu>,
    /// First, so that it waits for the device before the recordings free their memory.
    staging: Option<Staging>,
    recordings: Vec<Recording<K>>,
    latest: Results,
}

struct Recording<K> {
    key: K,
    len: usize,
    /// `None` if the step is too large to gain from a graph.
    graph: Option<Graph>,
    results: Results,
}

#[derive(Clone)]
enum Results {
    OnHost(Vec<Tensor>),
    /// One tensor with the bits of all, so that one copy fetches them.
    Packed(Tensor, Vec<(DType, Shape)>),
}

impl<K: PartialEq> Replay<K> {
    /// For steps on `device`.
    ///
    /// # Errors
    /// If this build cannot use the device.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            gpu: Gpu::on(device)?,
            staging: None,
            recordings: Vec::new(),
            latest: Results::OnHost(Vec::new()),
        })
    }

    /// Lets `fill` write `len` input values, and runs `step` on them as a flat tensor. Its results
    /// may be `f32` or `f64`.
    ///
    /// A step that has run with the same `key` and `len` is replayed, and not called. So it must use
    /// only this crate's operations on contiguous tensors, and views of them; its other operands
    /// must stay the same tensors; and all that varies must come from the input. Give no key for
    /// any other step.
    ///
    /// # Errors
    /// The step's, or the device's.
    pub fn run<E: From<Error>>(
        &mut self,
        key: Option<K>,
        len: usize,
        fill: impl FnOnce(&mut [f32]),
        step: impl FnOnce(&Tensor) -> Result<Vec<Tensor>, E>,
    ) -> Result<(), E> {
        let Some(gpu) = &self.gpu else {
            let mut input = vec![0.0; len];
            fill(&mut input);
            self.latest = Results::OnHost(step(&slices::tensor(input, &[len])?)?);
            return Ok(());
        };
        let staging = match &mut self.staging {
            Some(staging) if staging.capacity() >= len => staging,
            slot => {
                *slot = None;
                self.recordings.clear();
                slot.insert(Staging::new(gpu, len.next_power_of_two())?)
            }
        };
        let input = staging.send(len, fill)?;
        let step = || Ok::<_, E>(pack(gpu, &step(&input)?)?);
        let known = self
            .recordings
            .iter()
            .find(|known| Some(&known.key) == key.as_ref() && known.len == len);
        self.latest = match (known, key) {
            (
                Some(Recording {
                    graph: Some(graph),
                    results,
                    ..
                }),
                _,
            ) => graph.launch().map(|()| results.clone())?,
            (None, Some(key)) => {
                let (results, graph) = Graph::record(gpu, step);
                let results = results?;
                self.recordings.truncate(MOST_RECORDINGS - 1);
                self.recordings.insert(
                    0,
                    Recording {
                        key,
                        len,
                        graph: graph?,
                        results: results.clone(),
                    },
                );
                results
            }
            _ => step()?,
        };
        Ok(staging.mark_end()?)
    }

    /// Waits for the latest step, and gives its results on the CPU.
    ///
    /// # Errors
    /// If a kernel failed.
    pub fn results(&self) -> Result<Vec<Tensor>> {
        let (packed, kinds) = match (&self.latest, &self.staging) {
            (Results::OnHost(results), _) => return Ok(results.clone()),
            (Results::Packed(packed, kinds), Some(staging)) => (staging.fetch(packed)?, kinds),
            (Results::Packed(..), None) => return Ok(Vec::new()),
        };
        let mut bytes: &[u8] = bytemuck::cast_slice(&packed);
        let unpack = |(dtype, shape): &(DType, Shape)| {
            let (own, rest) = bytes.split_at(shape.elem_count() * dtype.size_in_bytes());
            bytes = rest;
            Ok(Tensor::from_raw_buffer(
                own,
                *dtype,
                shape.dims(),
                &Device::Cpu,
            )?)
        };
        kinds.iter().map(unpack).collect()
    }

    /// Waits for the latest step, so that any thread may use what it changed.
    ///
    /// # Errors
    /// If a kernel failed.
    pub fn wait(&self) -> Result<()> {
        self.staging.as_ref().map_or(Ok(()), Staging::wait)
    }

    /// Drops the recordings and their memory. Call it when a step's other operands change.
    ///
    /// # Errors
    /// If a kernel failed.
    pub fn forget(&mut self) -> Result<()> {
        self.wait().map(|()| self.recordings.clear())
    }
}

fn pack(gpu: &Gpu, results: &[Tensor]) -> Result<Results> {
    let packed = gpu.empty(results.iter().map(words).sum::<usize>())?;
    let mut start = 0;
    for result in results {
        if !matches!(result.dtype(), DType::F32 | DType::F64) {
            return Err(Error::UnsupportedTensor);
        }
        gpu.copy(result, &packed.narrow(0, start, words(result))?)?;
        start += words(result);
    }
    Ok(Results::Packed(
        packed,
        results
            .iter()
            .map(|result| (result.dtype(), result.shape().clone()))
            .collect(),
    ))
}

impl<K> std::fmt::Debug for Replay<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Replay")
            .field("recordings", &self.recordings.len())
            .finish_non_exhaustive()
    }
}
