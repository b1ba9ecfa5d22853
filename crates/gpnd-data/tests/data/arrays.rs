//! `.npy`, `.npz`, IDX and CIFAR files.

use gpnd_data::{Shape, limits, open};

use crate::support::*;

#[test]
fn every_numeric_dtype_is_read_in_either_byte_order() {
    macro_rules! encoded {
        ($($name:literal $type:ty),*) => {
            [$(($name, [3 as $type, 100 as $type].map(<$type>::to_le_bytes).concat())),*]
        };
    }
    let numbers = encoded!("u1" u8, "u2" u16, "u4" u32, "u8" u64, "i1" i8, "i2" i16, "i4" i32, "i8" i64, "f4" f32, "f8" f64);
    let half = ("f2", vec![0x00, 0x42, 0x40, 0x56]);
    let folder = Folder::new();
    for (name, little) in numbers.into_iter().chain([half]) {
        let big: Vec<u8> = little
            .chunks(little.len() / 2)
            .flat_map(|value| value.iter().rev())
            .copied()
            .collect();
        for (dtype, bytes) in [(format!("<{name}"), little), (format!(">{name}"), big)] {
            let dataset = folder.dataset("a.npy", npy(&dtype, false, &[1, 2], &bytes));
            assert_eq!(
                read_ok(&dataset, &identity(&["a", "b"])),
                [[3.0, 100.0]],
                "{dtype}"
            );
        }
    }
    let flags = folder.dataset("a.NPY", npy("|b1", false, &[1, 1, 2], &[0, 1]));
    assert_eq!(pixels(&flags), [0, 255]);
}

#[test]
fn every_container_and_order_gives_any_selection() {
    let values: Vec<u8> = (0..60).collect();
    let array = ndarray::Array::from_shape_vec((5, 2, 3, 2), values.clone()).unwrap();
    let column_major: Vec<u8> = array.t().iter().copied().collect();
    let (rows, columns) = (
        npy("|u1", false, array.shape(), &values),
        npy("|u1", true, array.shape(), &column_major),
    );
    let folder = Folder::new();
    for (name, bytes) in [
        ("rows.npy.gz", gzip(&rows)),
        ("stored.npz", npz(false, &[("arr_0", &rows)])),
        ("deflated.npz", npz(true, &[("arr_0", &columns)])),
        ("rows.npy", rows),
        ("columns.npy", columns),
        ("images-idx4-ubyte", idx(8, &[5, 2, 3, 2], &values)),
        (
            "images-idx4-ubyte.gz",
            gzip(&idx(8, &[5, 2, 3, 2], &values)),
        ),
    ] {
        let dataset = folder.dataset(name, bytes);
        assert_eq!(fit(&dataset).shape(), Shape::image(2, 2, 3));
        assert_eq!(pixels(&dataset), values, "{name}");
        for indices in [&[1, 3, 4][..], &[4, 0, 2, 0, 4]] {
            let expected: Vec<u8> = indices
                .iter()
                .flat_map(|index| &values[index * 12..][..12])
                .copied()
                .collect();
            assert_eq!(
                pixels(&dataset.select(indices).unwrap()),
                expected,
                "{name}"
            );
        }
    }
}

#[test]
fn large_samples_make_short_batches_that_can_go_back_in_a_gzip_file() {
    let side = 4096;
    let per_batch = limits::MAX_BATCH_BYTES / (side * side);
    let folder = Folder::new();
    let image = gzip(&vec![0; side * side]);
    let file = [
        gzip(&idx(8, &[2, side as u32, side as u32], &[])),
        image.clone(),
        image,
    ]
    .concat();
    let dataset = folder
        .dataset("large.gz", file)
        .select(&[1, 1, 1, 1, 0])
        .unwrap();
    let lens: Vec<_> = dataset
        .batches(1000)
        .map(|batch| batch.unwrap().len())
        .collect();
    assert_eq!(lens, [per_batch, 1]);
}

#[test]
fn an_archive_gives_its_samples_and_their_labels() {
    let images = npy("|u1", false, &[2, 1, 2], &[1, 2, 3, 4]);
    let (labels, angles) = (
        npy("|i1", false, &[2], &[7, 255]),
        npy("|u1", false, &[2], &[0, 90]),
    );
    let folder = Folder::new();
    let dataset = folder.dataset(
        "a.npz",
        npz(true, &[("angles", &angles), ("y", &labels), ("X", &images)]),
    );
    assert_eq!(
        (pixels(&dataset), labels_of(&dataset)),
        (vec![1, 2, 3, 4], vec!["7", "-1"])
    );

    let splits = npz(
        false,
        &[
            ("x_train", &images),
            ("y_train", &labels),
            ("x_test", &images),
            ("y_test", &angles),
        ],
    );
    folder.refuses("b.npz", splits, "it holds x_train, y_train, x_test, y_test");
    assert_eq!(
        labels_of(&open(folder.path("b.npz:x_test")).unwrap()),
        ["0", "90"]
    );
    assert_fails(open(folder.path("b.npz:x_val")), "no array \"x_val\"");
}

