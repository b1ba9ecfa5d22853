//! The OLE loss: Lezama and others, "OLE: Orthogonal Low-rank Embedding, a Plug and Play Geometric
//! Loss for Deep Learning".

use crate::Result;
use crate::error::check;
use candle_core::{Device, Tensor};
use gpnd_kernels::{Loss, ops, to_device};

/// The OLE loss of `(N, latent)` codes with these `classes`, as a scalar in candle's graph.
///
/// It is `(sum_c max(1, |Z_c|) - |Z|) / N`, where `Z` has a row for each code, `Z_c` has the rows of
/// class `c`, and `|.|` is the sum of singular values. It is least when the classes are orthogonal.
///
/// ```
/// use candle_core::{Device, Tensor};
///
/// let codes = Tensor::new(&[[3f32, 0.0], [4.0, 0.0], [0.0, 2.0]], &Device::Cpu)?;
/// let loss = gpnd_manifold::ole_loss(&codes, &[0, 0, 1])?;
/// assert!(loss.to_scalar::<f32>()?.abs() < 1e-6);
/// # Ok::<(), gpnd_manifold::Error>(())
/// ```
///
/// # Errors
/// If the codes are not `f32`, or there is not one class from 0 to 1023 for each.
pub fn ole_loss(codes: &Tensor, classes: &[usize]) -> Result<Tensor> {
    let highest = classes.iter().copied().max().unwrap_or(0);
    check("a sample's class", highest as f64, 0.0..=1023.0)?;
    let classes = Tensor::from_iter(classes.iter().map(|&class| class as f32), &Device::Cpu)?;
    let classes = to_device(&classes, codes.device())?;
    Ok(ole_with_gradient(codes, &classes, highest + 1, 1.0)?.tracked(codes)?)
}

/// [`ole_loss`] outside candle's graph, in operations that a GPU can replay.
pub(crate) fn ole_with_gradient(
    codes: &Tensor,
    classes: &Tensor,
    class_count: usize,
    weight: f32,
) -> Result<Loss> {
    let norms = ops::nuclear_norms(codes, classes, class_count)?;
    let rows = codes.dim(0)? as f32;
    Ok(Loss {
        value: ops::sum(&norms.signed_norms, rows.recip())?,
        gradient: ops::scaled_difference(
            &norms.groups_gradient,
            &norms.whole_gradient,
            weight / rows,
        )?,
    })
}
