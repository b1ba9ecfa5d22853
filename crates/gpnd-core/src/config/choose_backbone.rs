//! Whether a fit learns from a backbone's features, and from which, or from neighbours.

use super::Config;
use crate::{BackboneChoice, Error, Features, Preset, Result};
use gpnd_backbone::Pretrained;
use gpnd_data::{Dataset, ImageSize, Preprocessing, Series, Shape, Windows};

/// Images up to this many pixels along their longer side can be learned from their pixels.
const LARGEST_SMALL_SIDE: usize = 64;

impl Config {
    /// Whether a fit on `normal` gives a [`NeighbourModel`](gpnd_density::NeighbourModel). One on
    /// vectors does, unless the method, the preset or a setting asks for networks.
    pub fn uses_neighbours(&self, normal: &Dataset) -> bool {
        let usual = Self::default();
        (!normal.holds_images() || self.finds_windows(normal))
            && (self.method, self.preset) == (usual.method, usual.preset)
            && self.first_network_setting().is_none()
    }

    /// The setting of the time, or none if others show that the data is not meant as a series.
    pub(crate) fn time_for(&self, normal: &Dataset) -> Option<&str> {
        let names_backbone = !matches!(self.backbone, BackboneChoice::Auto | BackboneChoice::None);
        let is_no_series = match normal.holds_images() {
            true => names_backbone || self.size.is_some() || self.features.is_some(),
            false => self.method.uses_labels() && self.window.is_none(),
        };
        self.time
            .as_deref()
            .or(is_no_series.then_some(Series::NO_TIME))
    }

    fn finds_windows(&self, normal: &Dataset) -> bool {
        let found = Windows::find(normal, self.time_for(normal), self.window, &mut Vec::new());
        matches!(found, Ok(Some(_)))
    }

    /// The backbone that a fit on `normal` uses, and its features, or `None` if it uses none.
    ///
    /// # Errors
    /// If the data cannot be read, or the other settings or the data rule the backbone out.
    pub fn backbone_for(&self, normal: &Dataset) -> Result<Option<(BackboneChoice, Features)>> {
        let refuse = |reason| Err(Error::UnsuitableBackbone(reason));
        let needs_pixels = self.preset == Preset::Paper || self.method.definition().is_robust;
        let is_open = self.backbone == BackboneChoice::Auto && self.features.is_none();
        if self.backbone == BackboneChoice::None || (is_open && needs_pixels) {
            return match self.features {
                None => Ok(None),
                Some(_) => {
                    refuse("patch or whole-image features were asked for, but the backbone is none")
                }
            };
        }
        let side = longer_side(normal)?.filter(|_| !self.finds_windows(normal));
        let is_large = side.is_some_and(|side| side > LARGEST_SMALL_SIDE);
        if is_open {
            let may_be_large = self.size.is_none_or(|size| size > LARGEST_SMALL_SIDE);
            // Whoever sets up the networks for small images means to learn from their pixels.
            let may_be_scenes = side.is_some() && self.first_network_setting().is_none();
            if !(may_be_large && (is_large || (may_be_scenes && normal.shows_scenes()?))) {
                return Ok(None);
            }
        }
        let features = match self.features {
            Some(features) => features,
            None if !is_large => Features::WholeImage,
            None if self.method.uses_labels() || normal.shows_scenes()? => Features::Both,
            None => Features::Patches,
        };
        match (&self.backbone, self.first_network_setting()) {
            _ if side.is_none() => refuse("it takes only grey or RGB images"),
            _ if needs_pixels => refuse("the robust method and the paper preset learn from pixels"),
            _ if self.method.uses_labels() && !features.has_whole_image() => {
                refuse("patch features alone cannot name a class")
            }
            (_, Some(name)) => Err(Error::unused(
                name,
                "a model with a backbone; leave it out, or set the backbone to none",
            )),
            (BackboneChoice::Auto, None) => Ok(Some((
                BackboneChoice::Pretrained(Pretrained::Dinov2Small),
                features,
            ))),
            (chosen, None) => Ok(Some((chosen.clone(), features))),
        }
    }
}

/// That of grey or RGB images, up to just beyond the largest that is small.
fn longer_side(samples: &Dataset) -> Result<Option<usize>> {
    if !samples.holds_images() {
        return Ok(None);
    }
    let size = ImageSize::AtMost(LARGEST_SMALL_SIDE + 1);
    Ok(match Preprocessing::fit(samples, size)?.shape() {
        Shape::Image {
            channels: 1 | 3,
            height,
            width,
        } => Some(height.max(width)),
        _ => None,
    })
}
