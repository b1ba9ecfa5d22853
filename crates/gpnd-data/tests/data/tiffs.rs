//! TIFF files: their layouts and colours, and what must not be dropped from them.

use gpnd_data::Result;
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};

use crate::support::*;
use crate::tiff_writer::*;

fn decode(file: Vec<u8>) -> Result<DynamicImage> {
    Ok(Folder::new().open("a.tif", file)?.image(0)?.unwrap())
}

/// What a model is given, from 0 to 255.
fn seen(page: Page) -> Vec<u8> {
    pixels(&Folder::new().dataset("a.tif", page.file()))
}

fn one_pixel(photometric: u16, bands: &[u8]) -> Page {
    let page = Page::new(1, 1, &[bands]).tag(PHOTOMETRIC, &[photometric]);
    page.tag(BANDS, &[bands.len() as u16])
}

#[test]
fn further_pages_are_refused_but_thumbnails_are_not() {
    let page = Page::new(2, 1, &[&[1, 2]]);
    let thumbnail = Page::new(1, 1, &[&[9]]).tag(SUBFILE_TYPE, &[1]);
    for pages in [
        [page.clone(), thumbnail.clone()],
        [thumbnail.clone(), page.clone()],
    ] {
        assert_eq!(decode(tiff(&pages)).unwrap().as_bytes(), [1, 2]);
    }
    assert_fails(
        decode(tiff(&[page.clone(), thumbnail, page.clone()])),
        "2 pages",
    );
    let stack = page.text(DESCRIPTION, "ImageJ=1.54\nimages=40\n");
    assert_fails(decode(stack.file()), "40 pages");
}

#[test]
fn bands_that_are_neither_colour_nor_alpha_are_refused() {
    for (page, cause) in [
        (one_pixel(1, &[1, 2]).tag(EXTRA_BANDS, &[0]), "2 bands"),
        (one_pixel(1, &[1, 2, 3]), "3 bands"),
        (
            one_pixel(2, &[1, 2, 3, 4, 5]).tag(EXTRA_BANDS, &[2, 0]),
            "5 bands",
        ),
    ] {
        assert_fails(decode(page.file()), cause);
    }
    let with_fourth = |a, b| {
        let page = Page::new(2, 1, &[&[1, 2, 3, a, 4, 5, 6, b]]);
        page.tag(PHOTOMETRIC, &[2])
            .tag(BANDS, &[4])
            .tag(EXTRA_BANDS, &[0])
    };
    assert_fails(decode(with_fourth(70, 80).file()), "4 bands");
    assert_eq!(seen(with_fourth(0, 0)), [1, 2, 3, 4, 5, 6], "mere padding");
}

#[test]
fn alpha_is_applied_once() {
    // At an opacity of 0.2, on white, 200 shows as 0.2 x 200 + 0.8 x 255 = 244.
    let (straight, premultiplied) = (&[2], &[1]);
    for (page, expected) in [
        (
            one_pixel(2, &[200, 100, 0, 51]).tag(EXTRA_BANDS, straight),
            &[244, 224, 204][..],
        ),
        (
            one_pixel(2, &[40, 20, 0, 51]).tag(EXTRA_BANDS, premultiplied),
            &[244, 224, 204],
        ),
        (one_pixel(1, &[200, 51]).tag(EXTRA_BANDS, straight), &[244]),
        (
            one_pixel(1, &[40, 51]).tag(EXTRA_BANDS, premultiplied),
            &[244],
        ),
        // Nothing is divided by 0, and an alpha that is 0 everywhere is padding.
        (one_pixel(1, &[0, 0]).tag(EXTRA_BANDS, premultiplied), &[0]),
    ] {
        assert_eq!(seen(page), expected);
    }
}

#[test]
fn every_kind_of_colour_becomes_grey_or_rgb() {
    let indices = Page::new(2, 1, &[&[0b1000_0000]]).tag(BITS, &[1]);
    let palette = |colours: [u16; 6], widened_by: u16| {
        let colours = colours.map(|value| value * widened_by);
        seen(
            indices
                .clone()
                .tag(PHOTOMETRIC, &[3])
                .tag(PALETTE, &colours),
        )
    };
    for widened_by in [1, 256, 257] {
        assert_eq!(
            palette([10, 250, 20, 150, 30, 50], widened_by),
            [250, 150, 50, 10, 20, 30]
        );
    }
    assert_eq!(palette([10, 250, 10, 250, 10, 250], 257), [250, 10]);
    assert_eq!(seen(indices), [255, 0]);
    assert_eq!(seen(one_pixel(0, &[55])), [200]);
    assert_eq!(seen(one_pixel(5, &[255, 0, 55, 0])), [0, 255, 200]);
    // Pillow converts (200, 100, 50) to this YCbCr.
    let found = seen(one_pixel(6, &[124, 86, 182]).tag(SUBSAMPLING, &[1, 1]));
    assert!(
        found
            .iter()
            .zip([200, 100, 50])
            .all(|(a, b)| a.abs_diff(b) <= 1),
        "{found:?}"
    );
}

