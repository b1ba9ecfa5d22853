//! A file of weights, with its checksum.

use crate::error::listed;
use crate::network::Network;
use crate::pretrained::WEIGHTS_FILE;
use crate::{Error, Family, Precision, Result};
use candle_core::safetensors::Load;
use candle_core::{DType, Device};
use rayon::prelude::*;
use safetensors::tensor::{Dtype, Metadata, SafeTensors, TensorInfo, TensorView};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

/// A network's weights as they were published. Drop them once a backbone is built from them.
#[derive(Clone)]
pub struct Weights {
    origin: String,
    file: Option<PathBuf>,
    checksum: String,
    family: Family,
    are_rounded: bool,
    bytes: Arc<Vec<u8>>,
    /// Where the tensors start in those.
    start: usize,
    tensors: Metadata,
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
            Ok(bytes) => Self::parse(bytes, path.display().to_string()).map(|weights| Self {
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
        Self::parse(bytes.to_vec(), "the data in memory".into())
    }

    fn parse(bytes: Vec<u8>, origin: String) -> Result<Self> {
        let invalid = |reason: String| Error::InvalidWeights {
            origin: origin.clone(),
            reason,
        };
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(invalid(
                "it is a Git LFS pointer; run `git lfs pull`".into(),
            ));
        }
        let (header_len, tensors) = SafeTensors::read_metadata(&bytes)
            .map_err(|cause| invalid(format!("it is not a complete safetensors file ({cause})")))?;
        let family = Family::recognise(&|name| tensors.info(name).is_some()).ok_or_else(|| {
            let known = listed(Family::ALL);
            invalid(format!(
                "it holds another network; the supported families are {known}"
            ))
        })?;
        let weights = Self {
            origin,
            file: None,
            checksum: String::new(),
            family,
            are_rounded: false,
            bytes: bytes.into(),
            start: size_of::<u64>() + header_len,
            tensors,
        };
        let names = weights.tensors.offset_keys();
        let (checksum, checked) = rayon::join(
            || format!("{:x}", Sha256::digest(&*weights.bytes)),
            || (names.par_iter()).try_for_each(|name| weights.check_finite(name)),
        );
        checked.map(|()| Self {
            checksum,
            ..weights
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

    /// The weights that a backbone in `precision` has. For `int8`, those of a transformer's blocks are rounded
    /// to bytes, so that whatever computes with more bits still computes the same network.
    #[must_use]
    pub fn as_in(&self, precision: Precision) -> Self {
        Self {
            are_rounded: self.are_rounded || precision == Precision::Int8,
            ..self.clone()
        }
    }

    /// Whether they have been [rounded](Self::as_in) since they were read.
    pub fn are_rounded(&self) -> bool {
        self.are_rounded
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
        self.tensors.info(name).is_some()
    }

    pub(crate) fn dims<const RANK: usize>(&self, name: &str) -> Result<[usize; RANK]> {
        let dims = &self.tensor(name)?.shape[..];
        dims.try_into()
            .map_err(|_| self.invalid(format!("tensor {name} has shape {dims:?}")))
    }

    pub(crate) fn values(&self, name: &str, dims: &[usize]) -> Result<Vec<f32>> {
        match self.tensor(name)? {
            tensor if tensor.shape == dims => self.decode(name),
            tensor => Err(self.invalid(format!(
                "tensor {name} has shape {:?}, but must have shape {dims:?}",
                tensor.shape
            ))),
        }
    }

    pub(crate) fn invalid(&self, reason: impl Into<String>) -> Error {
        Error::InvalidWeights {
            origin: self.origin.clone(),
            reason: reason.into(),
        }
    }

    fn decode(&self, name: &str) -> Result<Vec<f32>> {
        let TensorInfo {
            dtype,
            shape,
            data_offsets: (first, end),
        } = self.tensor(name)?;
        let bytes = &self.bytes[self.start..][*first..*end];
        if *dtype == Dtype::F32 {
            return Ok(Vec::from_iter(
                bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)),
            ));
        }
        let converted = || {
            let tensor = TensorView::new(*dtype, shape.clone(), bytes)?.load(&Device::Cpu)?;
            tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()
        };
        converted().map_err(|cause| self.invalid(format!("tensor {name}: {cause}")))
    }

    fn check_finite(&self, name: &str) -> Result<()> {
        let values = self.decode(name)?;
        // With no early exit, the test vectorises.
        if values.is_empty() || !values.iter().fold(true, |all, it| all & it.is_finite()) {
            return Err(self.invalid(format!("tensor {name} is empty or not finite")));
        }
        Ok(())
    }

    fn tensor(&self, name: &str) -> Result<&TensorInfo> {
        let tensor = self.tensors.info(name);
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
