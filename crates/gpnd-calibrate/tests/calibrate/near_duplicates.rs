//! Copies and near-copies, and the clusters that only look like them.

use crate::synthetic::{Random, SIDE, dataset};

const PICTURE: usize = SIDE * SIDE;

/// The groups of the `samples` when those are read in `order`, by their own indices.
fn groups_in(samples: &[Vec<f32>], order: &[usize]) -> Vec<Vec<usize>> {
    let mut groups = gpnd_calibrate::groups(&dataset(samples).select(order).unwrap()).unwrap();
    for group in &mut groups {
        group.iter_mut().for_each(|at| *at = order[*at]);
        group.sort_unstable();
    }
    groups.sort();
    groups
}

fn groups(samples: &[Vec<f32>]) -> Vec<Vec<usize>> {
    gpnd_calibrate::groups(&dataset(samples)).unwrap()
}

/// Asserts that no run of `len` samples is divided, and that 90% of the `runs` remain as groups.
#[track_caller]
fn assert_runs(groups: &[Vec<usize>], runs: usize, len: usize) {
    assert_undivided(groups, len, (9 * runs).div_ceil(10));
}

#[track_caller]
fn assert_undivided(groups: &[Vec<usize>], len: usize, fewest: usize) {
    for group in groups {
        let is_whole = |run: &[usize]| run.len() == len;
        assert!(
            group.chunk_by(|a, b| a / len == b / len).all(is_whole),
            "{group:?}"
        );
    }
    assert!(groups.len() >= fewest, "{} groups", groups.len());
}

#[test]
fn runs_of_any_length_are_found_in_any_order_exact_or_near() {
    let mut random = Random::new();
    for len in [6, 300, PICTURE] {
        for (runs, copies) in [(300, 2), (100, 5), (60, 20), (14, 90)] {
            for noise in [0.0, 0.01] {
                let originals = random.samples(runs, len);
                let samples = random.runs(&originals, copies, noise);
                // Near pairs in order count as frames. One in 25 lies within 6 pairs of its nearest
                // by chance, and takes in those between: 3.5 / 25 = 14% fewer groups are expected.
                let percent = if copies == 2 && noise > 0.0 { 80 } else { 90 };
                assert_undivided(&groups(&samples), copies, (percent * runs).div_ceil(100));
                let shuffled = groups_in(&samples, &random.order(samples.len()));
                assert_runs(&shuffled, runs, copies);
            }
        }
    }
}

#[test]
fn copies_are_found_in_a_table_that_is_too_large_to_compare_all_rows() {
    let mut random = Random::new();
    let originals = random.samples(10_000, 8);
    let samples = random.runs(&originals, 3, 0.001);
    assert_runs(&groups_in(&samples, &random.order(30_000)), 10_000, 3);
}

#[test]
fn exposures_of_one_part_are_a_group() {
    let parts = Random::new().samples(100, PICTURE);
    let shot = |index: usize| {
        parts[index / 3]
            .iter()
            .map(|value| value / (1 + index % 3) as f32)
            .collect()
    };
    let shots: Vec<_> = (0..300).map(shot).collect();
    assert_runs(&groups(&shots), 100, 3);
}

#[test]
fn frames_that_drift_apart_stay_with_their_neighbours() {
    let mut random = Random::new();
    let mut frames = random.samples(1, PICTURE);
    for fresh in random.samples(799, PICTURE) {
        let values = frames[frames.len() - 1].iter().zip(fresh);
        frames.push(values.map(|(old, new)| 0.9 * old + 0.1 * new).collect());
    }
    assert_runs(&groups(&frames[..]), 40, 20);
}

#[test]
fn loose_runs_of_rows_are_found_by_their_order_but_a_sorted_table_has_none() {
    let mut random = Random::new();
    let originals = random.samples(100, 4);
    let runs = groups(&random.runs(&originals, 20, 0.15));
    let divided = (1..2000).filter(|row| row % 20 > 0 && runs.iter().any(|run| run[0] == *row));
    assert!(divided.count() <= 10 && runs.len() >= 50, "{}", runs.len());

    let mut sorted = random.samples(2000, 2);
    sorted.sort_by(|a, b| a[0].total_cmp(&b[0]));
    assert_eq!(groups(&sorted).len(), 2000);
}

