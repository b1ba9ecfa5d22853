use super::*;
use gpnd_calibrate::{Alert, Calibration, Direction, Error, Monitor};
use std::num::NonZeroU64;

fn monitor(scores: Vec<f64>) -> Monitor {
    Monitor::new(&Calibration::new(scores).unwrap(), 0.01).unwrap()
}

fn watch(mut monitor: Monitor, scores: impl IntoIterator<Item = f64>) -> Option<Alert> {
    scores.into_iter().find_map(|score| monitor.observe(score))
}

/// Of 100 streams of 10,000 scores, each with a calibration set of its own.
fn alerts(calibrating: usize, alter: impl Fn(usize, f64) -> f64) -> Vec<Alert> {
    let stream = |seed| {
        let scores = gaussian_noise(10_000, 1000 + seed).into_iter().enumerate();
        let monitor = monitor(gaussian_noise(calibrating, seed));
        watch(monitor, scores.map(|(at, score)| alter(at, score)))
    };
    (0..100).filter_map(stream).collect()
}

#[test]
fn steady_streams_far_longer_than_the_calibration_set_raise_no_alert() {
    for calibrating in [3, 19, 100, 2000] {
        let count = alerts(calibrating, |_, score| score).len();
        println!("{calibrating} calibration scores: {count} false alerts in 100 streams");
        assert!(count <= 1);
    }
}

#[test]
fn defects_are_not_drift() {
    let one_in_ten = |at, score| if at % 10 == 0 { 50.0 } else { score };
    let runs_of_eight = |at, score| if at % 500 < 8 { 50.0 } else { score };
    assert!(alerts(2000, one_in_ten).len() <= 1);
    assert!(alerts(2000, runs_of_eight).len() <= 1);
}

#[test]
fn a_shift_is_found_soon_with_its_start_and_direction() {
    for (calibrating, shift, direction, most_delay) in [
        (19, 5.0, Direction::Up, 60),
        (200, 5.0, Direction::Up, 30),
        (200, 1.5, Direction::Up, 150),
        (200, -2.0, Direction::Down, 150),
    ] {
        let shifted = |at, score| if at < 3000 { score } else { score + shift };
        let found = alerts(calibrating, shifted);
        let mut delays = Vec::from_iter(found.iter().map(|alert| alert.at as i64 - 3000));
        delays.sort_unstable();
        let [first, median, last] = [0, 50, 99].map(|rank| delays[rank]);
        println!("{calibrating} calibration scores, shift {shift}: delay {median}, at most {last}");
        assert!(first >= 0 && last <= most_delay);
        assert!(found.iter().all(|alert| alert.direction == direction));
        let placed = found
            .iter()
            .filter(|alert| alert.since.abs_diff(3000) <= 20);
        assert!(placed.count() >= 90);
    }
}

#[test]
fn tied_scores_are_steady() {
    let coarse = |count, seed| gaussian_noise(count, seed).into_iter().map(f64::round);
    let calibrated = monitor(coarse(500, 0).collect());
    assert_eq!(watch(calibrated, coarse(10_000, 1)), None);
    assert_eq!(watch(monitor(vec![1.0; 50]), [1.0; 1000]), None);
}

#[test]
fn a_stride_passes_over_dependent_scores() {
    let scores = gaussian_noise(1000, 1).into_iter();
    let runs = scores.flat_map(|score| [score; 50]);
    let plain = monitor(gaussian_noise(500, 0));
    let strided = plain.clone().with_stride(NonZeroU64::new(50).unwrap());
    assert!(watch(plain, runs.clone()).is_some());
    assert_eq!(watch(strided.clone(), runs), None);
    assert!(watch(strided, [9.0; 2000]).is_some());
}

#[test]
fn a_saved_monitor_goes_on_as_if_it_had_never_stopped() {
    let mut unbroken = monitor(gaussian_noise(100, 0));
    let mut restarted = unbroken.clone();
    for score in gaussian_noise(300, 1) {
        restarted = serde_json::from_str(&serde_json::to_string(&restarted).unwrap()).unwrap();
        assert_eq!(
            restarted.observe(score + 2.0),
            unbroken.observe(score + 2.0)
        );
    }
    assert!(restarted.alert().is_some() && restarted.seen() == 300);

    let mut damaged = serde_json::to_value(&unbroken).unwrap();
    damaged["bets"][0]["null"] = 0.into();
    assert!(serde_json::from_value::<Monitor>(damaged).is_err());
}

#[test]
fn an_impossible_bound_is_refused() {
    let calibration = Calibration::new(vec![1.0]).unwrap();
    assert!(Monitor::new(&calibration, 1e-12).is_ok());
    for bound in [0.0, 1.0, -0.1, f64::NAN] {
        let refusal = Monitor::new(&calibration, bound);
        assert!(matches!(refusal, Err(Error::Invalid(_))));
    }
}
