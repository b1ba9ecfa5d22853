//! What a fit decides from a look at a few of its photographs.

use crate::{Augmentation, Extraction, Result, Saliency};
use gpnd_backbone::Grid;
use gpnd_data::{Dataset, Preprocessing, TrainingSet};
use gpnd_density::quantile;

/// The most photographs that are looked at.
const SURVEYED: usize = 16;
/// Tokens for each cell of a large part. The rest go to whatever else stands out.
const HEADROOM: f64 = 1.1;
/// A part that needs more than this share of the cells is not worth a closer look.
const MOST_SHARE: f64 = 0.7;
/// The most cells along a square frame, all of which are resized and have their colours judged.
const LARGEST_SIDE: f64 = 90.0;

/// Some evenly spaced photographs, preprocessed.
#[derive(Debug)]
pub struct Survey {
    images: Vec<Vec<f32>>,
    grid: Grid,
}

impl Survey {
    /// Reads them from `dataset`.
    ///
    /// # Errors
    /// If one cannot be read, or they are no images.
    pub fn new(dataset: &Dataset, preprocessing: &Preprocessing) -> Result<Self> {
        let [channels, height, width] = preprocessing.shape().dims()[..] else {
            return Err(crate::Error::Misshapen("a photograph"));
        };
        let grid = Grid {
            height,
            width,
            channels,
        };
        // As many as fit in 100 MB, since they may be at their full size.
        let count = (24 << 20) / grid.size();
        let count = count.clamp(1, SURVEYED).min(dataset.len());
        let indices: Vec<_> = (0..count).map(|at| at * dataset.len() / count).collect();
        let set = TrainingSet::load(&dataset.select(&indices)?, preprocessing)?;
        let mut images = vec![vec![0.0; grid.size()]; set.len()];
        for (index, image) in images.iter_mut().enumerate() {
            set.copy(index, image);
        }
        Ok(Self { images, grid })
    }

    /// The copies to learn from, of each of `count` such photographs.
    pub fn augmentation(&self, count: usize, seed: u64) -> Augmentation {
        Augmentation::new(count, &self.images, self.grid, seed)
    }

    /// If the photographs show a part on a plain background, the preprocessing under which that fills the
    /// usual number of tokens, and the [tokens](Extraction::tokens) that it takes. `preprocess` gives the
    /// preprocessing for an area of at most that of a square with some side.
    ///
    /// # Errors
    /// Those of `preprocess` and [`Self::new`].
    pub fn close_up<E: From<crate::Error>>(
        &self,
        dataset: &Dataset,
        cell: usize,
        preprocess: impl Fn(usize) -> Result<Preprocessing, E>,
    ) -> Result<Option<(Preprocessing, usize)>, E> {
        let budget = Extraction::USUAL_SIDE.pow(2);
        let (mut found, mut tokens, mut cells) = (None, self.tokens(cell)?, self.cells(cell));
        // A thin part's margin grows more slowly than its area, so one step falls short.
        for _ in 0..2 {
            if tokens > MOST_SHARE * cells || cells <= (budget / 2) as f64 {
                return Ok(None);
            }
            let side = (cells * budget as f64 / tokens).sqrt();
            let side = side.clamp(Extraction::USUAL_SIDE as f64, LARGEST_SIDE);
            let preprocessing = preprocess(side as usize * cell)?;
            let closer = Self::new(dataset, &preprocessing)?;
            (found, tokens, cells) = (
                Some(preprocessing),
                closer.tokens(cell)?,
                closer.cells(cell),
            );
        }
        let suits = tokens <= (MOST_SHARE * cells).min(HEADROOM * budget as f64);
        let tokens = (tokens as usize).clamp(budget / 2, budget);
        Ok(found
            .filter(|_| suits)
            .map(|preprocessing| (preprocessing, tokens)))
    }

    fn cells(&self, cell: usize) -> f64 {
        (self.grid.pixels() / cell.pow(2)) as f64
    }

    fn tokens(&self, cell: usize) -> Result<f64> {
        let part = |image: &Vec<f32>| Ok(Saliency::of(image, self.grid, cell)?.part_len() as f64);
        let parts = self.images.iter().map(part).collect::<Result<Vec<_>>>()?;
        Ok(HEADROOM * quantile(parts, 0.9))
    }
}
