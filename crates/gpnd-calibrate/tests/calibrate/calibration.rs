use gpnd_calibrate::{Calibration, Error};
use proptest::{collection::vec, prelude::*};

use crate::{assert_close, gaussian_noise};

proptest! {
    #[test]
    fn p_values_and_thresholds_agree_with_counting(scores in vec(-9..9, 1..120), percent in 1..100) {
        let rate = f64::from(percent) / 100.0;
        let calibration = Calibration::new(scores.iter().map(|&s| f64::from(s)).collect()).unwrap();
        let threshold = calibration.threshold(rate);
        prop_assert_eq!(threshold.is_ok(), percent as usize * (scores.len() + 1) >= 100);
        for score in (-20..20).map(|half| f64::from(half) / 2.0) {
            let as_high = scores.iter().filter(|&&other| f64::from(other) >= score).count();
            let p_value = (1 + as_high) as f64 / (scores.len() + 1) as f64;
            prop_assert_eq!(calibration.p_value(score), p_value);
            prop_assert_eq!(threshold.as_ref().is_ok_and(|&t| score > t), p_value <= rate);
        }
    }
}

#[test]
fn a_rate_too_small_says_how_many_samples_it_needs() {
    let of_size = |count| Calibration::new((0..count).map(f64::from).collect()).unwrap();
    assert_eq!(of_size(19).threshold(0.05).unwrap(), 18.0);
    assert_eq!(
        of_size(18).threshold(0.05).unwrap_err().to_string(),
        "a false-alarm rate of 0.05 needs at least 19 calibration samples, but there are 18"
    );
    for count in 1..2000 {
        let rate = 1.0 / (count + 1) as f64;
        assert_eq!(Calibration::samples_needed(rate).unwrap(), count);
        assert_eq!(
            Calibration::samples_needed(rate.next_down()).unwrap(),
            count + 1
        );
    }
    assert_eq!(Calibration::samples_needed(1e-300).unwrap(), usize::MAX);
    for rate in [0.0, 1.0, -0.1, f64::NAN] {
        assert!(matches!(
            of_size(19).threshold(rate),
            Err(Error::InvalidRate { .. })
        ));
    }
    assert!(of_size(19).p_value(f64::NAN).is_nan());
}

#[test]
fn false_alarms_meet_the_rate_and_ties_only_lower_them() {
    let false_alarms = |scores: &[f64]| {
        let alarm = |trial: &&[f64]| {
            trial[0]
                > Calibration::new(trial[1..].to_vec())
                    .unwrap()
                    .threshold(0.05)
                    .unwrap()
        };
        scores.chunks(40).filter(alarm).count() as f64 / 40_000.0
    };
    let scores = gaussian_noise(40 * 40_000, 6);
    // Exactly 2 / 40 in expectation, with a standard error of 0.0011.
    assert_close(false_alarms(&scores), 0.05, 0.004);
    let tied: Vec<_> = scores.iter().map(|score| score.round()).collect();
    assert!((0.005..0.05).contains(&false_alarms(&tied)));
}

proptest! {
    #[test]
    fn a_group_counts_once_and_p_values_round_up(groups in vec(vec(-9..9, 1..40), 1..30)) {
        let groups: Vec<Vec<f64>> =
            groups.iter().map(|group| group.iter().map(|&s| f64::from(s)).collect()).collect();
        let calibration = Calibration::from_groups(&groups).unwrap();
        prop_assert_eq!(calibration.len(), groups.len());
        let with_new = (groups.len() + 1) as f64;
        let step = 1.0 / (with_new * calibration.scores_per_group() as f64);
        for score in (-20..20).map(|half| f64::from(half) / 2.0) {
            let share = |group: &Vec<f64>| {
                group.iter().filter(|&&other| other >= score).count() as f64 / group.len() as f64
            };
            let exact = (1.0 + groups.iter().map(share).sum::<f64>()) / with_new;
            let p_value = calibration.p_value(score);
            prop_assert!((exact - 1e-9..exact + step - 1e-9).contains(&p_value));
            prop_assert_eq!(calibration.threshold(0.5).unwrap() < score, p_value <= 0.5);
        }
    }
}

#[test]
fn groups_of_one_are_independent_samples_and_parts_must_make_whole_groups() {
    let singles = Calibration::from_groups(&[vec![3.0], vec![1.0], vec![2.0]]).unwrap();
    assert_eq!(singles, Calibration::new(vec![1.0, 2.0, 3.0]).unwrap());
    assert_eq!(singles.threshold(singles.least_rate()).unwrap(), 3.0);
    assert!(Calibration::from_groups(&[vec![1.0], vec![]]).is_err());
    for per_group in [0, 2, 4] {
        assert!(Calibration::from_parts(vec![1.0, 2.0, 3.0], per_group).is_err());
    }
}

#[test]
fn scores_are_checked_and_sorted_when_made_and_when_loaded() {
    assert!(Calibration::new(vec![]).is_err() && Calibration::new(vec![f64::NAN]).is_err());
    let load = serde_json::from_str::<Calibration>;
    assert!(load(r#"{"scores": []}"#).is_err());
    assert_eq!(load(r#"{"scores": [2, 1]}"#).unwrap().scores(), [1.0, 2.0]);
}
