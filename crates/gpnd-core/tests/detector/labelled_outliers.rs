//! What a fit does with labelled outliers.

use super::methods::{barred, config};
use super::*;
use gpnd_core::{Fit, Method, Preset};

#[test]
fn labelled_outliers_can_set_the_threshold() {
    let detector = Fit::new(&circles(300, 1), &config(Method::Robust))
        .outliers(&barred(30))
        .run()
        .unwrap();
    let flagged = |samples: &Dataset| count_novel(&detector, samples);
    assert_eq!(
        (detector.false_alarm_rate(), flagged(&barred(60))),
        (None, 60)
    );
    assert!(flagged(&circles(100, 2)) <= 15);
}

#[test]
fn labelled_outliers_tune_the_papers_score_and_all_that_depends_on_it() {
    // These differ so little that the untuned score makes mistakes.
    let wider = |count, seed| images(ellipse_pixels(count, 1.15, seed));
    let (normal, new, outliers) = (circles(600, 1), circles(20, 2), wider(100, 3));
    for config in brief_configs() {
        let plain = Detector::fit(&normal, &config).unwrap();
        let tuned = Fit::new(&normal, &config)
            .outliers(&outliers)
            .run()
            .unwrap();
        let found = scores(&tuned, &new);
        let is_changed = found != scores(&plain, &new);
        assert_eq!(is_changed, config.preset == Preset::Paper);
        let [before, after] = [&plain, &tuned].map(|detector| detector.explain(&new).unwrap());
        assert_eq!(before[0].reconstruction, after[0].reconstruction);

        let folder = tempfile::tempdir().unwrap();
        tuned.save(folder.path().join("model")).unwrap();
        let reloaded = Detector::load(folder.path().join("model")).unwrap();
        assert_eq!(scores(&reloaded, &new), found);
        let values = tuned
            .differentiate(&tuned.preprocess(&new).unwrap())
            .unwrap()
            .value;
        for (value, score) in values.to_vec1::<f32>().unwrap().into_iter().zip(found) {
            assert!((f64::from(value) - score).abs() < 1e-3 * (score.abs() + 1.0));
        }
        // P-values are uniform only if the calibration scores are the tuned ones.
        let verdicts = tuned.score(&circles(400, 4)).unwrap();
        let below_half = verdicts
            .iter()
            .filter(|verdict| verdict.p_value < 0.5)
            .count();
        assert!((130..=270).contains(&below_half), "{below_half}");
    }
}
