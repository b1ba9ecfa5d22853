//! The model on made-up features of photographs with 6 x 9 patches.

use crate::rng;
use gpnd_calibrate::{Scores, Split};
use gpnd_photo::{Arrays, Error, ImageFeatures, PhotoModel, Result};
use rand::RngExt;

const DIM: usize = 24;
const SIZE: [usize; 2] = [6, 9];
const MARK: usize = 2 * 9 + 1;

/// Noise, with a mark in one patch.
fn photo(object: usize, seed: u64) -> ImageFeatures {
    let mut rng = rng(seed);
    let mut noise = |len| Vec::from_iter((0..len).map(|_| rng.random_range(-1.0..1.0)));
    let (mut whole, mut patches) = (noise(DIM), noise(54 * DIM));
    let colours = noise(54 * 3)
        .iter()
        .map(|noise| 0.5 + 0.01 * noise)
        .collect();
    whole[object] += 15.0;
    patches[MARK * DIM] += 30.0;
    ImageFeatures {
        whole,
        patches,
        seen: (0..54).collect(),
        colours,
        size: SIZE,
    }
}

fn flawed(seed: u64, cell: usize) -> ImageFeatures {
    let mut features = photo(2, seed);
    features.patches[cell * DIM + 5] += 14.0;
    features
}

fn fit(
    features: impl Fn(usize) -> ImageFeatures + Sync,
    count: usize,
    classes: &[usize],
) -> Result<(PhotoModel, Scores)> {
    let groups = Vec::from_iter((0..count).map(|index| vec![index]));
    let split = Split::into_folds(&groups, None, &mut rng(0)).unwrap();
    let features = |index| Ok(features(index));
    PhotoModel::fit(
        features,
        &split,
        classes,
        &mut rng(0),
        || Ok::<_, Error>(()),
    )
}

fn fitted() -> PhotoModel {
    fit(|index| photo(2, index as u64), 100, &[]).unwrap().0
}

fn score(model: &PhotoModel, features: &ImageFeatures) -> f64 {
    model.score(features).unwrap().score()
}

#[test]
fn each_term_catches_its_own_fault() {
    let (mut missing, mut misplaced) = (photo(2, 302), photo(2, 303));
    missing.patches[MARK * DIM] -= 30.0;
    misplaced.patches.swap(MARK * DIM, 44 * DIM);
    let mut tinted = photo(2, 304);
    (30..33).for_each(|cell| tinted.colours[3 * cell] += 0.1);
    let model = fitted();
    let terms = |features: &ImageFeatures| model.score(features).unwrap().terms;
    let normal = Vec::from_iter((200..300).map(|seed| terms(&photo(2, seed))));
    for (fault, expected) in [
        (photo(9, 300), "whole image"),
        (flawed(301, 30), "patches"),
        (tinted, "colour"),
        (missing, "layout"),
        (misplaced, "layout"),
    ] {
        let mut all = terms(&fault).into_iter().enumerate();
        let caught = all.find(|&(at, (_, term))| normal.iter().all(|it| it[at].1 < term));
        assert_eq!(caught.map(|(_, (name, _))| name), Some(expected));
    }
}

/// Whether `model` scores `features` above 50 photographs that are `normal`.
fn stands_out(
    model: &PhotoModel,
    features: &ImageFeatures,
    normal: impl Fn(u64) -> ImageFeatures,
) -> bool {
    (200..250).all(|seed| score(model, &normal(seed)) < score(model, features))
}

#[test]
fn a_mixture_of_two_variants_is_novel_though_each_piece_is_normal() -> Result<()> {
    let variant = |label: u64, filling: u64, seed| {
        let mut features = photo(2, seed);
        features.patches[12 * DIM + 1 + label as usize] += 30.0;
        features.patches[40 * DIM + 10 + filling as usize] += 30.0;
        features
    };
    let normal = |seed| variant(seed % 3, seed % 3, seed);
    let (model, _) = fit(|index| normal(index as u64), 90, &[])?;
    assert!(stands_out(&model, &variant(0, 1, 300), normal));
    Ok(())
}

#[test]
fn a_faint_stain_where_the_backbone_does_not_look_is_found_and_a_dimmer_lamp_is_not() -> Result<()>
{
    let normal = |seed| {
        let mut features = photo(2, seed);
        features.seen.truncate(27);
        features.patches.truncate(27 * DIM);
        features
    };
    let (model, _) = fit(|index| normal(index as u64), 60, &[])?;
    let (mut stained, mut dimmed) = (normal(300), normal(300));
    stained.colours[3 * 39..3 * 42]
        .iter_mut()
        .for_each(|value| *value *= 0.9);
    dimmed.colours.iter_mut().for_each(|value| *value *= 0.8);
    assert!(stands_out(&model, &stained, normal) && !stands_out(&model, &dimmed, normal));
    let heat = model.score(&stained)?.heat.unwrap();
    let hottest = (36..54).max_by(|&a, &b| heat.values()[a].total_cmp(&heat.values()[b]));
    assert!((39..42).contains(&hottest.unwrap()));
    Ok(())
}

