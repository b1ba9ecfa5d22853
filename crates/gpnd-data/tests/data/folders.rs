//! Finding images and their labels in folders.

use gpnd_data::{Labels, open};
use image::{GrayImage, ImageFormat, Luma};

use crate::support::*;

fn dot(value: u8) -> Vec<u8> {
    encode(GrayImage::from_pixel(1, 1, Luma([value])), ImageFormat::Png)
}

#[test]
fn images_are_found_under_any_name_and_strays_are_passed_over() {
    let folder = Folder::new();
    for (name, value) in [
        ("bad/é, 猫.JPG", 1),
        ("good/a.PNG", 2),
        ("good/monday/b.png", 3),
        ("top.png", 4),
    ] {
        folder.write(&format!(".hidden/{name}"), dot(value));
    }
    for stray in [
        ".DS_Store",
        "good/._a.PNG",
        "good/Thumbs.db",
        "notes.txt",
        ".cache/c.png",
        "__MACOSX/d.png",
        "e.heic",
    ] {
        folder.write(&format!(".hidden/{stray}"), "stray");
    }
    let dataset = open(folder.path(".hidden")).unwrap();
    assert_eq!(
        (pixels(&dataset), labels_of(&dataset)),
        (vec![1, 2, 3, 4], vec!["bad", "good", "good", "."])
    );
    assert_eq!(
        dataset.id(1),
        folder.path(".hidden/good/a.PNG").display().to_string()
    );
    assert!(dataset.notes()[0].contains("e.heic"));
    assert!(open(folder.path(".hidden/bad")).unwrap().labels().is_none());

    folder.write("none/notes.txt", "stray");
    assert_fails(open(folder.path("none")), "empty of PNG");
}

#[test]
fn training_images_test_images_and_masks_are_never_mixed() {
    let folder = Folder::new();
    for name in [
        "train/good/0",
        "test/good/0",
        "test/crack/0",
        "ground_truth/crack/0_mask",
    ] {
        folder.write(&format!("tile/{name}.png"), dot(0));
    }
    assert_eq!(
        labels_of(&open(folder.path("tile/train")).unwrap()),
        ["good"]
    );
    assert_eq!(
        labels_of(&open(folder.path("tile/test")).unwrap()),
        ["crack", "good"]
    );
    assert_fails(
        open(folder.path("tile")),
        "ground_truth, test, train must not be mixed",
    );
    assert_fails(open(folder.0.path()), "must not be mixed");
}

#[test]
fn a_table_of_labels_is_matched_by_file_name() {
    let folder = Folder::new();
    for name in ["1", "10", "2"] {
        folder.write(&format!("parts/{name}.png"), dot(0));
    }
    let dataset = open(folder.path("parts")).unwrap();
    let labels = |text| Labels::open(folder.write("labels.csv", text)).unwrap();
    let labelled = dataset
        .with_labels(labels(
            "file,label\n1.png,one\nparts\\2.png,two\n10.png,ten",
        ))
        .unwrap();
    assert_eq!(labels_of(&labelled), ["one", "ten", "two"]);
    assert_fails(
        dataset.with_labels(labels("1.png,a\n2.png,b\n3.png,c")),
        "10.png: the labels must name this file once",
    );
}

#[cfg(unix)]
#[test]
fn link_loops_end_and_a_broken_link_fails_alone() {
    use std::os::unix::fs::symlink;
    let folder = Folder::new();
    folder.write("a/image.png", dot(255));
    symlink(folder.0.path(), folder.path("a/parent")).unwrap();
    symlink(folder.path("a"), folder.path("again")).unwrap();
    symlink(folder.path("itself"), folder.path("itself")).unwrap();
    symlink(folder.path("absent"), folder.path("broken.png")).unwrap();
    let dataset = open(folder.0.path()).unwrap();
    let [image, broken] = read_each(&dataset, &fit(&dataset))
        .unwrap()
        .try_into()
        .unwrap();
    assert_eq!(image.unwrap(), [1.0]);
    assert_fails(broken, "broken.png: cannot decode");
}
