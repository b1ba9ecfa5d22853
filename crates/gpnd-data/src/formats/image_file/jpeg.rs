//! What the JPEG decoder does not check for itself.

use std::iter::successors;

use super::Decoding;

const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];

/// Every block of 8 x 8 pixels takes at least one bit.
pub(super) const MOST_PIXELS_IN_A_BYTE: u64 = 8 * 64;

/// The decoder fills the missing part of a cut-off JPEG with grey, which would pass for a novelty.
pub(super) fn check_whole(bytes: &[u8]) -> Decoding<()> {
    // A thumbnail before the scan has an end marker too.
    let scan = segments(bytes).last().unwrap_or_default();
    if scan.windows(2).rev().any(|pair| pair == END_OF_IMAGE) {
        Ok(())
    } else {
        Err("the JPEG file is truncated".into())
    }
}

/// The width and height that the frame's header gives.
pub(super) fn size(bytes: &[u8]) -> Option<(u32, u32)> {
    let side = |high, low| u32::from(u16::from_be_bytes([high, low]));
    segments(bytes).find_map(|segment| match *segment {
        [0xff, 0xc0..=0xc3, _, _, _, a, b, c, d, ..] => Some((side(c, d), side(a, b))),
        _ => None,
    })
}

/// The rest of the file from each segment on, up to the first scan.
fn segments(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    successors(bytes.get(2..), |rest| match **rest {
        [0xff, marker @ 0..=0xfe, high, low, ..] if marker != START_OF_SCAN => {
            let len = usize::from(u16::from_be_bytes([high, low]));
            Some(rest.get(2 + len..).unwrap_or_default())
        }
        _ => None,
    })
}
