//! Detectors on a backbone's features.

use super::*;
use gpnd_core::data::Labels;
use gpnd_core::{BackboneChoice, Error, FeatureCache, Features, Fit, Method};
use std::path::Path;

const WIDTH: usize = 96;
const HEIGHT: usize = 64;

/// Noisy stripes, upright in even rows if `mixed`. A `flaw` is a bright square near the top right.
pub fn fabric(count: usize, mixed: bool, flaw: bool, seed: u64) -> Dataset {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let pixels = (0..count * WIDTH * HEIGHT).map(|at| {
        let (x, y, is_upright) = (
            at % WIDTH,
            at / WIDTH % HEIGHT,
            mixed && (at / WIDTH / HEIGHT).is_multiple_of(2),
        );
        let stripe = if is_upright {
            x / 4 % 2 * 150
        } else {
            y / 4 % 2 * 60
        };
        if flaw && (70..80).contains(&x) && (10..20).contains(&y) {
            255
        } else {
            stripe as u8 + rng.random_range(40..70)
        }
    });
    Dataset::from_vec(pixels.collect(), [count, HEIGHT, WIDTH]).unwrap()
}

pub fn config(folder: &Path) -> Config {
    tiny_backbone::write(folder, 0);
    Config {
        backbone: BackboneChoice::Folder(folder.into()),
        size: Some(78),
        ..Config::default()
    }
}

#[test]
fn a_local_defect_is_flagged_and_hot_where_it_is_and_a_good_part_is_cold() {
    let folder = tempfile::tempdir().unwrap();
    let detector = Detector::fit(&fabric(60, false, false, 1), &config(folder.path())).unwrap();
    let (good, flawed) = (fabric(20, false, false, 2), fabric(20, false, true, 3));
    let flagged = |samples: &Dataset| count_novel(&detector, samples);
    assert!(flagged(&good) <= 4 && flagged(&flawed) == 20);

    let [cold, hot] = [&good, &flawed].map(|samples| detector.explain(samples).unwrap().remove(0));
    let hottest = (0..WIDTH * HEIGHT)
        .max_by(|&a, &b| hot.heat[a].total_cmp(&hot.heat[b]))
        .unwrap();
    // Random filters are lopsided, so the peak may be in the next cell of 8 px.
    assert!((62..88).contains(&(hottest % WIDTH)) && (6..24).contains(&(hottest / WIDTH)));
    let region = hot.regions[0];
    // A lesser lobe beside the flaw has a box of its own.
    let mut far = hot
        .regions
        .iter()
        .filter(|other| other.x < 48 || other.y > 32);
    assert!(far.all(|other| other.score < 1.6), "{:?}", hot.regions);
    assert!(
        hot.regions[1..]
            .iter()
            .all(|other| other.score < region.score / 2.0)
    );
    assert!((region.x..region.x + region.width).contains(&75) && region.x > 60);
    assert!((region.y..region.y + region.height).contains(&15) && region.height < 30);
    assert!(hot.heat[15 * WIDTH + 75] > 2.0);
    assert!(cold.heat.iter().all(|&heat| heat < 1.6));
    assert_eq!(
        hot.terms.iter().map(|term| term.1).sum::<f64>(),
        scores(&detector, &flawed.select(&[0]).unwrap())[0]
    );
}

#[test]
fn a_model_finds_its_own_backbone_again_and_refuses_another() {
    let folder = tempfile::tempdir().unwrap();
    let [file, first, moved] = ["model", "first", "moved"].map(|name| folder.path().join(name));
    let (detector, new) = (
        Detector::fit(&fabric(40, false, false, 1), &config(&first)).unwrap(),
        fabric(3, false, true, 2),
    );
    detector.save(&file).unwrap();
    let load = || Detector::load(&file).unwrap();
    assert_eq!(scores(&load(), &new), scores(&detector, &new));

    let whole = detector
        .with_backbone_embedded()
        .unwrap()
        .to_bytes()
        .unwrap();
    std::fs::rename(&first, &moved).unwrap();
    assert_eq!(
        scores(&Detector::from_bytes(&whole).unwrap(), &new),
        scores(&detector, &new)
    );
    assert!(matches!(
        load().score(&new),
        Err(Error::BackboneMissing { .. })
    ));
    assert_eq!(
        scores(&load().with_backbone(&moved).unwrap(), &new),
        scores(&detector, &new)
    );
    let resaved = folder.path().join("resaved");
    load()
        .with_backbone(&moved)
        .unwrap()
        .save(&resaved)
        .unwrap();
    assert_eq!(
        scores(&Detector::load(resaved).unwrap(), &new),
        scores(&detector, &new)
    );
    tiny_backbone::write(&first, 1);
    assert!(
        load()
            .score(&new)
            .unwrap_err()
            .to_string()
            .contains("wrong backbone")
    );
    assert!(
        detector
            .with_backbone(&first)
            .unwrap_err()
            .to_string()
            .contains("wrong backbone")
    );
}

