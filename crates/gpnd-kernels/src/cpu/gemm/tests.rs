//! Every narrow instruction of this processor, and the emulations, against the defining sum.

use super::emulated::{EmulatedBf16, EmulatedInt16};
use super::narrow::Operand;
use super::{Instruction, Left, Output, Panels, Right};
use crate::Precision;
use crate::cpu::pool::Pool;
use crate::cpu::simd::Isa;
use crate::testing::noise;
use candle_core::{DType, Device, Tensor};

/// With odd depths, several blocks of depth and of rows, and every width of tile.
const SIZES: [[usize; 3]; 5] = [
    [1, 1, 1],
    [8, 33, 7],
    [13, 64, 127],
    [3, 1101, 19],
    [200, 35, 3],
];

fn instructions(precision: Precision) -> impl Iterator<Item = Instruction> {
    Isa::available().flat_map(move |isa| Instruction::narrow(isa, precision))
}

/// `right` has a row for each column of the product.
fn product(instruction: Instruction, depth: usize, left: &[f32], right: &[f32]) -> Vec<f32> {
    let (rows, columns) = (left.len() / depth, right.len() / depth);
    let panels = Panels::from_columns(
        instruction,
        [depth, columns],
        (right, depth),
        &Pool::default(),
    );
    let mut result = vec![f32::NAN; rows * columns];
    panels.multiply(
        0,
        rows,
        (left, depth),
        Output::replacing(&mut result, columns),
    );
    result
}

fn each_pair<T>(depth: usize, left: &[f32], right: &[f32], of: fn(&[f32], &[f32]) -> T) -> Vec<T> {
    let rows = left.chunks(depth);
    Vec::from_iter(rows.flat_map(|a| right.chunks(depth).map(move |b| of(a, b))))
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    (a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b))).sum()
}

fn lengths(a: &[f32], b: &[f32]) -> f64 {
    (dot(a, a) * dot(b, b)).sqrt()
}

/// `tolerance` is relative to the product of the two lengths.
#[track_caller]
fn assert_near(found: &[f32], depth: usize, [left, right]: [&[f32]; 2], tolerance: f64) {
    let expected = each_pair(depth, left, right, |a, b| (dot(a, b), lengths(a, b)));
    for (&found, (exact, lengths)) in found.iter().zip(expected) {
        let error = (f64::from(found) - exact).abs();
        assert!(error <= tolerance * lengths, "{found}, not {exact}");
    }
}

fn rounded_by_candle(values: &[f32]) -> Vec<f32> {
    let tensor = Tensor::new(values, &Device::Cpu).unwrap();
    let rounded = tensor.to_dtype(DType::BF16).unwrap().to_dtype(DType::F32);
    rounded.unwrap().to_vec1().unwrap()
}

#[test]
fn bf16_sums_the_products_of_rounded_operands() {
    for [rows, depth, columns] in SIZES {
        let (mut left, right) = (noise(rows * depth, 1), noise(columns * depth, 2));
        // Halfway between two numbers.
        left[0] = 1.0 + 1.0 / 256.0;
        let rounded = [&left, &right].map(|values| rounded_by_candle(values));
        for instruction in instructions(Precision::Bf16) {
            let found = product(instruction, depth, &left, &right);
            assert_near(&found, depth, [&rounded[0], &rounded[1]], 1e-6);
        }
    }
}

#[test]
fn emulated_bf16_is_the_scalar_sum_to_the_last_bit() {
    let (left, right) = (noise(7 * 70, 1), noise(21 * 70, 2));
    let rounded = [&left, &right].map(|values| rounded_by_candle(values));
    let expected = each_pair(70, &rounded[0], &rounded[1], |a, b| {
        (0..35).fold(0.0, |sum, k| sum + a[35 + k] * b[35 + k] + a[k] * b[k])
    });
    let found = product(Instruction::EmulatedBf16(EmulatedBf16), 70, &left, &right);
    assert_eq!(found, expected);
}

#[test]
fn int16_errs_by_a_few_units_at_any_scale() {
    for instruction in instructions(Precision::Int16) {
        for [rows, depth, columns] in SIZES {
            let scaled = |len, seed| {
                let values = noise(len * depth, seed).into_iter().enumerate();
                Vec::from_iter(values.map(|(at, it)| it * [1.0, 1e-9, 1e9][at / depth % 3]))
            };
            let (left, right) = (scaled(rows, 1), scaled(columns, 2));
            // Six deviations of two uniform errors, each within half of 1 / 32,767.
            let tolerance = 6.0 * (2.0f64 / 12.0).sqrt() / 32_767.0;
            let found = product(instruction, depth, &left, &right);
            assert_near(&found, depth, [&left, &right], tolerance);
        }
    }
}

