//! Masks, and which image each belongs to.

use crate::support::{Folder, assert_fails, encode};
use gpnd_data::{Masks, Result};
use image::{GrayImage, ImageFormat};

fn write(folder: &Folder, name: &str, pixels: [u8; 6]) {
    let image = GrayImage::from_raw(3, 2, pixels.into()).unwrap();
    folder.write(name, encode(image, ImageFormat::from_path(name).unwrap()));
}

/// The defective pixels of each image in `data`, where all are novel but those in `good`.
fn defects(folder: &Folder, data: &str, masks: &str) -> Result<Vec<Vec<usize>>> {
    let samples = gpnd_data::open(folder.path(data))?;
    let all = 0..samples.len();
    let is_novel: Vec<_> = all
        .clone()
        .map(|i| !samples.id(i).contains("good"))
        .collect();
    let masks = Masks::pair(&samples, &is_novel, folder.path(masks))?;
    all.map(|index| {
        let mask = masks.read(index)?;
        assert_eq!((mask.height, mask.width), (2, 3));
        Ok((0..6).filter(|&pixel| mask.is_defective[pixel]).collect())
    })
    .collect()
}

#[test]
fn equal_names_in_other_folders_get_their_own_masks() {
    let folder = Folder::new();
    for class in ["crack", "good", "hole"] {
        write(&folder, &format!("test/{class}/000.jpg"), [9; 6]);
    }
    write(&folder, "truth/crack/000_mask.png", [0, 255, 0, 200, 0, 0]);
    assert_fails(defects(&folder, "test", "truth"), "000_mask.png");
    assert_fails(defects(&folder, "test", "truth/crack"), "cannot share");

    write(&folder, "truth/hole/000.bmp", [0, 0, 1, 0, 0, 3]);
    let found = defects(&folder, "test", "truth").unwrap();
    assert_eq!(found, [vec![1, 3], vec![], vec![2, 5]]);
    for masks in ["truth", "truth/hole"] {
        assert_eq!(defects(&folder, "test/hole", masks).unwrap(), [[2, 5]]);
    }
    write(&folder, "truth/hole/000.png", [0; 6]);
    assert_fails(defects(&folder, "test", "truth"), "two masks");
}

#[test]
fn an_image_is_not_its_own_mask() {
    let folder = Folder::new();
    write(&folder, "test/crack/000.png", [200; 6]);
    assert_fails(defects(&folder, "test", "test"), "has no mask");
}

#[test]
fn a_folder_of_masks_is_one_mask_as_in_loco() {
    let folder = Folder::new();
    for name in ["000", "001"] {
        write(&folder, &format!("test/logical/{name}.png"), [9; 6]);
    }
    write(&folder, "truth/logical/000/000.png", [255, 0, 0, 0, 0, 0]);
    write(&folder, "truth/logical/000/001.png", [0, 0, 0, 0, 0, 237]);
    write(&folder, "truth/logical/001/000.png", [0, 0, 242, 0, 0, 0]);
    assert_eq!(
        defects(&folder, "test", "truth").unwrap(),
        [vec![0, 5], vec![2]]
    );

    folder.write(
        "truth/logical/001/001.png",
        encode(GrayImage::new(6, 4), ImageFormat::Png),
    );
    assert_fails(defects(&folder, "test", "truth"), "differs in size");
}

#[test]
fn a_mask_may_be_named_and_placed_in_the_usual_ways() {
    for (image, mask) in [
        ("crack/7.png", "crack/7_GT.png"),
        ("crack/7.png", "crack/mask_7.png"),
        ("crack/img_7.png", "crack/mask_7.png"),
        ("crack/images/7.png", "crack/masks/7.png"),
    ] {
        let folder = Folder::new();
        write(&folder, &format!("test/{image}"), [9; 6]);
        write(&folder, &format!("truth/{mask}"), [0, 0, 0, 0, 255, 0]);
        assert_eq!(defects(&folder, "test", "truth").unwrap(), [[4]], "{mask}");
    }
}

/// The defective columns of a mask, saved as `name`, in which every row is `row`.
fn defective_columns(name: &str, row: &[u8]) -> Vec<usize> {
    let folder = Folder::new();
    let mask = GrayImage::from_raw(row.len() as u32, 8, row.repeat(8)).unwrap();
    let file = encode(mask, ImageFormat::from_path(name).unwrap());
    let samples = folder.dataset(&format!("test/{name}"), &file);
    folder.write(&format!("truth/{name}"), file);
    let masks = Masks::pair(&samples, &[true], folder.path("truth")).unwrap();
    let mask = masks.read(0).unwrap();
    (0..row.len())
        .filter(|&column| mask.is_defective[column])
        .collect()
}

#[test]
fn every_level_of_a_mask_is_a_defect() {
    for (row, expected) in [
        ([0, 60, 60, 0, 120, 0, 255, 255], vec![1, 2, 4, 6, 7]),
        ([0, 1, 1, 0, 0, 255, 255, 0], vec![1, 2, 5, 6]),
        ([0, 85, 85, 255, 255, 85, 85, 0], vec![1, 2, 3, 4, 5, 6]),
    ] {
        assert_eq!(defective_columns("a.png", &row), expected);
    }
}

#[test]
fn soft_edges_and_noise_do_not_widen_a_defect() {
    let soft = [0, 20, 90, 170, 240, 255, 255, 255];
    assert_eq!(defective_columns("a.png", &soft), [3, 4, 5, 6, 7]);
    let sharp = [0, 0, 0, 255, 255, 0, 0, 0];
    assert_eq!(defective_columns("a.jpg", &sharp), [3, 4]);
}
