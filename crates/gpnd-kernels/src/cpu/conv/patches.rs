//! Lowering and raising the fine grid by patches (im2col and col2im).

use crate::geometry::{Geometry, Grid, Window};
use std::ops::Range;

/// Copies the patches of `rows` into consecutive rows of `lowered`.
#[inline(always)]
pub(super) fn lower(geometry: &Geometry, images: &[f32], rows: Range<usize>, lowered: &mut [f32]) {
    assert_in_bounds(geometry, &rows, images, lowered);
    lowered[..rows.len() * geometry.patch_len()].fill(0.0);
    for_each_run(
        geometry,
        rows,
        #[inline(always)]
        |image_at, patch_at, len| {
            // SAFETY: a run lies within one of these rows' images and one of their patches.
            let (patch, image) = unsafe {
                (
                    lowered.get_unchecked_mut(patch_at..patch_at + len),
                    images.get_unchecked(image_at..image_at + len),
                )
            };
            patch.copy_from_slice(image);
        },
    );
}

/// Sums the patches of `rows` into `images`, whose earlier rows must have been raised already.
#[inline(always)]
pub(super) fn raise(geometry: &Geometry, lowered: &[f32], rows: Range<usize>, images: &mut [f32]) {
    assert_in_bounds(geometry, &rows, images, lowered);
    let start_of_next = |row: usize| row.div_ceil(geometry.coarse.pixels()) * geometry.fine.size();
    images[start_of_next(rows.start)..start_of_next(rows.end)].fill(0.0);
    for_each_run(
        geometry,
        rows,
        #[inline(always)]
        |image_at, patch_at, len| {
            // SAFETY: a run lies within one of these rows' images and one of their patches.
            let (image, patch) = unsafe {
                (
                    images.get_unchecked_mut(image_at..image_at + len),
                    lowered.get_unchecked(patch_at..patch_at + len),
                )
            };
            add(image, patch);
        },
    );
}

/// Checking each run instead would cost more than copying it.
fn assert_in_bounds(geometry: &Geometry, rows: &Range<usize>, images: &[f32], lowered: &[f32]) {
    assert!(
        rows.start.is_multiple_of(geometry.coarse.width)
            && rows.end.is_multiple_of(geometry.coarse.width)
    );
    assert!(rows.end.div_ceil(geometry.coarse.pixels()) * geometry.fine.size() <= images.len());
    assert!(rows.len() * geometry.patch_len() <= lowered.len());
}

#[inline(always)]
fn add(sums: &mut [f32], values: &[f32]) {
    let (sum_blocks, sum_rest) = sums.as_chunks_mut::<4>();
    let (value_blocks, value_rest) = values.as_chunks::<4>();
    for (sums, &values) in sum_blocks.iter_mut().zip(value_blocks) {
        let before = *sums;
        *sums = std::array::from_fn(|i| before[i] + values[i]);
    }
    for (sum, value) in sum_rest.iter_mut().zip(value_rest) {
        *sum += value;
    }
}

/// Calls `visit(image offset, patch offset, length)` for each stretch that a patch and an image
/// have in common. Stretches that overlap come in an order that does not depend on `rows`, as long
/// as `rows` is whole lines of the coarse grid.
#[inline(always)]
fn for_each_run(geometry: &Geometry, rows: Range<usize>, visit: impl FnMut(usize, usize, usize)) {
    // The first and last layers have tiny runs, which are fast only at a length known in advance.
    let with = |channels: usize| Geometry {
        fine: Grid {
            channels,
            ..geometry.fine
        },
        window: Window::HALVING,
        ..*geometry
    };
    match (geometry.window, geometry.fine.channels) {
        (Window::HALVING, 1) => runs(with(1), rows, visit),
        (Window::HALVING, 3) => runs(with(3), rows, visit),
        (Window::HALVING, 8) => runs(with(8), rows, visit),
        _ => runs(*geometry, rows, visit),
    }
}

#[inline(always)]
fn runs(geometry: Geometry, rows: Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
    let Geometry {
        fine,
        coarse,
        window,
    } = geometry;
    let channels = fine.channels;
    let Window {
        kernel: [kernel_rows, taps],
        stride,
        padding,
        dilation,
    } = window;
    let (run, patch_len) = (taps * channels, geometry.patch_len());
    // The coarse columns whose kernel rows are each one stretch of the image.
    let first_whole = padding.div_ceil(stride).min(coarse.width);
    let end_whole = match (fine.width + padding).checked_sub(taps) {
        Some(room) if dilation == 1 => (room / stride + 1).clamp(first_whole, coarse.width),
        _ => first_whole,
    };

    for (index, line) in (rows.start / coarse.width..rows.end / coarse.width).enumerate() {
        let (image, y) = (line / coarse.height, line % coarse.height);
        for kernel_row in 0..kernel_rows {
            let fine_y = (y * stride + kernel_row * dilation).wrapping_sub(padding);
            if fine_y >= fine.height {
                continue;
            }
            let image_at = (image * fine.height + fine_y) * fine.width * channels;
            let patch_at = index * coarse.width * patch_len + kernel_row * run;
            // Neighbouring runs overlap, and a load that straddles a recent store stalls.
            for parity in 0..2 {
                let mut x = first_whole + parity;
                while x < end_whole {
                    let left = x * stride - padding;
                    visit(image_at + left * channels, patch_at + x * patch_len, run);
                    x += 2;
                }
            }
            let mut tap_by_tap = |x: usize| {
                for tap in 0..taps {
                    let fine_x = (x * stride + tap * dilation).wrapping_sub(padding);
                    if fine_x < fine.width {
                        let patch_at = patch_at + x * patch_len + tap * channels;
                        visit(image_at + fine_x * channels, patch_at, channels);
                    }
                }
            };
            for x in 0..first_whole {
                tap_by_tap(x);
            }
            for x in end_whole..coarse.width {
                tap_by_tap(x);
            }
        }
    }
}
