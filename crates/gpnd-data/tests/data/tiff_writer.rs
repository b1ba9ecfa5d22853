//! Writes TIFF files tag by tag, after the TIFF 6.0 specification, so that tests can state any layout.

use std::collections::BTreeMap;

pub const SUBFILE_TYPE: u16 = 254;
pub const WIDTH: u16 = 256;
pub const HEIGHT: u16 = 257;
pub const BITS: u16 = 258;
pub const COMPRESSION: u16 = 259;
pub const PHOTOMETRIC: u16 = 262;
pub const ORIENTATION: u16 = 274;
pub const BANDS: u16 = 277;
pub const PLANAR: u16 = 284;
pub const PALETTE: u16 = 320;
pub const TILE_WIDTH: u16 = 322;
pub const TILE_HEIGHT: u16 = 323;
pub const EXTRA_BANDS: u16 = 338;
pub const NUMBER_FORMAT: u16 = 339;
pub const SUBSAMPLING: u16 = 530;
pub const DESCRIPTION: u16 = 270;
pub const NO_DATA: u16 = 42113;

const ASCII: u16 = 2;
const SHORT: u16 = 3;
const LONG: u16 = 4;

/// One page. It is 8-bit grey, unless its tags say otherwise.
#[derive(Clone)]
pub struct Page {
    /// Each tag's type, count and bytes.
    tags: BTreeMap<u16, (u16, usize, Vec<u8>)>,
    /// Its strips or tiles.
    chunks: Vec<Vec<u8>>,
}

impl Page {
    pub fn new(width: u16, height: u16, chunks: &[&[u8]]) -> Self {
        let page = Self {
            tags: BTreeMap::new(),
            chunks: chunks.iter().map(|chunk| chunk.to_vec()).collect(),
        };
        let sized = page.tag(WIDTH, &[width]).tag(HEIGHT, &[height]);
        sized.tag(BITS, &[8]).tag(PHOTOMETRIC, &[1])
    }

    /// One row of `f32` values.
    pub fn floats(values: &[f32]) -> Self {
        let bytes: Vec<_> = values.iter().flat_map(|v| v.to_le_bytes()).collect();
        let page = Self::new(values.len() as u16, 1, &[&bytes]);
        page.tag(BITS, &[32]).tag(NUMBER_FORMAT, &[3])
    }

    pub fn tag(mut self, tag: u16, values: &[u16]) -> Self {
        let bytes = values.iter().flat_map(|v| v.to_le_bytes()).collect();
        self.tags.insert(tag, (SHORT, values.len(), bytes));
        self
    }

    pub fn text(mut self, tag: u16, text: &str) -> Self {
        let bytes = [text.as_bytes(), &[0]].concat();
        self.tags.insert(tag, (ASCII, bytes.len(), bytes));
        self
    }

    pub fn file(self) -> Vec<u8> {
        tiff(&[self])
    }
}

pub fn tiff(pages: &[Page]) -> Vec<u8> {
    let long = |number: usize| (number as u32).to_le_bytes();
    let mut file = b"II*\0\0\0\0\0".to_vec();
    for page in pages {
        let link = file.len() - 4;
        let (mut offsets, mut lens) = (Vec::new(), Vec::new());
        for chunk in &page.chunks {
            offsets.extend(long(file.len()));
            lens.extend(long(chunk.len()));
            file.extend(chunk);
        }
        let mut tags = page.tags.clone();
        let is_tiled = tags.contains_key(&TILE_WIDTH);
        let (offsets_tag, lens_tag) = if is_tiled { (324, 325) } else { (273, 279) };
        tags.insert(offsets_tag, (LONG, page.chunks.len(), offsets));
        tags.insert(lens_tag, (LONG, page.chunks.len(), lens));

        let mut directory = (tags.len() as u16).to_le_bytes().to_vec();
        for (tag, (kind, count, mut value)) in tags {
            if value.len() > 4 {
                let offset = long(file.len());
                file.append(&mut value);
                value.extend(offset);
            }
            value.resize(4, 0);
            directory.extend(
                [
                    &tag.to_le_bytes()[..],
                    &kind.to_le_bytes(),
                    &long(count),
                    &value,
                ]
                .concat(),
            );
        }
        let offset = long(file.len());
        file[link..link + 4].copy_from_slice(&offset);
        file.extend(directory);
        file.extend(long(0));
    }
    file
}
