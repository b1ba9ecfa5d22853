//! A safetensors file with a versioned description and a checksum.

use super::{AtomicFile, FORMAT_VERSION};
use crate::{Error, Result};
use candle_core::{Device, Tensor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

/// Safetensors' own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// Safetensors puts narrow types last, so this `u8` tensor is the file's last four bytes.
const CHECKSUM: &str = "checksum";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u64,
    content: T,
}

/// All that every later format is sure to have.
#[derive(Deserialize)]
struct Version {
    format_version: u64,
}

/// What a file holds.
pub(crate) struct Contents<T> {
    /// The hash of the file.
    pub id: String,
    pub version: u64,
    pub content: T,
    pub tensors: HashMap<String, Tensor>,
}

/// The only metadata key: safetensors would write several in an order that changes between runs.
fn key(kind: &str) -> String {
    format!("gpnd.{kind}")
}

/// What messages call a file that is only bytes.
pub(crate) const IN_MEMORY: &str = "the model in memory";

pub(crate) fn id_of(file: &[u8]) -> String {
    format!("{:x}", Sha256::digest(file))
}

pub(crate) fn write(
    path: &Path,
    kind: &str,
    content: &impl Serialize,
    tensors: Vec<(String, Tensor)>,
) -> Result<()> {
    write_bytes(path, &to_bytes(kind, content, tensors)?)
}

pub(crate) fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes).map_err(Error::io("write", path))?;
    file.commit()
}

pub(crate) fn to_bytes(
    kind: &str,
    content: &impl Serialize,
    mut tensors: Vec<(String, Tensor)>,
) -> Result<Vec<u8>> {
    let failed = Error::io("write", Path::new(IN_MEMORY));
    let description = serde_json::to_string(&Versioned {
        format_version: FORMAT_VERSION,
        content,
    });
    let metadata = HashMap::from([(
        key(kind),
        description.map_err(|error| failed(error.into()))?,
    )]);
    tensors.push((CHECKSUM.to_owned(), Tensor::new(&[0u8; 4], &Device::Cpu)?));
    let mut bytes = safetensors::serialize(tensors, Some(metadata))
        .map_err(|error| failed(io::Error::other(error)))?;
    if let Some((body, checksum)) = bytes.split_last_chunk_mut::<4>() {
        *checksum = crc32fast::hash(body).to_le_bytes();
    }
    Ok(bytes)
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path, kind: &'static str) -> Result<Contents<T>> {
    read_from(
        File::open(path).map_err(Error::io("read", path))?,
        path,
        kind,
    )
}

/// `path` is for messages.
pub(crate) fn read_from<T: DeserializeOwned>(
    mut file: impl Read,
    path: &Path,
    kind: &'static str,
) -> Result<Contents<T>> {
    let failed = Error::io("read", path);
    let mut bytes = Vec::new();
    let description = read_description(&mut file, &mut bytes, path, kind)?;

    let damaged = |error: serde_json::Error| Error::damaged(path, error);
    let found = serde_json::from_str::<Version>(&description)
        .map_err(damaged)?
        .format_version;
    if found > FORMAT_VERSION {
        return Err(Error::NewerFormat {
            path: path.to_owned(),
            found,
            supported: FORMAT_VERSION,
        });
    }

    file.read_to_end(&mut bytes).map_err(&failed)?;
    if let Err(safetensors::SafeTensorError::MetadataIncompleteBuffer) =
        safetensors::SafeTensors::read_metadata(&bytes)
    {
        return Err(Error::damaged(path, "it is truncated, or has bytes added"));
    }
    if bytes
        .split_last_chunk()
        .is_none_or(|(body, checksum)| crc32fast::hash(body).to_le_bytes() != *checksum)
    {
        return Err(Error::damaged(
            path,
            "its checksum does not match its contents",
        ));
    }
    let load = || candle_core::safetensors::load_buffer(&bytes, &Device::Cpu);
    let (tensors, id) = rayon::join(load, || id_of(&bytes));
    let mut tensors = tensors.map_err(|error| Error::damaged(path, error))?;
    tensors.remove(CHECKSUM);
    let content = serde_json::from_str::<Versioned<T>>(&description)
        .map_err(damaged)?
        .content;
    Ok(Contents {
        id,
        version: found,
        content,
        tensors,
    })
}

/// Reads no further than the header, so that a huge file of another kind is refused at once.
fn read_description(
    file: &mut impl Read,
    bytes: &mut Vec<u8>,
    path: &Path,
    kind: &'static str,
) -> Result<String> {
    #[derive(Deserialize)]
    struct Header {
        __metadata__: HashMap<String, String>,
    }

    let failed = Error::io("read", path);
    let foreign = || Error::Foreign {
        path: path.to_owned(),
        kind,
    };
    Read::by_ref(file)
        .take(9)
        .read_to_end(bytes)
        .map_err(&failed)?;
    let len = match bytes.split_first_chunk() {
        Some((len, b"{")) if (1..=MAX_HEADER_BYTES).contains(&u64::from_le_bytes(*len)) => {
            u64::from_le_bytes(*len)
        }
        _ if bytes.len() < 9 => return Err(Error::damaged(path, "it is empty or truncated")),
        _ => return Err(foreign()),
    };
    if Read::by_ref(file)
        .take(len - 1)
        .read_to_end(bytes)
        .map_err(&failed)? as u64
        != len - 1
    {
        return Err(Error::damaged(path, "it is truncated"));
    }
    match serde_json::from_slice::<Header>(&bytes[8..]) {
        Ok(mut header) => header.__metadata__.remove(&key(kind)).ok_or_else(foreign),
        Err(error) if error.is_data() => Err(foreign()),
        Err(error) => Err(Error::damaged(
            path,
            format!("its header is not valid JSON ({error})"),
        )),
    }
}
