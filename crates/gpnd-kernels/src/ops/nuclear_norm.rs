//! The nuclear norms (sums of singular values) of a matrix and of groups of its rows.

use super::rows_of;
use crate::device::gpu_of;
use crate::gpu::Arg::{Float, In, Int, Out};
use crate::gpu::Blocks;
use crate::{Error, Result, slices};
use candle_core::{DType, Tensor};
use gpnd_density::Svd;

/// The subgradients leave out singular values up to this.
const SMALLEST: f32 = 1e-6;

/// What [`nuclear_norms`] gives. Each subgradient is `U V^T`, shaped like the matrix.
#[derive(Clone, Debug)]
pub struct NuclearNorms {
    /// The groups' norms and the negated norm of the whole matrix, in no fixed order.
    pub signed_norms: Tensor,
    /// The subgradient of the sum of the groups' norms.
    pub groups_gradient: Tensor,
    /// The subgradient of the whole matrix's norm.
    pub whole_gradient: Tensor,
}

/// The nuclear norms of `matrix` and of each group of its rows. A group's norm counts as at least
/// 1, unless the group is empty.
///
/// `groups` has each row's group, an integer below `group_count`. Any other value means no group.
pub fn nuclear_norms(matrix: &Tensor, groups: &Tensor, group_count: usize) -> Result<NuclearNorms> {
    let (rows, dim) = rows_of(matrix)?;
    Error::check_shape("the rows' groups", &[rows], groups.dims())?;
    if let Some(gpu) = gpu_of([matrix, groups])? {
        let blocks = group_count + 1;
        let scratch = gpu.allocate((blocks, dim, rows + dim + 1).into(), DType::F64)?;
        let norms = NuclearNorms {
            signed_norms: gpu.empty(blocks)?,
            groups_gradient: gpu.zeros(matrix.shape())?,
            whole_gradient: gpu.empty(matrix.shape())?,
        };
        let args = [
            In(matrix),
            In(groups),
            Int(rows),
            Int(dim),
            Float(SMALLEST),
            Out(&scratch),
            Out(&norms.signed_norms),
            Out(&norms.groups_gradient),
            Out(&norms.whole_gradient),
        ];
        let blocks = Blocks {
            grid: [blocks, 1, 1],
            threads: 512,
        };
        gpu.launch("nuclear_norms", blocks, &args)?;
        return Ok(norms);
    }

    let (values, groups) = (slices::fetch(matrix)?, slices::fetch(groups)?);
    let mut groups_gradient = vec![0.0; values.len()];
    let mut whole_gradient = vec![0.0; values.len()];
    let all = Vec::from_iter(0..rows);
    let mut norms = vec![-nuclear_norm(&values, dim, &all, 0.0, &mut whole_gradient)];
    for group in 0..group_count {
        let members = Vec::from_iter((0..rows).filter(|&row| groups[row] == group as f32));
        if !members.is_empty() {
            norms.push(nuclear_norm(
                &values,
                dim,
                &members,
                1.0,
                &mut groups_gradient,
            ));
        }
    }
    let count = norms.len();
    Ok(NuclearNorms {
        signed_norms: slices::tensor(norms, &[count])?,
        groups_gradient: slices::tensor(groups_gradient, matrix.dims())?,
        whole_gradient: slices::tensor(whole_gradient, matrix.dims())?,
    })
}

/// The norm of the `members`' rows, or `floor` if that is more. Writes their rows of its subgradient.
fn nuclear_norm(
    values: &[f32],
    dim: usize,
    members: &[usize],
    floor: f64,
    gradient: &mut [f32],
) -> f32 {
    let matrix: Vec<f64> = members
        .iter()
        .flat_map(|row| &values[row * dim..][..dim])
        .copied()
        .map(f64::from)
        .collect();
    // NaN in gives NaN out, as on a GPU.
    let Ok(svd) = Svd::of(&matrix, dim) else {
        return f32::NAN;
    };
    let norm: f64 = svd.values.iter().sum();
    if norm <= floor {
        return floor as f32;
    }
    let kept = svd.values.partition_point(|&value| value > SMALLEST.into());
    for (left, right) in svd
        .left
        .chunks(members.len())
        .zip(svd.right.chunks(dim))
        .take(kept)
    {
        for (row, left) in members.iter().zip(left) {
            gradient[row * dim..]
                .iter_mut()
                .zip(right)
                .for_each(|(sum, right)| *sum += (left * right) as f32);
        }
    }
    norm as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::{scaled_difference, sum};
    use crate::testing::*;

    on_every_device! {
        fn norms_and_subgradients_match_their_definitions(device) {
            let norms = |matrix: &Tensor, groups: &[f32]| nuclear_norms(&on(device, matrix), &tensor(device, groups), 4).unwrap();
            let total = |norms: &NuclearNorms| values(&sum(&norms.signed_norms, 1.0).unwrap());
            let rows = |values: &[f32]| tensor(&candle_core::Device::Cpu, values).reshape(((), 2)).unwrap();
            // Parallel groups of norms 3 and 4 have the norm 5 together.
            assert_close(&total(&norms(&rows(&[3.0, 0.0, 4.0, 0.0]), &[0.0, 1.0])), &[2.0], 1e-6, "parallel");
            let small = norms(&rows(&[3.0, 0.0, 0.0, 0.5]), &[0.0, 1.0]);
            assert_close(&total(&small), &[0.5], 1e-6, "a small group counts as 1");
            let difference = scaled_difference(&small.groups_gradient, &small.whole_gradient, 15.0).unwrap();
            assert_close(&values(&difference), &[0.0, 0.0, 0.0, -15.0], 1e-6, "and has no gradient");

            for (count, dim) in [(40, 7), (9, 34)] {
                let matrix = noise_tensor(&[count, dim], 1);
                let found = norms(&matrix, &Vec::from_iter((0..count).map(|row| (row % 3) as f32)));
                let norm = |values: &[f64]| Svd::of(values, dim).unwrap().values.iter().sum::<f64>();
                let whole = |matrix: &Tensor| norm(&values(matrix));
                let groups = |matrix: &Tensor| -> f64 {
                    (0..3).map(|group| norm(&Vec::from_iter(values(matrix).chunks(dim).skip(group).step_by(3)).concat())).sum()
                };
                assert_close(&total(&found), &[groups(&matrix) - whole(&matrix)], 2e-6, "total");
                assert_gradient(&found.groups_gradient, &matrix, groups, "groups");
                assert_gradient(&found.whole_gradient, &matrix, whole, "whole");
            }
            assert!(total(&norms(&rows(&[f32::NAN, 0.0, 1.0, 1.0]), &[0.0, 1.0]))[0].is_nan());
        }
    }
}
