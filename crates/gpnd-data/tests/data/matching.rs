//! Labels and groups reach their samples by id.

use gpnd_data::{Dataset, Labels, Result};

use crate::support::*;

/// The files are never decoded.
fn photos(folder: &Folder, names: &[&str]) -> Dataset {
    for name in names {
        folder.write(&format!("photos/{name}"), "");
    }
    gpnd_data::open(folder.path("photos")).unwrap()
}

fn labelled(samples: &Dataset, table: &str) -> Result<Dataset> {
    samples.with_labels(Labels::open(Folder::new().write("labels.csv", table))?)
}

#[track_caller]
fn assert_labels(samples: &Dataset, table: &str, expected: &str) {
    let samples = labelled(samples, table).unwrap();
    assert_eq!(labels_of(&samples).concat(), expected, "{table:?}");
}

#[test]
fn images_are_matched_under_any_heading_and_spelling() {
    let folder = Folder::new();
    let photos = photos(&folder, &["img1.png", "img10.png", "img2.v1.png"]);
    for table in [
        "image_id,label\nimg1,a\nimg2.v1,b\nimg10,a",
        "label;Bild\nb;IMG2.V1\na;Img10\na;img1\nb;img3",
        "image,verdict\nimg2.v1.jpg,b\nimg1.jpg,a\nimg10.jpg,a",
        ",id,name,label\n0,1,img2.v1,b\n1,2,img1,a\n2,3,img10,a",
        "path,class\n..\\photos\\img2.v1,b\n./img1.png,a\nimg10,a\nimg10,a",
    ] {
        assert_labels(&photos, table, "aab");
    }
    assert_labels(&photos, ",label\n0,a\n1,b\n2,c", "abc");
    for (table, cause) in [
        ("image_id,label\nx1,a\nx2,b\nx3,a", "starts with \"x1\""),
        ("id,label\n1,a\n2,b\n3,a", "names 0 of the 3 samples"),
        ("Bild,label\nimg1,a\nimg2,b\nimg10,a", "img2.v1.png: the"),
        ("id,label\nimg1,a\nimg1,b\nimg10,a", "several times"),
    ] {
        assert_fails(labelled(&photos, table), cause);
    }
}

#[test]
fn numbered_files_are_matched_by_value_and_not_by_a_running_number() {
    let folder = Folder::new();
    let photos = photos(&folder, &["001.png", "002.png", "003.png"]);
    assert_labels(&photos, "id,label\n3,c\n1,a\n2,b", "abc");
    assert_labels(&photos, "2,b\n3,b\n1,a", "abb");
    assert_labels(&photos, "id,image,label\n1,3,c\n2,1,a\n3,2,b", "abc");
}

#[test]
fn files_of_one_name_are_told_apart_by_their_folders() {
    let folder = Folder::new();
    let photos = photos(&folder, &["p1/top.png", "p2/top.png"]);
    assert_labels(&photos, "file,label\np2/top,b\np1/top,a", "ab");
    assert_fails(labelled(&photos, "file,label\ntop.png,a"), "for both");
}

#[test]
fn a_table_is_matched_by_its_own_ids() {
    let folder = Folder::new();
    let rows = (folder.open("a.csv", ",part_id,x\n0,P7,1.5\n1,P3,2.5\n2,P5,0.5")).unwrap();
    for table in [
        "label,Part ID\nb,P3\nc,P5\na,P7",
        ",part_id,label\n0,p5,c\n1,p3,b\n2,p7,a\n3,p9,a",
        "id,label\nP3,b\nP5,c\nP7,a",
        "barcode,label\nP3,b\nP5,c\nP7,a",
        "id,label\n2,c\n0,a\n1,b",
        ",label\n2,c\n0,a\n1,b",
        "label\na\nb\nc",
    ] {
        assert_labels(&rows, table, "abc");
    }
    let selected = rows.select(&[2, 0]).unwrap();
    assert_labels(&selected, "part_id,label\nP7,a\nP3,b\nP5,c", "ca");
    for table in [
        ",part_id,label\n0,P7,a\n1,P4,b\n2,P5,c",
        "serial,label\nQ1,a\nQ2,b\nQ3,c",
        "id,label\n1,a\n2,b\n3,c",
    ] {
        assert_fails(labelled(&rows, table), "lacks it");
    }
}