#[test]
fn planes_tiles_and_orientation_put_each_pixel_in_its_place() {
    let planes = Page::new(2, 1, &[&[1, 4], &[2, 5], &[3, 6]]).tag(PLANAR, &[2]);
    assert_eq!(
        seen(planes.tag(PHOTOMETRIC, &[2]).tag(BANDS, &[3])),
        [1, 2, 3, 4, 5, 6]
    );

    let tiles = Page::new(
        3,
        3,
        &[&[1, 2, 4, 5], &[3, 0, 6, 0], &[7, 8, 0, 0], &[9, 0, 0, 0]],
    );
    let tiles = tiles.tag(TILE_WIDTH, &[2]).tag(TILE_HEIGHT, &[2]);
    assert_eq!(seen(tiles.clone()), [1, 2, 3, 4, 5, 6, 7, 8, 9]);
    assert_eq!(
        seen(tiles.tag(ORIENTATION, &[6])),
        [7, 4, 1, 8, 5, 2, 9, 6, 3]
    );
}

#[test]
fn packed_twelve_bit_samples_fill_the_sixteen_bit_scale() {
    let page = Page::new(3, 1, &[&[0xff, 0xf5, 0x55, 0x00, 0x00]]).tag(BITS, &[12]);
    assert_eq!(
        *decode(page.file()).unwrap().into_luma16(),
        [0xffff, 0x5555, 0]
    );
}

#[test]
fn zstd_is_read() {
    // RFC 8878: a frame of 6 bytes, whose one block repeats a 7.
    let frame = [0x28, 0xb5, 0x2f, 0xfd, 0x20, 6, 6 << 3 | 0b011, 0, 0, 7];
    assert_eq!(
        seen(Page::new(3, 2, &[&frame]).tag(COMPRESSION, &[50000])),
        [7; 6]
    );
}

#[test]
fn an_lzw_tile_that_overhangs_the_page_is_read() {
    // Written by imagecodecs: `lzw_encode(bytes([7] * 256))`.
    let tile = b"\x80\x01\xe0\x50\x38\x24\x16\x0d\x07\x84\x42\x61\x50\xb8\x64\x36\x1d\x0f\x88\x44\x62\x51\x38\xa4\x56\x2d\x03\x80\x80";
    let page = Page::new(7, 16, &[&tile[..]]).tag(COMPRESSION, &[5]);
    assert_eq!(
        seen(page.tag(TILE_WIDTH, &[16]).tag(TILE_HEIGHT, &[16])),
        [7; 7 * 16]
    );
}

#[test]
fn jpeg_in_a_tiff_is_read_only_if_it_is_whole_and_of_the_stated_size() {
    let jpeg = encode(
        RgbImage::from_pixel(8, 8, Rgb([200, 100, 50])),
        ImageFormat::Jpeg,
    );
    let page = |width, jpeg: &[u8]| {
        let page = Page::new(width, 8, &[jpeg]).tag(COMPRESSION, &[7]);
        page.tag(PHOTOMETRIC, &[6]).tag(BANDS, &[3])
    };
    let found = seen(page(8, &jpeg));
    assert!(
        found
            .iter()
            .zip([200, 100, 50].repeat(64))
            .all(|(a, b)| a.abs_diff(b) <= 2)
    );
    assert_fails(decode(page(4, &jpeg).file()), "not of the size");
    assert_fails(decode(page(8, &jpeg[..jpeg.len() - 4]).file()), "truncated");
}

#[test]
fn what_cannot_be_read_is_named() {
    for (page, cause) in [
        (one_pixel(1, &[0]).tag(COMPRESSION, &[34925]), "LZMA"),
        (one_pixel(1, &[0]).tag(COMPRESSION, &[34712]), "JPEG 2000"),
        (one_pixel(8, &[0; 3]), "CIELAB"),
        (one_pixel(32803, &[0]), "raw values"),
        (
            one_pixel(6, &[0; 3]).tag(SUBSAMPLING, &[2, 2]),
            "subsampled",
        ),
        (one_pixel(3, &[0]), "palette lacks colours"),
        (Page::floats(&[0.0]).tag(NUMBER_FORMAT, &[5]), "complex"),
    ] {
        assert_fails(decode(page.file()), cause);
    }
}