#[test]
fn cifar_planes_become_pixels() {
    let record = |labels: &[u8]| [labels, &[10; 1024], &[20; 1024], &[30; 1024]].concat();
    let folder = Folder::new();
    let hundred = folder.dataset("train.bin", [record(&[19, 99]), record(&[0, 42])].concat());
    assert_eq!(
        (pixels(&hundred), labels_of(&hundred)),
        ([10, 20, 30].repeat(2048), vec!["99", "42"])
    );

    for part in 1..=5 {
        folder.write(&format!("ten/data_batch_{part}.bin"), record(&[part]));
    }
    assert_eq!(
        labels_of(&folder.dataset("ten/test_batch.bin", record(&[9]))),
        ["9"]
    );
    let training = open(folder.path("ten")).unwrap();
    assert_eq!(labels_of(&training), ["1", "2", "3", "4", "5"]);
    assert_eq!(pixels(&training), [10, 20, 30].repeat(5 * 1024));
    folder.refuses("other.bin", record(&[10]), "not whole CIFAR data");
}

#[test]
fn a_small_file_that_claims_a_huge_array_is_refused_at_once() {
    let folder = Folder::new();
    let huge = npy("<f8", false, &[1_000_000, 1_000_000], &[]);
    folder.refuses("a.npy", &huge, "truncated");
    folder.refuses("a.npy.gz", gzip(&huge), "truncated");
    folder.refuses("a.npz", npz(true, &[("x", &huge)]), "truncated");
    folder.refuses(
        "a.npy",
        npy("<f8", false, &[1, usize::MAX], &[]),
        "the limit is 1048576",
    );
    folder.refuses(
        "a.npy",
        npy("<f8", false, &[usize::MAX, 2], &[]),
        "samples; the limit is",
    );
    folder.refuses(
        "a.idx",
        idx(8, &[1, 100_000, 100_000], &[]),
        "10000000000 values per sample",
    );
    folder.refuses(
        "a.npy",
        b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
        "header bytes; the limit is 65536",
    );
}

#[test]
fn damage_in_a_compressed_file_is_found_when_it_is_read() {
    let first_error =
        |dataset: gpnd_data::Dataset| dataset.batches(1).collect::<Result<Vec<_>, _>>();
    let folder = Folder::new();
    assert_fails(
        first_error(folder.dataset("a.gz", gzip(&idx(8, &[3, 2], &[0; 5])))),
        "truncated",
    );
    assert_fails(
        first_error(folder.dataset("a.gz", gzip(&idx(8, &[3, 2], &[0; 7])))),
        "describes 18 bytes",
    );

    let mut archive = npz(false, &[("x", &npy("|u1", false, &[2, 2], b"wxyz"))]);
    let values = archive
        .windows(4)
        .position(|bytes| bytes == b"wxyz")
        .unwrap();
    archive[values] ^= 1;
    assert_fails(first_error(folder.dataset("a.npz", archive)), "checksum");
}

#[test]
fn what_is_not_an_array_of_samples_is_named() {
    let folder = Folder::new();
    assert_fails(open(folder.path("absent.npy")), "cannot read");
    folder.refuses("a.npy", "", "the file is empty");
    folder.refuses("a.docx", "PK\x03\x04", "unknown format");
    folder.refuses("a.npz", "PK\x03\x04", "not a whole .npz");
    folder.refuses("a.npy", npy("<c8", false, &[1, 1], &[0; 8]), "\"<c8\"");
    folder.refuses("a.npy", npy("|S1", false, &[1, 1], b"a"), "holds text");
    folder.refuses("a.npy", npy("|u1", false, &[2], &[0; 2]), "(N, D) vectors");
    folder.refuses(
        "a.npy",
        npy("|u1", false, &[2, 0], &[]),
        "at least one value",
    );
    folder.refuses(
        "a.npy",
        npy("|u1", false, &[1, 3, 8, 8], &[0; 192]),
        "channels-first",
    );
}