#[test]
fn repeated_ids_share_a_label_or_are_told_apart_by_more_columns() {
    let folder = Folder::new();
    let text = "machine_id,date,x\nA,May,1\nB,May,2\nA,June,3";
    let rows = folder.dataset("a.csv", text);
    assert_labels(&rows, "machine_id,label\nB,b\nA,a", "aba");
    assert_labels(&rows, "machine_id,label\nA,a\nB,b\nA,c", "abc");
    let by_both = "date,machine_id,label\nJune,A,c\nMay,A,a\nMay,B,b";
    assert_labels(&rows, by_both, "abc");
    let unclear = "machine_id,label\nA,c\nA,a\nB,b";
    assert_fails(labelled(&rows, unclear), "several times");
}

#[test]
fn an_array_is_matched_by_row_numbers_or_else_in_order_with_a_note() {
    let rows = Dataset::from_slice(&[0.0; 6], [3, 2]).unwrap();
    assert_labels(&rows, "id,label\n2,c\n0,a\n1,b", "abc");
    assert_labels(&rows, "row,label\n3,c\n1,a\n2,b", "abc");
    assert_labels(&rows, ",label\n17,a\n4,b\n9,c", "abc");
    assert_fails(labelled(&rows, "id,label\n2,c\n0,a\n3,b"), "lacks it");
    assert_fails(labelled(&rows, ",label\n2,c\n0,a\n1,b"), "another order");

    let embeddings = labelled(&rows, "file,label\nz.png,a\ny.png,b\nx.png,c").unwrap();
    assert_eq!(labels_of(&embeddings), ["a", "b", "c"]);
    assert!(embeddings.notes()[0].contains("taken in order"));
}

#[test]
fn groups_are_matched_by_id_and_their_column_is_not_fitted_on() {
    let folder = Folder::new();
    let text = "part_id,x,Lot No.,oven\nP1,1.5,24,1\nP2,2.5,25,2\nP3,0.5,24,1\nP4,3.5,26,3";
    let rows = folder.dataset("a.csv", text);
    for (table, features) in [
        (text, &["x", "oven"][..]),
        ("part_id,lot\nP4,c\nP3,a\nP1,a\nP2,b", &["x", "oven"]),
        ("part_id,oven\nP4,3\nP3,1\nP1,1\nP2,2", &["x"]),
    ] {
        let file = folder.write("groups.csv", table);
        let grouped = rows.with_groups_from(file.to_str().unwrap()).unwrap();
        assert_eq!(
            grouped.named_groups().unwrap(),
            [vec![0, 2], vec![1], vec![3]]
        );
        let fitted = fit(&grouped.select(&[0, 1, 2]).unwrap());
        assert_eq!(fitted.columns().unwrap(), features);

        let without = folder.dataset("b.csv", "oven,x\n1,1.5");
        assert_eq!(read_ok(&without, &fitted)[0], read_ok(&rows, &fitted)[0]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn every_file_has_a_printable_id_of_its_own() {
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::new();
    let names: [&[u8]; 5] = [b"\x1b[2J\n", br"\xE9", b"\xc2\x9b", b"\xe8", b"\xe9"];
    for name in names {
        let name = [name, b".png"].concat();
        std::fs::write(folder.0.path().join(std::ffi::OsStr::from_bytes(&name)), "").unwrap();
    }
    let photos = gpnd_data::open(folder.0.path()).unwrap();
    let expected = [r"\x1B[2J\x0A", r"\x5CxE9", r"\xC2\x9B", r"\xE8", r"\xE9"];
    for (index, name) in expected.into_iter().enumerate() {
        assert!(photos.id(index).ends_with(&format!("/{name}.png")));
    }
    assert_eq!(
        photos
            .with_groups_from(".+")
            .unwrap()
            .named_groups()
            .unwrap()
            .len(),
        5
    );

    let rows = (0..5).rev().map(|at| format!("{},{at}\n", photos.id(at)));
    assert_labels(&photos, &String::from_iter(rows), "01234");
}