#[test]
fn good_photos_look_cold_and_a_defect_is_hot_where_it_is() {
    let model = fitted();
    let heat = |features: ImageFeatures| model.score(&features).unwrap().heat.unwrap();
    let is_cold = |&seed: &u64| heat(photo(2, seed)).mean_of_highest(1) <= 1.0;
    assert!((160..200).contains(&(200..400).filter(is_cold).count()));
    let hot = heat(flawed(400, 33));
    assert!(hot.size() == SIZE && hot.values()[33] > 2.0 && hot.segments(1.0)[0][0] == 33);
}

#[test]
fn out_of_fold_scores_are_like_those_of_new_photos_and_show_a_stray() -> Result<()> {
    let with_stray = |index| match index {
        7 => flawed(7, 30),
        _ => photo(2, index as u64),
    };
    let (model, scores) = fit(with_stray, 200, &[])?;
    assert!(scores.values().all(|&score| score <= scores[&7]));
    let mut held_out = Vec::from_iter(scores.into_values());
    held_out.sort_by(f64::total_cmp);
    let is_flagged = |&seed: &u64| score(&model, &photo(2, seed)) > held_out[160];
    // A fifth were asked for. The folds' models know less, and so score a little higher.
    let flagged = (1000..1500).filter(is_flagged).count();
    assert!((35..130).contains(&flagged), "{flagged}");
    Ok(())
}

#[test]
fn an_update_raises_no_score_and_accepts_only_what_it_was_shown() -> Result<()> {
    let (before, mut after) = (fitted(), fitted());
    let mut variant = flawed(500, 30);
    variant.whole = photo(9, 500).whole;
    after.update(&variant)?;
    let mut normal = Vec::from_iter((200..300).map(|seed| score(&before, &photo(2, seed))));
    normal.sort_by(f64::total_cmp);
    assert!(score(&before, &variant) > normal[99] && score(&after, &variant) < normal[90]);
    assert!(
        (200..300).all(|seed| score(&after, &photo(2, seed)) <= score(&before, &photo(2, seed)))
    );

    let mut other_fault = variant.clone();
    other_fault.patches[12 * DIM + 9] += 14.0;
    assert!(score(&after, &other_fault) > normal[99]);
    let again = PhotoModel::from_arrays(after.arrays(), Vec::new(), after.heat_unit())?;
    assert_eq!(again.score(&other_fault)?, after.score(&other_fault)?);
    Ok(())
}

#[test]
fn the_class_is_the_nearest_and_classes_rule_an_update_out() -> Result<()> {
    let classes = [5, 2].repeat(30);
    let (mut model, _) = fit(|index| photo(classes[index], index as u64), 60, &classes)?;
    for object in [2, 5] {
        assert_eq!(model.score(&photo(object, 500))?.class, Some(object));
    }
    assert!(matches!(
        model.update(&photo(2, 0)),
        Err(Error::NotUpdatable)
    ));
    assert!(fit(|index| photo(2, index as u64), 60, &classes[1..]).is_err());
    Ok(())
}

#[test]
fn a_seed_repeats_and_a_damaged_model_is_an_error() {
    let arrays = fitted().arrays();
    assert_eq!(arrays, fitted().arrays());
    let outcome =
        |arrays: Arrays| PhotoModel::from_arrays(arrays, Vec::new(), 1.0)?.score(&photo(2, 0));
    assert!(outcome(arrays.clone()).is_ok());
    for name in arrays.keys() {
        let damages: [fn(&mut Vec<f32>); 2] =
            [|it| it.truncate(it.len() - 1), |it| it[0] = f32::NAN];
        for damage in damages {
            let mut arrays = arrays.clone();
            damage(arrays.get_mut(name).unwrap());
            assert!(outcome(arrays).is_err(), "{name}");
        }
    }
    assert!(outcome(Arrays::new()).is_err());
    assert!(PhotoModel::from_arrays(arrays.clone(), Vec::new(), 0.0).is_err());
    assert!(PhotoModel::from_arrays(arrays, vec![0, 1], 1.0).is_err());
}

#[test]
fn the_planes_of_format_1_are_stored_as_they_were_read_unless_damaged() -> Result<()> {
    let read = |whitening_len| {
        let lens = [("origin", 3), ("centres", 6), ("whitening", whitening_len)];
        let arrays = lens.map(|(name, len)| (format!("patches.{name}"), vec![0.5; len]));
        PhotoModel::from_arrays(arrays.clone().into(), Vec::new(), 1.0)
            .map(|model| model.arrays() == arrays.into())
    };
    assert!(read(9)? && read(6).is_err());
    Ok(())
}

#[test]
fn misshapen_features_and_identical_photos_are_refused() {
    let model = fitted();
    let damages: [fn(&mut ImageFeatures); 7] = [
        |it| it.seen[53] = 54,
        |it| it.colours.clear(),
        |it| it.size = [9, 9],
        |it| (it.size, it.patches) = Default::default(),
        |it| it.whole.clear(),
        |it| it.whole[0] = f32::INFINITY,
        |it| it.patches[0] = f32::NAN,
    ];
    for damage in damages {
        let one_bad = |index| {
            let mut features = photo(2, index as u64);
            (index == 3).then(|| damage(&mut features));
            features
        };
        assert!(model.score(&one_bad(3)).is_err() && fit(one_bad, 5, &[]).is_err());
    }
    assert!(matches!(
        fit(|_| photo(2, 0), 5, &[]),
        Err(Error::Identical)
    ));
}
