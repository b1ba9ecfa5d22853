//! A folder of heat maps.

use crate::{Error, Result, picture};
use gpnd_core::data::image::imageops::{self, FilterType};
use gpnd_core::data::{Dataset, Shape};
use gpnd_core::rayon::prelude::*;
use gpnd_core::{AtomicFile, Detector, Explanation};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Writes where images depart from normal, as overlays at each original's size and orientation.
///
/// The map of `a/b.jpg` in the data's folder is `a/b.jpg.heat.png`, and that of an array's row 7
/// is `7.heat.png`, so a map never replaces an image or another's map.
#[derive(Debug)]
pub struct HeatMaps {
    detector: Detector,
    samples: Dataset,
    folder: PathBuf,
}

impl HeatMaps {
    /// Makes `folder`, if need be, and checks that it can be written.
    ///
    /// # Errors
    /// If the detector gives no heat, or `folder` is unwritable or inside the data's folder.
    pub fn new(detector: &Detector, samples: &Dataset, folder: impl Into<PathBuf>) -> Result<Self> {
        let folder = folder.into();
        check_has_heat(detector)?;
        let absolute =
            std::path::absolute(&folder).map_err(gpnd_core::Error::io("write", &folder))?;
        let nearest = absolute
            .ancestors()
            .find_map(|ancestor| fs::canonicalize(ancestor).ok());
        if let (Some(nearest), Ok(data)) = (nearest, fs::canonicalize(samples.origin()))
            && nearest.starts_with(data)
        {
            return Err(Error::InsideData(folder));
        }
        fs::create_dir_all(&folder).map_err(gpnd_core::Error::io("write", &folder))?;
        AtomicFile::create(folder.join("0.heat.png"))?;
        Ok(Self {
            detector: detector.clone(),
            samples: samples.clone(),
            folder,
        })
    }

    /// Writes the maps of the samples at `indices`, in parallel. It goes on past a file that cannot
    /// be written, and returns those files' errors.
    ///
    /// # Errors
    /// If a sample cannot be read.
    pub fn write(&self, indices: &[usize]) -> Result<Vec<Error>> {
        let mut failures = Vec::new();
        for indices in indices.chunks(group_len(&self.detector)) {
            let explanations = self.detector.explain(&self.samples.select(indices)?)?;
            let explained: Vec<_> = indices.iter().copied().zip(explanations).collect();
            failures.extend(self.draw(&explained));
        }
        Ok(failures)
    }

    /// As [`Self::write`], for samples whose explanations [`Detector::inspect`] has given already.
    pub fn draw(&self, explained: &[(usize, Explanation)]) -> Vec<Error> {
        let maps = explained.par_iter();
        maps.filter_map(|(index, explanation)| self.write_one(*index, explanation).err())
            .collect()
    }

    fn write_one(&self, index: usize, explanation: &Explanation) -> Result<()> {
        let shape = self.detector.input_shape();
        let original = match (self.samples.image(index)?, self.samples.array_shape()) {
            (Some(image), _) => self.detector.preprocessing().viewable(image)?,
            (None, Some(Shape::Image { height, width, .. })) => {
                let sample = picture::of_values(&explanation.sample, shape)?;
                imageops::resize(&sample, width as u32, height as u32, FilterType::Triangle)
            }
            (None, _) => picture::of_values(&explanation.sample, shape)?,
        };
        let bytes = picture::png(&picture::with_heat(original, explanation, shape)?)?;

        let path = self.path(index);
        let folder = path.parent().unwrap_or(&self.folder);
        fs::create_dir_all(folder).map_err(gpnd_core::Error::io("write", folder))?;
        let mut file = AtomicFile::create(&path)?;
        file.write_all(&bytes)
            .map_err(gpnd_core::Error::io("write", &path))?;
        Ok(file.commit()?)
    }

    /// Where the map of sample `index` goes.
    fn path(&self, index: usize) -> PathBuf {
        let name = self
            .samples
            .relative_file(index)
            .map_or_else(|| self.samples.id(index).into(), Path::to_owned);
        self.folder.join(name).with_added_extension("heat.png")
    }
}

/// The samples whose explanations are held at a time.
pub(crate) fn group_len(detector: &Detector) -> usize {
    ((8 << 20) / detector.input_shape().len()).clamp(1, 1024)
}

/// Refuses a detector whose explanations have no heat map.
///
/// # Errors
/// If it takes vectors, or looks at whole images only.
pub fn check_has_heat(detector: &Detector) -> Result<()> {
    match (detector.input_shape(), &detector.summary().backbone) {
        (Shape::Vector { .. }, _) => Err(Error::NotImages),
        (_, Some(backbone)) if !backbone.features.has_patches() => Err(Error::NoPatches),
        _ => Ok(()),
    }
}
