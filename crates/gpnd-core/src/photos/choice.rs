//! Which backbone a fit uses, and how a saved model finds it again.

use crate::{Config, Error, Method, Preset, Result};
use gpnd_backbone::{Download, Hub, Pretrained, Weights};
use gpnd_data::{Dataset, ImageSize, Preprocessing, Shape};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::path::PathBuf;

/// Images up to this many pixels along their longer side can be learned from their pixels.
const LARGEST_SMALL_SIDE: usize = 64;

/// The pretrained network whose features a fit learns from. As text it is `auto`, `none`, a
/// network's name, or a path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum BackboneChoice {
    /// DINOv2-small for images larger than 64 px, and for smaller ones that
    /// [show scenes](Dataset::shows_scenes), unless the method is `robust`, the preset is `paper`,
    /// or `size` is at most 64.
    #[default]
    Auto,
    /// Learn from the samples' own values.
    None,
    /// From the Hugging Face cache, or else downloaded into it.
    Pretrained(Pretrained),
    /// A folder with a `model.safetensors`, or such a file.
    Folder(PathBuf),
}

impl From<String> for BackboneChoice {
    fn from(text: String) -> Self {
        match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "none" => Self::None,
            name => name
                .parse()
                .map_or_else(|_| Self::Folder(text.into()), Self::Pretrained),
        }
    }
}

impl From<BackboneChoice> for String {
    fn from(choice: BackboneChoice) -> Self {
        match choice {
            BackboneChoice::Auto => "auto".to_owned(),
            BackboneChoice::None => "none".to_owned(),
            BackboneChoice::Pretrained(model) => model.to_string(),
            BackboneChoice::Folder(path) => path.display().to_string(),
        }
    }
}

/// Which of a backbone's features a model looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Features {
    /// Both of the others.
    Both,
    /// Those of the whole image, which find a wrong object and name classes.
    WholeImage,
    /// Those of each patch, which find a local defect and give heat maps.
    Patches,
}

impl Features {
    /// Whether they include the whole image's.
    pub fn has_whole_image(self) -> bool {
        self != Self::Patches
    }

    /// Whether they include the patches'.
    pub fn has_patches(self) -> bool {
        self != Self::WholeImage
    }
}

/// What a model remembers of its backbone, whose weights are not in its file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackboneRecord {
    /// The SHA-256 of the weights' file. No other weights are accepted.
    pub checksum: String,
    /// Where they were, unless they came from the hub.
    pub folder: Option<PathBuf>,
    /// The features in use.
    pub features: Features,
}

impl BackboneRecord {
    /// The published network that has these weights, if there is one.
    pub fn pretrained(&self) -> Option<Pretrained> {
        Pretrained::with_checksum(&self.checksum)
    }

    /// From the folder while it is there, and otherwise from the hub.
    pub(super) fn weights(
        &self,
        observer: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<Weights> {
        match (
            self.folder
                .as_ref()
                .filter(|path| path.is_dir() || path.is_file()),
            self.pretrained(),
        ) {
            (Some(folder), _) => Ok(Weights::open(folder)?.verified(&self.checksum)?),
            (None, Some(model)) => Ok(Hub::from_env().weights(model, observer)?),
            (None, None) => Err(Error::BackboneMissing {
                checksum: self.checksum.clone(),
                folder: self.folder.clone().unwrap_or_default(),
            }),
        }
    }
}

impl Config {
    /// The backbone that a fit on `normal` uses, and its features, or `None` if it uses none.
    ///
    /// # Errors
    /// If the data cannot be read, or the other settings or the data rule the backbone out.
    pub fn backbone_for(&self, normal: &Dataset) -> Result<Option<(BackboneChoice, Features)>> {
        let refuse = |reason| Err(Error::UnsuitableBackbone(reason));
        let needs_pixels = self.preset == Preset::Paper || self.method == Method::Robust;
        let is_auto = self.backbone == BackboneChoice::Auto;
        if self.backbone == BackboneChoice::None
            || (is_auto && needs_pixels && self.features.is_none())
        {
            return if self.features.is_none() {
                Ok(None)
            } else {
                refuse("patch or whole-image features were asked for, but the backbone is none")
            };
        }
        let side = longer_side(normal)?;
        let is_large = side.is_some_and(|side| side > LARGEST_SMALL_SIDE);
        let features = self.features.unwrap_or(if is_large {
            Features::Both
        } else {
            Features::WholeImage
        });
        if is_auto && self.features.is_none() {
            let may_be_large = self.size.is_none_or(|size| size > LARGEST_SMALL_SIDE);
            if !(may_be_large && side.is_some() && (is_large || normal.shows_scenes()?)) {
                return Ok(None);
            }
        }
        match &self.backbone {
            _ if side.is_none() => refuse("it takes only grey or RGB images"),
            _ if needs_pixels => refuse("the robust method and the paper preset learn from pixels"),
            _ if self.method.uses_labels() && !features.has_whole_image() => {
                refuse("patch features alone cannot name a class")
            }
            BackboneChoice::Auto => Ok(Some((
                BackboneChoice::Pretrained(Pretrained::Dinov2Small),
                features,
            ))),
            chosen => Ok(Some((chosen.clone(), features))),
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

impl BackboneChoice {
    /// The weights of a choice that [`Config::backbone_for`] gave, their record, and the side of the
    /// images that suit them.
    pub(crate) fn open(
        &self,
        features: Features,
        observer: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<(Weights, BackboneRecord, usize)> {
        let (weights, folder) = match self {
            Self::Folder(path) if !path.exists() => {
                return Err(Error::UnknownBackbone(path.clone()));
            }
            Self::Folder(path) => (
                Weights::open(path)?,
                Some(path.canonicalize().map_err(Error::io("read", path))?),
            ),
            Self::Pretrained(model) => (Hub::from_env().weights(*model, observer)?, None),
            Self::Auto | Self::None => return Err(Error::UnsuitableBackbone("none was chosen")),
        };
        let side = weights.family().image_side();
        let record = BackboneRecord {
            checksum: weights.checksum().to_owned(),
            folder,
            features,
        };
        Ok((weights, record, side))
    }
}
