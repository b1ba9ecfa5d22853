//! Labelled data, with the parts that its publishers set apart.

use crate::{Error, Result};
use gpnd_core::data::{self, Dataset, ImageSize, Labels, Preprocessing, TrainingSet};
use std::path::Path;

/// The samples that a protocol divides.
#[derive(Clone, Debug)]
pub struct Benchmark {
    pub(crate) name: String,
    pub(crate) samples: Dataset,
    pub(crate) labels: Labels,
    /// Where the official test set begins, if there is one.
    pub(crate) test_from: Option<usize>,
    /// Classes that are whole other data sets, which only ever serve as outliers.
    pub(crate) foreign: Vec<String>,
    pub(crate) holds_images: bool,
}

impl Benchmark {
    /// From any labelled samples. A protocol that wants a test set takes a fifth of each class.
    /// `name` finds the papers' figures: `mnist`, `fashion-mnist`, `coil100`, `cifar10` or `cifar100`.
    ///
    /// # Errors
    /// If the samples have no labels, or a blank one.
    pub fn new(name: &str, samples: Dataset) -> Result<Self> {
        let labels = labels_of(&samples)?.clone();
        let holds_images = matches!(
            Preprocessing::fit(&samples, ImageSize::AtMost(1))?.shape(),
            data::Shape::Image { .. }
        );
        Ok(Self {
            holds_images,
            name: name.to_owned(),
            samples,
            labels,
            test_from: None,
            foreign: Vec::new(),
        })
    }

    /// Opens a folder with MNIST's four files or CIFAR's binary ones, or else any labelled data.
    /// Each of `outliers` is another data set, which is resized to this one. These must be 8-bit images.
    ///
    /// # Errors
    /// If the data cannot be read, or has no labels.
    pub fn open(path: &Path, outliers: &[impl AsRef<Path>]) -> Result<Self> {
        let (training, test) = official_parts(path)?;
        let foreign: Vec<_> = outliers.iter().map(|path| stem(path.as_ref())).collect();
        let mut parts: Vec<Dataset> = training.iter().chain(&test).cloned().collect();
        for (path, name) in outliers.iter().zip(&foreign) {
            let mut earlier = parts.iter().filter_map(Dataset::labels);
            if earlier.any(|labels| labels.is_in(&[name]).is_ok()) {
                return Err(Error::Unsuitable(format!(
                    "a name of its own for each set of outliers, but {name} is that of a class or another set"
                )));
            }
            let other = data::open(path)?;
            parts.push(other.with_labels(Labels::new(vec![name; other.len()]))?);
        }
        let samples = if let [only] = &parts[..] {
            only.clone()
        } else {
            pool(&parts)?
        };
        let benchmark = Self::new(&stem(path), samples)?;
        Ok(Self {
            test_from: test.map(|_| training.iter().map(Dataset::len).sum()),
            foreign: parts[parts.len() - foreign.len()..]
                .iter()
                .filter_map(|part| part.labels()?.classes().first().cloned())
                .collect(),
            ..benchmark
        })
    }

    /// Tells these samples and labels from others. Large images count by their thumbnails.
    pub(crate) fn checksum(&self) -> Result<u32> {
        let thumbnails = Preprocessing::fit(&self.samples, ImageSize::AtMost(32))?;
        let loaded = TrainingSet::load(&self.samples, &thumbnails)?;
        let (mut hasher, mut sample) = (crc32fast::Hasher::new(), vec![0.0; loaded.shape().len()]);
        for index in 0..loaded.len() {
            loaded.copy(index, &mut sample);
            let bytes = sample.iter().flat_map(|value| value.to_le_bytes());
            hasher.update(&bytes.collect::<Vec<_>>());
            hasher.update(self.labels.get(index).as_bytes());
        }
        Ok(hasher.finalize())
    }

    /// The name, which is that of the file or folder if it was opened.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All samples. A [`Task`](super::Task) refers to them by position.
    pub fn samples(&self) -> &Dataset {
        &self.samples
    }
}

/// Refuses samples with no labels, or with a blank one.
fn labels_of(samples: &Dataset) -> Result<&Labels> {
    let origin = samples.origin().to_owned();
    let labels = samples.labels().ok_or(data::Error::NoLabels { origin })?;
    labels.is_in(&[] as &[&str])?;
    Ok(labels)
}

fn stem(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn official_parts(folder: &Path) -> Result<(Vec<Dataset>, Option<Dataset>)> {
    // The plain file, unless there is only a compressed one.
    let path = |name: &str| {
        let paths = [folder.join(name), folder.join(format!("{name}.gz"))];
        let found = paths.into_iter().find(|path| path.is_file());
        found.unwrap_or_else(|| folder.join(name))
    };
    let open = |name: &str| data::open(path(name));
    let idx = |part: &str| {
        let images = open(&format!("{part}-images-idx3-ubyte"))?;
        images.with_labels(Labels::open(path(&format!("{part}-labels-idx1-ubyte")))?)
    };
    if path("train-images-idx3-ubyte").is_file() {
        Ok((vec![idx("train")?], Some(idx("t10k")?)))
    } else if path("data_batch_1.bin").is_file() {
        let batches = (1..=5).map(|number| open(&format!("data_batch_{number}.bin")));
        let batches = batches.collect::<Result<_, _>>()?;
        Ok((batches, Some(open("test_batch.bin")?)))
    } else if path("train.bin").is_file() {
        Ok((vec![open("train.bin")?], Some(open("test.bin")?)))
    } else {
        Ok((vec![data::open(folder)?], None))
    }
}

/// All parts' images as bytes in memory, at the size of the first part's.
fn pool(parts: &[Dataset]) -> Result<Dataset> {
    let preprocessing = Preprocessing::fit(&parts[0], ImageSize::AtMost(4096))?;
    let [channels, height, width] = preprocessing.shape().dims()[..] else {
        return Err(Error::Unsuitable("images".into()));
    };
    let (mut bytes, mut names) = (Vec::new(), Vec::new());
    let mut image = vec![0.0; preprocessing.shape().len()];
    for part in parts {
        let loaded = TrainingSet::load(part, &preprocessing)?;
        let labels = labels_of(part)?;
        for index in 0..loaded.len() {
            loaded.copy(index, &mut image);
            bytes.extend(image.iter().map(|value| (value * 255.0).round() as u8));
            names.push(labels.get(index).to_owned());
        }
    }
    let images = Dataset::from_vec(bytes, [names.len(), height, width, channels])?;
    Ok(images.with_labels(Labels::new(names))?)
}
