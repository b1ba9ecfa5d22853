//! Images sized for a pretrained network.

use crate::support::{assert_fails, read_ok};
use gpnd_data::{Dataset, ImageSize, Preprocessing, Shape};

fn cells(least: usize, most: usize, cell: usize) -> ImageSize {
    ImageSize::Cells { least, most, cell }
}

#[test]
fn whole_cells_keep_the_area_and_the_aspect_ratio() {
    let size = cells(224, 224, 14);
    for ([height, width], expected) in [
        ([32, 32], [224, 224]),
        ([300, 1200], [112, 448]),
        ([640, 480], [252, 196]),
        ([1, 4000], [14, 3584]),
    ] {
        let image = Dataset::from_vec(vec![0u8; height * width], [1, height, width]).unwrap();
        let [height, width] = expected;
        let shape = Preprocessing::fit(&image, size).unwrap().shape();
        assert_eq!(shape, Shape::image(1, height, width));
        let empty = cells(8, 8, 0);
        assert_fails(Preprocessing::fit(&image, empty), "at least 1");
    }
}

#[test]
fn enlarging_is_bicubic_also_after_reloading() {
    let image = Dataset::from_vec([0u8, 51, 255, 102].repeat(4), [1, 4, 4]).unwrap();
    let fitted = Preprocessing::fit(&image, cells(8, 8, 4)).unwrap();
    let reloaded = serde_json::from_str(&serde_json::to_string(&fitted).unwrap()).unwrap();
    // Pillow: Image.fromarray(np.float32([[0, .2, 1, .4]])).resize((8, 1), BICUBIC), clipped at 0.
    let expected = [
        0.0000, 0.0204, 0.1008, 0.3906, 0.8844, 0.9221, 0.5314, 0.3471,
    ];
    for (found, expected) in read_ok(&image, &reloaded)[0].iter().zip(expected) {
        assert!((found - expected).abs() < 1e-4, "{found} {expected}");
    }
}

#[test]
fn an_image_keeps_its_own_size_between_the_bounds() {
    let size = cells(40, 80, 10);
    for (own, expected) in [
        ([10, 40], [20, 80]),
        ([49, 72], [50, 70]),
        ([400, 100], [160, 40]),
    ] {
        let image = Dataset::from_vec(vec![0u8; own[0] * own[1]], [1, own[0], own[1]]).unwrap();
        assert_eq!(
            Preprocessing::fit(&image, size).unwrap().shape().dims()[1..],
            expected
        );
    }
}

#[test]
fn among_sizes_that_all_differ_one_odd_shape_does_not_decide() {
    let sizes = [(31, 10), (32, 10), (33, 10), (10, 30)];
    let images =
        sizes.map(|(width, height)| gpnd_data::image::GrayImage::new(width, height).into());
    let images = Dataset::from_images(images.into()).unwrap();
    let fitted = Preprocessing::fit(&images, ImageSize::AtMost(64)).unwrap();
    assert_eq!(fitted.shape().dims(), [1, 10, 31]);
}
