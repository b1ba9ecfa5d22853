use super::*;
use gpnd_core::Error;
use rand::seq::IndexedRandom;
use serde_json::Value;
use std::fs;

fn load(bytes: &[u8]) -> gpnd_core::Result<Detector> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("model"), bytes).unwrap();
    Detector::load(folder.path().join("model"))
}

fn small_model(config: &Config) -> Vec<u8> {
    saved_bytes(
        &Detector::fit(
            &circles(60, 1),
            &Config {
                width: Some(1),
                latent: Some(2),
                ..config.clone()
            },
        )
        .unwrap(),
    )
}

/// The file's description, and a function that rebuilds a file with a right checksum around another.
fn dissect(bytes: &[u8]) -> (Value, impl Fn(&Value) -> Vec<u8>) {
    let (len, rest) = bytes.split_first_chunk().unwrap();
    let (header, tensors) = rest.split_at(u64::from_le_bytes(*len) as usize);
    let header: Value = serde_json::from_slice(header).unwrap();
    let description =
        serde_json::from_str(header["__metadata__"]["gpnd.model"].as_str().unwrap()).unwrap();
    (description, move |description| {
        let mut header = header.clone();
        header["__metadata__"]["gpnd.model"] = description.to_string().into();
        let header = header.to_string();
        let body = [
            &(header.len() as u64).to_le_bytes(),
            header.as_bytes(),
            &tensors[..tensors.len() - 4],
        ]
        .concat();
        [&body[..], &crc32fast::hash(&body).to_le_bytes()].concat()
    })
}

#[test]
fn a_reloaded_detector_gives_the_same_verdicts_and_the_same_file() {
    for config in brief_configs() {
        for (normal, new) in [
            (circles(60, 1), circles(40, 2)),
            (ring(60, 1.0, 1), ring(40, 1.1, 2)),
        ] {
            let fitted = Detector::fit(&normal, &suited_to(&normal, &config)).unwrap();
            for detector in [fitted.with_threshold(0.1).unwrap(), fitted] {
                let reloaded = load(&saved_bytes(&detector)).unwrap();
                assert_eq!(reloaded.score(&new).unwrap(), detector.score(&new).unwrap());
                assert!(saved_bytes(&reloaded) == saved_bytes(&detector));
            }
        }
    }
}

#[test]
fn any_flipped_bit_or_truncation_is_refused() {
    let bytes = small_model(&brief_configs()[0]);
    for at in (0..bytes.len()).filter(|at| *at < 16 || at % 7 == 0 || at + 8 > bytes.len()) {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(load(&flipped).is_err(), "byte {at}");
        let message = load(&bytes[..at]).unwrap_err().to_string();
        assert!(message.contains("truncated"), "at {at}: {message}");
    }
}

#[test]
fn foreign_newer_and_missing_files_are_named_as_such() {
    let tensors = [(
        "weight",
        gpnd_core::candle::Tensor::new(&[1f32], &gpnd_core::candle::Device::Cpu).unwrap(),
    )];
    for foreign in [
        safetensors::serialize(tensors, None).unwrap(),
        b"id,score,p_value,novel\n".to_vec(),
        vec![0xff; 99],
    ] {
        assert!(matches!(load(&foreign), Err(Error::Foreign { .. })));
    }
    let bytes = small_model(&brief_configs()[0]);
    let newer = dissect(&bytes).1(&serde_json::json!({ "format_version": 77, "unheard_of": true }));
    assert!(matches!(
        load(&newer),
        Err(Error::NewerFormat { found: 77, .. })
    ));
    assert!(matches!(
        Detector::load("no such model"),
        Err(Error::Io { .. })
    ));
}

#[test]
fn the_papers_sphere_has_the_dimension_of_the_residual() {
    // The manifold takes two of the dimensions.
    for (residual_dimension, expected) in [(None, 20), (Some(SIDE * SIDE), SIDE * SIDE - 2)] {
        let bytes = small_model(&Config {
            residual_dimension,
            ..brief_configs()[1].clone()
        });
        assert_eq!(
            dissect(&bytes).0["content"]["parameters"]["scorer"]["paper"]["residual"]["dimension"],
            expected as f64
        );
    }
}

/// The JSON pointer of every value, but only the first two of each list.
fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    match value {
        Value::Object(object) => object
            .iter()
            .for_each(|(key, value)| pointers(value, format!("{here}/{key}"), all)),
        Value::Array(list) => list
            .iter()
            .take(2)
            .enumerate()
            .for_each(|(index, value)| pointers(value, format!("{here}/{index}"), all)),
        _ => {}
    }
    all.push(here);
}

fn replacements() -> Vec<Value> {
    let text = r#"[0, 1, 3, -1, 1e-320, 1e308, 65536, 18446744073709551615, null, [], "x"]"#;
    serde_json::from_str(text).unwrap()
}