#[test]
fn int16_instructions_equal_their_emulation_to_the_last_bit() {
    let emulated = Instruction::EmulatedInt16(EmulatedInt16);
    for size @ [rows, depth, columns] in SIZES {
        let stored = emulated.stored_depth(depth);
        let (mut left, mut right) = (vec![0.0; rows * stored], vec![0.0; stored * columns]);
        emulated.narrow_rows(
            Operand::Left,
            (&noise(rows * depth, 1), depth),
            depth,
            &mut left,
        );
        let source = noise(depth * columns, 2);
        emulated.narrow_columns([depth, columns], (&source, columns), (&mut right, columns));
        let multiply = |instruction: Instruction| {
            let left = Left {
                values: &left,
                row_stride: stored,
                depth_stride: 1,
            };
            let right = Right {
                values: &right,
                depth_stride: columns,
                panel_stride: instruction.isa().panel_width(),
            };
            let mut sums = vec![1.0; rows * columns];
            instruction.multiply(size, left, right, Output::adding_to(&mut sums, columns));
            sums
        };
        for instruction in instructions(Precision::Int16) {
            assert_eq!(multiply(instruction), multiply(emulated), "{instruction:?}");
        }
    }
}

/// Rotated or not, in several passes of 16-bit depth, and with every width of tile.
const BYTE_SIZES: [[usize; 3]; 5] = [
    [1, 4, 1],
    [8, 64, 7],
    [13, 384, 127],
    [3, 2176, 19],
    [200, 128, 3],
];

/// The matrix is Sylvester's, from its definition, and the sums are in `f64`.
fn rounded_to_bytes(values: &[f32]) -> Vec<f32> {
    let rotate = |at: usize| -> f64 {
        let sign = |k: usize| {
            if (k & (at % 128)).count_ones().is_multiple_of(2) {
                1.0
            } else {
                -1.0
            }
        };
        let block = values[at / 128 * 128..][..128].iter().enumerate();
        block.map(|(k, &it)| sign(k) * f64::from(it)).sum::<f64>() / 128f64.sqrt()
    };
    let rotated = Vec::from_iter((0..values.len()).map(|at| match values.len() % 128 {
        0 => rotate(at),
        _ => f64::from(values[at]),
    }));
    let unit = rotated.iter().fold(0.0, |most, it| it.abs().max(most)) / 127.0;
    Vec::from_iter(rotated.iter().map(|it| ((it / unit).round() * unit) as f32))
}

#[test]
fn int8_sums_the_products_of_rotated_and_rounded_operands_at_any_scale() {
    for [rows, depth, columns] in BYTE_SIZES {
        let [left, right] = [(rows, 1), (columns, 2)].map(|(len, seed)| {
            let values = noise(len * depth, seed).into_iter().enumerate();
            Vec::from_iter(values.map(|(at, it)| it * [1.0, 1e-9, 1e9][at / depth % 3]))
        });
        let rounded =
            [&left, &right].map(|all| Vec::from_iter(all.chunks(depth).flat_map(rounded_to_bytes)));
        for instruction in instructions(Precision::Int8) {
            let found = product(instruction, depth, &left, &right);
            // A value that is all but halfway may round the other way, by one unit.
            let one_unit = 4.0 * 4.0 / 127.0 / depth.max(384) as f64;
            assert_near(&found, depth, [&rounded[0], &rounded[1]], one_unit);
        }
    }
}

#[test]
fn int8_keeps_small_channels_beside_a_huge_one() {
    let (mut left, mut right) = (noise(20 * 128, 1), noise(40 * 128, 2));
    // Unrotated, all else in a left row would round to zero, and so would the product.
    left.iter_mut().step_by(128).for_each(|it| *it = 255.0);
    right.iter_mut().step_by(128).for_each(|it| *it = 0.0);
    let expected = each_pair(128, &left, &right, dot);
    for instruction in instructions(Precision::Int8) {
        let found = product(instruction, 128, &left, &right);
        let error: f64 = found
            .iter()
            .zip(&expected)
            .map(|(&a, b)| (f64::from(a) - b).powi(2))
            .sum();
        let size: f64 = expected.iter().map(|it| it * it).sum();
        assert!(error < 0.1 * size, "{instruction:?}: {error} of {size}");
    }
}

#[test]
fn the_largest_sums_do_not_overflow_and_nan_stays_in_its_row() {
    let one_hot = |value: f32| Vec::from_iter((0..900).map(|k| if k == 5 { value } else { 0.0 }));
    let rows = [vec![3.0; 900], vec![-3.0; 900], one_hot(7.0), one_hot(-7.0)].concat();
    let left = [one_hot(f32::NAN), vec![0.0; 900], rows.clone()].concat();
    for instruction in [Precision::Bf16, Precision::Int16, Precision::Int8]
        .into_iter()
        .flat_map(instructions)
    {
        let found = product(instruction, 900, &left, &rows);
        assert!(found[..4].iter().all(|it| it.is_nan()), "{instruction:?}");
        assert_near(&found[4..], 900, [&left[900..], &rows], 1e-3);
        assert_eq!(found[8..], product(instruction, 900, &rows, &rows));
    }
}
