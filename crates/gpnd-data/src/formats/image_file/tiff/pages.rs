//! Finds the one picture in a TIFF file, so that no other is dropped unseen.

use std::collections::HashSet;

use tiff::decoder::Decoder;
use tiff::tags::Tag;

use super::directory::{Directory, View};
use crate::formats::image_file::Decoding;
use crate::formats::image_file::promises::several;

/// The slices of a volume.
const IMAGE_DEPTH: Tag = Tag::Unknown(32997);

/// The only page in the chain of directories that starts at `offset`.
pub(super) fn only_page(view: &mut View, mut offset: u64) -> Decoding<Directory> {
    let (mut page, mut first_copy, mut count) = (None, None, 0);
    let mut seen = HashSet::new();
    while offset != 0 && seen.insert(offset) {
        let directory = view.directory(offset)?;
        offset = directory.next;
        if is_page(&directory) {
            count += directory.number(IMAGE_DEPTH).unwrap_or(1).clamp(1, 1 << 32);
            page.get_or_insert(directory);
        } else {
            first_copy.get_or_insert(directory);
        }
    }
    if count > 1 {
        return Err(several(count, "pages"));
    }
    // A level that was cut out of a pyramid is still marked as a copy.
    let page = page.or(first_copy.filter(|copy| !copy.has(Tag::SubIfd)));
    Ok(page.ok_or("the TIFF file has no page but a thumbnail, as a camera's raw file does")?)
}

/// Refuses pages that the chain does not list: those below the page, and the rest of a stack that
/// has tags for its first picture alone.
pub(super) fn check_no_others(decoder: &mut Decoder<View>) -> Decoding<()> {
    let below = decoder.find_tag_unsigned_vec::<u64>(Tag::SubIfd)?;
    let mut count = 1;
    for offset in below.into_iter().flatten().filter(|&offset| offset != 0) {
        count += u64::from(is_page(&decoder.inner().directory(offset)?));
    }
    let description = decoder.get_tag_ascii_string(Tag::ImageDescription);
    let description = description.unwrap_or_default();
    if description.starts_with("ImageJ=") {
        let images = |line: &str| line.strip_prefix("images=")?.parse().ok();
        count = count.max(description.lines().find_map(images).unwrap_or(1));
    }
    if description.contains(r#""truncated": true"#) {
        return Err("it is a stack of pages; save each in a file of its own".into());
    }
    match count {
        1 => Ok(()),
        _ => Err(several(count, "pages")),
    }
}

/// Thumbnails, the levels of a pyramid and transparency masks only repeat a page.
fn is_page(directory: &Directory) -> bool {
    const REDUCED_OR_MASK: u64 = 0b101;
    const OLD_REDUCED: u64 = 2;
    directory.number(Tag::NewSubfileType).unwrap_or(0) & REDUCED_OR_MASK == 0
        && directory.number(Tag::SubfileType) != Some(OLD_REDUCED)
}
