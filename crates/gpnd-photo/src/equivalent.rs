//! Puts the distances of colours and layouts on the scale of the patches'.

use crate::MemoryBank;

/// Gives the distance of patches that is about as rare among normal photographs as another distance.
///
/// With `r = ln(distance / usual)`, its logarithm is `ln(usual_patches) + r` below the usual distance, and
/// `ln(usual_patches) + slope (sqrt(1 + 2 r / spread) - 1)` above. The root allows for heavy tails: a good
/// part in an odd pose or light must not outrank every defect.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Equivalent {
    /// The other distance's [`MemoryBank::usual`].
    pub usual: f32,
    /// Its [`MemoryBank::spread`].
    pub spread: f32,
    /// The usual distance of the patches.
    pub usual_patches: f32,
    /// The spread of the patches, times the term's weight.
    pub slope: f32,
}

impl Equivalent {
    pub(crate) const COLOUR_WEIGHT: f32 = 0.6;
    pub(crate) const LAYOUT_WEIGHT: f32 = 1.3;

    /// `None` unless the `bank` has its scale.
    pub(crate) fn new(bank: &MemoryBank, patches: &MemoryBank, weight: f32) -> Option<Self> {
        (bank.usual > 0.0 && bank.spread > 0.0).then_some(Self {
            usual: bank.usual,
            spread: bank.spread,
            usual_patches: patches.usual,
            slope: weight * patches.spread,
        })
    }

    /// The equivalent of a `distance`.
    pub fn of(self, distance: f32) -> f32 {
        let ratio = distance / self.usual;
        let rise = (1.0 + 2.0 * ratio.max(1.0).ln() / self.spread).sqrt() - 1.0;
        (self.usual_patches * ratio.min(1.0) * (self.slope * rise).exp()).min(f32::MAX)
    }
}
