//! Decoding and converting image files.

use gpnd_data::{ImageSize, Preprocessing, Result, Shape, open};
use image::{
    DynamicImage, GrayImage, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, RgbaImage,
};

use crate::support::*;
use crate::tiff_writer::{COMPRESSION, Page};

#[test]
fn every_codec_gives_the_pixels() {
    let folder = Folder::new();
    for extension in ["png", "jpg", "tif", "bmp", "webp"] {
        let file = encode(
            RgbImage::from_pixel(2, 1, Rgb([200, 100, 50])),
            ImageFormat::from_extension(extension).unwrap(),
        );
        let found = pixels(&folder.dataset(&format!("a.{extension}"), file));
        let tolerance = if extension == "jpg" { 2 } else { 0 };
        assert_eq!(found.len(), 6);
        assert!(
            found
                .iter()
                .zip([200, 100, 50].repeat(2))
                .all(|(a, b)| a.abs_diff(b) <= tolerance),
            "{extension}: {found:?}"
        );
    }
}

#[test]
fn sixteen_bits_keep_their_precision() {
    let folder = Folder::new();
    for (name, format) in [("a.png", ImageFormat::Png), ("a.tiff", ImageFormat::Tiff)] {
        let image = ImageBuffer::<Luma<u16>, _>::from_vec(2, 1, vec![1000, 1001]).unwrap();
        let dataset = folder.dataset(name, encode(image, format));
        assert_eq!(
            read_ok(&dataset, &fit(&dataset)),
            [[1000.0 / 65535.0, 1001.0 / 65535.0]]
        );
    }
}

#[test]
fn grey_colour_and_transparent_files_suit_either_model() {
    let folder = Folder::new();
    let grey = folder.dataset(
        "grey.png",
        encode(GrayImage::from_pixel(3, 1, Luma([51])), ImageFormat::Png),
    );
    let grey_red_and_clear =
        RgbaImage::from_vec(3, 1, vec![51, 51, 51, 255, 255, 0, 0, 255, 9, 9, 9, 0]).unwrap();
    let colour = folder.dataset("colour.png", encode(grey_red_and_clear, ImageFormat::Png));
    assert_eq!(read_ok(&grey, &fit(&colour)), [[0.2; 9]]);
    assert_eq!(read_ok(&colour, &fit(&grey)), [[0.2, 0.299, 1.0]]);
    assert_eq!(pixels(&colour), [51, 51, 51, 255, 0, 0, 255, 255, 255]);
    assert_eq!(
        fit(&open(folder.0.path()).unwrap()).shape().dims(),
        [3, 1, 3]
    );
}

#[test]
fn exif_orientation_turns_the_image_upright() {
    let rotate_clockwise = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let mut file = Vec::new();
    let mut encoder = image::codecs::png::PngEncoder::new(&mut file);
    encoder.set_exif_metadata(rotate_clockwise.into()).unwrap();
    encoder
        .write_image(&[1, 2, 3, 4, 5, 6], 3, 2, image::ExtendedColorType::L8)
        .unwrap();
    let folder = Folder::new();
    let dataset = folder.dataset("a.png", file);
    assert_eq!(fit(&dataset).shape(), Shape::image(1, 3, 2));
    assert_eq!(pixels(&dataset), [4, 1, 5, 2, 6, 3]);
}

#[test]
fn an_unreadable_file_is_named_and_the_others_are_read() {
    let photo = encode(
        GrayImage::from_fn(64, 64, |x, y| Luma([(x * y) as u8])),
        ImageFormat::Jpeg,
    );
    let mut huge = encode(RgbImage::new(1, 1), ImageFormat::Bmp);
    huge[18..26].copy_from_slice(&[30_000u32.to_le_bytes(); 2].concat());
    let folder = Folder::new();
    let text = folder.dataset("a.png", "not an image");
    folder.write("b.jpg", &photo[..photo.len() * 3 / 4]);
    folder.write("c.bmp", huge);
    folder.write("d.jpg", [&photo[..], b"trailer"].concat());
    assert_fails(
        Preprocessing::fit(&text, ImageSize::Square(8)),
        "a.png: cannot decode",
    );

    let dataset = open(folder.0.path()).unwrap();
    let [text, cut, huge, whole] = read_each(&dataset, &fit(&dataset))
        .unwrap()
        .try_into()
        .unwrap();
    assert_fails(text, "a.png: cannot decode");
    assert_fails(
        cut,
        "b.jpg: cannot decode the image: the JPEG file is truncated",
    );
    assert_fails(huge, "900000000 pixels; the limit is");
    assert_eq!(whole.unwrap().len(), 64 * 64);
}

