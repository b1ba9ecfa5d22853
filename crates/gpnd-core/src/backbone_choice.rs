//! How a backbone is named, and how a saved model finds it again.

use crate::{Error, Features, Precision, Result};
use gpnd_backbone::{Download, Hub, Pretrained, Weights};
use gpnd_photo::Extraction;
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::path::PathBuf;

/// The pretrained network whose features a fit learns from. As text it is `auto`, `none`, a
/// network's name, or a path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum BackboneChoice {
    /// DINOv2-small for images larger than 64 px, and for smaller ones that
    /// [show scenes](gpnd_data::Dataset::shows_scenes), unless the method is `robust`, the preset is `paper`,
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

impl std::str::FromStr for BackboneChoice {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.to_owned().into())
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
    /// How many of its blocks those need. Format version 1 does not say.
    pub blocks: Option<usize>,
    tile_cells: Option<usize>,
    /// The cells of a photograph that the backbone sees, if it skips the background.
    pub tokens: Option<usize>,
    earlier_blocks: usize,
    precision: Precision,
}

impl BackboneRecord {
    pub(crate) fn new(
        weights: &Weights,
        folder: Option<PathBuf>,
        extraction: Extraction,
    ) -> Result<Self> {
        let [for_patches, for_whole] = weights.network()?.blocks();
        let features = extraction.features;
        Ok(Self {
            checksum: weights.checksum().to_owned(),
            folder,
            features,
            blocks: Some(for_patches + usize::from(features.has_whole_image()) * for_whole),
            tile_cells: extraction.tile_cells,
            tokens: extraction.tokens,
            earlier_blocks: extraction.earlier_blocks,
            precision: extraction.precision,
        })
    }

    /// How the features are taken.
    pub fn extraction(&self) -> Extraction {
        Extraction {
            features: self.features,
            tile_cells: self.tile_cells,
            tokens: self.tokens,
            earlier_blocks: self.earlier_blocks,
            precision: self.precision,
        }
    }

    /// The published network that has these weights, if there is one.
    pub fn pretrained(&self) -> Option<Pretrained> {
        Pretrained::with_checksum(&self.checksum)
    }

    /// From the folder while it is there, and otherwise from the hub.
    pub(crate) fn weights(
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

impl BackboneChoice {
    /// The weights of a choice that names a network, and any folder that they are in.
    pub(crate) fn open(
        &self,
        observer: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<(Weights, Option<PathBuf>)> {
        Ok(match self {
            Self::Folder(path) if !path.exists() => {
                return Err(Error::UnknownBackbone(path.clone()));
            }
            Self::Folder(path) => (
                Weights::open(path)?,
                Some(path.canonicalize().map_err(Error::io("read", path))?),
            ),
            Self::Pretrained(model) => (Hub::from_env().weights(*model, observer)?, None),
            Self::Auto | Self::None => return Err(Error::UnsuitableBackbone("none was chosen")),
        })
    }
}
