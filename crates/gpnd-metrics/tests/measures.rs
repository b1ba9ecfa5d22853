//! The measures against scikit-learn, SciPy, closed forms and brute force.

use gpnd_metrics::{Class, Error, Events, Ranking, auroc, open_set_f1, openness, wilson_interval};
use proptest::{collection::vec, prelude::*};
use rand::{SeedableRng, rngs::ChaCha8Rng};

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() < 1e-12,
        "{found} is not {expected}"
    );
}

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(1)
}

/// i = arange(200); y = i % 3 == 0; s = (7 * i * i + 3 * i) % 23 + 8 * y
fn tied_ranking() -> Ranking {
    let sample = |i: u32| {
        let is_novel = i.is_multiple_of(3);
        (
            f64::from((7 * i * i + 3 * i) % 23 + 8 * u32::from(is_novel)),
            is_novel,
        )
    };
    let (scores, is_novel): (Vec<_>, Vec<_>) = (0..200).map(sample).unzip();
    Ranking::new(&scores, &is_novel).unwrap()
}

#[test]
fn tied_scores_match_scikit_learn() {
    let ranking = tied_ranking();
    // roc_auc_score(y, s); average_precision_score(~y, -s) and (y, s)
    assert_close(ranking.auroc(), 0.8036135113904164);
    assert_close(ranking.aupr_in(), 0.8958021266475424);
    assert_close(ranking.aupr_out(), 0.6758188934788676);
    // The first point of roc_curve(~y, -s, drop_intermediate=False) with tpr >= 0.95
    assert_close(ranking.fpr_at_95_tpr(), 0.7313432835820896);
    assert_close(ranking.detection_error(), 0.3656716417910448);
    // f1_score(y, s > 15) and (~y, s <= 15)
    assert_close(ranking.f1(15.0, Class::Novel).unwrap(), 0.6068965517241379);
    assert_close(ranking.f1(15.0, Class::Normal).unwrap(), 0.7764705882352941);
}

#[test]
fn exactly_95_percent_is_enough() {
    let scores: Vec<_> = (1..=20).map(f64::from).chain([19.0, 19.5]).collect();
    let is_novel: Vec<_> = (0..22).map(|index| index >= 20).collect();
    let ranking = Ranking::new(&scores, &is_novel).unwrap();
    assert_close(ranking.fpr_at_95_tpr(), 0.5);
    assert_close(ranking.detection_error(), 0.275);
}

#[test]
fn signed_zeros_tie() {
    assert_eq!(auroc(&[-0.0, 0.0], &[false, true]), Ok(0.5));
}

proptest! {
    #[test]
    fn measures_match_brute_force(normal in vec(-9..9_i32, 1..60), novel in vec(-6..12_i32, 1..60)) {
        let scores: Vec<_> = normal.iter().chain(&novel).map(|&score| f64::from(score)).collect();
        let is_novel: Vec<_> = (0..scores.len()).map(|index| index >= normal.len()).collect();
        let ranking = Ranking::new(&scores, &is_novel)?;
        let above = |class: &[i32], threshold| class.iter().filter(|&&s| f64::from(s) > threshold).count() as f64;
        let (normals, novels) = (normal.len() as f64, novel.len() as f64);

        let signs: i32 = novel.iter().flat_map(|a| normal.iter().map(move |b| (a - b).signum())).sum();
        assert_close(ranking.auroc(), 0.5 + f64::from(signs) / (2.0 * normals * novels));
        let curve = ranking.roc_curve();
        for point in &curve {
            assert_close(point.false_positive_rate, above(&normal, point.threshold) / normals);
            assert_close(point.true_positive_rate, above(&novel, point.threshold) / novels);
        }
        let area = curve.windows(2).map(|ends| {
            let width = ends[1].false_positive_rate - ends[0].false_positive_rate;
            width * ends[0].true_positive_rate.midpoint(ends[1].true_positive_rate)
        });
        assert_close(area.sum(), ranking.auroc());

        for (positive, members, shift) in [(Class::Novel, &novel, -0.5), (Class::Normal, &normal, 0.5)] {
            let size = members.len() as f64;
            let right_and_predicted = |threshold| {
                let (hits, false_alarms) = (above(&novel, threshold), above(&normal, threshold));
                match positive {
                    Class::Novel => (hits, hits + false_alarms),
                    Class::Normal => (normals - false_alarms, normals + novels - hits - false_alarms),
                }
            };
            let at_each_member = members.iter().map(|&score| right_and_predicted(f64::from(score) + shift));
            let precisions = at_each_member.map(|(right, predicted)| right / predicted);
            assert_close(ranking.average_precision(positive), precisions.sum::<f64>() / size);
            for point in ranking.precision_recall_curve(positive) {
                let (right, predicted) = right_and_predicted(point.threshold);
                assert_close(point.recall, right / size);
                assert_close(point.precision, if predicted == 0.0 { 1.0 } else { right / predicted });
            }

            let mut highest = 0.0_f64;
            for threshold in (-20..25).map(|half| f64::from(half) / 2.0) {
                let (right, predicted) = right_and_predicted(threshold);
                let f1 = 2.0 * right / (predicted + size);
                assert_close(ranking.f1(threshold, positive)?, f1);
                highest = highest.max(f1);
            }
            let best = ranking.best_f1(positive);
            assert_close(best.f1, highest);
            assert_close(ranking.f1(best.threshold, positive)?, highest);
        }
    }
}

