//! Groups that the user names.

use crate::support::{Folder, assert_fails, npy};
use gpnd_data::{Dataset, Labels};

/// The files are never decoded.
fn photos(folder: &Folder) -> Dataset {
    for name in ["a/p1_x.png", "a/p2_x.png", "b/p01_y.png", "b/p3_y.png"] {
        folder.write(&format!("photos/{name}"), "");
    }
    gpnd_data::open(folder.path("photos")).unwrap()
}

fn groups(samples: &Dataset, file_or_pattern: &str) -> Vec<Vec<usize>> {
    let grouped = samples.with_groups_from(file_or_pattern).unwrap();
    let mut groups = grouped.named_groups().unwrap();
    groups.sort();
    groups
}

#[test]
fn a_pattern_groups_by_its_captures_or_its_match() {
    let folder = Folder::new();
    let photos = photos(&folder);
    assert_eq!(groups(&photos, r"p(\d+)_"), [vec![0, 2], vec![1], vec![3]]);
    assert_eq!(groups(&photos, "^[^/]+"), [[0, 1], [2, 3]]);
    assert_eq!(groups(&photos, r"(.)/p0?(\d)").len(), 4);

    assert_fails(photos.with_groups_from("_x"), "does not match b/p01_y.png");
    assert_fails(photos.with_groups_from("p("), "unclosed group");
    assert_fails(photos.with_groups_from("z*"), "blank");
    assert_fails(photos.with_groups_from("lots.csv"), "cannot read lots.csv");
    let rows = Dataset::from_slice(&[0.0; 4], [2, 2]).unwrap();
    assert_fails(rows.with_groups_from(r"\d"), "needs image files");
}

#[test]
fn files_are_read_as_people_save_them() {
    let folder = Folder::new();
    let photos = photos(&folder);
    let tables = [
        "7\n8\n7\n9\n",
        "lot\nA7\nA8\na7\nA9\n",
        "\u{feff}File;Label;Part No.\r\nb\\p3_y.png;ok;z\r\np1_x.png;ok;x\r\np2_x.png;ok;y\r\np01_y.png;ok;x\r\n",
        "p01_y.png,x\np3_y.png,z\nother.png,z\np1_x.png,x\np2_x.png,y\n",
        ",part,group_id\n0,a,1\n1,b,2\n2,c,1.0\n3,d,3\n",
    ];
    let files = (tables
        .iter()
        .map(|table| ("g.csv", table.as_bytes().to_vec())))
    .chain([("g.npy", npy("|u1", false, &[4], &[5, 1, 5, 2]))]);
    for (name, bytes) in files {
        let file = folder.write(name, bytes);
        let found = groups(&photos, file.to_str().unwrap());
        assert_eq!(found, [vec![0, 2], vec![1], vec![3]]);
    }
    for (table, message) in [
        ("1\n2\n3\n", "groups are given for 3"),
        ("file,label\np1_x.png,ok\n", "name it group, part or lot"),
        ("file,lot\np1_x.png,1\n", "p2_x.png"),
    ] {
        let file = folder.write("g.csv", table);
        assert_fails(photos.with_groups_from(file.to_str().unwrap()), message);
    }
}

#[test]
fn a_selection_keeps_its_groups() {
    let rows = Dataset::from_slice(&[0.0; 8], [4, 2]).unwrap();
    assert_eq!(rows.named_groups(), None);
    let grouped = rows.with_groups(Labels::new([1, 2, 3, 1])).unwrap();
    let selected = grouped.select(&[3, 2, 0]).unwrap();
    assert_eq!(selected.named_groups().unwrap(), [vec![0, 2], vec![1]]);
}
