//! Whether a column's readings depend on those before them.

/// The rows back that a reading is compared with, beside the row before. They are primes, to match no period.
const FURTHER: [usize; 4] = [7, 13, 23, 37];
/// A column that changes less often may be a setting of each lot.
const FEWEST_CHANGES: usize = 20;

pub(super) fn is_correlated(series: &[Vec<f64>]) -> bool {
    correlation(series) != 0.0
}

/// The correlation of each reading's rank with the one before, or 0 if chance would give as much. `series` has
/// each machine's readings.
pub(super) fn correlation(series: &[Vec<f64>]) -> f64 {
    let (mut products, mut squares, mut pairs) = (0.0, 0.0, 0);
    for readings in series {
        let mut sorted = readings.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let rank = |reading: &f64| {
            let ends = sorted.partition_point(|other| other < reading)
                + sorted.partition_point(|other| other <= reading);
            ends as f64 / sorted.len() as f64 - 1.0
        };
        let ranks: Vec<f64> = readings.iter().map(rank).collect();
        products += ranks.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>();
        squares += ranks.iter().map(|rank| rank * rank).sum::<f64>();
        pairs += ranks.len().saturating_sub(1);
    }
    if products.abs() > (4.0 / (pairs as f64).sqrt()).max(0.1) * squares {
        products / squares
    } else {
        0.0
    }
}

/// Whether the readings only rise or only fall, and do so often.
pub(super) fn is_sorted(series: &[Vec<f64>]) -> bool {
    let [rises, falls] = rises_and_falls(series);
    rises.min(falls) == 0 && rises.max(falls) >= FEWEST_CHANGES
}

pub(super) fn changes_often(series: &[Vec<f64>]) -> bool {
    let [rises, falls] = rises_and_falls(series);
    2 * rises.min(falls) >= FEWEST_CHANGES
}

/// Whether the `readings` have at most two values.
pub(super) fn is_flag(readings: &[f64]) -> bool {
    let mut values: Vec<f64> = readings
        .iter()
        .copied()
        .filter(|value| !value.is_nan())
        .collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values.len() <= 2
}

fn rises_and_falls(series: &[Vec<f64>]) -> [usize; 2] {
    let counts = series
        .iter()
        .map(|readings| crate::clock::rises_and_falls(readings.iter().copied()));
    counts.fold([0; 2], |sums, counts| {
        [sums[0] + counts[0], sums[1] + counts[1]]
    })
}

/// Whether a reading is plainly nearer to the one before than to those a little further back. In a table
/// that is only sorted by class, it is not. `None` if the column cannot tell.
pub(super) fn plainly_follows(series: &[Vec<f64>]) -> Option<bool> {
    if !changes_often(series) || is_flag(&series.concat()) {
        return None;
    }
    let (mut nearer, mut further) = (0.0, 0.0);
    for readings in series {
        for (row, &back) in (0..readings.len())
            .zip(FURTHER.iter().cycle())
            .filter(|&(row, &back)| row >= back)
        {
            let [last, earlier] =
                [1, back].map(|back| (readings[row] - readings[row - back]).abs());
            nearer += f64::from(last < earlier);
            further += f64::from(last > earlier);
        }
    }
    let compared: f64 = nearer + further;
    Some(nearer - further > (0.15 * compared).max(4.0 * compared.sqrt()))
}
