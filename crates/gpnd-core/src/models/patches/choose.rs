//! Whether a fit learns from a backbone's features, and from which.

use super::{NAME, fit};
use crate::models::Offer;
use crate::{BackboneChoice, Config, Decision, Error, Features, ModelChoice, Note, Preset, Result};
use gpnd_backbone::Pretrained;
use gpnd_data::{Dataset, ImageSize, Preprocessing, Shape};

/// Images up to this many pixels along their longer side can be learned from their pixels.
const LARGEST_SMALL_SIDE: usize = 64;

pub(in crate::models) fn choose(
    config: &Config,
    samples: &Dataset,
    notes: &mut Vec<Note>,
) -> Result<Option<Offer<'static>>> {
    let refuse = |reason| Err(Error::UnsuitableBackbone(reason));
    let is_asked =
        config.model == ModelChoice::Patches || config.first_backbone_setting().is_some();
    if config.backbone == BackboneChoice::None && is_asked {
        return refuse("patch or whole-image features were asked for, but the backbone is none");
    }
    let is_shrunk = config.size.is_some_and(|size| size <= LARGEST_SMALL_SIDE);
    if !is_asked && (config.backbone == BackboneChoice::None || is_shrunk) {
        return Ok(None);
    }
    let Some(side) = longer_side(samples)? else {
        return if is_asked {
            refuse("it takes only grey or RGB images")
        } else {
            Ok(None)
        };
    };
    let is_large = side > LARGEST_SMALL_SIDE;
    let reason = if is_asked {
        "a backbone or its features were named"
    } else if is_large {
        "the images are larger than 64 px"
    // Whoever sets up the networks for small images means to learn from their pixels.
    } else if config.first_network_setting().is_none() && samples.shows_scenes()? {
        "the images show scenes"
    } else {
        return Ok(None);
    };
    if config.preset == Preset::Paper || config.method.definition().is_robust {
        if is_asked {
            return refuse("the robust method and the paper preset learn from pixels");
        }
        notes.extend(config.size.is_none().then_some(Note::ShrunkenPixels));
        return Ok(None);
    }

    let features = match config.features {
        Some(features) => Decision::given(features),
        None if !is_large => Decision::inferred(Features::WholeImage, "the images are small"),
        None if config.method.uses_labels() => {
            Decision::inferred(Features::Both, "whole images name the class")
        }
        None if samples.shows_scenes()? => {
            Decision::inferred(Features::Both, "the images show scenes")
        }
        None => Decision::inferred(Features::Patches, "the images show one product"),
    };
    if config.method.uses_labels() && !features.value.has_whole_image() {
        return refuse("patch features alone cannot name a class");
    }
    if let Some(name) = config.first_network_setting() {
        return Err(Error::unused(
            name,
            "a model with a backbone; leave it out, or set the backbone to none",
        ));
    }
    let backbone = match &config.backbone {
        BackboneChoice::Auto => BackboneChoice::Pretrained(Pretrained::Dinov2Small),
        named => named.clone(),
    };
    let name = match &backbone {
        BackboneChoice::Pretrained(network) => network.to_string(),
        _ => "from a folder".to_owned(),
    };
    let chosen = features.value;
    Ok(Some(Offer {
        backbone: Some(Decision::inferred(name, "the default").given_if(config.names_backbone())),
        features: Some(features),
        // The folds share the features, which are most of the cost.
        most_to_cross_fit: |_| usize::MAX,
        uses_checkpoint: true,
        ..Offer::new(NAME, reason, move |job| fit::learn(job, &backbone, chosen))
    }))
}

/// The longer side of grey or RGB images, up to just beyond the largest that is small.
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
