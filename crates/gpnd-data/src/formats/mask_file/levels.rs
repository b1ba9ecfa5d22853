//! Which of a mask's pixels mark a defect, and whether an image is a mask at all.

use std::collections::{BTreeMap, HashSet};

use image::{DynamicImage, ImageBuffer, Rgba};

/// A mask that is darker than this everywhere holds class numbers, not shades of grey.
const DARKEST_WHITE: u16 = 32 << 8;

/// Each pixel's brightest channel. Transparent pixels are black.
pub(crate) struct Levels {
    pub height: usize,
    pub width: usize,
    values: Vec<u16>,
}

/// How the pixels of one level lie.
#[derive(Default)]
struct Tally {
    pixels: usize,
    /// Those with no brighter neighbour. A soft edge has next to none.
    summits: usize,
    /// Those with equal neighbours all round. Noise has next to none.
    flats: usize,
}

impl Levels {
    pub fn of(image: DynamicImage) -> Self {
        let image = rgba(image);
        let level =
            |&Rgba([red, green, blue, alpha]): &Rgba<u16>| red.max(green).max(blue).min(alpha);
        Self {
            height: image.height() as usize,
            width: image.width() as usize,
            values: image.pixels().map(level).collect(),
        }
    }

    /// For each pixel, row by row. `is_lossy` says that compression has added noise.
    pub fn defects(&self, is_lossy: bool) -> impl Iterator<Item = bool> {
        let threshold = self.threshold(is_lossy);
        self.values.iter().map(move |&level| level > threshold)
    }

    /// Every level marks a defect, unless most are soft edges or noise. Then the outline is at half
    /// of the dimmest level that fills a region.
    fn threshold(&self, is_lossy: bool) -> u16 {
        let mut levels = self.tallies();
        let Some((brightest @ DARKEST_WHITE.., _)) = levels.pop_last() else {
            return 0;
        };
        let is_region = |tally: &&Tally| 4 * tally.summits >= tally.pixels;
        if !is_lossy && 2 * levels.values().filter(is_region).count() > levels.len() {
            return 0;
        }
        let mut above_noise = levels.range(brightest / 8..);
        let dimmest = above_noise.find(|(_, tally)| 4 * tally.flats >= tally.pixels);
        dimmest.map_or(brightest, |(&level, _)| level) / 2
    }

    /// A tally for every level but black.
    fn tallies(&self) -> BTreeMap<u16, Tally> {
        let mut tallies = BTreeMap::<_, Tally>::new();
        let around = |at: usize, len: usize| at.saturating_sub(1)..len.min(at + 2);
        let levels = self.values.iter().enumerate();
        for (index, &level) in levels.filter(|&(_, &level)| level > 0) {
            let rows = around(index / self.width, self.height);
            let columns = around(index % self.width, self.width);
            let mut near = rows.flat_map(|row| &self.values[row * self.width..][columns.clone()]);
            let tally = tallies.entry(level).or_default();
            tally.pixels += 1;
            tally.summits += usize::from(near.clone().all(|&other| other <= level));
            tally.flats += usize::from(near.all(|&other| other == level));
        }
        tallies
    }

    /// Whether these are flat regions on a plain ground, which no photograph is.
    pub fn look_drawn(&self) -> bool {
        let share = |is_counted: &dyn Fn(u16) -> bool| {
            let counted = self.values.iter().filter(|&&level| is_counted(level));
            counted.count() as f64 / self.values.len() as f64
        };
        let mut distinct = HashSet::new();
        let runs = self.values.chunk_by(|a, b| a == b).inspect(|run| {
            distinct.insert(run[0]);
        });
        let run_len = self.values.len() / runs.count();
        let black = share(&|level| level == 0);
        if distinct.len() <= 8 && (black > 0.0 || distinct.contains(&u16::MAX)) {
            return true;
        }
        if distinct.len() <= 64 && black >= 0.25 && run_len >= 16 {
            return true;
        }
        // With soft edges or JPEG's noise: black, the brightest level, and little in between.
        let top = distinct.into_iter().max().unwrap_or(0);
        let between = share(&|level| (top / 8..top - top / 8).contains(&level));
        share(&|level| level <= top / 64) >= 0.5
            && between <= 0.15
            && between <= 2.0 * share(&|level| level >= top - top / 64)
    }
}

fn rgba(image: DynamicImage) -> ImageBuffer<Rgba<u16>, Vec<u16>> {
    match image {
        // Floats run from 0 to 1, unless they are class numbers or run to 255.
        DynamicImage::ImageRgb32F(mut floats) => {
            floats.iter_mut().for_each(|value| *value = value.max(0.0));
            let white = floats.iter().copied().fold(1.0, f32::max);
            let white = if white > 1.0 { white.max(255.0) } else { 1.0 };
            floats.iter_mut().for_each(|value| *value /= white);
            DynamicImage::from(floats).into_rgba16()
        }
        other => other.into_rgba16(),
    }
}
