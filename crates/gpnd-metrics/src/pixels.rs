//! AUROC and AUPRO over more scores than memory can hold.

use crate::error::require_paired;
use crate::{Error, Result};

/// Low bits of an `f32` that are dropped, which leaves 11 of its fraction.
const DROPPED_BITS: u32 = 12;
/// AUPRO covers false-positive rates up to this.
const AUPRO_LIMIT: f64 = 0.3;
const BINS: usize = 1 << (32 - DROPPED_BITS);

/// Counts of normal and defective pixels by score, in 24 MiB however many there are.
///
/// Scores within one part in 2,048 of each other may count as tied.
/// [`tied_share`](Self::tied_share) bounds the effect of that.
///
/// ```
/// let mut pixels = gpnd_metrics::PixelRanking::default();
/// pixels.add(&[0.1, 0.4], &[false, false])?;
/// pixels.add(&[0.35, 0.8], &[true, true])?;
/// assert_eq!(pixels.auroc()?, 0.75);
/// # Ok::<(), gpnd_metrics::Error>(())
/// ```
#[derive(Clone)]
pub struct PixelRanking {
    /// `[normal, defective]`, by ascending score.
    counts: Vec<[u64; 2]>,
    /// The share of each region that has each score, summed over the regions.
    overlaps: Vec<f64>,
    regions: usize,
}

impl Default for PixelRanking {
    fn default() -> Self {
        Self {
            counts: vec![[0; 2]; BINS],
            overlaps: vec![0.0; BINS],
            regions: 0,
        }
    }
}

impl PixelRanking {
    /// Counts the pixels of an image. A higher score is more novel.
    ///
    /// # Errors
    /// If the lengths differ or a score is not finite. Nothing is counted then.
    pub fn add(&mut self, scores: &[f32], is_defective: &[bool]) -> Result<()> {
        require_paired(scores.len(), is_defective.len())?;
        if let Some(index) = scores.iter().position(|score| !score.is_finite()) {
            let value = scores[index].into();
            return Err(Error::NonFiniteScore { index, value });
        }
        for (&score, &is_defective) in scores.iter().zip(is_defective) {
            self.counts[bin(score)][usize::from(is_defective)] += 1;
        }
        Ok(())
    }

    /// Counts one connected defect, by the `scores` of its pixels, for [`Self::aupro`]. They must also
    /// be [added](Self::add).
    pub fn add_region(&mut self, scores: &[f32]) {
        for &score in scores {
            self.overlaps[bin(score)] += 1.0 / scores.len() as f64;
        }
        self.regions += usize::from(!scores.is_empty());
    }

    /// The mean share of a defect that is found, averaged over false-positive rates from 0 to 0.3. A
    /// small defect counts as much as a large one. See Bergmann and others, "The MVTec Anomaly
    /// Detection Dataset".
    ///
    /// # Errors
    /// If there are no normal pixels, or no regions.
    pub fn aupro(&self) -> Result<f64> {
        let normal: u64 = self.counts.iter().map(|bin| bin[0]).sum();
        if normal == 0 || self.regions == 0 {
            return Err(Error::MissingClass {
                normal: normal as usize,
                novel: self.regions,
            });
        }
        let (mut rate, mut found, mut area) = (0.0, 0.0, 0.0);
        for ([count, _], overlap) in self.counts.iter().zip(&self.overlaps).rev() {
            let step = *count as f64 / normal as f64;
            let counted = step.min(AUPRO_LIMIT - rate);
            if counted > 0.0 {
                area += counted * (found + overlap * counted / step / 2.0);
            }
            (rate, found) = (rate + step, found + overlap);
        }
        Ok(area / AUPRO_LIMIT / self.regions as f64)
    }

    /// The chance that a defective pixel scores above a normal one, where a tie counts half.
    ///
    /// # Errors
    /// If there are no normal pixels, or no defective ones.
    pub fn auroc(&self) -> Result<f64> {
        let (mut below, mut wins) = (0.0, 0.0);
        for &[normal, defective] in &self.counts {
            wins += defective as f64 * (below + normal as f64 / 2.0);
            below += normal as f64;
        }
        Ok(wins / self.pairs()?)
    }

    /// The share of such pairs that count as tied. The exact AUROC is within half of this.
    ///
    /// # Errors
    /// As [`Self::auroc`].
    pub fn tied_share(&self) -> Result<f64> {
        let tied = self.counts.iter().map(|&[a, b]| a as f64 * b as f64);
        Ok(tied.sum::<f64>() / self.pairs()?)
    }

    fn pairs(&self) -> Result<f64> {
        let total = |class: usize| self.counts.iter().map(|bin| bin[class]).sum::<u64>();
        match (total(0), total(1)) {
            (normal @ 1.., novel @ 1..) => Ok(normal as f64 * novel as f64),
            (normal, novel) => Err(Error::MissingClass {
                normal: normal as usize,
                novel: novel as usize,
            }),
        }
    }
}

impl std::fmt::Debug for PixelRanking {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PixelRanking").finish_non_exhaustive()
    }
}

/// Floats order as their bits do, once negative ones are turned round and put first.
fn bin(score: f32) -> usize {
    // Adding zero turns -0 into 0.
    let bits = (score + 0.0).to_bits();
    let ordered = if score < 0.0 { !bits } else { bits | 1 << 31 };
    (ordered >> DROPPED_BITS) as usize
}
