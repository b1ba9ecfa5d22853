//! The networks of the method, for any sample shape.

use crate::error::check;
use crate::{Critic, Domain, Result};
use gpnd_kernels::{Activation, Architecture, Grid, Layer, Map};

const HALVE: Map = Map::Conv {
    kernel: 4,
    stride: 2,
    padding: 1,
};
const LEAKY: Activation = Activation::LeakyRelu(0.2);
/// Images are halved until their longer side is at most this.
const SMALLEST_SIDE: usize = 5;
/// A wider critic is slower, and finds no more.
const WIDEST_CRITIC: usize = 16;

/// The sizes that define the architecture of every network.
///
/// For 32 x 32 images these are the networks of the dissertation. Other images take as many
/// halving layers as they need, and vectors, or images too small to halve, take dense layers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blueprint {
    /// The shape of one sample.
    pub input: Grid,
    /// The range of its values.
    pub domain: Domain,
    /// Channels of the first convolution, from 1 to 1024. Later ones have up to four times as
    /// many, and so has a dense layer.
    pub width: usize,
    /// The manifold's dimension: at least 1, at most 1024, and less than the sample's size.
    pub latent: usize,
    /// The number of classes that the samples are labelled with, from 1 to 1024.
    pub classes: usize,
    /// Whether encoder and decoder have one more dense layer, which gives them OAAE's five.
    pub deeper: bool,
}

impl Blueprint {
    /// The dissertation's networks, for samples without labels.
    pub const fn new(input: Grid, domain: Domain, width: usize, latent: usize) -> Self {
        Self {
            input,
            domain,
            width,
            latent,
            classes: 1,
            deeper: false,
        }
    }

    /// The encoder `g`, from a sample to its latent code.
    ///
    /// # Errors
    /// This and the other networks fail if a size is outside its range.
    pub fn encoder(&self) -> Result<Architecture> {
        self.downsampler(self.width, self.deeper, self.latent)
    }

    /// `Dx`, from a sample to the logit that it is real.
    pub fn sample_discriminator(&self) -> Result<Architecture> {
        self.downsampler(self.width.div_ceil(2), false, 1)
    }

    /// The [`Critic`], from an image to a logit for each warp.
    pub fn critic(&self) -> Result<Architecture> {
        self.validate()?;
        let width = self.width.min(WIDEST_CRITIC);
        Self { width, ..*self }.downsampler(width, false, Critic::WARPS)
    }

    /// From a latent code to a logit for each class.
    pub fn classifier(&self) -> Result<Architecture> {
        self.validate()?;
        check("the number of classes", self.classes as f64, 2.0..=1024.0)?;
        Ok(Architecture::new(
            Grid::vector(self.latent),
            vec![last(Map::Dense, self.classes)],
        )?)
    }

    /// `Dz`, from a latent code to the logit that it came from the prior.
    pub fn latent_discriminator(&self) -> Result<Architecture> {
        self.validate()?;
        latent_discriminator(self.latent)
    }

    /// The decoder `f`, from a latent code to a sample, before the [`Domain`]'s squashing.
    pub fn decoder(&self) -> Result<Architecture> {
        self.validate()?;
        let sizes = self.sizes();
        let map = |level: usize| match sizes[level] {
            [height, width] if level + 1 == sizes.len() => Map::Expand { height, width },
            [height, width] => Map::ConvTranspose {
                kernel: 4,
                stride: 2,
                padding: 1,
                height,
                width,
            },
        };
        let mut layers = self.hidden_dense_layers(self.deeper);
        layers.extend((1..sizes.len()).rev().map(|level| Layer {
            map: map(level),
            channels: self.width * level.min(2),
            batch_norm: true,
            activation: Activation::Relu,
        }));
        layers.push(last(map(0), self.input.channels));
        Ok(Architecture::new(Grid::vector(self.latent), layers)?)
    }

    fn downsampler(
        &self,
        first_channels: usize,
        deeper: bool,
        outputs: usize,
    ) -> Result<Architecture> {
        self.validate()?;
        let mut layers: Vec<Layer> = (0..self.sizes().len() - 1)
            .map(|level| Layer {
                map: HALVE,
                channels: if level == 0 {
                    first_channels
                } else {
                    self.width << level.min(2)
                },
                batch_norm: level > 0,
                activation: LEAKY,
            })
            .collect();
        layers.extend(self.hidden_dense_layers(deeper));
        layers.push(last(Map::Dense, outputs));
        Ok(Architecture::new(self.input, layers)?)
    }

    /// The grid's height and width before the first halving, and after each.
    fn sizes(&self) -> Vec<[usize; 2]> {
        let halve = |&[height, width]: &[usize; 2]| {
            (height.max(width) > SMALLEST_SIDE && height.min(width) >= 2)
                .then_some([height / 2, width / 2])
        };
        std::iter::successors(Some([self.input.height, self.input.width]), halve).collect()
    }

    /// Makes up for missing convolutions, so that the network has two hidden layers.
    fn hidden_dense_layers(&self, deeper: bool) -> Vec<Layer> {
        vec![dense(4 * self.width); 3usize.saturating_sub(self.sizes().len()) + usize::from(deeper)]
    }

    fn validate(&self) -> Result<()> {
        let size = self.input.height as f64 * self.input.width as f64 * self.input.channels as f64;
        check(
            "the number of values in a sample",
            size,
            2.0..=f64::from(1 << 28),
        )?;
        check("the number of classes", self.classes as f64, 1.0..=1024.0)?;
        check("width", self.width as f64, 1.0..=1024.0)?;
        check("latent", self.latent as f64, 1.0..=(size - 1.0).min(1024.0))
    }
}

/// `Dz`, which depends only on the length of a code.
pub(crate) fn latent_discriminator(latent: usize) -> Result<Architecture> {
    check("latent", latent as f64, 1.0..=1024.0)?;
    let layers = vec![dense(128), dense(128), last(Map::Dense, 1)];
    Ok(Architecture::new(Grid::vector(latent), layers)?)
}

fn dense(channels: usize) -> Layer {
    Layer {
        map: Map::Dense,
        channels,
        batch_norm: false,
        activation: LEAKY,
    }
}

fn last(map: Map, channels: usize) -> Layer {
    Layer {
        map,
        channels,
        batch_norm: false,
        activation: Activation::Identity,
    }
}
