//! The weights' gradient, as products of the two lowered sides.

use super::sweep::Strides;
use super::{Algorithm, Conv, winograd};
use crate::cpu::gemm::{Instruction, Left, Output, Right};
use crate::cpu::pool::{Buffer, Pool};
use crate::cpu::simd::with_simd;
use std::ops::Range;

/// Rows of the packed weights' gradient that are computed and raised together.
const GRADIENT_ROWS: usize = 32;

type Lowered<'a> = (&'a [f32], Strides);

impl Conv {
    /// `gradient += fine^T * coarse`, raised to the layout of the weights. Each side has `depth` rows.
    pub(super) fn add_weight_gradient(
        &self,
        [fine, coarse]: [Lowered; 2],
        depth: usize,
        gradient: &mut [f32],
        pool: &Pool,
    ) {
        let lowering = self.lowering();
        let size = [depth, lowering.fine.min(lowering.coarse)];
        let instruction = Instruction::new(self.isa, self.precision, size);
        if !instruction.is_narrow() {
            return self.add_products(instruction, [fine, coarse], depth, gradient, pool);
        }
        let narrowed = |(values, from): Lowered, columns: usize| -> (Buffer, Strides) {
            let to = Strides::padded(instruction.stored_depth(depth), columns);
            let mut narrowed = pool.take(lowering.matrices * to.matrix);
            for (matrix, target) in narrowed.chunks_mut(to.matrix).enumerate() {
                let source = (&values[matrix * from.matrix..], from.row);
                instruction.narrow_columns([depth, columns], source, (target, to.row));
            }
            (narrowed, to)
        };
        let sides = [
            narrowed(fine, lowering.fine),
            narrowed(coarse, lowering.coarse),
        ];
        let sides = sides
            .each_ref()
            .map(|(values, strides)| (&**values, *strides));
        self.add_products(instruction, sides, depth, gradient, pool);
    }

    fn add_products(
        &self,
        instruction: Instruction,
        [(fine, fine_strides), (coarse, coarse_strides)]: [Lowered; 2],
        depth: usize,
        gradient: &mut [f32],
        pool: &Pool,
    ) {
        let product = |matrix: usize, [rows, columns]: &[Range<usize>; 2], output: Output| {
            let left = Left {
                values: &fine[matrix * fine_strides.matrix + rows.start..],
                row_stride: 1,
                depth_stride: fine_strides.row,
            };
            let right = Right {
                values: &coarse[matrix * coarse_strides.matrix + columns.start..],
                depth_stride: coarse_strides.row,
                panel_stride: self.isa.panel_width(),
            };
            instruction.multiply([rows.len(), depth, columns.len()], left, right, output);
        };
        let (geometry, lowering) = (&self.geometry, self.lowering());
        if self.algorithm == Algorithm::Patches {
            let output = Output::adding_to(gradient, lowering.coarse);
            return product(0, &[0..lowering.fine, 0..lowering.coarse], output);
        }

        let block_width = lowering.coarse.min(64);
        let strides = Strides::padded(GRADIENT_ROWS, block_width);
        let mut block = pool.take(lowering.matrices * strides.matrix);
        for left in (0..lowering.coarse).step_by(block_width) {
            for top in (0..lowering.fine).step_by(GRADIENT_ROWS) {
                let area = [
                    top..lowering.fine.min(top + GRADIENT_ROWS),
                    left..lowering.coarse.min(left + block_width),
                ];
                for (matrix, values) in block.chunks_mut(strides.matrix).enumerate() {
                    product(matrix, &area, Output::replacing(values, strides.row));
                }
                with_simd!(self.isa, simd => match self.algorithm {
                    Algorithm::Tiles2 => winograd::raise_filter::<_, 2>(simd, geometry, &block, strides, area, gradient),
                    _ => winograd::raise_filter::<_, 4>(simd, geometry, &block, strides, area, gradient),
                });
            }
        }
    }
}
