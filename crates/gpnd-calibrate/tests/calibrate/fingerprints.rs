//! Recognising samples again.

use gpnd_calibrate::{Fingerprints, Overlap, groups};
use gpnd_data::{Cells, Dataset};

use crate::synthetic::{Random, SIDE, dataset};

fn overlap(known: &[Vec<f32>], other: &[Vec<f32>]) -> Overlap {
    let known = dataset(known).screen(None).unwrap();
    let taken = Fingerprints::new(&known, &groups(known.samples()).unwrap());
    let stored: Fingerprints = serde_json::from_value(serde_json::json!(taken)).unwrap();
    let stored = stored.with_keys(taken.keys().to_vec()).unwrap();
    let other = dataset(other).screen(known.scaling()).unwrap();
    stored.overlap(&other).unwrap()
}

#[test]
fn copies_are_known_among_new_samples_even_after_rounding() {
    let mut random = Random::new();
    for len in [8, 300, SIDE * SIDE] {
        let (known, new) = (random.samples(300, len), random.samples(200, len));
        assert_eq!(overlap(&known, &new), Overlap::Samples(Vec::new()));
        for noise in [0.0, 0.004] {
            let mixed = [random.runs(&known[..50], 1, noise), new.clone()].concat();
            assert_eq!(overlap(&known, &mixed), Overlap::Samples((0..50).collect()));
        }
    }
}

#[test]
fn equal_rows_of_discrete_data_are_not_known_unless_they_are_too_many() {
    let mut random = Random::new();
    let (known, new) = (
        random.discrete(2000, 12, 2.0),
        random.discrete(1000, 12, 2.0),
    );
    assert_eq!(overlap(&known, &new), Overlap::Samples(Vec::new()));
    assert_eq!(overlap(&known, &known[..1000]), Overlap::Count(1000));
}

/// Three measurements with a missing value in every tenth cell, and two categories that go together.
fn mixed(rows: &[usize], glitch: Option<usize>) -> Dataset {
    let noise = |row: usize, at: usize| {
        (((7 * row + at) as f64 * 12.9898).sin() * 43758.5453).rem_euclid(1.0)
    };
    let numbers = |at| {
        let value = |&row: &usize| match noise(row, at + 3) {
            _ if Some(row) == glitch => 999_999.0,
            ..0.1 => f64::NAN,
            _ => noise(row, at),
        };
        Cells::from(rows.iter().map(value).collect::<Vec<_>>())
    };
    let names = |count: f64| {
        let name = |&row: &usize| format!("kind {}", (count * noise(row, 6)) as usize);
        Cells::from(rows.iter().map(name).collect::<Vec<_>>())
    };
    let columns = [numbers(0), numbers(1), numbers(2), names(3.0), names(6.0)];
    Dataset::from_columns(["a", "b", "c", "d", "e"].into_iter().zip(columns)).unwrap()
}

#[test]
fn glitches_copies_and_known_rows_are_found_among_missing_values_and_categories() {
    let rows: Vec<_> = (0..300).collect();
    let screened = mixed(&rows, Some(17)).screen(None).unwrap();
    assert!(matches!(screened.left_out(), [(17, _)]));
    assert_eq!(groups(&mixed(&rows, None)).unwrap().len(), 300);
    let thrice = groups(&mixed(&rows.repeat(3), None)).unwrap();
    let holds_copies = |group: &Vec<usize>| group.iter().all(|row| group.contains(&(row % 300)));
    assert!(thrice.iter().all(holds_copies) && thrice.len() > 270);

    let screened = mixed(&rows, None).screen(None).unwrap();
    let singles: Vec<_> = rows.iter().map(|&row| vec![row]).collect();
    let known = Fingerprints::new(&screened, &singles);
    let later: Vec<_> = (250..350).collect();
    let later = mixed(&later, None).screen(screened.scaling());
    let Overlap::Samples(found) = known.overlap(&later.unwrap()).unwrap() else {
        panic!("the rows are not discrete")
    };
    assert!(
        found.starts_with(&rows[..50]) && found.len() < 55,
        "{found:?}"
    );
}
