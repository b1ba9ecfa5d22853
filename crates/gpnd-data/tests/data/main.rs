//! The crate's behaviour through its public API, on files that the tests write.

mod arrays;
mod cells;
mod columns;
mod damage;
mod encoding;
#[cfg(feature = "codecs")]
mod folders;
mod groups;
#[cfg(feature = "codecs")]
mod image_files;
mod kinds;
mod labels;
mod marked_faults;
#[cfg(feature = "codecs")]
mod masks;
mod matching;
mod memory;
mod misreads;
mod pixel_ranges;
#[cfg(feature = "codecs")]
mod readings;
mod samples;
mod scenes;
mod screening;
#[cfg(feature = "codecs")]
mod stray_masks;
mod support;
mod synthetic;
#[cfg(all(feature = "parquet", feature = "xlsx"))]
mod table_formats;
mod tables;
#[cfg(feature = "codecs")]
mod tiff_writer;
#[cfg(feature = "codecs")]
mod tiffs;
