//! Seeded property tests: a mutated file gives an error or finite samples, never a panic.
//!
//! `FUZZ_SECONDS` lengthens the search of arrays and tables, and `PROPTEST_CASES` that of images.

use std::time::Instant;

use gpnd_data::{ImageSize, Labels, Preprocessing, TrainingSet};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use crate::support::*;

#[derive(Debug, Clone)]
enum Edit {
    Replace(u8),
    Insert(u8),
    Remove,
    Truncate,
}

fn edits() -> impl Strategy<Value = Vec<(Index, Edit)>> {
    let byte = || prop_oneof![any::<u8>(), select(b"\0\x01\xff09,;.'\"\n (#".to_vec())];
    let edit = prop_oneof![
        6 => byte().prop_map(Edit::Replace),
        2 => byte().prop_map(Edit::Insert),
        2 => Just(Edit::Remove),
        1 => Just(Edit::Truncate),
    ];
    vec((any::<Index>(), edit), 1..5)
}

fn mutated(mut bytes: Vec<u8>, edits: &[(Index, Edit)]) -> Vec<u8> {
    for (at, edit) in edits {
        if bytes.is_empty() {
            break;
        }
        let at = at.index(bytes.len());
        match *edit {
            Edit::Replace(byte) => bytes[at] = byte,
            Edit::Insert(byte) => bytes.insert(at, byte),
            Edit::Remove => drop(bytes.remove(at)),
            Edit::Truncate => bytes.truncate(at),
        }
    }
    bytes
}

fn exercise(name: &str, bytes: Vec<u8>) {
    let folder = Folder::new();
    let path = folder.write(name, bytes);
    let _ = Labels::open(&path);
    let Ok(dataset) = gpnd_data::open(&path) else {
        return;
    };
    for column in dataset.columns().iter().take(2) {
        let _ = dataset.times(&column.name);
    }
    if !dataset.holds_images() {
        let _ = dataset.screen(None);
    }
    let Ok(preprocessing) = Preprocessing::fit(&dataset, ImageSize::AtMost(2)) else {
        return;
    };
    let _ = TrainingSet::load(&dataset, &preprocessing);
    let samples = read_each(&dataset, &preprocessing).unwrap_or_default();
    assert!(
        samples
            .iter()
            .flatten()
            .flatten()
            .all(|value| value.is_finite()
                || (value.is_nan() && preprocessing.takes_missing_values()))
    );
}

fn floats() -> Vec<u8> {
    (0..12u8)
        .flat_map(|value| f32::from(value).to_le_bytes())
        .collect()
}

