//! The crate's behaviour through its public API, on files that the tests write.

mod arrays;
mod damage;
#[cfg(feature = "codecs")]
mod folders;
#[cfg(feature = "codecs")]
mod image_files;
mod labels;
mod memory;
mod pixel_ranges;
mod support;
mod tables;
mod twins;
