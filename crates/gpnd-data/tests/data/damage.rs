//! Seeded property tests: a mutated file gives an error or finite samples, never a panic.
//!
//! `PROPTEST_CASES` raises the number of cases for a longer search.

use gpnd_data::{ImageSize, Labels, Preprocessing, TrainingSet};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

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
            .all(|value| value.is_finite() || (value.is_nan() && preprocessing.takes_holes()))
    );
}

fn floats() -> Vec<u8> {
    (0..12u8)
        .flat_map(|value| f32::from(value).to_le_bytes())
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn npy_files(edits in edits(), fortran: bool) {
        exercise("a.npy", mutated(npy("<f4", fortran, &[2, 2, 3], &floats()), &edits));
        exercise("a.npy", mutated(npy("<f4", fortran, &[4, 3], &floats()), &edits));
        exercise("a.npy", mutated(npy("<U3", fortran, &[4], &floats()), &edits));
    }

    #[test]
    fn npz_files(edits in edits(), compressed: bool) {
        let (samples, labels) = (npy("<f4", false, &[4, 3], &floats()), npy("|u1", false, &[4], &[0; 4]));
        exercise("a.npz", mutated(npz(compressed, &[("x", &samples), ("y", &labels)]), &edits));
        exercise("a.npz", npz(compressed, &[("x", &mutated(samples, &edits)), ("y", &mutated(labels, &edits))]));
    }

    #[test]
    fn idx_files(edits in edits()) {
        let file = idx(0x0d, &[2, 2, 3], &floats());
        exercise("a.gz", mutated(gzip(&file), &edits));
        exercise("a.gz", gzip(&mutated(file.clone(), &edits)));
        exercise("a", mutated(file, &edits));
        exercise("a", mutated(idx(8, &[3], &[1, 2, 3]), &edits));
    }

    #[test]
    fn cifar_files(edits in edits(), record_len in 3073..=3074usize) {
        exercise("a.bin", mutated(vec![1; 2 * record_len], &edits));
    }

    #[test]
    fn tables(edits in edits(), noise in "[0-9a,;.\"\t\n #−é-]{0,40}") {
        exercise("a.csv", mutated("Title\nid;é;b;label\r\n1;−2,5;3;x\n2;4;\"5\";y\n3;6;7;x\n".into(), &edits));
        exercise("a.csv", mutated("1.5,2\n3,4e2\n".into(), &edits));
        exercise("a.csv", noise.into());
    }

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
        let dataset = folder.open("a.csv", format!("a{separator}b\n{lines}")).unwrap();
        prop_assert_eq!(read(&dataset, &identity(&["a", "b"])).unwrap(), rows);
    }
}
