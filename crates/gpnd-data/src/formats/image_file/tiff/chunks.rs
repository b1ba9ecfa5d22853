//! Gathers the strips or tiles of a TIFF page into rows of whole pixels.

use std::io::{Read, Seek, SeekFrom};

use tiff::decoder::{ChunkType, Decoder};
use tiff::tags::{CompressionMethod, Tag};

use super::directory::View;
use crate::formats::image_file::promises::{DEFLATE_RATIO, check_size, too_short};
use crate::formats::image_file::{Decoding, jpeg};

/// Where the strips or tiles of a page are, and how they are arranged.
pub(super) struct Chunks {
    /// Each one's offset and length in the file.
    spans: Vec<(u64, u64)>,
    is_jpeg: bool,
    /// Bands that are stored apart, or 1.
    planes: usize,
    /// Bits of a pixel in one plane.
    bits: usize,
}

impl Chunks {
    /// Checks that the file can hold every chunk. `size` is the page's, for messages.
    pub fn find(decoder: &mut Decoder<View>, size: (u32, u32)) -> Decoding<Self> {
        let mut number = |tag| {
            decoder
                .find_tag_unsigned::<u16>(tag)
                .map(|n| n.unwrap_or(1))
        };
        let compression = CompressionMethod::from_u16_exhaustive(number(Tag::Compression)?);
        let bands = usize::from(number(Tag::SamplesPerPixel)?);
        let planes = match number(Tag::PlanarConfiguration)? {
            2 => bands,
            _ => 1,
        };
        let is_tiled = decoder.get_chunk_type() == ChunkType::Tile;
        let [offsets, lens] = match is_tiled {
            true => [Tag::TileOffsets, Tag::TileByteCounts],
            false => [Tag::StripOffsets, Tag::StripByteCounts],
        }
        .map(|tag| decoder.get_tag_u64_vec(tag));
        let chunks = Self {
            spans: offsets?.into_iter().zip(lens?).collect(),
            is_jpeg: compression == CompressionMethod::ModernJPEG,
            planes,
            bits: usize::from(decoder.colortype()?.bit_depth()) * bands / planes,
        };

        if is_tiled {
            check_size(decoder.chunk_dimensions())?;
        }
        let ratio = best_ratio(compression)?;
        for (&(offset, len), index) in chunks.spans.iter().zip(0..) {
            if offset == 0 {
                return Err("the TIFF file is sparse: it leaves out strips or tiles".into());
            }
            let left = decoder.inner().len.saturating_sub(offset);
            // Some writers misstate the length of uncompressed data.
            let len = if ratio == 1 { left } else { len.min(left) };
            let (width, height) = match is_tiled {
                true => decoder.chunk_dimensions(),
                false => decoder.chunk_data_dimensions(index),
            };
            let bits = u128::from(width) * u128::from(height) * chunks.bits as u128;
            if bits > 8 * u128::from(len) * u128::from(ratio) {
                return Err(too_short(size));
            }
        }
        Ok(chunks)
    }

    /// The page's rows, each cut to `row_len` bytes, in this machine's byte order.
    pub fn read(&self, decoder: &mut Decoder<View>, row_len: usize) -> Decoding<Vec<u8>> {
        let (width, height) = decoder.dimensions()?;
        let (chunk_width, chunk_height) = decoder.chunk_dimensions();
        let chunk_row_len = (chunk_width as usize * self.bits).div_ceil(8);
        let across = width.div_ceil(chunk_width) as usize;
        let in_plane = self.spans.len() / self.planes;

        let mut rows = Vec::new();
        for index in 0..self.spans.len() {
            if self.is_jpeg {
                self.check_jpeg(decoder, index)?;
            }
            let mut chunk = decoder.read_chunk(index as u32)?;
            let chunk = chunk.as_buffer(0);
            let (plane, place) = (index / in_plane, index % in_plane);
            let top = place / across * chunk_height as usize;
            let left = place % across * chunk_row_len * self.planes;
            // Memory grows only as the file delivers.
            let bottom = (top + chunk_height as usize).min(height as usize);
            rows.resize(rows.len().max(bottom * row_len), 0);

            let pieces = chunk.as_bytes().chunks_exact(chunk_row_len);
            for (row, piece) in rows[top * row_len..].chunks_exact_mut(row_len).zip(pieces) {
                self.place(piece, plane, &mut row[left..]);
            }
        }
        Ok(rows)
    }

    fn place(&self, piece: &[u8], plane: usize, row: &mut [u8]) {
        if self.planes == 1 {
            let len = piece.len().min(row.len());
            return row[..len].copy_from_slice(&piece[..len]);
        }
        let size = self.bits / 8;
        let pixels = row.chunks_exact_mut(size * self.planes);
        for (pixel, sample) in pixels.zip(piece.chunks_exact(size)) {
            pixel[plane * size..][..size].copy_from_slice(sample);
        }
    }

    /// Each chunk is a JPEG with a header of its own, which the decoder would believe.
    fn check_jpeg(&self, decoder: &mut Decoder<View>, index: usize) -> Decoding<()> {
        let ((offset, len), mut bytes) = (self.spans[index], Vec::new());
        decoder.inner().seek(SeekFrom::Start(offset))?;
        decoder.inner().take(len).read_to_end(&mut bytes)?;
        jpeg::check_whole(&bytes)?;
        let (width, height) = decoder.chunk_dimensions();
        let most = bytes.len() as u64 * jpeg::MOST_PIXELS_IN_A_BYTE / u64::from(width);
        match jpeg::size(&bytes) {
            Some(size) if size.0 == width && u64::from(size.1) <= most.min(height.into()) => Ok(()),
            _ => Err("the JPEG data in the TIFF file is not of the size that its tags give".into()),
        }
    }
}

/// The most bytes that one byte can stand for.
fn best_ratio(compression: CompressionMethod) -> Decoding<u64> {
    Ok(match compression {
        CompressionMethod::None => 1,
        CompressionMethod::PackBits => 64,
        CompressionMethod::Deflate | CompressionMethod::OldDeflate => DEFLATE_RATIO,
        CompressionMethod::ModernJPEG => 4 * jpeg::MOST_PIXELS_IN_A_BYTE,
        CompressionMethod::LZW => 4096,
        CompressionMethod::ZSTD => 32_768,
        CompressionMethod::Fax4 => 65_536,
        other => {
            let name = match other.to_u16() {
                2 | 3 => "CCITT Group 3".into(),
                6 => "old-style JPEG".into(),
                33003..=33005 | 34712 => "JPEG 2000".into(),
                34887 => "LERC".into(),
                34925 => "LZMA".into(),
                34933 => "PNG".into(),
                34927 | 50001 => "WebP".into(),
                22610 | 34934 => "JPEG XR".into(),
                50002 | 52546 => "JPEG XL".into(),
                code => format!("method {code}"),
            };
            return Err(format!(
                "the TIFF file's compression, {name}, cannot be read; save it with LZW, Deflate or ZSTD"
            )
            .into());
        }
    })
}
