//! What a fit and a calibration do with glitches, training samples and too few samples.

use super::*;
use gpnd_core::Fit;
use gpnd_core::data::Labels;

fn brief() -> Config {
    Config {
        width: Some(8),
        epochs: Some(10),
        ..Config::default()
    }
}

#[track_caller]
fn assert_noted(detector: &Detector, text: &str) {
    let notes = detector.notes();
    assert!(
        notes.iter().any(|note| note.to_string().contains(text)),
        "{notes:?}"
    );
}

/// Two columns that are nearly equal, and a constant.
fn gauges(count: usize, seed: u64) -> Vec<[f64; 3]> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let row = |_| {
        let level = rng.random_range(10.0..20.0);
        [level, level + rng.random_range(0.0..0.1), 50.0]
    };
    (0..count).map(row).collect()
}

fn table(rows: &[[f64; 3]]) -> Dataset {
    Dataset::from_slice(rows.as_flattened(), [rows.len(), 3]).unwrap()
}

#[test]
fn a_glitch_in_any_row_is_named_and_changes_nothing() {
    let faults = table(&[[15.0, 40.0, 50.0], [15.0, 15.05, 80.0]]);
    for cross_fit in [Some(false), None] {
        let config = Config {
            cross_fit,
            ..brief()
        };
        for (row, column) in (0..60).step_by(7).zip([0, 2].into_iter().cycle()) {
            let mut rows = gauges(60, 1);
            rows[row][column] = 999_999.0;
            let detector = Detector::fit(&table(&rows), &config).unwrap();
            assert_noted(
                &detector,
                &format!("sample {row}: column {column} holds 999999, a gross outlier"),
            );
            assert_eq!(count_novel(&detector, &faults), 2);
            rows.remove(row);
            let clean = Detector::fit(&table(&rows), &config).unwrap();
            // The files differ, since the plan counts what was left out.
            assert_eq!(detector.calibration(), clean.calibration());
            assert_eq!(
                scores(&detector, &table(&rows)),
                scores(&clean, &table(&rows))
            );
        }
    }
}

#[test]
fn one_wrong_picture_does_not_set_the_threshold_of_a_small_set() {
    let mut pixels = ellipse_pixels(59, 1.0, 1);
    let mut cornered = ellipse_pixels(1, 1.0, 2);
    cornered.rotate_left(5 * SIDE + 5);
    pixels.extend(cornered);
    let config = Config {
        epochs: Some(50),
        ..brief()
    };
    let detector = Detector::fit(&images(pixels), &config).unwrap();
    let (index, score) = detector.out_of_fold_scores()[0];
    assert!(index == 59 && score > detector.threshold());
}

#[test]
fn a_saved_model_knows_its_training_samples() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let values = Vec::from_iter((0..200 * SIDE * SIDE).map(|_| rng.random()));
    let rows = Dataset::from_slice(&values[..1600], [200, 8]).unwrap();
    for all in [images(values), rows] {
        let part = |rows: std::ops::Range<usize>| all.select(&Vec::from_iter(rows)).unwrap();
        let fit = |calibration| {
            Fit::new(&part(0..100), &brief())
                .calibration(&part(calibration))
                .run()
        };
        assert_refused(
            fit(0..100),
            "100 of the 100 samples of data in memory are training samples",
        );
        let (mixed, separate) = (fit(70..200).unwrap(), fit(100..200).unwrap());
        assert_noted(&mixed, "they are training samples");
        assert_eq!(mixed.calibration(), separate.calibration());

        separate.save(folder.path().join("model")).unwrap();
        let loaded = Detector::load(folder.path().join("model")).unwrap();
        assert_refused(loaded.calibrate(&part(0..120), 0.05), "training samples");
        let recalibrated = loaded.calibrate(&part(70..200), 0.05).unwrap();
        assert_eq!(recalibrated.calibration(), mixed.calibration());
    }
}

#[test]
fn few_samples_raise_the_default_rate_but_not_a_named_one() {
    for count in [3, 4, 9, 18] {
        for normal in [circles(count, 1), table(&gauges(count, 1))] {
            let detector = Detector::fit(&normal, &brief()).unwrap();
            assert_eq!(detector.false_alarm_rate(), Some(1.0 / (count + 1) as f64));
            assert_noted(&detector, "A rate of 5% needs 19");
            let more = if normal.holds_images() {
                circles(40, 2)
            } else {
                table(&gauges(40, 2))
            };
            assert_eq!(
                detector.recalibrate(&more).unwrap().false_alarm_rate(),
                Some(0.05)
            );
            let strict = Fit::new(&normal, &brief()).strict_rate().run();
            assert_refused(strict, "needs at least 19");
            let named = Config {
                false_alarm_rate: 0.04,
                ..brief()
            };
            assert_refused(Detector::fit(&normal, &named), "needs at least 24");
        }
    }
    let enough = Fit::new(&circles(19, 1), &brief())
        .strict_rate()
        .run()
        .unwrap();
    assert_eq!(
        (
            enough.false_alarm_rate(),
            enough
                .notes()
                .iter()
                .filter(|note| !matches!(note, gpnd_core::Note::FewSetThreshold { .. }))
                .count()
        ),
        (Some(0.05), 0)
    );
}

#[test]
fn groups_count_once_also_in_a_saved_model() {
    let lots = Labels::new((0..200).map(|row| row / 25));
    let detector =
        Detector::fit(&table(&gauges(200, 1)).with_groups(lots).unwrap(), &brief()).unwrap();
    assert_eq!(detector.false_alarm_rate(), Some(1.0 / 9.0));
    let folder = tempfile::tempdir().unwrap();
    detector.save(folder.path().join("model")).unwrap();
    let loaded = Detector::load(folder.path().join("model")).unwrap();
    assert_eq!(loaded.calibration(), detector.calibration());
}

#[test]
fn cross_fitting_trains_on_every_sample_and_ranks_a_stray_one_first() {
    let mut rows = gauges(100, 1);
    (rows[3][0], rows[40]) = (f64::NAN, [12.0, 18.0, 50.0]);
    let mut last = None;
    let config = Config {
        width: Some(16),
        epochs: Some(50),
        ..brief()
    };
    let detector = Fit::new(&table(&rows), &config)
        .observer(|progress| {
            assert_eq!(progress.iteration, last.map_or(1, |(before, _)| before + 1));
            last = Some((progress.iteration, progress.iterations));
            std::ops::ControlFlow::Continue(())
        })
        .run()
        .unwrap();
    // Six runs of fifty epochs, each of two batches.
    assert_eq!(last, Some((600, 600)));
    assert_eq!(
        (
            detector.summary().samples.training,
            detector.calibration().len()
        ),
        (99, 99)
    );
    assert_eq!(detector.out_of_fold_scores()[0].0, 40);
}
