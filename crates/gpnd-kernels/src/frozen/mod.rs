//! Inference-only layers for pretrained networks, on channels-last `f32` slices.
//!
//! A layer packs its weights once, and can be shared by threads. It runs on the calling thread,
//! though packing may take others. Every sum has a fixed order, so a sample's result depends on nothing else.
//!
//! ```
//! use gpnd_kernels::frozen::{Linear, Workspace};
//!
//! let layer = Linear::new(&[1.0, 2.0, 3.0, 4.0], &[0.5, 0.0])?;
//! let output = layer.forward(&[1.0, 1.0], &Workspace::default())?;
//! assert_eq!(*output, [3.5, 7.0]);
//! # Ok::<(), gpnd_kernels::Error>(())
//! ```

mod attention;
mod conv;
mod layer_norm;
mod linear;
mod math;
mod pooling;
#[cfg(test)]
mod tests;
mod winograd;
mod workspace;

pub use attention::attention;
pub use conv::Conv;
pub use layer_norm::LayerNorm;
pub use linear::Linear;
pub use math::{gelu, relu, rough_gelu};
pub use pooling::{Window, max_pool};
pub use workspace::{Values, Workspace, vectorised};

use crate::{Error, Result};

/// The number of rows of `width` in `values`, which must hold at least one and no part of one.
fn whole_rows(what: &str, values: &[f32], width: usize) -> Result<usize> {
    let rows = values.len().checked_div(width).unwrap_or(0).max(1);
    Error::check_shape(what, &[rows * width.max(1)], &[values.len()])?;
    require(width > 0, "a row must have at least one value")?;
    Ok(rows)
}

fn require(holds: bool, rule: &'static str) -> Result<()> {
    match holds {
        true => Ok(()),
        false => Err(Error::InvalidLayer { index: 0, rule }),
    }
}
