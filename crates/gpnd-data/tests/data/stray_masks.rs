//! Masks that lie among the images of a folder.

use gpnd_data::{Dataset, Masks, open};
use image::{GrayImage, ImageFormat, Luma};

use crate::support::*;

fn photograph() -> GrayImage {
    GrayImage::from_fn(16, 16, |x, y| Luma([(40 + 7 * x + 5 * y) as u8]))
}

/// Blank for a `side` of 0.
fn mask(side: u32) -> GrayImage {
    GrayImage::from_fn(16, 16, |x, y| Luma([255 * u8::from(x < side && y < side)]))
}

/// Writes three images, with their numbers in place of the `#` in `pattern`.
fn write(folder: &Folder, pattern: &str, image: impl Fn(u32) -> GrayImage) {
    for number in 0..3 {
        let name = pattern.replace('#', &number.to_string());
        let format = ImageFormat::from_path(&name).unwrap();
        folder.write(&name, encode(image(number), format));
    }
}

fn names(dataset: &Dataset) -> Vec<String> {
    let name = |index| dataset.relative_file(index).unwrap().display().to_string();
    (0..dataset.len())
        .map(|index| name(index).replace('\\', "/"))
        .collect()
}

#[test]
fn masks_are_left_out_with_a_note() {
    for (images, masks) in [
        ("Part#.jpg", "Part#_label.bmp"),
        ("#.png", "#_mask.png"),
        ("#.png", "#-GT.tif"),
        ("img_#.png", "mask_#.png"),
        ("#.jpg", "#.png"),
        ("images/#.png", "masks/#.png"),
        ("#.png", "ground_truth/#.png"),
    ] {
        let folder = Folder::new();
        write(&folder, images, |_| photograph());
        write(&folder, masks, |number| mask(4 * number));
        let dataset = open(folder.0.path()).unwrap();
        assert_eq!(
            names(&dataset),
            ["0", "1", "2"].map(|number| images.replace('#', number))
        );
        assert!(dataset.notes()[0].contains("left out 3 masks"), "{masks}");
    }
}

#[test]
fn neither_a_name_nor_a_look_alone_makes_a_mask() {
    for (name, image) in [
        ("#_label.png", photograph()),
        ("with_mask/#.png", photograph()),
        ("#.bmp", photograph()),
        ("damask_#.png", mask(4)),
        ("#_backlit.png", mask(4)),
    ] {
        let folder = Folder::new();
        write(&folder, "#.png", |_| photograph());
        write(&folder, name, |_| image.clone());
        let dataset = open(folder.0.path()).unwrap();
        assert_eq!((dataset.len(), dataset.notes().len()), (6, 0), "{name}");
    }
}

#[test]
fn a_folder_of_nothing_but_masks_is_what_was_asked_for() {
    let folder = Folder::new();
    write(&folder, "#_mask.png", mask);
    assert_eq!(open(folder.0.path()).unwrap().len(), 3);
}

#[test]
fn masks_that_were_left_out_still_serve_as_masks() {
    let folder = Folder::new();
    write(&folder, "Part#.jpg", |_| photograph());
    write(&folder, "Part#_label.bmp", mask);
    let samples = open(folder.0.path()).unwrap();
    let masks = Masks::pair(&samples, &[true; 3], folder.0.path()).unwrap();
    let area = |index| {
        masks
            .read(index)
            .unwrap()
            .is_defective
            .iter()
            .filter(|&&is| is)
            .count()
    };
    assert_eq!([0, 1, 2].map(area), [0, 1, 4]);
}
