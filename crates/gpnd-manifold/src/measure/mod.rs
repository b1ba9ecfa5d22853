//! Takes samples through trained networks, and reduces each to a few numbers.

mod cpu;
mod gpu;
mod own;
mod threads;

use crate::{Error, Manifold, Result, Samples, Trained};
use candle_core::Device;
use gpnd_density::{LatentDensity, Measurement, Tangent, Wanted};
use gpnd_kernels::density::Latent;
use gpnd_kernels::{Grid, ops, squared_distance};
pub use own::OwnNetworks;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The network whose Jacobian the classic score decomposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JacobianOf {
    /// The score's definition.
    Decoder,
    /// The dissertation's shortcut, which is the same only where the encoder inverts the decoder.
    Encoder,
    /// The encoder's, with the sign that the dissertation and its authors' code give it. That makes
    /// the score no density, but it tells digits apart better.
    Published,
}

gpnd_density::named_values!(JacobianOf: Decoder, Encoder, Published);

/// An encoder and a decoder, ready to measure with.
#[derive(Clone, Debug)]
pub enum Networks {
    /// From a [`Trainer`](crate::Trainer).
    Trained(Box<Trained>),
    /// Your own: see [`Self::own`].
    Own(OwnNetworks),
}

impl From<Trained> for Networks {
    fn from(trained: Trained) -> Self {
        Self::Trained(trained.into())
    }
}

impl Networks {
    /// Candle networks on `device`, for samples of the shape `input`. They are given `(N, D)`
    /// vectors or `(N, H, W, C)` images.
    pub fn own(
        networks: impl Manifold + Send + Sync + 'static,
        input: Grid,
        device: &Device,
    ) -> Self {
        Self::Own(OwnNetworks {
            networks: Arc::new(networks),
            input,
            device: device.clone(),
        })
    }

    /// `None` for networks of your own.
    pub fn trained(&self) -> Option<&Trained> {
        match self {
            Self::Trained(trained) => Some(trained),
            Self::Own(_) => None,
        }
    }

    /// The shape of a sample.
    pub fn input(&self) -> Grid {
        match self {
            Self::Trained(trained) => trained.autoencoder.input(),
            Self::Own(own) => own.input,
        }
    }

    /// Where they run.
    pub fn device(&self) -> &Device {
        match self {
            Self::Trained(trained) => trained.autoencoder.device(),
            Self::Own(own) => &own.device,
        }
    }
}

/// Gives the [`Measurement`] of each sample, on the networks' device. Many threads can share one.
#[derive(Debug)]
pub struct Measurer {
    networks: Networks,
    jacobian: Option<JacobianOf>,
    backend: Backend,
    latent: Option<Latent>,
}

#[derive(Debug)]
enum Backend {
    Cpu(Box<cpu::CpuMeasurer>),
    Gpu(Box<gpu::GpuMeasurer>),
    Own(OwnNetworks),
}

impl Measurer {
    /// With a `latent` density, it can measure the codes' log density too.
    ///
    /// # Errors
    /// If the device has no room, or a Jacobian is asked of networks of your own.
    pub fn new(
        networks: Networks,
        jacobian: Option<JacobianOf>,
        latent: Option<&LatentDensity>,
    ) -> Result<Self> {
        let (backend, device) = match &networks {
            Networks::Own(_) if jacobian.is_some() => {
                return Err(Error::OwnNetworks("be scored with a Jacobian"));
            }
            Networks::Own(own) => (Backend::Own(own.clone()), &Device::Cpu),
            Networks::Trained(trained) if networks.device().is_cpu() => (
                Backend::Cpu(cpu::CpuMeasurer::new(trained, jacobian)?.into()),
                &Device::Cpu,
            ),
            Networks::Trained(trained) => (
                Backend::Gpu(gpu::GpuMeasurer::new(trained, jacobian)?.into()),
                networks.device(),
            ),
        };
        Ok(Self {
            latent: latent
                .map(|density| Latent::new(density, device))
                .transpose()?,
            networks,
            jacobian,
            backend,
        })
    }