#[test]
fn bootstrap_of_a_proportion_gives_binomial_quantiles() {
    // With one sample of a class in the middle of 100 of the other, AUROC is Binomial(100, 1/2)
    // over 100, whose 2.5% and 97.5% points are 40 and 60.
    let scores: Vec<_> = (0..=100).map(f64::from).collect();
    for lone_is_novel in [true, false] {
        let is_novel: Vec<_> = (0..=100)
            .map(|index| (index == 50) == lone_is_novel)
            .collect();
        let ranking = Ranking::new(&scores, &is_novel).unwrap();
        let interval = ranking
            .bootstrap_interval(Ranking::auroc, 20_000, 0.95, &mut rng())
            .unwrap();
        assert_close(interval.low, 0.4);
        assert_close(interval.high, 0.6);
    }
}

#[test]
fn bootstrap_keeps_class_sizes_and_repeats_for_a_seed() {
    let measure = |resample: &Ranking| {
        assert_eq!(
            (resample.count(Class::Normal), resample.count(Class::Novel)),
            (133, 67)
        );
        resample.aupr_out()
    };
    let interval = || {
        tied_ranking()
            .bootstrap_interval(measure, 200, 0.9, &mut rng())
            .unwrap()
    };
    assert_eq!(interval(), interval());
    assert!((interval().low..interval().high).contains(&tied_ranking().aupr_out()));
}

#[test]
fn wilson_intervals_match_scipy() {
    // binomtest(successes, trials).proportion_ci(level, "wilson")
    for (successes, trials, level, low, high) in [
        (7, 50, 0.95, 0.06950833427016292, 0.26186193710585537),
        (0, 10, 0.99, 0.0, 0.39885409330490806),
        (20, 20, 0.8, 0.9241130208892356, 1.0),
    ] {
        let interval = wilson_interval(successes, trials, level).unwrap();
        assert_close(interval.low, low);
        assert_close(interval.high, high);
    }
}

#[test]
fn open_set_measures_match_closed_forms() {
    let truth = [Some(0), Some(1), Some(1), Some(2), None, None, None];
    let predicted = [Some(0), Some(1), Some(0), None, Some(2), Some(1), None];
    // Precision is 2/5 and recall is 2/4.
    assert_close(open_set_f1(&predicted, &truth).unwrap(), 4.0 / 9.0);
    assert_close(openness(6, 10, 6).unwrap(), 1.0 - 3f64.sqrt() / 2.0);
    assert_eq!(openness(10, 10, 10), Ok(0.0));
}

