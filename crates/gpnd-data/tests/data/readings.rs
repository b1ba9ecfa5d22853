//! Depth maps and thermal images: TIFF files of numbers with no black or white of their own.

use gpnd_data::{Dataset, Preprocessing, Result, open};
use image::{GrayImage, ImageFormat};

use crate::support::*;
use crate::tiff_writer::*;

fn fitted_on(pages: impl IntoIterator<Item = Page>) -> Preprocessing {
    let folder = Folder::new();
    for (index, page) in pages.into_iter().enumerate() {
        folder.write(&format!("{index}.tif"), page.file());
    }
    let stored = serde_json::to_value(fit(&open(folder.0.path()).unwrap())).unwrap();
    serde_json::from_value(stored).unwrap()
}

fn seen(page: Page, preprocessing: &Preprocessing) -> Result<Vec<f32>> {
    Ok(read(&Folder::new().open("a.tif", page.file())?, preprocessing)?.concat())
}

#[test]
fn all_images_share_the_range_of_the_training_set() {
    let signed = |values: [i16; 3]| {
        let page = Page::new(3, 1, &[values.map(i16::to_le_bytes).as_flattened()]);
        page.tag(BITS, &[16]).tag(NUMBER_FORMAT, &[2])
    };
    let floats = |values: [i16; 3]| Page::floats(&values.map(f32::from));
    for page in [signed, floats] {
        let model = fitted_on([[-1000, -500, 0], [0, 500, 1000]].map(page));
        assert_eq!(
            seen(page([-500, 0, 2000]), &model).unwrap(),
            [0.25, 0.5, 1.5]
        );
        let array = Dataset::from_slice(&[-500i16, 0, 2000], [1, 1, 3]).unwrap();
        assert_eq!(read_ok(&array, &model), [[0.25, 0.5, 1.5]]);
    }
}

#[test]
fn a_few_degrees_fill_the_scale_and_can_be_looked_at() {
    let page = Page::floats(&[36.0, 36.5, 37.5, 38.0]);
    let model = fitted_on([page.clone()]);
    assert_eq!(seen(page.clone(), &model).unwrap(), [0.0, 0.25, 0.75, 1.0]);

    let image = Folder::new().dataset("a.tif", page.file()).image(0);
    let picture = model.viewable(image.unwrap().unwrap()).unwrap();
    assert_eq!(*picture, [[0; 3], [64; 3], [191; 3], [255; 3]].concat());
}

#[test]
fn pixels_without_a_reading_are_black_and_do_not_set_the_range() {
    let page = |gap| Page::floats(&[gap, 800.0, 801.0, 807.0, 808.0]);
    for page in [
        page(f32::NAN),
        page(f32::INFINITY),
        page(f32::MIN),
        page(0.0),
        page(-9999.0),
        page(804.0).text(NO_DATA, "804"),
    ] {
        // Black lies an eighth of the span below the least reading.
        let expected = [0.0, 1.0, 2.0, 8.0, 9.0].map(|ninths| ninths / 9.0);
        assert_eq!(seen(page.clone(), &fitted_on([page])).unwrap(), expected);
    }
}

#[test]
fn spikes_and_new_gaps_stand_out_but_another_unit_is_refused() {
    let metres = [2.0, 2.5, 3.0, 3.5, 4.0, 4.0];
    let model = fitted_on([Page::floats(&metres)]);
    let damaged = Page::floats(&[f32::NAN, 2.5, 3.0, 3.5, 4.0, 1e9]);
    assert_eq!(
        seen(damaged, &model).unwrap(),
        [-1.0, 0.25, 0.5, 0.75, 1.0, 11.0]
    );

    let millimetres = Page::floats(&metres.map(|value| value * 1000.0));
    assert_fails(seen(millimetres, &model), "fitted on 2 to 4");
}

#[test]
fn one_wild_training_image_does_not_flatten_the_others() {
    let usual = Page::floats(&[-2.0, -1.0, 1.0, 2.0]);
    let wild = Page::floats(&[0.0, 7e5, 8e5, 9e5]);
    let model = fitted_on(vec![usual.clone(); 9].into_iter().chain([wild]));
    assert_eq!(seen(usual, &model).unwrap(), [0.0, 0.25, 0.75, 1.0]);
}

#[test]
fn a_photograph_among_depth_maps_fails_alone() {
    let folder = Folder::new();
    for name in ["a.tif", "b.tif"] {
        folder.write(name, Page::floats(&[500.0, 900.0]).file());
    }
    folder.write("c.png", encode(GrayImage::new(2, 1), ImageFormat::Png));
    let dataset = open(folder.0.path()).unwrap();
    let [depth, _, photograph] = read_each(&dataset, &fit(&dataset))
        .unwrap()
        .try_into()
        .unwrap();
    assert_eq!(depth.unwrap(), [0.0, 1.0]);
    assert_fails(photograph, "wrong pixel range");
}