#[test]
fn a_frozen_sensor_makes_one_group() {
    let mut rows = Random::new().samples(500, 6);
    let frozen = rows[100].clone();
    rows[100..400].fill(frozen);
    assert!(groups(&rows).contains(&(100..400).collect()));
}

#[test]
fn a_run_of_pictures_is_one_group_if_they_differ_by_noise_and_not_if_they_show_a_product() {
    let mut random = Random::new();
    let (centre, others) = (
        random.samples(1, PICTURE).remove(0),
        random.samples(60, PICTURE),
    );
    let ways = random.samples(10, PICTURE);
    let varied = random.samples(60, 10).into_iter().map(|sizes| {
        let change = |at: usize| {
            ways.iter()
                .zip(&sizes)
                .map(|(way, size)| way[at] * size)
                .sum::<f32>()
        };
        (0..PICTURE)
            .map(|at| centre[at] + 0.02 * change(at))
            .collect()
    });
    let product: Vec<_> = varied.chain(others.clone()).collect();
    assert!(groups(&product).len() > 100);
    let frozen = [vec![centre; 60], others].concat();
    assert!(groups(&frozen).contains(&(0..60).collect()));
}

#[test]
fn independent_samples_stand_alone_even_where_they_are_close_or_equal() {
    let mut random = Random::new();
    for samples in [
        random.samples(1000, 2),
        random.samples(1000, 6),
        random.samples(300, PICTURE),
        random.discrete(1000, 3, 4.0),
        random.discrete(2000, 12, 2.0),
    ] {
        assert_eq!(groups(&samples).len(), samples.len());
    }
}

#[test]
fn modes_are_not_near_duplicates_but_copies_within_them_are() {
    let mut random = Random::new();
    for (modes, len) in [(3, 6), (3, PICTURE), (25, 6)] {
        let centres = random.samples(modes, len);
        let samples = random.runs(&centres, 100, 0.1);
        let order = random.order(samples.len());
        assert_eq!(groups_in(&samples, &order).len(), samples.len());
        let copies = random.runs(&samples, 2, 0.0);
        let found = groups_in(&copies, &random.order(copies.len()));
        assert_runs(&found, samples.len(), 2);
    }
}

#[test]
fn recipes_and_sorted_variants_are_modes() {
    let mut random = Random::new();
    for count in [25, 80] {
        let recipes = random.discrete(count, 8, 10.0);
        let choices = random.discrete(1500, 1, count as f32);
        let recipe = |choice: &Vec<f32>| recipes[choice[0] as usize].clone();
        let rows: Vec<_> = choices.iter().map(recipe).collect();
        assert_eq!(groups(&rows).len(), 1500);
    }
    let centres = random.samples(12, 8);
    let screened = dataset(&random.runs(&centres, 50, 0.05))
        .screen(None)
        .unwrap();
    let found = gpnd_calibrate::near_duplicates(&screened, screened.indices());
    assert_eq!((found.groups.len(), found.modes), (600, 12));
}

#[test]
fn copies_are_found_in_a_pasted_table_of_counts_and_among_few_measurements() {
    let mut random = Random::new();
    for (originals, copies) in [
        (random.discrete(150, 4, 7.0), 5),
        (random.samples(11, 8), 10),
    ] {
        let rows = random.runs(&originals, copies, 0.0);
        let found = groups_in(&rows, &random.order(rows.len()));
        assert_runs(&found, originals.len(), copies);
    }
}

#[test]
fn many_frames_of_only_six_parts_are_not_modes() {
    let mut random = Random::new();
    let parts = random.samples(6, PICTURE);
    assert_runs(&groups(&random.runs(&parts, 60, 0.05)), 6, 60);
}
