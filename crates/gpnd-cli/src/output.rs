//! Guards around the files that commands write.

use anyhow::{Context, Result, bail};
use gpnd_core::data::{self, Dataset};
use gpnd_core::{AtomicFile, FeatureCache};
use same_file::{Handle, is_same_file};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// How the results, the regions, the events and the report begin.
const OWN_STARTS: [&str; 4] = [
    "id,score,p_value,novel",
    "{\"id\":",
    "{\"event\":",
    "<!DOCTYPE",
];

const TABLES: [&str; 6] = ["csv", "tsv", "txt", "parquet", "xlsx", "xlsm"];
const START_LEN: usize = 64;

/// Gives a `copy` of a `model`, which holds what that holds, the same permissions.
pub fn keep_permissions(model: &Path, copy: &Path) -> Result<()> {
    let permissions = fs::metadata(model).map(|model| model.permissions());
    let kept = permissions.and_then(|permissions| fs::set_permissions(copy, permissions));
    kept.with_context(|| format!("cannot give {} the model's permissions", copy.display()))
}

/// Fails if writing `output` would replace one of the command's inputs, however they are spelled,
/// or anything else that no command writes over: other images or arrays, weights or a checkpoint.
pub fn protect_inputs<'a>(
    output: &Path,
    data: &'a Dataset,
    others: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    if !output.is_file() {
        return Ok(());
    }
    let samples = data.files().iter().map(PathBuf::as_path);
    let mut inputs = samples.chain(others.into_iter().map(data::file_of));
    // Comparing opens both files, and opening a pipe may wait for ever.
    if inputs.any(|input| input.is_file() && is_same_file(input, output).unwrap_or(false)) {
        bail!("cannot write {}: this command reads it", output.display());
    }
    protect_all_but_models(output)
}

/// Fails if writing a model to `output` would replace anything that no command writes over.
pub fn protect_all_but_models(output: &Path) -> Result<()> {
    let contents = Contents::of(output).filter(|contents| !matches!(contents, Contents::Model));
    refuse(output, contents)
}

/// Fails if writing `output` would replace a backbone's weights, which are that file or in that folder.
pub fn protect_weights(output: &Path, backbone: &Path) -> Result<()> {
    let files = [backbone.to_owned(), backbone.join("model.safetensors")].map(fs::canonicalize);
    if fs::canonicalize(output)
        .is_ok_and(|target| files.iter().flatten().any(|file| *file == target))
    {
        bail!(
            "cannot write {}: it holds the backbone's weights",
            output.display()
        );
    }
    Ok(())
}

/// Whether writing the file `path` would replace the `other` output, or else standard output's file.
pub fn is_same_target(path: &Path, other: Option<&Path>) -> bool {
    let place = |path: &Path| {
        let path = fs::canonicalize(path)
            .or_else(|_| std::path::absolute(path))
            .ok()?;
        Some(
            fs::canonicalize(path.parent()?)
                .ok()?
                .join(path.file_name()?),
        )
    };
    match other {
        Some(other) => place(path).is_some_and(|path| Some(path) == place(other)),
        None => {
            path.is_file()
                && Handle::from_path(path).is_ok_and(|it| Handle::stdout().ok() == Some(it))
        }
    }
}

/// Fails if results or a graph would replace something that is costly to make again.
pub fn protect_contents(path: &Path) -> Result<()> {
    refuse(path, Contents::of(path))
}

fn refuse(path: &Path, contents: Option<Contents>) -> Result<()> {
    let reason = match contents {
        None => return Ok(()),
        Some(Contents::Model) => "it is a model",
        Some(Contents::Checkpoint) => "it is the checkpoint of a fit",
        Some(Contents::Weights) => "it holds tensors, such as the backbone's weights",
        Some(Contents::Samples) => "it holds samples",
    };
    bail!("cannot write {}: {reason}", path.display())
}

enum Contents {
    Model,
    Checkpoint,
    Weights,
    /// Images, an array, or a table that gpnd did not write, such as a mask or the training rows.
    Samples,
}

impl Contents {
    /// Goes by the start of a file, so a damaged or newer model counts too.
    fn of(path: &Path) -> Option<Self> {
        let mut start = Vec::new();
        let file = path.is_file().then(|| fs::File::open(path))?.ok()?;
        file.take(START_LEN as u64).read_to_end(&mut start).ok()?;
        let holds = |key: &str| String::from_utf8_lossy(&start).contains(key);
        // Safetensors: the length of a JSON header in eight bytes, then that header.
        match start[..] {
            _ if start.starts_with(FeatureCache::SIGNATURE) => Some(Self::Checkpoint),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] if holds("gpnd.model") => Some(Self::Model),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] if holds("gpnd.checkpoint") => {
                Some(Self::Checkpoint)
            }
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(Self::Weights),
            _ if OWN_STARTS
                .iter()
                .any(|own| start.starts_with(own.as_bytes())) =>
            {
                None
            }
            // A table that cannot be read as samples is still somebody's.
            _ if start.len() == START_LEN || start.trim_ascii().contains(&b'\n') => {
                let is_table =
                    |it: &OsStr| TABLES.iter().any(|table| it.eq_ignore_ascii_case(table));
                (path.extension().is_some_and(is_table) || data::open(path).is_ok())
                    .then_some(Self::Samples)
            }
            _ => None,
        }
    }
}

/// Where a command's results go.
pub enum Output {
    Stream(Box<dyn Write>),
    File(AtomicFile),
}

impl Output {
    /// Standard output, unless there is a `path`.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        Ok(match path {
            None => Self::Stream(Box::new(io::stdout())),
            // A pipe or a device has no contents to protect, and must not be replaced.
            Some(path) if path.exists() && !path.is_file() && !path.is_dir() => {
                Self::Stream(Box::new(fs::File::create(path)?))
            }
            Some(path) => {
                protect_contents(path)?;
                Self::File(AtomicFile::create(path)?)
            }
        })
    }

    /// A file that grows as a stream goes on, and after a restart.
    pub fn append(path: &Path) -> Result<Self> {
        protect_contents(path)?;
        let file = fs::File::options().append(true).create(true).open(path);
        Ok(Self::Stream(Box::new(file.with_context(|| {
            format!("cannot write {}", path.display())
        })?)))
    }

    pub fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stream(stream) => stream,
            Self::File(file) => file,
        }
    }

    /// Puts a file in its place. Flush the writer first.
    pub fn finish(self) -> Result<()> {
        match self {
            Self::Stream(_) => Ok(()),
            Self::File(file) => Ok(file.commit()?),
        }
    }
}