fn decode(name: &str, file: Vec<u8>) -> Result<Option<DynamicImage>> {
    Folder::new().open(name, file)?.image(0)
}

#[test]
fn a_header_that_promises_more_than_its_file_can_hold_is_refused() {
    const SIDE: u16 = 11_000;
    let small = |format| encode(RgbImage::new(8, 8), format);

    let mut png = small(ImageFormat::Png);
    png[16..24].copy_from_slice(&u32::from(SIDE).to_be_bytes().repeat(2));
    let mut checksum = flate2::Crc::new();
    checksum.update(&png[12..29]);
    png[29..33].copy_from_slice(&checksum.sum().to_be_bytes());

    let mut bmp = small(ImageFormat::Bmp);
    bmp[18..26].copy_from_slice(&u32::from(SIDE).to_le_bytes().repeat(2));

    let mut jpeg = small(ImageFormat::Jpeg);
    let frame = jpeg
        .windows(2)
        .position(|pair| pair == [0xff, 0xc0])
        .unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&SIDE.to_be_bytes().repeat(2));

    let lossy_frame = b"RIFF\x20\0\0\0WEBPVP8 \x14\0\0\0\x10\x01\0\x9d\x01\x2a";
    let webp = [&lossy_frame[..], &SIDE.to_le_bytes().repeat(2), &[0; 10]].concat();

    let page = Page::new(SIDE, SIDE, &[&[0; 64]]);
    for (name, file) in [
        ("a.png", png),
        ("a.bmp", bmp),
        ("a.jpg", jpeg),
        ("a.webp", webp),
        ("plain.tif", page.clone().file()),
        ("deflated.tif", page.tag(COMPRESSION, &[8]).file()),
    ] {
        assert_fails(decode(name, file), "too short for the 11000 x 11000 pixels");
    }
}

#[test]
fn the_length_of_a_webp_files_metadata_is_not_believed() {
    let mut file = Vec::new();
    let mut encoder = image::codecs::webp::WebPEncoder::new_lossless(&mut file);
    encoder.set_exif_metadata(vec![0; 8]).unwrap();
    encoder
        .write_image(&[7], 1, 1, image::ExtendedColorType::L8)
        .unwrap();
    let exif = file.windows(4).position(|name| name == b"EXIF").unwrap();
    file[exif + 4..exif + 8].copy_from_slice(&3_000_000_000u32.to_le_bytes());
    assert_fails(decode("a.webp", file), "longer than the file");
}

#[test]
fn a_blank_image_at_the_best_compression_is_believed() {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 2000, 2000);
    encoder.set_compression(png::Compression::High);
    encoder.set_filter(png::Filter::NoFilter);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(&vec![0; 4_000_000])
        .unwrap();
    assert!(file.len() < 4_000_000 / 900);
    assert_eq!(decode("a.png", file).unwrap().unwrap().width(), 2000);
}

#[test]
fn an_animation_is_refused_unless_it_has_one_frame() {
    let animation = |frames| {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, 1, 1);
        encoder.set_animated(frames, 0).unwrap();
        let mut writer = encoder.write_header().unwrap();
        (0..frames).for_each(|_| writer.write_image_data(&[7]).unwrap());
        writer.finish().unwrap();
        decode("a.png", file)
    };
    assert_eq!(animation(1).unwrap().unwrap().as_bytes(), [7]);
    assert_fails(animation(3), "3 frames");
}