/// The recorded models that need no backbone, and one of a table with categories and missing values.
fn models_to_damage() -> Vec<Vec<u8>> {
    let heat = (0..60).map(|row| (row % 9 != 0).then(|| f64::from(row * row).sin()));
    let kind = (0..60).map(|row| ["a", "b", "c"][row * row % 7 % 3]);
    let table = Dataset::from_columns([
        ("heat", Vec::from_iter(heat).into()),
        ("kind", Vec::from_iter(kind).into()),
    ]);
    let fitted = Detector::fit(&table.unwrap(), &Config::default()).unwrap();
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models")).unwrap();
    let mut paths = Vec::from_iter(folder.map(|entry| entry.unwrap().path()));
    paths.retain(|path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        name.ends_with(".safetensors") && !name.contains("backbone")
    });
    paths.sort();
    let recorded = paths.iter().map(|path| fs::read(path).unwrap());
    recorded
        .chain(vec![fitted.to_bytes().unwrap(); 8])
        .collect()
}

/// Changes values of the description, or else bytes of the file, and mends the checksum.
fn damaged(bytes: &[u8], rng: &mut ChaCha8Rng) -> Vec<u8> {
    let edits = 0..rng.random_range(1..4);
    if rng.random() {
        let (mut description, rebuild) = dissect(bytes);
        for _ in edits {
            let mut all = Vec::new();
            pointers(&description, String::new(), &mut all);
            let other = description.pointer(all.choose(rng).unwrap()).cloned();
            let new = if rng.random() {
                other
            } else {
                replacements().choose(rng).cloned()
            };
            *description.pointer_mut(all.choose(rng).unwrap()).unwrap() = new.unwrap();
        }
        return rebuild(&description);
    }
    let mut body = bytes[..bytes.len() - 4].to_vec();
    let header = 8 + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
    for _ in edits {
        let end = if rng.random() { header } else { body.len() };
        body[rng.random_range(0..end)] = *b"0129-e\0\x7f\xff".choose(rng).unwrap();
    }
    [&body[..], &crc32fast::hash(&body).to_le_bytes()].concat()
}

/// `FUZZ_SECONDS` lengthens the search.
#[test]
fn damage_under_a_right_checksum_gives_an_error_or_a_finite_score() {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let (models, start, mut scored) = (models_to_damage(), std::time::Instant::now(), 0);
    let seeds = (0..).take_while(|&seed| seed < 500 || start.elapsed().as_secs() < seconds);
    for seed in seeds {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let bytes = damaged(models.choose(&mut rng).unwrap(), &mut rng);
        let outcome = std::panic::catch_unwind(|| {
            let detector = Detector::from_bytes(&bytes).ok()?;
            let len = match detector.preprocessing().encoding().len() {
                0 => detector.input_shape().len(),
                columns => columns,
            };
            Some(detector.score_one(&vec![0.5; len]).ok()?.score)
        });
        assert!(
            outcome
                .as_ref()
                .is_ok_and(|score| score.is_none_or(f64::is_finite)),
            "seed {seed}"
        );
        scored += usize::from(matches!(outcome, Ok(Some(_))));
    }
    println!("{scored} damaged models gave a score");
    assert!(scored > 50);
}

#[test]
fn no_value_in_a_well_formed_file_causes_a_panic_or_a_score_that_is_not_finite() {
    let replacements = replacements();
    let (samples, mut refused, mut accepted) = (circles(2, 2), 0, 0);
    for config in brief_configs() {
        let bytes = small_model(&config);
        let (description, rebuild) = dissect(&bytes);
        let mut all = Vec::new();
        pointers(&description, String::new(), &mut all);
        for (pointer, replacement) in all
            .iter()
            .flat_map(|pointer| replacements.iter().map(move |value| (pointer, value)))
        {
            let mut description = description.clone();
            *description.pointer_mut(pointer).unwrap() = replacement.clone();
            match load(&rebuild(&description)).and_then(|detector| detector.score(&samples)) {
                Ok(verdicts) => {
                    assert!(
                        verdicts
                            .iter()
                            .all(|verdict| verdict.score.is_finite() && verdict.p_value > 0.0),
                        "{pointer}"
                    );
                    accepted += 1;
                }
                Err(_) => refused += 1,
            }
        }
    }
    assert!(accepted > 100 && refused > 100);
}

#[test]
fn a_failed_save_harms_nothing_and_a_good_one_leaves_one_file() {
    let detector = load(&small_model(&brief_configs()[0])).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (model, locked) = (folder.path().join("model"), folder.path().join("locked"));
    fs::write(&locked, "precious").unwrap();
    let mut permissions = fs::metadata(&locked).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&locked, permissions).unwrap();

    for path in [
        folder.path(),
        &locked,
        &locked.join("model"),
        &folder.path().join("missing/model"),
        &folder.path().join("new/"),
    ] {
        assert!(
            matches!(detector.save(path), Err(Error::Io { .. })),
            "{path:?}"
        );
    }
    fs::write(&model, "old").unwrap();
    detector.save(&model).unwrap();
    assert!(Detector::load(&model).is_ok());
    assert_eq!(fs::read_to_string(&locked).unwrap(), "precious");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}