    /// The networks.
    pub fn networks(&self) -> &Networks {
        &self.networks
    }

    /// The Jacobian that it can measure.
    pub fn jacobian(&self) -> Option<JacobianOf> {
        self.jacobian
    }

    /// Enough samples to keep the device busy.
    pub fn batch_size(&self) -> usize {
        match &self.backend {
            Backend::Cpu(cpu) => cpu.batch_size(),
            Backend::Gpu(_) => gpu::SAMPLES_AT_ONCE,
            Backend::Own(_) => own::BATCH_SIZE,
        }
    }

    /// For each index below `count`, has `load` write the sample, and gives what `convert` makes of
    /// its measurement. A sample that cannot be loaded fails alone.
    ///
    /// # Errors
    /// If the networks or the device fail.
    pub fn measure<T: Send, E: Send>(
        &self,
        wanted: Wanted,
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<(), E> + Sync,
        convert: impl Fn(Measurement) -> T + Sync,
    ) -> Result<Vec<Result<T, E>>> {
        let wanted = (wanted, self.latent.as_ref().filter(|_| wanted.latent));
        let classifier = self
            .networks
            .trained()
            .and_then(|it| it.classifier.as_ref());
        let convert = |measurement: Measurement| {
            let class = classifier.map(|classifier| classifier.classify(&measurement.code));
            convert(Measurement {
                class,
                ..measurement
            })
        };
        match &self.backend {
            Backend::Cpu(cpu) => cpu.measure(wanted, count, load, convert),
            Backend::Gpu(gpu) => gpu.measure(wanted, count, load, convert),
            Backend::Own(own) => own.measure(wanted, count, load, convert),
        }
    }

    /// As [`Self::measure`], for every `step`th of the `samples`.
    pub(crate) fn measure_every<T: Send>(
        &self,
        step: usize,
        samples: &dyn Samples,
        wanted: Wanted,
        convert: impl Fn(Measurement) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (expected, found) = (self.networks.input().size(), samples.size());
        if expected != found {
            return Err(Error::SampleSize { expected, found });
        }
        let load = |index, sample: &mut [f32]| {
            samples.copy(index * step, sample);
            Ok(())
        };
        self.measure(wanted, samples.count().div_ceil(step), load, convert)?
            .into_iter()
            .collect()
    }
}

/// All that follows from a sample, its code and its reconstruction alone.
fn measure_projection(
    [sample, code, reconstruction]: [&[f32]; 3],
    grid: Grid,
    (wanted, latent): (Wanted, Option<&Latent>),
) -> Measurement {
    let mut measurement = Measurement {
        code: widen(code),
        squared_residual: squared_distance(sample, reconstruction),
        ..Measurement::default()
    };
    if let Some(latent) = latent {
        measurement.log_density = latent
            .density()
            .log_density(&measurement.code)
            .unwrap_or(f64::NAN);
    }
    if wanted.profile {
        measurement.profile = ops::residual_profile(sample, reconstruction, grid);
    }
    if wanted.reconstruction {
        (measurement.sample, measurement.reconstruction) =
            (sample.to_vec(), reconstruction.to_vec());
    }
    measurement
}

/// Takes in a [Gram matrix](ops::tangent_gram) of the Jacobian and the residual.
fn add_tangent(measurement: &mut Measurement, gram: &[f64], of: JacobianOf) {
    let dim = measurement.code.len();
    let rows = gram.chunks(dim + 1).take(dim);
    let among_vectors = Vec::from_iter(rows.flat_map(|row| &row[..dim]).copied());
    let with_residual = &gram[dim * (dim + 1)..];
    let parts = Tangent::from_gram(&among_vectors).and_then(|tangent| {
        Ok((
            tangent.log_volume(),
            tangent.squared_length_along(&with_residual[..dim])?,
        ))
    });
    let (log_volume, along) = parts.unwrap_or((f64::NAN, 0.0));
    measurement.log_volume = match of {
        JacobianOf::Decoder | JacobianOf::Published => log_volume,
        JacobianOf::Encoder => -log_volume,
    };
    measurement.squared_residual = (with_residual[dim] - along).max(0.0);
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}
