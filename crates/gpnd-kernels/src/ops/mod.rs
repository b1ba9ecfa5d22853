//! The small operations between networks, on `f32` tensors of either device.
//!
//! They work outside candle's graph, and [`Loss::tracked`](crate::Loss::tracked) enters a result in
//! it. A tensor's first axis counts its *rows*. Each fails if the shapes do not fit together, or
//! the tensors are not all `f32` on one device.

mod nuclear_norm;
mod profile;
mod tangent;
#[cfg(test)]
mod tests;
mod warp;

pub use nuclear_norm::{NuclearNorms, nuclear_norms};
pub use profile::{LEAST_VARIANCE, residual_profile, residual_profiles};
pub use tangent::{tangent_gram, tangent_grams};
pub use warp::Warps;

use crate::device::gpu_of;
use crate::gpu::Arg::{self, Double, Float, In, Int, Out};
use crate::gpu::Blocks;
use crate::{Error, Result, slices, squared_distance};
use candle_core::Tensor;

/// Guards a division by the length of a vector that may be zero.
pub(crate) const SHORTEST: f32 = 1e-12;

/// `a + factor * b`.
pub fn add_scaled(a: &Tensor, factor: f32, b: &Tensor) -> Result<Tensor> {
    pointwise("add_scaled", [a, b], factor, |[a, b]| a + factor * b)
}

/// `factor * (a - b)`.
pub fn scaled_difference(a: &Tensor, b: &Tensor, factor: f32) -> Result<Tensor> {
    pointwise("scaled_difference", [a, b], factor, |[a, b]| {
        factor * (a - b)
    })
}

/// The mean of all values, as a scalar.
pub fn mean(values: &Tensor) -> Result<Tensor> {
    sum(values, (values.elem_count() as f32).recip())
}

/// The rows of `table` at `indices`. These are integers, which `f32` holds exactly up
/// to 2^24. An index out of range gives a row of NaN.
pub fn gather_rows(table: &Tensor, indices: &Tensor) -> Result<Tensor> {
    let ((rows, size), count) = (rows_of(table)?, indices.dims1()?);
    let dims = [&[count], &table.dims()[1..]].concat();
    if let Some(gpu) = gpu_of([table, indices])? {
        let gathered = gpu.empty(dims)?;
        gpu.launch(
            "gather_rows",
            Blocks::for_rows(count),
            &[In(table), Int(rows), In(indices), Int(size), Out(&gathered)],
        )?;
        return Ok(gathered);
    }
    let mut gathered = vec![f32::NAN; count * size];
    slices::read_all([table, indices], |[table, indices]| {
        for (row, &index) in gathered.chunks_mut(size).zip(indices) {
            if (0.0..rows as f32).contains(&index) {
                row.copy_from_slice(&table[index as usize * size..][..size]);
            }
        }
    })?;
    slices::tensor(gathered, &dims)
}

/// Multiplies row `i` by `factors[i]`.
pub fn scale_rows(values: &Tensor, factors: &Tensor) -> Result<Tensor> {
    let (rows, size) = rows_of(values)?;
    Error::check_shape("the factors", &[rows], factors.dims())?;
    let [scaled] = per_row(
        "scale_rows",
        [values, factors],
        &[Int(size)],
        [values.dims()],
        |[row, factor], [scaled]| {
            scaled
                .iter_mut()
                .zip(row)
                .for_each(|(scaled, value)| *scaled = value * factor[0]);
        },
    )?;
    Ok(scaled)
}

/// Each row divided by its length, and the lengths. A row of zeros is left as it is.
pub fn unit_rows(values: &Tensor) -> Result<[Tensor; 2]> {
    let (rows, size) = rows_of(values)?;
    per_row(
        "unit_rows",
        [values],
        &[Int(size), Float(SHORTEST)],
        [values.dims(), &[rows]],
        |[row], [unit, own]| {
            own[0] = length(row) as f32;
            unit.iter_mut()
                .zip(row)
                .for_each(|(unit, value)| *unit = value / own[0].max(SHORTEST));
        },
    )
}

/// The squared distance between each row of `a` and that of `b`.
pub fn squared_distances(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let (rows, size) = rows_of_pair(a, b)?;
    let [distances] = per_row(
        "squared_distances",
        [a, b],
        &[Int(size)],
        [&[rows]],
        |[a, b], [distance]| {
            distance[0] = squared_distance(a, b) as f32;
        },
    )?;
    Ok(distances)
}

/// The angle between two vectors in radians, exact even when it is small. A vector of zeros is at
/// a right angle to any other.
pub fn angle(a: &[f32], b: &[f32]) -> f64 {
    let [a_length, b_length] = [a, b].map(|vector| length(vector).max(SHORTEST.into()));
    let span = |sign: f64| {
        let squares = a
            .iter()
            .zip(b)
            .map(|(&a, &b)| (f64::from(a) / a_length + sign * f64::from(b) / b_length).powi(2));
        squares.sum::<f64>().sqrt()
    };
    2.0 * span(-1.0).atan2(span(1.0))
}

