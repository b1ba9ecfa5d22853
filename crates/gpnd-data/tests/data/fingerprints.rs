//! Recognising samples again.

use gpnd_data::{Fingerprints, Overlap};

use crate::synthetic::{Random, SIDE, dataset};

fn overlap(known: &[Vec<f32>], other: &[Vec<f32>]) -> Overlap {
    let known = dataset(known).screen(None).unwrap();
    let taken = Fingerprints::new(&known, &known.samples().twin_groups().unwrap());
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
            assert_eq!(
                overlap(&known, &mixed),
                Overlap::Samples(Vec::from_iter(0..50))
            );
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
