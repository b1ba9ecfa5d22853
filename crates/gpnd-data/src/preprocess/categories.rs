//! The values of a column of categories, and the slots that stand for them.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::labels::category_key;

/// Rarer values share a slot, which bounds the length of a vector.
const MOST_COMMON: usize = 32;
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Categories {
    stored: Stored,
    /// By each value's own spelling, which is quick, and by its key.
    slots: HashMap<String, usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    common: Vec<String>,
    rare: Vec<String>,
    unseen_chance: f64,
}

impl Categories {
    /// From the number of rows that have each spelling.
    pub(super) fn fit(spellings: HashMap<String, usize>) -> Self {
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
        Self::new(Stored {
            rare: common.split_off(common.len().min(MOST_COMMON)),
            common,
            unseen_chance,
        })
    }

    fn new(stored: Stored) -> Self {
        let mut slots = HashMap::new();
        for (at, value) in stored.common.iter().chain(&stored.rare).enumerate() {
            let slot = at.min(stored.common.len());
            slots.extend([(category_key(value), slot), (value.clone(), slot)]);
        }
        Self { stored, slots }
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
        self.common().len() == MOST_COMMON && self.unseen_chance() >= USUAL_CHANCE
    }

    /// The number of slots.
    pub fn slots(&self) -> usize {
        self.common().len() + usize::from(!self.rare().is_empty()) + 1
    }

    /// The slot that stands for `value`.
    pub fn slot(&self, value: &str) -> usize {
        let known = (self.slots.get(value)).or_else(|| self.slots.get(&category_key(value)));
        known.copied().unwrap_or(self.slots() - 1)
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
            && stored.common.len() <= MOST_COMMON;
        (is_valid.then(|| Self::new(stored))).ok_or("a column's categories are out of range")
    }
}

impl From<Categories> for Stored {
    fn from(categories: Categories) -> Self {
        categories.stored
    }
}
