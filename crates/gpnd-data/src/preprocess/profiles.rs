//! Describes each of a category's many values by the readings that go with it.

use super::moments::Moments;
use super::{Categories, RawRows};
use crate::{Dataset, Result};

/// The columns that a category is tried against, and the most that describe it.
const MOST_TRIED: usize = 256;
const MOST_KEPT: usize = 8;
/// A column is kept if the category explains this share of its variance, and more than chance would.
const LEAST_EXPLAINED: f64 = 0.2;
/// A value with fewer rows would be described by those very rows.
const FEWEST_ROWS: f64 = 3.0;
/// A value with so many rows is given half of the spread that they show.
const HALF_TRUSTED: f64 = 10.0;

/// For each value of the category in a `column`: its standardised means of the numbers that depend on it most, and
/// then the logarithm of its spread, relative to the usual one. There are none if no number depends on it. `moments` has
/// those of each column.
pub(super) fn fit(
    dataset: &Dataset,
    rows: &RawRows,
    column: usize,
    categories: &Categories,
    moments: &[Moments],
) -> Result<Vec<Vec<f32>>> {
    let numbers: Vec<usize> = (0..rows.len)
        .filter(|&at| !rows.is_category[at] && moments[at].squares > 0.0)
        .take(MOST_TRIED)
        .collect();
    let mut groups = vec![
        vec![Moments::default(); numbers.len()];
        categories.common().len() + categories.rare().len()
    ];
    rows.for_each(dataset, |batch, index, values| {
        let values = values.map_err(|fault| batch.sample_error(index, fault))?;
        if let Some(group) = rows
            .text(batch, index, column)
            .and_then(|text| categories.position(&text))
        {
            let present = groups[group]
                .iter_mut()
                .zip(&numbers)
                .filter(|(_, at)| !values[**at].is_nan());
            present.for_each(|(own, &at)| {
                own.add((values[at] - moments[at].mean) / moments[at].scale())
            });
        }
        Ok(())
    })?;

    // Each number's variance within the groups, where that of all rows is 1, and the number of groups.
    let within = |number: usize| {
        let filled = groups
            .iter()
            .map(|group| group[number])
            .filter(|own| own.count > 0.0);
        let freedom: f64 = filled.clone().map(|own| own.count - 1.0).sum();
        (
            filled.map(|own| own.squares).sum::<f64>() / freedom,
            freedom,
        )
    };
    let variances: Vec<(f64, f64)> = (0..numbers.len()).map(within).collect();
    let depends = |&number: &usize| {
        let (variance, freedom) = variances[number];
        1.0 - variance > LEAST_EXPLAINED.max(4.0 * (2.0 / freedom).sqrt())
    };
    let mut kept: Vec<usize> = (0..numbers.len()).filter(depends).collect();
    kept.sort_by(|&a, &b| variances[a].0.total_cmp(&variances[b].0));
    kept.truncate(MOST_KEPT);
    if kept.is_empty() {
        return Ok(Vec::new());
    }
    let profile = |group: &Vec<Moments>| {
        if kept.iter().all(|&number| group[number].count < FEWEST_ROWS) {
            return Vec::new();
        }
        let varied = group
            .iter()
            .zip(&variances)
            .filter(|(own, (variance, _))| own.count > 1.0 && *variance > 0.0);
        let ratios = varied.clone().map(|(own, (variance, _))| {
            (own.squares / variance + HALF_TRUSTED) / (own.count - 1.0 + HALF_TRUSTED)
        });
        let spread = 0.5 * ratios.map(f64::ln).sum::<f64>() / varied.count().max(1) as f64;
        kept.iter()
            // A product may never have some reading.
            .map(|&number| {
                if group[number].count < FEWEST_ROWS {
                    0.0
                } else {
                    group[number].mean
                }
            })
            .chain([spread])
            .map(|value| value as f32)
            .collect()
    };
    Ok(groups.iter().map(profile).collect())
}
