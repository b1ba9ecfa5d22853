//! Checks the size that a header claims against the file's length, before memory is allocated.

use std::fs::File;
use std::hint::black_box;
use std::io::BufReader;
use std::path::Path;

use image::ImageFormat;

use super::{Decoding, jpeg};
use crate::limits::{self, MAX_PIXELS, MAX_SIDE};

/// The most bytes that one byte of deflated data can stand for.
pub(super) const DEFLATE_RATIO: u64 = 1032;

/// Asking for this much memory does no harm, whatever the header says.
const HARMLESS_BYTES: u64 = 32 << 20;

pub(super) fn check_size((width, height): (u32, u32)) -> Decoding<()> {
    let pixels = u128::from(width) * u128::from(height);
    if pixels == 0 {
        return Err("it has no pixels".into());
    }
    limits::check("it", "pixels", pixels, MAX_PIXELS)?;
    let side = width.max(height);
    limits::check("it", "pixels along one side", side, MAX_SIDE)?;
    Ok(())
}

/// Refuses an animation, and a file too short for its size at its format's best compression.
pub(super) fn check_file(path: &Path, format: ImageFormat, size: (u32, u32)) -> Decoding<()> {
    let file = BufReader::new(File::open(path)?);
    let len = file.get_ref().metadata()?.len();
    let pixels = u64::from(size.0) * u64::from(size.1);
    let (frames, least_len) = match format {
        ImageFormat::Png => {
            let mut png = png::Decoder::new(file);
            png.set_ignore_text_chunk(true);
            png.set_ignore_iccp_chunk(true);
            let png = png.read_info()?;
            let info = png.info();
            // An animation's default image may be separate from its frames.
            let frames = info.animation_control.map_or(1, |animation| {
                u64::from(animation.num_frames) + u64::from(info.frame_control.is_none())
            });
            let bytes = pixels * info.bits_per_pixel() as u64 / 8;
            (frames, bytes / DEFLATE_RATIO)
        }
        ImageFormat::WebP => {
            let mut webp = image_webp::WebPDecoder::new(file)?;
            // The decoder would believe any length of the EXIF data.
            webp.set_memory_limit(len.try_into()?);
            webp.exif_metadata()
                .map_err(|_| "its EXIF data is longer than the file")?;
            // A lossy block of 16 x 16 takes over half a bit. A lossless pixel can take none.
            let least_len = if webp.is_lossy() { pixels / 4096 } else { 0 };
            (webp.num_frames().into(), least_len)
        }
        ImageFormat::Jpeg => (1, pixels / jpeg::MOST_PIXELS_IN_A_BYTE),
        // Two bytes give a run of up to 255 pixels, and a blank part may be skipped.
        ImageFormat::Bmp => (1, pixels.saturating_sub(HARMLESS_BYTES / 4) / 128),
        _ => (1, 0),
    };
    if frames > 1 {
        return Err(several(frames, "frames"));
    }
    if len < least_len {
        return Err(too_short(size));
    }
    Ok(())
}

/// Refuses an image that does not fit in memory, since its decoder would abort the process.
pub(super) fn check_memory((width, height): (u32, u32), decoded_bytes: u64) -> Decoding<()> {
    // Beside the decoded image lies a decoder's own copy or, later, a plane of floats.
    let bytes = decoded_bytes + 4 * u64::from(width) * u64::from(height);
    if bytes > HARMLESS_BYTES {
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(usize::try_from(bytes)?)
            .map_err(|_| format!("there is not enough memory for its {width} x {height} pixels"))?;
        // The compiler may drop an allocation that nothing uses.
        black_box(room);
    }
    Ok(())
}

pub(super) fn too_short((width, height): (u32, u32)) -> Box<dyn std::error::Error> {
    format!("the file is too short for the {width} x {height} pixels that its header gives").into()
}

pub(super) fn several(count: u64, parts: &str) -> Box<dyn std::error::Error> {
    format!("it has {count} {parts}, but a sample is one picture; save each in a file of its own")
        .into()
}
