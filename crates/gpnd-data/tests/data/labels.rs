//! Labels, their files, and selection by class.

use gpnd_data::{Dataset, Labels};

use crate::support::*;

#[test]
fn spellings_of_a_class_agree() {
    let labels = Labels::new(["10", "3.0", " 03", "Good", "good ", "-0.0", "a", "A", "2.5"]);
    assert_eq!(labels.classes(), ["0", "2.5", "3", "10", "A", "Good", "a"]);
    let chosen = labels.is_in(&["3.00", "GOOD", "a"]).unwrap();
    assert_eq!(
        chosen,
        [false, true, true, true, true, false, true, false, false]
    );
    assert_eq!(Labels::new([3.0, 4.0]), Labels::new([3, 4]));
    assert_fails(Labels::new(["a", " "]).is_in(&["a"]), "sample 1 is blank");
}

#[test]
fn every_label_format_gives_the_same_labels() {
    let floats = [7.0f32, 0.0, 7.0].map(f32::to_le_bytes).concat();
    let folder = Folder::new();
    for (name, bytes) in [
        ("a.npy", npy("<f4", false, &[3], &floats)),
        ("a.npy", npy("|S2", false, &[3, 1], b"7\x000\x0007")),
        (
            "a.npy",
            npy(
                ">U1",
                false,
                &[3],
                b"\x00\x00\x007\x00\x00\x000\x00\x00\x007",
            ),
        ),
        (
            "a.npz",
            npz(
                true,
                &[
                    ("angles", &npy("|u1", false, &[1], &[0])),
                    ("labels", &npy("<f4", false, &[3], &floats)),
                ],
            ),
        ),
        ("labels-idx1-ubyte.gz", gzip(&idx(8, &[3], &[7, 0, 7]))),
        ("a.csv", "7\n0\n7".into()),
        ("a.csv", "# Exported today\ndigit\n7\n0\n7".into()),
        ("a.csv", "id,digit\n1,7\n2,0\n3,7".into()),
        (
            "a.csv",
            "Results\nx;Label;z\n1,5;7;a\n2,5;0;b\n3,5;7;c".into(),
        ),
    ] {
        assert_eq!(
            Labels::open(folder.write(name, bytes)).unwrap(),
            Labels::new([7, 0, 7]),
            "{name}"
        );
    }
    assert_eq!(
        Labels::open(folder.write("a.csv", "bad\ngood\ngood"))
            .unwrap()
            .len(),
        3
    );
    assert_fails(
        Labels::open(folder.write("a.csv", "a,b\n1,2")),
        "name it label or class",
    );
    assert_fails(
        Labels::open(folder.write("a.npy", npy("|u1", false, &[1, 2], &[0, 1]))),
        "labels must be (N,)",
    );
}

#[test]
fn selection_keeps_ids_and_labels_with_their_samples() {
    let dataset = Dataset::from_vec(vec![10u8, 11, 12, 13], [4, 1, 1]).unwrap();
    assert_fails(dataset.keep_classes(&["cat"]), "has no labels");
    assert_fails(
        dataset.with_labels(Labels::new([1])),
        "4 samples, but there are 1 labels",
    );
    assert_fails(dataset.select(&[4]), "4 is beyond the 4 samples");

    let dataset = dataset
        .with_labels(Labels::new(["cat", "dog", "owl", "dog"]))
        .unwrap();
    assert_fails(
        dataset.keep_classes(&["cow"]),
        "no class \"cow\"; the classes are cat, dog, owl",
    );
    let kept = dataset
        .keep_classes(&["dog", "owl"])
        .unwrap()
        .select(&[2, 1])
        .unwrap();
    assert_eq!([kept.id(0), kept.id(1)], ["3", "2"]);
    assert_eq!(
        (pixels(&kept), labels_of(&kept)),
        (vec![13, 12], vec!["dog", "owl"])
    );
    assert_eq!(kept.labels().unwrap().classes(), ["dog", "owl"]);
}
