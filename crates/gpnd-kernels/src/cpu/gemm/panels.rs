//! Right operands, packed once.

use super::narrow::Operand;
use super::{Instruction, Left, Output, Right};
use crate::Precision;
use crate::cpu::part_len;
use crate::cpu::pool::{Buffer, Pool};
use crate::cpu::transpose::transpose_band;
use rayon::prelude::*;
use std::cell::RefCell;
use std::fmt;

/// Rows of a left operand that are narrowed at a time, which bounds that memory.
const ROW_BLOCK: usize = 192;

thread_local!(static NARROWED: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });

/// Matrices of one size, as `[matrix][panel][depth][column]`: the order in which products read them.
pub(crate) struct Panels {
    instruction: Instruction,
    pub depth: usize,
    columns: usize,
    /// The columns in a panel.
    width: usize,
    values: Buffer,
}

/// A few columns of one matrix, to be filled row by row.
pub(crate) struct Panel<'a> {
    pub matrix: usize,
    pub first_column: usize,
    /// In a matrix's last panel, this can reach past its columns.
    pub width: usize,
    pub values: &'a mut [f32],
}

impl Panel<'_> {
    /// From so many `columns`, which start `stride` apart in `values`. `scratch` has room for the panel.
    fn fill_from_columns(
        self,
        instruction: Instruction,
        [depth, columns]: [usize; 2],
        (values, stride): (&[f32], usize),
        scratch: &mut [f32],
    ) {
        let stored = instruction.stored_depth(depth);
        let words = &mut scratch[..columns * stored];
        if instruction.is_narrow() {
            instruction.narrow_rows(Operand::Right, (values, stride), depth, words);
        } else {
            for (words, column) in words.chunks_exact_mut(depth).zip(values.chunks(stride)) {
                words.copy_from_slice(&column[..depth]);
            }
        }
        transpose_band(scratch, self.width, stored, self.values);
    }
}

impl Panels {
    /// Has `fill` write each panel of so many `matrices`, on all threads.
    pub(crate) fn new(
        instruction: Instruction,
        size @ [_, depth, _]: [usize; 3],
        pool: &Pool,
        fill: impl Fn(Panel) + Sync,
    ) -> Self {
        Self::packed(instruction, size, pool, |panel, scratch| {
            if !instruction.is_narrow() {
                return fill(panel);
            }
            let width = panel.width;
            let values = &mut **scratch.get_or_insert_with(|| pool.take(depth * width));
            fill(Panel { values, ..panel });
            if instruction.precision() != Precision::Int8 {
                return instruction.narrow_columns(
                    [depth, width],
                    (values, width),
                    (panel.values, width),
                );
            }
            let mut columns = pool.take(values.len());
            transpose_band(values, depth, width, &mut columns);
            panel.fill_from_columns(instruction, [depth, width], (&columns, depth), values);
        })
    }

    /// Likewise, but `pack` writes the words that products read. It can keep memory from one panel to the next.
    fn packed(
        instruction: Instruction,
        [matrices, depth, columns]: [usize; 3],
        pool: &Pool,
        pack: impl Fn(Panel, &mut Option<Buffer>) + Sync,
    ) -> Self {
        let width = instruction.isa().panel_width().min(columns);
        let (panels, len) = (
            columns.div_ceil(width),
            instruction.stored_depth(depth) * width,
        );
        let mut values = pool.take(matrices * panels * len);
        let per_task = part_len(values.len(), len) / len;
        let all = values.par_chunks_mut(len).enumerate();
        all.with_min_len(per_task / 2).for_each_init(
            || None,
            |scratch, (index, values)| {
                let panel = Panel {
                    matrix: index / panels,
                    first_column: index % panels * width,
                    width,
                    values,
                };
                pack(panel, scratch);
            },
        );
        Self {
            instruction,
            depth,
            columns,
            width,
            values,
        }
    }

    /// One matrix, whose rows start `stride` apart in `values`.
    pub(crate) fn from_rows(
        instruction: Instruction,
        [depth, columns]: [usize; 2],
        (values, stride): (&[f32], usize),
        pool: &Pool,
    ) -> Self {
        Self::new(instruction, [1, depth, columns], pool, |panel| {
            if stride == panel.width {
                return panel.values.copy_from_slice(&values[..depth * stride]);
            }
            let len = panel.width.min(columns - panel.first_column);
            let rows = values[panel.first_column..].chunks(stride);
            for (packed, row) in panel.values.chunks_exact_mut(panel.width).zip(rows) {
                packed[..len].copy_from_slice(&row[..len]);
            }
        })
    }

    /// One matrix, whose columns start `stride` apart in `values`.
    pub(crate) fn from_columns(
        instruction: Instruction,
        [depth, columns]: [usize; 2],
        (values, stride): (&[f32], usize),
        pool: &Pool,
    ) -> Self {
        let stored = instruction.stored_depth(depth);
        Self::packed(instruction, [1, depth, columns], pool, |panel, scratch| {
            let (values, len) = (
                &values[panel.first_column * stride..],
                panel.width.min(columns - panel.first_column),
            );
            let words = scratch.get_or_insert_with(|| pool.take(panel.width * stored));
            panel.fill_from_columns(instruction, [depth, len], (values, stride), words);
        })
    }

    pub(crate) fn precision(&self) -> Precision {
        self.instruction.precision()
    }

    /// `output = left * self[matrix] + addend`, for `rows` rows of `left` that start `row_stride` apart.
    /// It runs on the calling thread.
    pub(crate) fn multiply(
        &self,
        matrix: usize,
        rows: usize,
        (left, row_stride): (&[f32], usize),
        output: Output,
    ) {
        let Self {
            instruction,
            depth,
            columns,
            width,
            ..
        } = *self;
        let stored = instruction.stored_depth(depth);
        let right = Right {
            values: &self.values[matrix * columns.next_multiple_of(width) * stored..],
            depth_stride: width,
            panel_stride: stored * width,
        };
        let multiply = |rows, values: &[f32], row_stride, output| {
            let left = Left {
                values,
                row_stride,
                depth_stride: 1,
            };
            instruction.multiply([rows, depth, columns], left, right, output);
        };
        if !instruction.is_narrow() {
            return multiply(rows, left, row_stride, output);
        }
        NARROWED.with_borrow_mut(|narrowed| {
            narrowed.resize(narrowed.len().max(rows.min(ROW_BLOCK) * stored), 0.0);
            let blocks = output.values.chunks_mut(ROW_BLOCK * output.row_stride);
            for (first, values) in (0..rows).step_by(ROW_BLOCK).zip(blocks) {
                let count = ROW_BLOCK.min(rows - first);
                let narrowed = &mut narrowed[..count * stored];
                let rows = (&left[first * row_stride..], row_stride);
                instruction.narrow_rows(Operand::Left, rows, depth, narrowed);
                multiply(count, narrowed, stored, Output { values, ..output });
            }
        })
    }
}

impl fmt::Debug for Panels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { depth, columns, .. } = self;
        write!(f, "Panels({depth} x {columns}, {:?})", self.instruction)
    }
}
