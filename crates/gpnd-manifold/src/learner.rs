//! A network with its optimiser.

use crate::random::normal;
use crate::{Result, Settings};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Adam, Architecture, Gradient, Network};
use rand::Rng;

const MOMENTS: &str = "moments";

/// Accumulates gradients for one network, and applies them.
pub(crate) struct Learner {
    pub network: Network,
    pub gradient: Gradient,
    adam: Adam,
}

impl Learner {
    pub(crate) fn new(network: Network, betas: [f32; 2]) -> Result<Self> {
        let parameters = network.parameters();
        Ok(Self {
            gradient: Gradient::zeros_like(parameters)?,
            adam: Adam::new(parameters, betas)?,
            network,
        })
    }

    pub(crate) fn random(
        architecture: Architecture,
        settings: &Settings,
        device: &Device,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let deviation = |inputs: usize| {
            settings
                .initial_deviation
                .unwrap_or((inputs as f32).sqrt().recip())
        };
        let network = Network::new(architecture, |inputs| deviation(inputs) * normal(rng))?;
        let network = network.with_precision(settings.precision);
        Self::new(network.to_device(device)?, settings.betas)
    }

    pub(crate) fn state(&self) -> Result<Vec<(String, Tensor)>> {
        let mut state = self.network.tensors()?;
        state.push((MOMENTS.to_owned(), self.adam.moments()?));
        Ok(state)
    }

    pub(crate) fn restore(&mut self, mut find: impl FnMut(&str) -> Option<Tensor>) -> Result<()> {
        let missing = || gpnd_kernels::Error::InvalidTensor {
            name: MOMENTS.to_owned(),
            fault: "is missing",
        };
        self.adam.restore(&find(MOMENTS).ok_or_else(missing)?)?;
        Ok(self.network.restore(find)?)
    }

    pub(crate) fn step(&mut self, rate_and_step: &Tensor) -> Result<()> {
        Ok(self
            .adam
            .step(self.network.parameters(), &mut self.gradient, rate_and_step)?)
    }
}
