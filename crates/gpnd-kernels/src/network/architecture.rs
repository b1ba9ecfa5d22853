//! A network described as data.

use crate::geometry::{Direction, GEOMETRY_RULE, Geometry, Grid, Window};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A layer's linear part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Map {
    /// A convolution with a square kernel and zero padding.
    Conv {
        /// The kernel's side.
        kernel: usize,
        /// The step between outputs.
        stride: usize,
        /// Zeros added on every side.
        padding: usize,
    },
    /// The transpose of the convolution that takes a `height` x `width` grid to the input's.
    ConvTranspose {
        /// The kernel's side.
        kernel: usize,
        /// The step between inputs.
        stride: usize,
        /// Outputs dropped on every side.
        padding: usize,
        /// The output's rows.
        height: usize,
        /// The output's columns.
        width: usize,
    },
    /// Connects a whole grid to a vector.
    Dense,
    /// Connects a vector to a whole grid.
    Expand {
        /// The output's rows.
        height: usize,
        /// The output's columns.
        width: usize,
    },
}

/// A layer's last step. All are piecewise linear, which makes tangents cheap to differentiate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    /// Leaves values as they are.
    Identity,
    /// `max(x, 0)`.
    Relu,
    /// `max(x, slope * x)`, for a slope in `[0, 1]`.
    LeakyRelu(f32),
}

impl Activation {
    /// Gives the rule that it breaks, if any.
    pub(crate) fn check(self) -> Result<(), &'static str> {
        if !(0.0..=1.0).contains(&self.slope()) {
            return Err("a leaky slope must be between 0 and 1");
        }
        Ok(())
    }

    /// The derivative below zero.
    pub(crate) fn slope(self) -> f32 {
        match self {
            Self::Identity => 1.0,
            Self::Relu => 0.0,
            Self::LeakyRelu(slope) => slope,
        }
    }
}

/// A linear map, an optional batch normalisation, a bias and an activation, in that order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// The linear part.
    pub map: Map,
    /// The output's channels.
    pub channels: usize,
    /// Whether each channel is normalised over the batch, then scaled.
    pub batch_norm: bool,
    /// The activation.
    pub activation: Activation,
}

/// An input shape and layers that fit it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Description", into = "Description")]
pub struct Architecture {
    description: Description,
    stages: Vec<Stage>,
    parameter_count: usize,
    statistic_count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Description {
    input: Grid,
    layers: Vec<Layer>,
}

/// A layer with its shapes, and its places in the flat parameters and statistics.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stage {
    pub geometry: Geometry,
    pub direction: Direction,
    pub slope: f32,
    pub weights: Range<usize>,
    pub bias: Range<usize>,
    pub norm: Option<Norm>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Norm {
    pub scale: Range<usize>,
    pub mean: Range<usize>,
    pub variance: Range<usize>,
}

impl Architecture {
    /// Checks that each layer fits the output of the one before.
    ///
    /// # Errors
    /// [`Error::InvalidLayer`] if there is no layer, a size is zero, a kernel does not fit, or a
    /// sample or a layer's weights would exceed 2^28 values.
    pub fn new(input: Grid, layers: Vec<Layer>) -> Result<Self> {
        if layers.is_empty() {
            return Err(Error::InvalidLayer {
                index: 0,
                rule: "a network needs at least one layer",
            });
        }
        let (mut parameter_count, mut statistic_count) = (0, 0);
        let claim = |count: &mut usize, len: usize| {
            *count += len;
            *count - len..*count
        };
        let mut grid = input;
        let mut stages = Vec::new();
        for (index, layer) in layers.iter().enumerate() {
            let (geometry, direction) = layer
                .geometry(grid)
                .map_err(|rule| Error::InvalidLayer { index, rule })?;
            grid = geometry.ends(direction).1;
            stages.push(Stage {
                geometry,
                direction,
                slope: layer.activation.slope(),
                weights: claim(&mut parameter_count, geometry.weight_len()),
                bias: claim(&mut parameter_count, layer.channels),
                norm: layer.batch_norm.then(|| Norm {
                    scale: claim(&mut parameter_count, layer.channels),
                    mean: claim(&mut statistic_count, layer.channels),
                    variance: claim(&mut statistic_count, layer.channels),
                }),
            });
        }
        Ok(Self {
            description: Description { input, layers },
            stages,
            parameter_count,
            statistic_count,
        })
    }

    /// The shape of one input.
    pub fn input(&self) -> Grid {
        self.description.input
    }

    /// The shape of one output.
    pub fn output(&self) -> Grid {
        self.stages.last().map_or(self.input(), Stage::output)
    }

    /// The layers, from the input on.
    pub fn layers(&self) -> &[Layer] {
        &self.description.layers
    }

    /// The number of trainable values.
    pub fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    /// The number of values that all layers together put out for one sample.
    pub fn activation_count(&self) -> usize {
        self.stages.iter().map(|stage| stage.output().size()).sum()
    }

    pub(crate) fn statistic_count(&self) -> usize {
        self.statistic_count
    }

    pub(crate) fn stages(&self) -> &[Stage] {
        &self.stages
    }
}

impl Layer {
    fn geometry(&self, input: Grid) -> Result<(Geometry, Direction), &'static str> {
        self.activation.check()?;
        let square = |kernel, stride, padding| Window {
            kernel: [kernel; 2],
            stride,
            padding,
            dilation: 1,
        };
        let output = |height, width| Grid {
            height,
            width,
            channels: self.channels,
        };
        let (window, fine, direction) = match self.map {
            Map::Conv {
                kernel,
                stride,
                padding,
            } => (square(kernel, stride, padding), input, Direction::Down),
            Map::Dense => (Window::covering(input), input, Direction::Down),
            Map::ConvTranspose {
                kernel,
                stride,
                padding,
                height,
                width,
            } => (
                square(kernel, stride, padding),
                output(height, width),
                Direction::Up,
            ),
            Map::Expand { height, width } => (
                Window::covering(output(height, width)),
                output(height, width),
                Direction::Up,
            ),
        };
        let channels = if direction == Direction::Down {
            self.channels
        } else {
            input.channels
        };
        let geometry = window.over(fine, channels).ok_or(GEOMETRY_RULE)?;
        if geometry.ends(direction).0 != input {
            return Err("the matching convolution must map its output size back to its input size");
        }
        Ok((geometry, direction))
    }
}

impl Stage {
    pub(crate) fn output(&self) -> Grid {
        self.geometry.ends(self.direction).1
    }

    /// Inputs that feed one output, on average.
    pub(crate) fn fan_in(&self) -> usize {
        let products = self.geometry.coarse.pixels() * self.geometry.weight_len();
        products.div_ceil(self.output().size())
    }
}

impl TryFrom<Description> for Architecture {
    type Error = Error;

    fn try_from(description: Description) -> Result<Self> {
        Self::new(description.input, description.layers)
    }
}

impl From<Architecture> for Description {
    fn from(architecture: Architecture) -> Self {
        architecture.description
    }
}
