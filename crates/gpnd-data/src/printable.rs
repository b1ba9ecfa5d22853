//! Users' names as text that is safe to print.

use std::ffi::OsStr;

/// `text` with each control character written as its bytes, such as `\x1B`, so that a name cannot
/// command a terminal or break a line.
///
/// ```
/// assert_eq!(gpnd_data::printable("é\n\u{1b}[2J"), r"é\x0A\x1B[2J");
/// ```
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders_text {
            shown.extend(escaped(c.encode_utf8(&mut [0; 4]).as_bytes()));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A path as [`printable`] text, with the bytes that are not UTF-8 written in the same way.
/// No two paths give the same text.
pub(crate) fn path_text(path: impl AsRef<OsStr>) -> String {
    let mut shown = String::new();
    for chunk in path.as_ref().as_encoded_bytes().utf8_chunks() {
        shown += &if cfg!(windows) {
            printable(chunk.valid())
        } else {
            // A name may itself hold what looks like an escape.
            printable(&chunk.valid().replace(r"\x", r"\x5Cx"))
        };
        shown.extend(escaped(chunk.invalid()));
    }
    shown
}

fn escaped(bytes: &[u8]) -> impl Iterator<Item = String> {
    bytes.iter().map(|byte| format!(r"\x{byte:02X}"))
}
