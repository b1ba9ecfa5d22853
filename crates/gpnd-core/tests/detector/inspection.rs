//! What inspection from photographs needs: tiles, masks, boxes, updates and resuming.

use super::backbones::{config, fabric};
use super::*;
use gpnd_core::data::RegionOfInterest;
use gpnd_core::{Error, Fit};
use std::ops::ControlFlow;

/// Noisy strips of 2,000 x 112 px. A `flaw` is a bright spot of 5 px.
fn strips(count: usize, flaw: bool, seed: u64) -> Dataset {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let pixels = (0..count * 224_000).map(|at| {
        let in_spot = (1700..1705).contains(&(at % 2000)) && (60..65).contains(&(at / 2000 % 112));
        rng.random_range(90..110u8) + 140 * u8::from(flaw && in_spot)
    });
    Dataset::from_vec(pixels.collect(), [count, 112, 2000]).unwrap()
}

#[test]
fn four_photographs_at_full_size_find_a_small_spot_in_its_tile() {
    let folder = tempfile::tempdir().unwrap();
    let config = Config {
        size: None,
        full_size: true,
        ..config(folder.path())
    };
    let detector = Detector::fit(&strips(4, false, 1), &config).unwrap();
    let record = detector.summary().backbone.as_ref().unwrap();
    assert!(record.extraction().tile_cells.is_some());
    assert!(
        detector
            .notes()
            .iter()
            .any(|note| note.to_string().contains("8 x 8 px"))
    );

    let flawed = strips(1, true, 2);
    let region = detector.explain(&flawed).unwrap()[0].regions[0];
    assert!((region.x..region.x + region.width).contains(&1702) && region.width < 40);
    assert!((region.y..region.y + region.height).contains(&62) && region.height < 40);
    let loaded = Detector::from_bytes(&detector.to_bytes().unwrap()).unwrap();
    assert_eq!(scores(&loaded, &flawed), scores(&detector, &flawed));
}

#[test]
fn nothing_outside_the_mask_changes_a_score() {
    let folder = tempfile::tempdir().unwrap();
    let (normal, config) = (fabric(20, false, false, 1), config(folder.path()));
    // At half of the images' size. Their flaw is on the right.
    let fit = |is_judged: fn(usize) -> bool, [height, width]: [usize; 2]| {
        let pixels = (0..height * width).map(|at| is_judged(at % width));
        let region = RegionOfInterest::new(pixels.collect(), height, width)?;
        Fit::new(&normal, &config).region_of_interest(region).run()
    };
    let left = fit(|x| x < 30, [32, 48]).unwrap();
    let left = Detector::from_bytes(&left.to_bytes().unwrap()).unwrap();
    let [good, flawed] = [0, 255].map(|level| {
        let mut pixels = vec![80u8; 64 * 96];
        pixels[10 * 96 + 70..][..10].fill(level);
        Dataset::from_vec(pixels, [1, 64, 96]).unwrap()
    });
    assert_eq!(scores(&left, &good), scores(&left, &flawed));

    let right = fit(|x| x >= 30, [32, 48]).unwrap();
    assert_eq!(count_novel(&right, &fabric(5, false, true, 2)), 5);
    let refusal = |outcome: Result<Detector, Error>| outcome.unwrap_err().to_string();
    assert!(refusal(fit(|_| false, [32, 48])).contains("nothing to judge"));
    assert!(refusal(fit(|_| true, [48, 32])).contains("not the shape"));
}

#[test]
fn an_update_clears_its_false_alarms_and_cannot_calibrate_on_them() {
    let folder = tempfile::tempdir().unwrap();
    let before = Detector::fit(&fabric(40, false, false, 1), &config(folder.path())).unwrap();
    let (marked, good) = (fabric(20, false, true, 2), fabric(20, false, false, 3));
    let after = before.update(&marked).unwrap();
    let after = Detector::from_bytes(&after.to_bytes().unwrap()).unwrap();
    assert_eq!(
        [&before, &after].map(|it| count_novel(it, &marked)),
        [20, 0]
    );
    assert_eq!(after.calibration(), before.calibration());
    let mut pairs = scores(&after, &good)
        .into_iter()
        .zip(scores(&before, &good));
    assert!(pairs.all(|(after, before)| after <= before));
    assert!(matches!(
        after.recalibrate(&marked),
        Err(Error::SharedSamples { .. })
    ));
    assert!(after.update(&good.select(&[0]).unwrap()).is_ok());
}

#[test]
fn a_stopped_fit_keeps_its_features_and_goes_on_to_the_same_model() {
    let folder = tempfile::tempdir().unwrap();
    let (normal, config) = (fabric(80, false, false, 1), config(folder.path()));
    let path = folder.path().join("run");
    let pool = gpnd_core::rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    let stopped = pool.install(|| {
        let fit = Fit::new(&normal, &config).checkpoint(&path);
        fit.observer(|_| ControlFlow::Break(())).run().map(drop)
    });
    assert!(matches!(stopped, Err(Error::Stopped { .. })));
    let size = || std::fs::metadata(&path).unwrap().len();
    let (partial, resume) = (size(), || {
        Fit::new(&normal, &config).resume(&path).run().unwrap()
    });
    let resumed = resume();
    // Each image and its copy have one record of 12 x 8 cells: 24 features, 3 colours and an index.
    assert!(partial > 16 && partial < size() && size() == 16 + 160 * (24 + 4 * 96 * 28));
    assert_eq!(
        saved_bytes(&resumed),
        saved_bytes(&Detector::fit(&normal, &config).unwrap())
    );
}