#[test]
fn labels_name_classes_on_features_and_a_cache_changes_nothing() {
    let (folder, cache) = (tempfile::tempdir().unwrap(), FeatureCache::default());
    let normal = fabric(80, true, false, 1)
        .with_labels(Labels::new(
            (0..80).map(|row| ["upright", "level"][row % 2]),
        ))
        .unwrap();
    let config = Config {
        method: Method::OpenSet,
        features: Some(Features::WholeImage),
        ..config(folder.path())
    };
    let detector = Detector::fit(&normal, &config).unwrap();
    let verdicts = detector
        .with_threshold(f64::MAX)
        .unwrap()
        .score(&fabric(6, true, false, 2))
        .unwrap();
    assert_eq!(
        Vec::from_iter(
            verdicts
                .iter()
                .map(|it| detector.classes()[it.class.unwrap()].as_str())
        ),
        ["upright", "level"].repeat(3)
    );
    for _ in 0..2 {
        assert_eq!(
            saved_bytes(
                &Fit::new(&normal, &config)
                    .feature_cache(&cache)
                    .run()
                    .unwrap()
            ),
            saved_bytes(&detector)
        );
    }
}

#[test]
fn auto_takes_a_backbone_for_large_images_and_scenes_and_conflicts_are_named() {
    let features = |config: &Config, samples: &Dataset| {
        let plan = Fit::new(samples, config).prepare()?.plan().clone();
        assert_eq!(plan.model.value == "patches", plan.features.is_some());
        Ok(plan.features.map(|features| features.value))
    };
    let (large, small, rows) = (
        fabric(24, false, false, 1),
        circles(24, 1),
        ring(24, 1.0, 1),
    );
    // Each quarter of a picture has a brightness of its own.
    let quarters: [[u8; 4]; 30] = ChaCha8Rng::seed_from_u64(1).random();
    let pixels = (0..30 * 1024).map(|at| quarters[at / 1024][at / 512 % 2 * 2 + at / 16 % 2]);
    let scenes = Dataset::from_vec(pixels.collect(), [30, 32, 32]).unwrap();
    let pixels = (0..30 * 6400).map(|at| quarters[at / 6400][at / 3200 % 2 * 2 + at / 40 % 2]);
    let large_scenes = Dataset::from_vec(pixels.collect(), [30, 80, 80]).unwrap();
    let config = |json| serde_json::from_str::<Config>(json).unwrap();
    for (settings, samples, expected) in [
        ("{}", &large, Some(Features::Patches)),
        ("{}", &scenes, Some(Features::WholeImage)),
        ("{}", &large_scenes, Some(Features::Both)),
        (
            r#"{"backbone": "DINOv2-small"}"#,
            &small,
            Some(Features::WholeImage),
        ),
        (
            r#"{"model": "patches"}"#,
            &small,
            Some(Features::WholeImage),
        ),
        (r#"{"model": "autoencoder"}"#, &large, None),
        (r#"{"preset": "paper"}"#, &large, None),
        (r#"{"size": 64}"#, &large, None),
        (r#"{"method": "robust"}"#, &large, None),
        ("{}", &small, None),
        ("{}", &rows, None),
    ] {
        assert_eq!(
            features(&config(settings), samples).unwrap(),
            expected,
            "{settings}"
        );
    }
    let labelled = large
        .with_labels(Labels::new((0..24).map(|at| at % 2)))
        .unwrap();
    for (settings, samples) in [
        (r#"{"backbone": "dinov2-small"}"#, &rows),
        (r#"{"model": "patches"}"#, &rows),
        (
            r#"{"backbone": "dinov2-small", "method": "robust"}"#,
            &small,
        ),
        (r#"{"features": "patches", "method": "oaae"}"#, &labelled),
        (r#"{"features": "patches", "backbone": "none"}"#, &large),
    ] {
        let refusal = features(&config(settings), samples);
        assert!(
            matches!(refusal, Err(Error::UnsuitableBackbone(_))),
            "{settings}"
        );
    }
}
