//! A file of weights, with its checksum.

use crate::error::listed;
use crate::network::Network;
use crate::pretrained::WEIGHTS_FILE;
use crate::{Error, Family, Result};
use candle_core::safetensors::Load;
use candle_core::{DType, Device};
use rayon::prelude::*;
use safetensors::tensor::{SafeTensors, TensorView};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// A network's weights as they were published. Drop them once a backbone is built from them.
pub struct Weights {
    origin: String,
    file: Option<PathBuf>,
    checksum: String,
    family: Family,
    tensors: HashMap<String, Array>,
}

struct Array {
    dims: Vec<usize>,
    values: Vec<f32>,
}

impl Weights {
    /// Reads a safetensors file, or the `model.safetensors` in a folder.
    ///
    /// # Errors
    /// If it cannot be read, or as [`Self::from_bytes`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = match path.as_ref() {
            folder if folder.is_dir() => folder.join(WEIGHTS_FILE),
            file => file.to_owned(),
        };
        match fs::read(&path) {
            Ok(bytes) => Self::parse(&bytes, path.display().to_string()).map(|weights| Self {
                file: Some(path),
                ..weights
            }),
            Err(cause) => Err(Error::Io { path, cause }),
        }
    }

    /// Reads the contents of a safetensors file.
    ///
    /// # Errors
    /// If they are damaged, are not finite, or belong to no known [`Family`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes, "the data in memory".into())
    }

    fn parse(bytes: &[u8], origin: String) -> Result<Self> {
        let invalid = |reason: String| Error::InvalidWeights {
            origin: origin.clone(),
            reason,
        };
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(invalid(
                "it is a Git LFS pointer; run `git lfs pull`".into(),
            ));
        }
        let file = SafeTensors::deserialize(bytes)
            .map_err(|cause| invalid(format!("it is not a complete safetensors file ({cause})")))?;
        let load = |(name, view): (String, TensorView)| {
            let values = view
                .load(&Device::Cpu)
                .and_then(|it| it.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>())
                .map_err(|cause| invalid(format!("tensor {name}: {cause}")))?;
            // With no early exit, the test vectorises.
            if values.is_empty() || !values.iter().fold(true, |all, it| all & it.is_finite()) {
                return Err(invalid(format!("tensor {name} is empty or not finite")));
            }
            let dims = view.shape().to_vec();
            Ok((name, Array { dims, values }))
        };
        let (checksum, tensors) = rayon::join(
            || format!("{:x}", Sha256::digest(bytes)),
            || {
                file.tensors()
                    .into_par_iter()
                    .map(load)
                    .collect::<Result<HashMap<_, _>>>()
            },
        );
        let tensors = tensors?;
        let family = Family::recognise(&|name| tensors.contains_key(name)).ok_or_else(|| {
            let known = listed(Family::ALL);
            invalid(format!(
                "it holds another network; the supported families are {known}"
            ))
        })?;
        Ok(Self {
            origin,
            file: None,
            checksum,
            family,
            tensors,
        })
    }

    /// The SHA-256 of the file, in hexadecimal, as `sha256sum` and the hub show it.
    pub fn checksum(&self) -> &str {
        &self.checksum
    }

    /// The file that they were read from, if any.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The network's architecture.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The layers that these weights make.
    ///
    /// # Errors
    /// If a tensor is missing or misshapen.
    pub fn network(&self) -> Result<Network> {
        self.family.network(self)
    }

    /// Returns these weights only if they have the checksum that a model recorded.
    ///
    /// # Errors
    /// [`Error::WrongChecksum`] otherwise.
    pub fn verified(self, checksum: &str) -> Result<Self> {
        if self.checksum == checksum {
            return Ok(self);
        }
        Err(Error::WrongChecksum {
            origin: self.origin,
            expected: checksum.into(),
            found: self.checksum,
        })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub(crate) fn dims<const RANK: usize>(&self, name: &str) -> Result<[usize; RANK]> {
        let dims = &self.tensor(name)?.dims[..];
        dims.try_into()
            .map_err(|_| self.invalid(format!("tensor {name} has shape {dims:?}")))
    }

    pub(crate) fn values(&self, name: &str, dims: &[usize]) -> Result<Vec<f32>> {
        match self.tensor(name)? {
            tensor if tensor.dims == dims => Ok(tensor.values.clone()),
            tensor => Err(self.invalid(format!(
                "tensor {name} has shape {:?}, but must have shape {dims:?}",
                tensor.dims
            ))),
        }
    }

    pub(crate) fn invalid(&self, reason: impl Into<String>) -> Error {
        Error::InvalidWeights {
            origin: self.origin.clone(),
            reason: reason.into(),
        }
    }

    fn tensor(&self, name: &str) -> Result<&Array> {
        let tensor = self.tensors.get(name);
        tensor.ok_or_else(|| self.invalid(format!("it has no tensor {name}")))
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weights")
            .field("origin", &self.origin)
            .field("checksum", &self.checksum)
            .finish_non_exhaustive()
    }
}
