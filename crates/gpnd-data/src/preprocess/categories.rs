//! The values of a column of categories, and the slots that stand for them.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::labels::category_key;

/// Rarer values share a slot, which bounds the length of a vector.
const MOST_COMMON: usize = 32;
const LEAST_COMMON_SHARE: f64 = 0.02;
const LEAST_CHANCE: f64 = 1e-5;
/// New values that come this often are part of what is normal.
const USUAL_CHANCE: f64 = 0.02;

/// The values that a column had at fitting. They match as [`Labels`](crate::Labels) do.
///
/// Its slots are one for each [common](Self::common) value, one for all [rare](Self::rare) ones if
/// there are any, and a last one for a value that was never seen. A value sets its slot to 1 and the
/// others to 0. The last slot is set to `1 / sqrt(10 * unseen_chance)` if that is more, so a new
/// value lies far out in a column where that is a surprise. Where it is none, the rare values that were
/// seen once count as unseen, so that a model has normal rows in that slot.
///
/// If there are more than 32 values and the readings depend on them, each also has a [profile](Self::profile), which
/// follows the slots. Only values with 2% of the rows are then common.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Categories {
    stored: Stored,
    /// By each value's own spelling, which is quick, and by its key.
    positions: HashMap<String, usize>,
    profile_len: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    common: Vec<String>,
    rare: Vec<String>,
    unseen_chance: f64,
    /// For the common and then the rare values. One with too few rows has an empty one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    profiles: Vec<Vec<f32>>,
}

impl Categories {
    /// From the number of rows that have each spelling.
    /// `describe` gives the profiles of many values.
    pub(super) fn fit(
        spellings: HashMap<String, usize>,
        describe: impl FnOnce(&Self) -> crate::Result<Vec<Vec<f32>>>,
    ) -> crate::Result<Self> {
        let commonest_first = |mut counts: Vec<(String, usize)>| {
            counts.sort_unstable_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
            counts
        };
        let mut by_key = HashMap::new();
        for (spelling, count) in commonest_first(spellings.into_iter().collect()) {
            let entry = by_key.entry(category_key(&spelling));
            entry.or_insert((spelling, 0)).1 += count;
        }
        let merged = commonest_first(by_key.into_values().collect());
        let (mut common, counts): (Vec<_>, Vec<_>) = merged.into_iter().unzip();
        let singles = counts.iter().filter(|&&count| count == 1).count();
        let rows = counts.iter().sum::<usize>().max(1);
        let unseen_chance = (singles as f64 / rows as f64).max(LEAST_CHANCE);
        if unseen_chance >= USUAL_CHANCE {
            common.truncate((common.len() - singles).max(MOST_COMMON));
        }
        let plain = Self::new(Stored {
            rare: common.split_off(common.len().min(MOST_COMMON)),
            common,
            unseen_chance,
            profiles: Vec::new(),
        });
        let profiles = if plain.rare().is_empty() {
            Vec::new()
        } else {
            describe(&plain)?
        };
        if profiles.iter().all(Vec::is_empty) {
            return Ok(plain);
        }
        let frequent = counts
            .iter()
            .take(MOST_COMMON)
            .filter(|&&count| count as f64 >= LEAST_COMMON_SHARE * rows as f64)
            .count();
        let mut common = [plain.stored.common, plain.stored.rare].concat();
        Ok(Self::new(Stored {
            rare: common.split_off(frequent),
            common,
            unseen_chance,
            profiles,
        }))
    }

    fn new(stored: Stored) -> Self {
        let values = stored.common.iter().chain(&stored.rare).zip(0..);
        Self {
            positions: values
                .flat_map(|(value, at)| [(category_key(value), at), (value.clone(), at)])
                .collect(),
            profile_len: stored.profiles.iter().map(Vec::len).max().unwrap_or(0),
            stored,
        }
    }

    /// The values with a slot of their own, the commonest first.
    pub fn common(&self) -> &[String] {
        &self.stored.common
    }

    /// The other values that it knows.
    pub fn rare(&self) -> &[String] {
        &self.stored.rare
    }

    /// The chance that a normal row has a new value. It is Good and Turing's estimate: the share of
    /// rows whose value was seen once, and at least 10⁻⁵.
    pub fn unseen_chance(&self) -> f64 {
        self.stored.unseen_chance
    }

    /// Whether new values are so usual that the rare ones which were seen once count as new too.
    pub fn expects_new(&self) -> bool {
        self.common().len() + self.rare().len() >= MOST_COMMON
            && self.unseen_chance() >= USUAL_CHANCE
    }

    /// The number of slots.
    pub fn slots(&self) -> usize {
        self.common().len() + usize::from(!self.rare().is_empty()) + 1
    }

    /// The slot that stands for `value`.
    pub fn slot(&self, value: &str) -> usize {
        self.position(value).map_or(self.slots() - 1, |position| {
            position.min(self.common().len())
        })
    }

    /// The place of a `value` among the common and then the rare ones.
    pub(super) fn position(&self, value: &str) -> Option<usize> {
        self.positions
            .get(value)
            .or_else(|| self.positions.get(&category_key(value)))
            .copied()
    }

    /// Whether `None` is one of its values. Otherwise such a cell is missing.
    pub(super) fn knows_none(&self) -> bool {
        self.position("none").is_some()
    }

    /// The length of a profile, which is 0 if there are none.
    pub fn profile_len(&self) -> usize {
        self.profile_len
    }

    /// The standardised means of up to eight columns in the rows with this `value`, and the logarithm of their
    /// spread. It is empty for a value that is new or had under three rows, and its place is then missing values.
    pub fn profile(&self, value: &str) -> &[f32] {
        let profile = self
            .position(value)
            .and_then(|position| self.stored.profiles.get(position));
        profile.map_or(&[], Vec::as_slice)
    }

    /// The value whose profile is nearest to these `values`, if any.
    pub(super) fn nearest(&self, values: &[f32]) -> Option<&str> {
        let described = self
            .common()
            .iter()
            .chain(self.rare())
            .zip(&self.stored.profiles)
            .filter(|(_, profile)| !profile.is_empty());
        let distance = |profile: &[f32]| {
            profile
                .iter()
                .zip(values)
                .map(|(a, b)| (a - b).powi(2))
                .sum::<f32>()
        };
        let distances = described
            .map(|(name, profile)| (name, distance(profile)))
            .filter(|(_, distance)| !distance.is_nan());
        distances
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(name, _)| name.as_str())
    }

    /// What a slot's 1 is divided by.
    pub(super) fn scale(&self, slot: usize) -> f64 {
        match slot + 1 == self.slots() {
            true => (10.0 * self.unseen_chance()).sqrt().min(1.0),
            false => 1.0,
        }
    }
}

impl TryFrom<Stored> for Categories {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let is_valid = (LEAST_CHANCE..=1.0).contains(&stored.unseen_chance)
            && stored.common.len() <= MOST_COMMON
            && [0, stored.common.len() + stored.rare.len()].contains(&stored.profiles.len())
            && stored.profiles.iter().all(|profile| {
                profile.len() <= MOST_COMMON && profile.iter().all(|value| value.abs() <= 1e6)
            });
        (is_valid.then(|| Self::new(stored))).ok_or("a column's categories are out of range")
    }
}

impl From<Categories> for Stored {
    fn from(categories: Categories) -> Self {
        categories.stored
    }
}
