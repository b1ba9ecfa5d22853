//! Writers for the file formats, and shortcuts for reading whole datasets.

use std::fmt::Debug;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use gpnd_data::{Dataset, ImageSize, Preprocessing, Result};
use tempfile::TempDir;
use zip::CompressionMethod;

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn open(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<Dataset> {
        gpnd_data::open(self.write(name, bytes))
    }

    #[track_caller]
    pub fn dataset(&self, name: &str, bytes: impl AsRef<[u8]>) -> Dataset {
        self.open(name, bytes).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, name: &str, bytes: impl AsRef<[u8]>, expected: &str) {
        assert_fails(self.open(name, bytes), expected);
    }
}

pub fn npy(dtype: &str, fortran: bool, dims: &[usize], values: &[u8]) -> Vec<u8> {
    let shape: String = dims.iter().map(|dim| format!("{dim}, ")).collect();
    let order = if fortran { "True" } else { "False" };
    let header =
        format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        values,
    ]
    .concat()
}

pub fn npz(compressed: bool, arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let method = if compressed {
        CompressionMethod::Deflated
    } else {
        CompressionMethod::Stored
    };
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        let options = zip::write::SimpleFileOptions::default().compression_method(method);
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive.write_all(array).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A file that `tests/tables/make.py` wrote.
#[cfg(all(feature = "parquet", feature = "xlsx"))]
pub fn made(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "tables", name]
        .iter()
        .collect()
}

/// `plain.xlsx`, with the `part` whose name ends so changed.
#[cfg(all(feature = "parquet", feature = "xlsx"))]
pub fn workbook(part: &str, change: impl Fn(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(std::fs::File::open(made("plain.xlsx")).unwrap()).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options =
        zip::write::SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for at in 0..old.len() {
        let (mut file, mut bytes) = (old.by_index(at).unwrap(), Vec::new());
        std::io::copy(&mut file, &mut bytes).unwrap();
        let name = file.name().unwrap().to_string();
        let bytes = if name.ends_with(part) {
            change(bytes)
        } else {
            bytes
        };
        new.start_file(name, options).unwrap();
        new.write_all(&bytes).unwrap();
    }
    new.finish().unwrap().into_inner()
}

pub fn idx(code: u8, dims: &[u32], values: &[u8]) -> Vec<u8> {
    let sizes: Vec<u8> = dims.iter().flat_map(|dim| dim.to_be_bytes()).collect();
    [&[0, 0, code, dims.len() as u8], &sizes[..], values].concat()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[cfg(feature = "codecs")]
pub fn encode(image: impl Into<image::DynamicImage>, format: image::ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn fit(dataset: &Dataset) -> Preprocessing {
    Preprocessing::fit(dataset, ImageSize::AtMost(64)).unwrap()
}

/// Preprocessing that leaves vectors as they are.
pub fn identity(names: &[&str]) -> Preprocessing {
    let (centre, scale) = (vec![0.0; names.len()], vec![1.0; names.len()]);
    serde_json::from_value(
        serde_json::json!({"vectors": {"names": names, "centre": centre, "scale": scale}}),
    )
    .unwrap()
}

/// Each sample's own result.
pub fn read_each(
    dataset: &Dataset,
    preprocessing: &Preprocessing,
) -> Result<Vec<Result<Vec<f32>>>> {
    let reader = preprocessing.reader(dataset)?;
    let mut samples = Vec::new();
    for batch in dataset.batches(2) {
        let batch = batch?;
        assert_eq!(batch.start(), samples.len());
        for index in 0..batch.len() {
            let mut out = vec![f32::NAN; preprocessing.shape().len()];
            samples.push(reader.read(&batch, index, &mut out).map(|()| out));
        }
    }
    Ok(samples)
}

pub fn read(dataset: &Dataset, preprocessing: &Preprocessing) -> Result<Vec<Vec<f32>>> {
    read_each(dataset, preprocessing)?.into_iter().collect()
}

#[track_caller]
pub fn read_ok(dataset: &Dataset, preprocessing: &Preprocessing) -> Vec<Vec<f32>> {
    read(dataset, preprocessing).unwrap()
}

/// The values of an image dataset under its own preprocessing, from 0 to 255.
pub fn pixels(dataset: &Dataset) -> Vec<u8> {
    let values = read_ok(dataset, &fit(dataset)).concat();
    let to_byte = |value: f32| (value * 255.0).round() as u8;
    values.into_iter().map(to_byte).collect()
}

pub fn labels_of(dataset: &Dataset) -> Vec<&str> {
    (0..dataset.len())
        .map(|index| dataset.labels().unwrap().get(index))
        .collect()
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
