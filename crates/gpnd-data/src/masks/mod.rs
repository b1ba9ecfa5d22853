//! Images that mark where the defects are.

mod finder;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use self::finder::Finder;
use crate::formats::mask_file::levels::Levels;
use crate::formats::{folder, image_file};
use crate::{Dataset, Error, Result};

/// Which pixels of an image are defective.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mask {
    /// Rows.
    pub height: usize,
    /// Columns.
    pub width: usize,
    /// For each pixel, row by row.
    pub is_defective: Vec<bool>,
}

/// A mask for each of a dataset's samples.
#[derive(Debug, Clone)]
pub struct Masks {
    samples: Dataset,
    /// For each sample, the files of its mask. A normal one has none.
    files: Vec<Vec<PathBuf>>,
}

impl Masks {
    /// Finds the mask of each novel sample in `folder`. Normal samples need none.
    ///
    /// As in MVTec AD, the mask of `test/crack/007.png` is `crack/007_mask.png`. It may be in
    /// another image format, and have `gt`, `label` or no word instead. As in MVTec LOCO, it may be
    /// a folder, `crack/007`, with a mask for each defect. That of an array's row 7 is `7_mask.png`.
    ///
    /// # Errors
    /// If `is_novel` has not one value per sample, a novel sample has no mask or several, or two
    /// samples would share one.
    pub fn pair(samples: &Dataset, is_novel: &[bool], folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        if is_novel.len() != samples.len() {
            return Err(Error::LabelCount {
                origin: samples.origin().into(),
                samples: samples.len(),
                labels: is_novel.len(),
            });
        }
        let finder = Finder::new(folder, &folder::mask_files(folder)?);
        let mut files = vec![Vec::new(); samples.len()];
        let mut owners = HashMap::new();
        for index in (0..samples.len()).filter(|&index| is_novel[index]) {
            let id = samples.id(index);
            let image = samples.file(index).unwrap_or(Path::new(&id));
            let fail = |what: String| Error::format(folder, format!("{id} {what}"));
            let mask = match finder.best_for(image)[..] {
                [mask] => mask,
                [] => {
                    let name = samples.relative_file(index).unwrap_or(image);
                    let example = format!("{}_mask.png", name.with_extension("").display());
                    return Err(fail(format!("has no mask, such as {example}")));
                }
                [a, b, ..] => {
                    let (a, b) = (a.path.display(), b.path.display());
                    return Err(fail(format!("has two masks, {a} and {b}")));
                }
            };
            if let Some(other) = owners.insert(&mask.path, image.to_owned())
                && other != image
            {
                let (other, mask) = (other.display(), mask.path.display());
                return Err(fail(format!("and {other} cannot share the mask {mask}")));
            }
            files[index].clone_from(&mask.files);
        }
        Ok(Self {
            samples: samples.clone(),
            files,
        })
    }

    /// The mask of sample `index`, at its own size. That of a normal sample is blank, and has the
    /// image's size.
    ///
    /// Every level or colour but black marks a defect. Where edges are soft or noisy, the outline
    /// is halfway up the edge.
    ///
    /// # Errors
    /// If there is no such sample, the mask or the image cannot be decoded, or they differ in shape.
    pub fn read(&self, index: usize) -> Result<Mask> {
        let missing = || Error::invalid("mask index", format!("there is no image {index}"));
        let files = self.files.get(index).ok_or_else(missing)?;
        let size @ [height, width] = self.samples.image_size(index)?.ok_or_else(missing)?;
        let mut masks = files.iter().map(|file| {
            let mask = read_marks(file)?;
            check_aspect(file.display(), [mask.height, mask.width], size).map(|()| mask)
        });
        let mut all = masks.next().transpose()?.unwrap_or_else(|| Mask {
            height,
            width,
            is_defective: vec![false; height * width],
        });
        for (mask, file) in masks.zip(files.iter().skip(1)) {
            let mask = mask?;
            if (mask.height, mask.width) != (all.height, all.width) {
                let file = file.display();
                let rule = format!("{file} differs in size from the others in its folder");
                return Err(Error::invalid("mask", rule));
            }
            let pixels = all.is_defective.iter_mut().zip(mask.is_defective);
            pixels.for_each(|(any, this)| *any |= this);
        }
        Ok(all)
    }
}

/// The pixels that a mask's `file` marks.
pub(crate) fn read_marks(file: &Path) -> Result<Mask> {
    let levels = Levels::of(image_file::decode(file).map_err(|fault| Error::Sample {
        place: file.display().to_string(),
        fault,
    })?);
    let is_lossy = image_file::has_jpeg_extension(file);
    Ok(Mask {
        height: levels.height,
        width: levels.width,
        is_defective: levels.defects(is_lossy).collect(),
    })
}

/// A mask may have another scale than its image, and so have had its sides rounded.
fn check_aspect(
    name: impl Display,
    [rows, columns]: [usize; 2],
    [height, width]: [usize; 2],
) -> Result<()> {
    if (rows * width).abs_diff(columns * height) < height.max(width) {
        return Ok(());
    }
    let rule = format!(
        "{name} is {columns} x {rows} px, which is not the shape of its image, {width} x {height}"
    );
    Err(Error::invalid("mask", rule))
}