#[test]
fn undefined_measures_are_errors() {
    assert_eq!(
        auroc(&[1.0], &[true, false]),
        Err(Error::LengthMismatch {
            values: 1,
            labels: 2
        })
    );
    assert_eq!(
        auroc(&[], &[]),
        Err(Error::MissingClass {
            normal: 0,
            novel: 0
        })
    );
    assert_eq!(
        auroc(&[1.0], &[true]),
        Err(Error::MissingClass {
            normal: 0,
            novel: 1
        })
    );
    assert_eq!(
        auroc(&[1.0], &[false]),
        Err(Error::MissingClass {
            normal: 1,
            novel: 0
        })
    );
    for bad in [f64::NAN, f64::NEG_INFINITY] {
        assert!(matches!(
            auroc(&[1.0, bad], &[true, false]),
            Err(Error::NonFiniteScore { index: 1, .. })
        ));
    }
    assert_eq!(
        open_set_f1(&[Some(1)], &[None]),
        Err(Error::NoKnownSamples { samples: 1 })
    );
    assert!(matches!(
        open_set_f1(&[], &[Some(1)]),
        Err(Error::LengthMismatch { .. })
    ));

    let ranking = tied_ranking();
    for error in [
        ranking.f1(f64::NAN, Class::Novel).err(),
        ranking
            .bootstrap_interval(Ranking::auroc, 0, 0.95, &mut rng())
            .err(),
        ranking
            .bootstrap_interval(Ranking::auroc, 9, 1.0, &mut rng())
            .err(),
        ranking
            .bootstrap_interval(|_| f64::NAN, 9, 0.95, &mut rng())
            .err(),
        wilson_interval(0, 0, 0.95).err(),
        wilson_interval(3, 2, 0.95).err(),
        wilson_interval(1, 2, f64::NAN).err(),
        openness(0, 10, 6).err(),
        openness(9, 10, 6).err(),
    ] {
        assert!(matches!(error, Some(Error::OutOfRange { .. })), "{error:?}");
    }
}

#[test]
fn events_are_runs_of_faults_and_episodes_of_flags() {
    let flags = |text: &str| Vec::from_iter(text.chars().map(|c| c == '#'));
    let flagged = flags("#..#...#..####..#...#");
    let faulty = flags("........###.......##.");
    let events = Events::new(&flagged, &faulty, 3).unwrap();
    let faults = events.faults.iter();
    assert_eq!(
        Vec::from_iter(faults.map(|fault| (fault.samples.clone(), fault.delay))),
        [(8..11, Some(2)), (18..20, None)]
    );
    assert_eq!(events.found(), 1);
    assert_eq!(events.false_alarms, [0..4, 7..8, 13..17]);
    assert!(Events::new(&flagged, &faulty[1..], 3).is_err());
}

#[test]
fn intervals_in_time_cover_the_truth_where_independent_ones_do_not() {
    use rand::{RngExt, SeedableRng};
    let (mut rng, mut covered) = (rand::rngs::ChaCha8Rng::seed_from_u64(0), [0; 3]);
    for _ in 0..200 {
        // Each uniform score holds for 25 samples. The later ones are 0.5 higher, for an AUROC of 7/8.
        let scores: Vec<f64> = (0..160)
            .flat_map(|run| [rng.random::<f64>() + 0.5 * f64::from(run >= 80); 25])
            .collect();
        let is_novel: Vec<bool> = (0..4000).map(|at| at >= 2000).collect();
        let flags: Vec<bool> = scores[..2000].iter().map(|&score| score > 0.8).collect();
        let intervals = [
            (
                gpnd_metrics::wilson_interval(
                    flags.iter().filter(|&&flag| flag).count(),
                    2000,
                    0.95,
                ),
                0.2,
            ),
            (gpnd_metrics::dependent_interval(&flags, 0.95), 0.2),
            (
                gpnd_metrics::dependent_auroc_interval(&scores, &is_novel, 200, 0.95, &mut rng),
                0.875,
            ),
        ];
        for (covered, (interval, truth)) in covered.iter_mut().zip(intervals) {
            *covered += usize::from(
                interval.is_ok_and(|interval| (interval.low..=interval.high).contains(&truth)),
            );
        }
    }
    assert!(
        covered[0] < 100 && covered[1] > 175 && covered[2] > 175,
        "{covered:?}"
    );
}
