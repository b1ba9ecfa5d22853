//! The single-threaded matrix product under every layer.
//!
//! General libraries pack both operands on every call. Here the right one is packed once and the
//! left one is read where it lies, which is what makes many small products fast.
//!
//! Each result sums its terms in one fixed order, so a row never depends on its neighbours.

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod arm;
pub(crate) mod bytes;
#[cfg(test)]
mod emulated;
mod instruction;
mod narrow;
mod panels;
#[cfg(test)]
mod tests;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use instruction::Instruction;
pub(crate) use panels::{Panel, Panels};

use instruction::{MultiplyAdd, with_instruction};
use tile::Block;

/// Element `(row, k)` is at `row * row_stride + k * depth_stride`.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub depth_stride: usize,
}

/// Element `(k, column)` is at `column / w * panel_stride + k * depth_stride + column % w`, where
/// `w` is the instruction set's panel width. A row-major matrix has `panel_stride == w`.
#[derive(Clone, Copy)]
pub(crate) struct Right<'a> {
    pub values: &'a [f32],
    pub depth_stride: usize,
    pub panel_stride: usize,
}

/// A row-major result.
pub(crate) struct Output<'a> {
    pub values: &'a mut [f32],
    pub row_stride: usize,
    pub addend: Addend<'a>,
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Addend<'a> {
    Nothing,
    /// The values that its output has.
    Output,
    /// This row, in each of its own.
    Row(&'a [f32]),
}

impl<'a> Output<'a> {
    pub(crate) fn replacing(values: &'a mut [f32], row_stride: usize) -> Self {
        Self {
            values,
            row_stride,
            addend: Addend::Nothing,
        }
    }

    pub(crate) fn adding_to(values: &'a mut [f32], row_stride: usize) -> Self {
        Self {
            values,
            row_stride,
            addend: Addend::Output,
        }
    }
}

impl Instruction {
    /// `output = left * right + addend`, for `[rows, depth, columns]`, none of them zero. For a narrow
    /// instruction, both operands must have been [narrowed](narrow).
    pub(crate) fn multiply(self, size: [usize; 3], left: Left, right: Right, output: Output) {
        let [rows, depth, columns] = size;
        assert!(rows > 0 && depth > 0 && columns > 0);
        let (width, last) = (self.isa().panel_width(), self.stored_depth(depth) - 1);
        assert!((rows - 1) * left.row_stride + last * left.depth_stride < left.values.len());
        let last_column = (columns - 1) / width * right.panel_stride + (columns - 1) % width;
        assert!(columns <= width || right.panel_stride >= width);
        assert!(last_column + last * right.depth_stride < right.values.len());
        assert!((rows - 1) * output.row_stride + columns <= output.values.len());

        let target = output.values.as_mut_ptr();
        let addend = match output.addend {
            Addend::Nothing => None,
            Addend::Output => Some((target.cast_const(), output.row_stride)),
            Addend::Row(row) => Some((row[..columns].as_ptr(), 0)),
        };

        let whole = Block {
            left: left.values.as_ptr(),
            left_row: left.row_stride,
            left_depth: left.depth_stride,
            right: right.values.as_ptr(),
            right_depth: right.depth_stride,
            output: target,
            output_row: output.row_stride,
            addend,
            upcoming: right.values.as_ptr(),
            rows,
            depth: self.steps(depth),
            units: self.steps(depth),
            columns,
        };
        // SAFETY: the assertions put the last element of each operand inside its slice, and the
        // strides are unsigned, so every other element is inside too.
        with_instruction!(self, it => unsafe { tile::panels(it, whole, right.panel_stride) })
    }
}