/// Runs `test` on a few hundred cases, and goes on with other seeds for `FUZZ_SECONDS`.
fn search<S: Strategy>(cases: S, test: impl Fn(S::Value)) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let start = Instant::now();
    for seed in 1.. {
        let config = ProptestConfig {
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let outcome = TestRunner::new(config).run(&cases, |case| {
            test(case);
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        if start.elapsed().as_secs() >= seconds {
            return println!("{seed} rounds");
        }
    }
}

#[test]
fn array_files() {
    search((edits(), any::<bool>()), |(edits, other)| {
        exercise(
            "a.npy",
            mutated(npy("<f4", other, &[2, 2, 3], &floats()), &edits),
        );
        exercise(
            "a.npy",
            mutated(npy("<f4", other, &[4, 3], &floats()), &edits),
        );
        exercise("a.npy", mutated(npy("<U3", other, &[4], &floats()), &edits));

        let (samples, labels) = (
            npy("<f4", false, &[4, 3], &floats()),
            npy("|u1", false, &[4], &[0; 4]),
        );
        exercise(
            "a.npz",
            mutated(npz(other, &[("x", &samples), ("y", &labels)]), &edits),
        );
        exercise(
            "a.npz",
            npz(
                other,
                &[
                    ("x", &mutated(samples, &edits)),
                    ("y", &mutated(labels, &edits)),
                ],
            ),
        );

        let file = idx(0x0d, &[2, 2, 3], &floats());
        exercise("a.gz", mutated(gzip(&file), &edits));
        exercise("a.gz", gzip(&mutated(file.clone(), &edits)));
        exercise("a", mutated(file, &edits));
        exercise("a", mutated(idx(8, &[3], &[1, 2, 3]), &edits));

        exercise(
            "a.bin",
            mutated(vec![1; 2 * (3073 + usize::from(other))], &edits),
        );
    });
}

#[test]
fn text_tables() {
    let mixed = "when,é,kind,anomaly\n2024-03-01T10:00:00+01:00,1.005,é,0\n\"3 Mar 24, 1:02 PM\",NA,é,1\n14.03.2024,\"1.204,5\",,0\n";
    search(
        (edits(), "[0-9a,;:.\"\t\n #−é-]{0,40}"),
        |(edits, noise)| {
            exercise(
                "a.csv",
                mutated(
                    "Title\nid;é;b;label\r\n1;−2,5;3;x\n2;4;\"5\";y\n3;6;7;x\n".into(),
                    &edits,
                ),
            );
            exercise("a.csv", mutated("1.5,2\n3,4e2\n".into(), &edits));
            exercise("a.csv", mutated(mixed.into(), &edits));
            exercise("a.csv", noise.into());
        },
    );
}

#[cfg(all(feature = "parquet", feature = "xlsx"))]
#[test]
fn parquet_and_xlsx_tables() {
    let names = [
        "none.parquet",
        "snappy.parquet",
        "types.parquet",
        "plain.xlsx",
    ];
    let parts = ["sheet1.xml", "workbook.xml", "styles.xml"];
    search(
        (edits(), select(names.to_vec()), select(parts.to_vec())),
        |(edits, name, part)| {
            exercise(name, mutated(std::fs::read(made(name)).unwrap(), &edits));
            exercise("a.xlsx", workbook(part, |xml| mutated(xml, &edits)));
        },
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[cfg(feature = "codecs")]
    #[test]
    fn image_files(edits in edits(), extension in select(&["png", "jpg", "tif", "bmp", "webp"])) {
        let image = image::RgbImage::from_fn(5, 4, |x, y| image::Rgb([x as u8 * 50, y as u8 * 60, 7]));
        let file = encode(image, image::ImageFormat::from_extension(extension).unwrap());
        exercise(&format!("a.{extension}"), mutated(file, &edits));
    }

    #[cfg(feature = "codecs")]
    #[test]
    fn tiff_layouts(edits in edits()) {
        use crate::tiff_writer::*;
        let tiles = Page::new(3, 1, &[&[1u8; 4][..]; 4]).tag(TILE_WIDTH, &[2]).tag(TILE_HEIGHT, &[2]);
        for page in [
            Page::floats(&[-1.0, f32::NAN, 5.0, 900.0]),
            Page::new(2, 1, &[&[1, 2, 3]]).tag(BITS, &[12]),
            Page::new(2, 1, &[&[64]]).tag(BITS, &[1]).tag(PHOTOMETRIC, &[3]).tag(PALETTE, &[1, 2, 3, 4, 5, 6]),
            tiles.tag(BANDS, &[2]).tag(EXTRA_BANDS, &[1]).tag(PLANAR, &[2]),
        ] {
            exercise("a.tif", mutated(page.file(), &edits));
        }
    }

    #[test]
    fn a_written_table_reads_back(rows in vec([-1e5..1e5f32, -1e5..1e5f32], 1..20), separator in select(&[",", ";", "\t", " "])) {
        let lines: String = rows.iter().map(|[a, b]| format!("{a}{separator}{b:e}\n")).collect();
        let folder = Folder::new();
        let dataset = folder.dataset("a.csv", format!("a{separator}b\n{lines}"));
        prop_assert_eq!(read_ok(&dataset, &identity(&["a", "b"])), rows);
    }
}
