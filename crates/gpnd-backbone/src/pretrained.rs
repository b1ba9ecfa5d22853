//! The published networks.

use crate::Error;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// The name of the weights' file, on the hub and in a folder.
pub(crate) const WEIGHTS_FILE: &str = "model.safetensors";

/// A network on the Hugging Face hub. Each is pinned to one revision, so that a later upload cannot
/// break the models fitted on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Pretrained {
    /// `facebook/dinov2-small`: Oquab and others, 2023. 88 MB, Apache-2.0.
    Dinov2Small,
    /// `facebook/dinov2-base`: the same, twice as wide. 346 MB, Apache-2.0.
    Dinov2Base,
    /// `timm/resnet18.a1_in1k`: Wightman and others, 2021. 47 MB, Apache-2.0.
    Resnet18,
}

/// What a published network is called, and where it is.
struct Source {
    name: &'static str,
    repository: &'static str,
    revision: &'static str,
    checksum: &'static str,
}

impl Pretrained {
    /// Every published network that can be asked for by name.
    pub const ALL: [Self; 3] = [Self::Dinov2Small, Self::Dinov2Base, Self::Resnet18];

    const fn source(self) -> Source {
        match self {
            Self::Dinov2Small => Source {
                name: "dinov2-small",
                repository: "facebook/dinov2-small",
                revision: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
                checksum: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            },
            Self::Dinov2Base => Source {
                name: "dinov2-base",
                repository: "facebook/dinov2-base",
                revision: "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
                checksum: "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
            },
            Self::Resnet18 => Source {
                name: "resnet18",
                repository: "timm/resnet18.a1_in1k",
                revision: "491b427b45c94c7fb0e78b5474cc919aff584bbf",
                checksum: "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
            },
        }
    }

    /// Its repository on the hub.
    pub const fn repository(self) -> &'static str {
        self.source().repository
    }

    /// The SHA-256 of its weights' file, in hexadecimal.
    pub const fn checksum(self) -> &'static str {
        self.source().checksum
    }

    /// The one whose weights have `checksum`, if any.
    pub fn with_checksum(checksum: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|model| model.checksum() == checksum)
    }

    pub(crate) const fn revision(self) -> &'static str {
        self.source().revision
    }

    pub(crate) fn url(self, endpoint: &str) -> String {
        let (endpoint, repository) = (endpoint.trim_end_matches('/'), self.repository());
        format!(
            "{endpoint}/{repository}/resolve/{}/{WEIGHTS_FILE}",
            self.revision()
        )
    }
}

impl fmt::Display for Pretrained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.source().name)
    }
}

/// Reads a name such as `dinov2-small`, or that of its repository.
impl FromStr for Pretrained {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let named = |model: &Self| name == model.to_string() || name == model.repository();
        let found = Self::ALL.into_iter().find(named);
        found.ok_or_else(|| Error::UnknownName(name.into()))
    }
}
