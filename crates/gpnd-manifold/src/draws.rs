//! An iteration's random numbers and other varying inputs, packed so that a GPU gets them in one copy.

use crate::Result;
use candle_core::Tensor;

/// Names one of the packed tensors.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Item {
    /// The learning rate and step number of the discriminators and the critic.
    AdversaryRateAndStep,
    /// Those of the other networks. It is absent when they are not updated in this iteration.
    AutoencoderRateAndStep,
    Indices,
    Classes,
    Noise,
    /// Draws from `N(0, I)`, which the decoder turns into `Dx`'s fake samples.
    CodesToDecode,
    /// Draws from `N(0, I)`, which `Dz` sees as real.
    RealCodes,
    /// Unit vectors for the isometry loss.
    DecoderDirections,
    /// Unit vectors for the pseudo-inverse loss.
    EncoderDirections,
    Warps,
    /// What [`Prior::draw`](crate::Prior::draw) gave.
    PriorDraws,
}

/// The packed values on the host, with each item's offset and shape.
#[derive(Default)]
pub(crate) struct Draws {
    pub values: Vec<f32>,
    layout: Vec<(Item, usize, Vec<usize>)>,
}

/// [`Draws`] on the device.
#[derive(Clone, Copy)]
pub(crate) struct DeviceDraws<'a>(pub &'a Draws, pub &'a Tensor);

impl Draws {
    pub(crate) fn push(
        &mut self,
        item: Item,
        dims: &[usize],
        values: impl IntoIterator<Item = f32>,
    ) {
        self.layout.push((item, self.values.len(), dims.to_vec()));
        self.values.extend(values);
        // Aligned operands load faster.
        self.values
            .resize(self.values.len().next_multiple_of(4), 0.0);
    }

    pub(crate) fn push_integers(
        &mut self,
        item: Item,
        numbers: impl ExactSizeIterator<Item = usize>,
    ) {
        self.push(item, &[numbers.len()], numbers.map(|number| number as f32));
    }
}

impl DeviceDraws<'_> {
    pub(crate) fn find(self, wanted: Item) -> Result<Option<Tensor>> {
        let entry = self.0.layout.iter().find(|(item, ..)| *item == wanted);
        let view = entry.map(|(_, start, dims)| {
            self.1
                .narrow(0, *start, dims.iter().product())?
                .reshape(dims.as_slice())
        });
        Ok(view.transpose()?)
    }

    pub(crate) fn get(self, wanted: Item) -> Result<Tensor> {
        Ok(self
            .find(wanted)?
            .expect("the settings that use an item also draw it"))
    }
}
