//! NumPy's `.npz` archives: which array holds the samples, and which the labels.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use zip::result::ZipResult;
use zip::{CompressionMethod, ZipArchive};

use super::array::ArrayFile;
use super::npy;
use super::source::Source;
use super::stream::{Container, Location};
use crate::error::listed;
use crate::{Error, Labels, Result};

const SAMPLE_NAMES: [&str; 5] = ["x", "data", "images", "features", "embeddings"];
const LABEL_NAMES: [&str; 7] = [
    "y", "labels", "label", "class", "classes", "target", "targets",
];

struct Member {
    name: String,
    location: Location,
}

impl Member {
    fn is_one_of(&self, names: &[&str]) -> bool {
        (names.iter()).any(|name| name.eq_ignore_ascii_case(&self.name))
    }

    fn header(&self) -> Result<ArrayFile> {
        npy::header(self.location.clone())
    }

    fn has_dims(&self, suits: impl Fn(&[usize]) -> bool) -> bool {
        self.header().is_ok_and(|array| suits(&array.dims))
    }
}

pub(super) fn open(path: &Path, name: Option<&str>) -> Result<Source> {
    let members = members(path)?;
    let samples = choose(path, &members, name, &SAMPLE_NAMES, |dims| {
        matches!(dims, [_, (2..)] | [_, _, _, ..])
    })?;
    let mut source = samples.header()?.into_source()?;

    // x_train goes with y_train, and test_images with test_labels.
    let name = samples.name.to_lowercase();
    let words: Vec<_> = name.split('_').collect();
    let position = words.iter().position(|word| SAMPLE_NAMES.contains(word));
    let label_names = LABEL_NAMES.map(|label| match position {
        Some(at) => [&words[..at], &[label], &words[at + 1..]]
            .concat()
            .join("_"),
        None => label.into(),
    });
    // An array of another length, such as a list of the class names, is not this one's labels.
    let has_one_per_sample = |dims: &[usize]| dims == [source.len] || dims == [source.len, 1];
    let labels = label_names.iter().find_map(|name| {
        let mut named = members.iter().filter(|member| member.is_one_of(&[name]));
        named.find(|member| member.has_dims(has_one_per_sample))
    });
    if let Some(labels) = labels {
        source.labels = Some(labels.header()?.into_labels()?);
    }
    Ok(source)
}

pub(super) fn open_labels(path: &Path, name: Option<&str>) -> Result<Labels> {
    let members = members(path)?;
    let labels = choose(path, &members, name, &LABEL_NAMES, |dims| {
        matches!(dims, [_] | [_, 1])
    })?;
    labels.header()?.into_labels()
}

/// The array that was asked for, else the only one with a usual name, else the only suitable one.
fn choose<'a>(
    path: &Path,
    members: &'a [Member],
    name: Option<&str>,
    usual: &[&str],
    suits: fn(&[usize]) -> bool,
) -> Result<&'a Member> {
    let only = |test: &dyn Fn(&Member) -> bool| {
        let mut found = members.iter().filter(|member| test(member));
        found.next().filter(|_| found.next().is_none())
    };
    let chosen = match name {
        Some(name) => only(&|member| member.name == name),
        None => only(&|member| member.is_one_of(usual))
            .or_else(|| only(&|member| member.has_dims(suits)))
            .or_else(|| only(&|_| true)),
    };
    chosen.ok_or_else(|| {
        let names: Vec<_> = members.iter().map(|member| member.name.clone()).collect();
        let names = listed(&names);
        let reason = match name {
            Some(name) => format!("there is no array {name:?}; the arrays are {names}"),
            None => format!(
                "cannot tell which array to read (it holds {names}); name one as {}:NAME",
                path.display()
            ),
        };
        Error::format(path, reason)
    })
}

fn members(path: &Path) -> Result<Vec<Member>> {
    let archive_len = Location::plain(path)?.stored_len;
    let file = BufReader::new(File::open(path).map_err(Error::io(path))?);
    let list = || -> ZipResult<Vec<Member>> {
        let mut archive = ZipArchive::new(file)?;
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index)?;
            let Some(name) = entry.name()?.strip_suffix(".npy").map(String::from) else {
                continue;
            };
            let deflated = entry.compression() == CompressionMethod::DEFLATE;
            if entry.encrypted() || !(deflated || entry.compression() == CompressionMethod::STORE) {
                return Err(zip::result::ZipError::UnsupportedArchive(
                    "only NumPy's own compression is read",
                ));
            }
            let start = entry.data_start().unwrap_or(archive_len);
            let container = Container::ZipMember {
                start,
                deflated,
                len: entry.size(),
                crc: entry.crc32(),
            };
            let location = Location {
                path: path.into(),
                stored_len: entry.compressed_size().min(archive_len),
                container,
            };
            members.push(Member { name, location });
        }
        Ok(members)
    };
    list()
        .map_err(|error| Error::format(path, format!("this is not a whole .npz archive: {error}")))
}
