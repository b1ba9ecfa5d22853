//! Parts and folds of whole groups.

use std::collections::HashSet;

use crate::rng;
use gpnd_calibrate::Split;
use gpnd_data::Labels;

/// 300 rows, in groups of those that are equal modulo 50.
fn fifty_groups() -> Vec<Vec<usize>> {
    (0..50)
        .map(|first| (first..300).step_by(50).collect())
        .collect()
}

/// Asserts that the parts hold each row once, and that no two share one of the 50 groups.
fn assert_whole_groups(parts: &[Vec<usize>]) {
    let mut rows = parts.concat();
    rows.sort_unstable();
    assert_eq!(rows, (0..300).collect::<Vec<_>>());
    for part in parts {
        let groups: HashSet<usize> = part.iter().map(|row| row % 50).collect();
        assert_eq!(part.len(), 6 * groups.len());
    }
}

#[test]
fn a_split_keeps_each_group_in_one_part() {
    let split = Split::once(&fifty_groups(), None, 19, &mut rng(1)).unwrap();
    assert_eq!((split.calibration.len(), split.folds[0].len()), (19, 18));
    assert_whole_groups(&[
        split.training,
        split.folds.concat(),
        split.calibration.concat(),
    ]);
}

#[test]
fn folds_are_equal_and_keep_each_group_together() {
    let split = Split::into_folds(&fifty_groups(), None, &mut rng(1)).unwrap();
    assert_whole_groups(&split.folds);
    assert!(split.folds.iter().map(Vec::len).eq([60; 5]));
    assert_eq!((split.training.len(), split.calibration.len()), (300, 50));
}

#[test]
fn one_group_cannot_calibrate_but_can_train() {
    let one: [Vec<_>; 1] = [(0..300).collect()];
    assert_eq!(Split::once(&one, None, 19, &mut rng(1)), None);
    assert_eq!(Split::into_folds(&one, None, &mut rng(1)), None);
    assert_eq!(
        Split::once(&one, None, 0, &mut rng(1))
            .unwrap()
            .training
            .len(),
        270
    );
}

#[test]
fn a_large_group_and_a_class_that_is_one_group_stay_in_training() {
    let mut groups: Vec<Vec<_>> = vec![(0..200).collect(), (200..215).collect()];
    groups.extend((215..300).map(|row| vec![row]));
    let classes = Labels::new((0..300).map(|row| (200..215).contains(&row)));
    for seed in 0..20 {
        let once = Split::once(&groups, Some(&classes), 45, &mut rng(seed)).unwrap();
        let crossed = Split::into_folds(&groups, Some(&classes), &mut rng(seed)).unwrap();
        for (split, calibrating) in [(once, 45), (crossed, 85)] {
            assert_eq!(split.calibration.len(), calibrating);
            assert!(
                split
                    .folds
                    .iter()
                    .chain(&split.calibration)
                    .flatten()
                    .all(|&row| row >= 215)
            );
        }
    }
}
