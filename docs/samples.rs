//! Has the Rust samples in the manual compiled as doctests.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("logs.md")]
struct Logs;

#[cfg(doctest)]
#[doc = include_str!("cuda.md")]
struct Cuda;
