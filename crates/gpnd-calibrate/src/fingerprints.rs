//! Recognises samples again without holding them.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, near_duplicates};
use gpnd_data::hash::{mix, uniform};
use gpnd_data::{Preprocessing, Screened, Sketches};

/// A sample's key is the hash of its cell in a grid along this many random directions.
const DIRECTIONS: usize = 16;
/// A near copy misses its original's cell now and then, so there are several grids.
const MOST_GRIDS: usize = 6;
/// Large sets have fewer grids, to stay near this many keys.
const USUAL_KEYS: usize = 1 << 17;

/// Hashes of samples, which a copy shares even after rounding, resizing or compression. A sample
/// cannot be rebuilt from them, but a guess at one can be checked.
///
/// This is the locality-sensitive hashing of Datar, Immorlica, Indyk and Mirrokni (2004).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fingerprints {
    /// How vectors were standardised before they were sketched.
    scaling: Option<Preprocessing>,
    grids: usize,
    /// The side of a cell. Unrelated samples are seldom nearer than this.
    cell: f32,
    /// The share of unrelated samples that have a key in common, as in discrete data.
    chance: f64,
    /// In ascending order. They are many, so a file stores them apart.
    #[serde(skip)]
    keys: Vec<u32>,
}

/// What [`Fingerprints`] make of other samples.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Overlap {
    /// These samples are known. There are none if chance explains all matches.
    Samples(Vec<usize>),
    /// About this many are known, but they cannot be told from those that are equal by chance.
    Count(usize),
}

impl Fingerprints {
    /// For the samples in `groups` of near-duplicates, which index [`Screened::samples`].
    ///
    /// # Panics
    /// If a group is empty, or a member is beyond the samples.
    pub fn new(screened: &Screened, groups: &[Vec<usize>]) -> Self {
        let members = groups.concat();
        let mut fingerprints = Self {
            scaling: screened.scaling().cloned(),
            grids: (USUAL_KEYS / members.len().max(1)).clamp(1, MOST_GRIDS),
            cell: near_duplicates::spacing(screened.sketches(), groups).unwrap_or(1e-3),
            chance: 0.0,
            keys: Vec::new(),
        };
        let keys = fingerprints.keys_of(&screened.sketches().select(&members));
        let group_of =
            || (0..groups.len()).flat_map(|at| std::iter::repeat_n(at, groups[at].len()));
        let samples = || keys.chunks(fingerprints.grids).zip(group_of());

        // Each key's group, or `None` if it has several.
        let mut owners = HashMap::new();
        for (keys, group) in samples() {
            for &key in keys {
                let owner = owners.entry(key).or_insert(Some(group));
                *owner = owner.filter(|&owner| owner == group);
            }
        }
        let shared = samples().filter(|(keys, _)| keys.iter().any(|key| owners[key].is_none()));
        fingerprints.chance = shared.count() as f64 / members.len().max(1) as f64;
        fingerprints.with_sorted(owners.into_keys().collect())
    }

    /// The hashes, which serialising leaves out.
    pub fn keys(&self) -> &[u32] {
        &self.keys
    }

    /// Completes fingerprints that were deserialised.
    ///
    /// # Errors
    /// If a stored value is impossible.
    pub fn with_keys(self, keys: Vec<u32>) -> Result<Self> {
        let is_valid = (1..=MOST_GRIDS).contains(&self.grids)
            && (f32::MIN_POSITIVE..=f32::MAX).contains(&self.cell)
            && (0.0..=1.0).contains(&self.chance);
        Error::unless(is_valid, "the fingerprints' settings must be in range")?;
        Ok(self.with_sorted(keys))
    }

    /// Which of [`Screened::samples`] are known.
    ///
    /// # Errors
    /// If they are not of the kind and shape that the fingerprints were taken of.
    pub fn overlap(&self, other: &Screened) -> Result<Overlap> {
        let keys = self.keys_of_screened(other)?;
        let count = other.samples().len();
        let is_known = |&index: &usize| {
            let mut keys = keys[index * self.grids..][..self.grids].iter();
            keys.any(|key| self.keys.binary_search(key).is_ok())
        };
        let matches: Vec<_> = (0..count).filter(is_known).collect();
        // Matches by chance are binomial. The chance is itself an estimate, which doubles the variance.
        let expected = self.chance * count as f64;
        let variance = expected * (1.0 - self.chance) * 2.0;
        let excess = matches.len() as f64 - expected;
        Ok(if excess <= 3.0 * variance.sqrt() + 0.1 * expected {
            Overlap::Samples(Vec::new())
        } else if self.chance <= 0.1 {
            Overlap::Samples(matches)
        } else {
            Overlap::Count((excess / (1.0 - self.chance)).round() as usize)
        })
    }

    /// The same, knowing the `other` samples too.
    ///
    /// # Errors
    /// As [`Self::overlap`].
    pub fn with(self, other: &Screened) -> Result<Self> {
        let keys = [self.keys_of_screened(other)?, self.keys.clone()].concat();
        Ok(self.with_sorted(keys))
    }

    fn keys_of_screened(&self, other: &Screened) -> Result<Vec<u32>> {
        Ok(match &self.scaling {
            Some(scaling) if Some(scaling) != other.scaling() => {
                self.keys_of(&Sketches::of_vectors(other.samples(), scaling)?)
            }
            _ => self.keys_of(other.sketches()),
        })
    }

    fn with_sorted(self, mut keys: Vec<u32>) -> Self {
        keys.sort_unstable();
        Self { keys, ..self }
    }

    /// A key in each grid, for each sketch in turn.
    fn keys_of(&self, sketches: &Sketches) -> Vec<u32> {
        // Each direction's entries have variance 1, and the last is its grid's offset.
        let entries = 0..self.grids * DIRECTIONS * (sketches.dim + 1);
        let entry = |at: usize| (uniform(at as u64) - 0.5) * 12f64.sqrt();
        let entries: Vec<_> = entries.map(entry).collect();
        let keys = (0..sketches.len()).into_par_iter().flat_map_iter(|index| {
            let grids = entries.chunks(DIRECTIONS * (sketches.dim + 1));
            grids.zip(0..).map(move |(directions, grid)| {
                let cells = directions.chunks(sketches.dim + 1).map(|direction| {
                    let products = direction.iter().zip(sketches.get(index));
                    let along: f64 = products.map(|(a, &b)| a * f64::from(b)).sum();
                    (along / f64::from(self.cell) + direction[sketches.dim]).floor() as i64
                });
                cells.fold(mix(grid), |key, cell| mix(key ^ cell as u64)) as u32
            })
        });
        keys.collect()
    }
}