/// The [`angle`] between each row of `a` and that of `b`.
pub fn angles(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let (rows, size) = rows_of_pair(a, b)?;
    let [angles] = per_row(
        "angles",
        [a, b],
        &[Int(size), Double(SHORTEST.into())],
        [&[rows]],
        |[a, b], [own]| own[0] = angle(a, b) as f32,
    )?;
    Ok(angles)
}

fn length(vector: &[f32]) -> f64 {
    vector
        .iter()
        .map(|&value| f64::from(value).powi(2))
        .sum::<f64>()
        .sqrt()
}

/// `factor` times the sum of all values, as a scalar.
pub fn sum(values: &Tensor, factor: f32) -> Result<Tensor> {
    let Some(gpu) = gpu_of([values])? else {
        let total: f64 =
            slices::read(values, |values| values.iter().copied().map(f64::from).sum())?;
        return slices::tensor(vec![(f64::from(factor) * total) as f32], &[]);
    };
    let total = gpu.empty(())?;
    gpu.launch(
        "sum",
        Blocks::for_rows(1),
        &[
            In(values),
            Int(values.elem_count()),
            Float(factor),
            Out(&total),
        ],
    )?;
    Ok(total)
}

/// The number of rows and their size, neither of which may be zero.
pub(crate) fn rows_of(tensor: &Tensor) -> Result<(usize, usize)> {
    match tensor.dims().first() {
        Some(&rows) if tensor.elem_count() > 0 => Ok((rows, tensor.elem_count() / rows)),
        _ => Err(Error::NoRows(tensor.dims().to_vec())),
    }
}

pub(crate) fn rows_of_pair(a: &Tensor, b: &Tensor) -> Result<(usize, usize)> {
    Error::check_shape("the second operand", a.dims(), b.dims())?;
    rows_of(a)
}

/// `formula` on the CPU, and on a GPU `kernel(inputs.., constant, result, count)`.
pub(crate) fn pointwise<const N: usize>(
    kernel: &str,
    inputs: [&Tensor; N],
    constant: f32,
    formula: impl Fn([f32; N]) -> f32,
) -> Result<Tensor> {
    let (dims, count) = (inputs[0].dims(), inputs[0].elem_count());
    inputs
        .iter()
        .try_for_each(|input| Error::check_shape("an operand", dims, input.dims()))?;
    let Some(gpu) = gpu_of(inputs)? else {
        let values = slices::read_all(inputs, |inputs| {
            let inputs = inputs.map(|input| &input[..count]);
            (0..count)
                .map(|i| formula(std::array::from_fn(|n| inputs[n][i])))
                .collect()
        });
        return slices::tensor(values?, dims);
    };
    let result = gpu.empty(dims)?;
    gpu.launch(
        kernel,
        Blocks::for_values(count),
        &[
            &inputs.map(In)[..],
            &[Float(constant), Out(&result), Int(count)],
        ]
        .concat(),
    )?;
    Ok(result)
}

/// `formula` for each row on the CPU, and on a GPU `kernel(inputs.., constants.., outputs..)` with a
/// block for each. All inputs and `outputs` have the same number of rows.
pub(crate) fn per_row<const I: usize, const O: usize>(
    kernel: &str,
    inputs: [&Tensor; I],
    constants: &[Arg],
    outputs: [&[usize]; O],
    formula: impl Fn([&[f32]; I], [&mut [f32]; O]),
) -> Result<[Tensor; O]> {
    let rows = rows_of(inputs[0])?.0;
    let results = match gpu_of(inputs)? {
        Some(gpu) => {
            let results = outputs
                .iter()
                .map(|&dims| gpu.empty(dims))
                .collect::<Result<Vec<_>>>()?;
            let args: Vec<_> = inputs
                .map(In)
                .into_iter()
                .chain(constants.iter().copied())
                .chain(results.iter().map(Out))
                .collect();
            gpu.launch(kernel, Blocks::for_rows(rows), &args)?;
            results
        }
        None => {
            let mut results = outputs.map(|dims| vec![0.0; dims.iter().product()]);
            slices::read_all(inputs, |inputs| {
                let place = |row: usize, len: usize| row * (len / rows)..(row + 1) * (len / rows);
                for row in 0..rows {
                    let targets = results.each_mut().map(|all| {
                        let place = place(row, all.len());
                        &mut all[place]
                    });
                    formula(inputs.map(|all| &all[place(row, all.len())]), targets);
                }
            })?;
            results
                .into_iter()
                .zip(outputs)
                .map(|(values, dims)| slices::tensor(values, dims))
                .collect::<Result<_>>()?
        }
    };
    Ok(std::array::from_fn(|index| results[index].clone()))
}
