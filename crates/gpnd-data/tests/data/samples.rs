//! Single borrowed samples and camera frames.

use gpnd_data::{Dataset, Error, Frame, ImageSize, PixelFormat, Preprocessing, Result, Sample};
use image::{DynamicImage, GrayImage, ImageBuffer, Luma, Rgb, Rgb32FImage, RgbImage, Rgba};

use crate::support::*;

fn apply<'a>(preprocessing: &Preprocessing, sample: impl Into<Sample<'a>>) -> Result<Vec<f32>> {
    let mut out = vec![f32::NAN; preprocessing.shape().len()];
    preprocessing.apply(sample.into(), &mut out).map(|()| out)
}

/// Values from 0 to 1 that do not repeat within 251.
fn ramp(len: usize) -> Vec<f32> {
    Vec::from_iter((0..len).map(|index| (index * 37 % 251) as f32 / 250.0))
}

fn images_of(image: impl Into<DynamicImage>) -> Dataset {
    Dataset::from_images(vec![image.into()]).unwrap()
}

#[test]
fn a_vector_is_standardised_and_limited() {
    let training = Dataset::from_slice(&[1.0, 10.0, 3.0, 30.0], [2, 2]).unwrap();
    let model = fit(&training);
    assert_eq!(apply(&model, &[4.0, 5.0]).unwrap(), [2.0, -1.5]);
    assert_eq!(apply(&model, &[f32::MIN, 20.0]).unwrap(), [-1e6, 0.0]);
}

#[test]
fn values_are_an_image_at_the_fitted_or_the_models_size() {
    // Dim images get a window. At 4 x 4, the two sizes have equally many values.
    for (side, brightness) in [(3, 1.0), (3, 0.1), (4, 1.0)] {
        let pixels = |len| Vec::from_iter(ramp(len).iter().map(|value| value * brightness));
        let fitted = Dataset::from_vec(pixels(48), [1, 2, 8, 3]).unwrap();
        let model = Preprocessing::fit(&fitted, ImageSize::Square(side)).unwrap();
        let model = model.with_window_for(&fitted).unwrap();
        assert_eq!(model.window().is_some(), brightness < 1.0);

        let expected = read_ok(&fitted, &model).concat();
        assert_eq!(apply(&model, &pixels(48)).unwrap(), expected);
        if side == 3 {
            let small = Dataset::from_vec(pixels(27), [1, 3, 3, 3]).unwrap();
            let expected = read_ok(&small, &model).concat();
            assert_eq!(apply(&model, &pixels(27)).unwrap(), expected);
        }
    }
}

#[test]
fn an_image_gets_the_values_that_it_gets_in_a_dataset() {
    let floats = Rgb32FImage::from_raw(7, 5, ramp(105)).unwrap();
    let dim = GrayImage::from_fn(7, 5, |x, y| Luma([(x + 3 * y) as u8]));
    let floats = DynamicImage::from(floats);
    let images: [DynamicImage; 4] = [
        floats.to_rgb8().into(),
        floats.to_luma16().into(),
        dim.into(),
        floats,
    ];
    for training in images.iter().cloned().map(images_of) {
        for size in [
            ImageSize::AtMost(64),
            ImageSize::Cells {
                least: 4,
                most: 4,
                cell: 2,
            },
        ] {
            let model = Preprocessing::fit(&training, size).unwrap();
            let model = model.with_window_for(&training).unwrap();
            for image in &images {
                let expected = read_ok(&images_of(image.clone()), &model).concat();
                assert_eq!(apply(&model, image).unwrap(), expected);
            }
        }
    }
}

#[test]
fn a_frame_of_each_format_is_the_image_that_it_shows() {
    fn column<P: image::Pixel>(pixels: [P; 2]) -> ImageBuffer<P, Vec<P::Subpixel>> {
        ImageBuffer::from_fn(1, 2, |_, y| pixels[y as usize])
    }
    // One pixel a row. The odd stride leaves the second row unaligned, and it has no padding.
    let bytes = [1, 2, 3, 4, 99, 5, 6, 7, 8];
    let cases: [(_, DynamicImage); 8] = [
        (PixelFormat::Grey8, column([[1u8], [5]].map(Luma)).into()),
        (
            PixelFormat::Grey16,
            column([[0x0201u16], [0x0605]].map(Luma)).into(),
        ),
        (
            PixelFormat::Rgb8,
            column([[1u8, 2, 3], [5, 6, 7]].map(Rgb)).into(),
        ),
        (
            PixelFormat::Bgr8,
            column([[3u8, 2, 1], [7, 6, 5]].map(Rgb)).into(),
        ),
        (
            PixelFormat::Rgba8,
            column([[1u8, 2, 3, 4], [5, 6, 7, 8]].map(Rgba)).into(),
        ),
        (
            PixelFormat::Bgra8,
            column([[3u8, 2, 1, 4], [7, 6, 5, 8]].map(Rgba)).into(),
        ),
        (
            PixelFormat::Rgbx8,
            column([[1u8, 2, 3], [5, 6, 7]].map(Rgb)).into(),
        ),
        (
            PixelFormat::Bgrx8,
            column([[3u8, 2, 1], [7, 6, 5]].map(Rgb)).into(),
        ),
    ];
    let model = fit(&images_of(RgbImage::new(1, 2)));
    for (format, image) in cases {
        let bytes = &bytes[..5 + format.bytes_per_pixel()];
        let frame = Frame::new(bytes, 1, 2, 5, format).unwrap();
        assert_eq!(frame.to_image(), image, "{format:?}");
        let expected = read_ok(&images_of(image), &model).concat();
        assert_eq!(apply(&model, frame).unwrap(), expected, "{format:?}");
    }
}

#[test]
fn an_alpha_that_is_zero_everywhere_is_padding() {
    let model = fit(&images_of(RgbImage::new(2, 1)));
    let seen = |bytes: &[u8]| {
        let frame = Frame::new(bytes, 2, 1, 8, PixelFormat::Bgra8).unwrap();
        apply(&model, frame).unwrap()
    };
    assert_eq!(seen(&[0; 8]), [0.0; 6]);
    assert_eq!(
        seen(&[0, 0, 0, 0, 0, 0, 0, 255]),
        [1.0, 1.0, 1.0, 0.0, 0.0, 0.0]
    );
}

#[test]
fn a_model_of_one_aspect_refuses_another_and_one_of_several_stretches() {
    let blank = |width, height| DynamicImage::from(RgbImage::new(width, height));
    let fitted = |sizes: &[(u32, u32)]| {
        let images = sizes.iter().map(|&(width, height)| blank(width, height));
        let images = Dataset::from_images(images.collect::<Vec<_>>()).unwrap();
        let mut model = fit(&images);
        let stretched = model.keep_aspect_of(&images);
        (model, stretched)
    };
    let (model, stretched) = fitted(&[(40, 30), (40, 30), (80, 61)]);
    assert!(stretched.is_empty() && apply(&model, &blank(400, 300)).is_ok());
    assert_fails(
        apply(&model, &blank(30, 40)),
        "it is 30 x 40 px, but the model",
    );
    let (model, stretched) = fitted(&[(40, 30), (40, 40), (40, 30)]);
    assert!(stretched == [1] && apply(&model, &blank(30, 40)).is_ok());
}

#[test]
fn a_frame_can_be_a_crop_of_a_larger_buffer() {
    let whole = Vec::from_iter(0..25);
    let crop = Frame::new(&whole[6..], 3, 2, 5, PixelFormat::Grey8).unwrap();
    assert_eq!(crop.to_image().as_bytes(), [6, 7, 8, 11, 12, 13]);
}

#[test]
fn a_frame_must_fit_its_buffer() {
    let frame =
        |width, height, stride| Frame::new(&[0; 13], width, height, stride, PixelFormat::Bgr8);
    assert!(frame(2, 2, 7).is_ok());
    assert_fails(
        frame(2, 2, 8),
        "has 13 bytes, but 2 rows with a stride of 8 take 14",
    );
    assert_fails(
        frame(2, 2, 5),
        "stride is 5 bytes, but a row of 2 Bgr8 pixels takes 6",
    );
    assert_fails(frame(2, 3, usize::MAX), "the buffer has 13 bytes");
    assert_fails(frame(0, 2, 0), "at least 1 x 1");
    assert_fails(frame(2, 0, 6), "at least 1 x 1");
    assert_fails(frame(usize::MAX, 1, usize::MAX), "the limit is");
}

#[test]
fn unsuitable_samples_are_refused() {
    let vectors = identity(&["a", "b"]);
    let grey = fit(&images_of(GrayImage::new(2, 2)));
    let two_channels = fit(&Dataset::from_slice(&[0u8; 8], [1, 2, 2, 2]).unwrap());
    let depths = fit(&Dataset::from_slice(&[500.0, 900.0], [1, 1, 2]).unwrap());
    let image = DynamicImage::new_luma8(2, 2);

    assert_fails(
        apply(&vectors, &[1.0]),
        "1 values, but the model takes vectors of length 2",
    );
    assert_fails(apply(&vectors, &image), "holds a grey or colour image");
    assert_fails(
        apply(&grey, &[0.0; 5]),
        "5 values, but the model takes 2 x 2 grey",
    );
    assert_fails(apply(&grey, &[0.0, 0.0, 0.0, f32::NAN]), "value 3 is NaN");
    assert_fails(apply(&grey, &[9000.0; 4]), "wrong pixel range");
    assert_fails(
        apply(&grey, &DynamicImage::new_luma8(0, 2)),
        "at least one value",
    );
    assert_fails(apply(&two_channels, &image), "with 2 channels");
    assert_fails(apply(&depths, &image), "wrong pixel range");
    assert_fails(
        grey.apply(Sample::from(&image), &mut [0.0; 3]),
        "holds 3 values, but a sample has 4",
    );

    let not_finite = apply(&vectors, &[1.0, f32::INFINITY]);
    assert!(matches!(not_finite, Err(Error::Sample { .. })));
    assert_fails(not_finite, "column \"b\" is infinite");
}
