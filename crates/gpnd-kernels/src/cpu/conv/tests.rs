//! Every algorithm on every instruction set of this processor, against the defining sum.

use super::Conv;
use crate::Precision;
use crate::cpu::pool::Pool;
use crate::cpu::simd::Isa;
use crate::geometry::{Direction, Geometry, Grid, Window};
use crate::testing::{assert_close, config, noise};
use proptest::prelude::*;

/// Calls `term(fine index, weight index, coarse index)` for each product of the convolution.
fn for_each_term(geometry: &Geometry, images: usize, mut term: impl FnMut(usize, usize, usize)) {
    let Geometry {
        fine,
        coarse,
        window,
    } = *geometry;
    for position in 0..images * coarse.pixels() {
        let (image, y, x) = (
            position / coarse.pixels(),
            position / coarse.width % coarse.height,
            position % coarse.width,
        );
        for tap in 0..window.kernel[0] * window.kernel[1] {
            let under = |at: usize, tap: usize| {
                (at * window.stride + tap * window.dilation).wrapping_sub(window.padding)
            };
            let (y, x) = (
                under(y, tap / window.kernel[1]),
                under(x, tap % window.kernel[1]),
            );
            if y >= fine.height || x >= fine.width {
                continue;
            }
            let pixel = (image * fine.height + y) * fine.width + x;
            for a in 0..fine.channels {
                for b in 0..coarse.channels {
                    let weight = (tap * fine.channels + a) * coarse.channels + b;
                    term(
                        pixel * fine.channels + a,
                        weight,
                        position * coarse.channels + b,
                    );
                }
            }
        }
    }
}

fn check(geometry: Geometry, images: usize) {
    check_in(&[Precision::F32], geometry, images);
}

fn check_in(precisions: &[Precision], geometry: Geometry, images: usize) {
    let fine = noise(images * geometry.fine.size(), 1);
    let coarse = noise(images * geometry.coarse.size(), 2);
    let weights = noise(geometry.weight_len(), 3);
    let [mut up, mut down, mut learned] =
        [&fine, &coarse, &weights].map(|like| vec![0.0; like.len()]);
    for_each_term(&geometry, images, |f, w, c| {
        down[c] += f64::from(fine[f] * weights[w]);
        up[f] += f64::from(coarse[c] * weights[w]);
        learned[w] += f64::from(fine[f] * coarse[c]);
    });

    // Stale contents of reused buffers must never reach a result.
    let pool = Pool::default();
    drop([1 << 10, 1 << 14, 1 << 18].map(|len| [(); 3].map(|()| pool.copy(&vec![f32::NAN; len]))));
    let sides = [
        (Direction::Down, &fine, &coarse, &down, &up),
        (Direction::Up, &coarse, &fine, &up, &down),
    ];
    for isa in Isa::available() {
        for conv in precisions
            .iter()
            .flat_map(|&it| Conv::usable(geometry, isa, it))
        {
            let tolerance = match conv.precision {
                Precision::F32 => 2e-5,
                Precision::Bf16 => 2e-2,
                Precision::Int16 => 4e-3,
                Precision::Int8 => 8e-2,
            };
            for (direction, source, upstream, sent, returned) in sides {
                let context = format!("{conv:?} {direction:?}");
                let negate =
                    |values: &mut [f32]| values.iter_mut().for_each(|value| *value = -*value);
                let mut result = conv.forward(direction, &weights, source, &negate, &pool);
                negate(&mut result);
                assert_close(&result, sent, tolerance, &context);

                if conv.precision == Precision::Int8 {
                    // Training never takes it.
                    continue;
                }
                let mut gradient = vec![0.0; weights.len()];
                let result = conv.backward(
                    direction,
                    upstream,
                    Some(&weights),
                    Some((source, &mut gradient)),
                    &pool,
                );
                assert_close(&result.unwrap(), returned, tolerance, &context);
                assert_close(&gradient, &learned, tolerance, &context);
            }
        }
    }
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn any_window_matches_the_defining_sum(
        (height, width, images) in (1..14usize, 1..14usize, 1..4usize),
        (fine, coarse) in (prop_oneof![1..4usize, 1..20usize], 1..90usize),
        (rows, columns) in (1..6usize, prop_oneof![Just(4usize), 1..6usize]),
        (stride, padding, dilation) in (1..4usize, 0..4usize, 1..3usize),
    ) {
        let geometry = Window { kernel: [rows, columns], stride, padding, dilation }.over(Grid { height, width, channels: fine }, coarse);
        prop_assume!(geometry.is_some());
        check(geometry.unwrap(), images);
    }

    #[test]
    fn first_layers_match_the_defining_sum(
        (height, width, images) in (2..21usize, 2..21usize, 1..6usize),
        (fine, coarse) in (prop::sample::select(vec![1, 3]), 1..40usize),
    ) {
        check(Window::HALVING.over(Grid { height, width, channels: fine }, coarse).unwrap(), images);
    }

    #[test]
    fn tiles_match_the_defining_sum(
        (height, width, images) in (2..21usize, 2..21usize, 1..6usize),
        [fine, coarse] in [prop::sample::select(vec![8, 16, 24, 48]), prop::sample::select(vec![4, 16, 32, 80])],
    ) {
        check(Window::HALVING.over(Grid { height, width, channels: fine }, coarse).unwrap(), images);
    }
}

#[test]
fn rounded_products_match() {
    for (side, fine, coarse, images) in [(8, 16, 32, 35), (5, 9, 35, 7), (4, 32, 128, 3)] {
        let grid = Grid {
            height: side,
            width: side + 1,
            channels: fine,
        };
        let geometry = Window::HALVING.over(grid, coarse).unwrap();
        check_in(
            &[Precision::Bf16, Precision::Int16, Precision::Int8],
            geometry,
            images,
        );
    }
}

#[test]
fn products_deeper_than_one_block_and_sweeps_of_many_steps_match() {
    check(
        Window::HALVING
            .over(
                Grid {
                    height: 5,
                    width: 4,
                    channels: 144,
                },
                16,
            )
            .unwrap(),
        70,
    );
    check(
        Window::HALVING
            .over(
                Grid {
                    height: 70,
                    width: 66,
                    channels: 1,
                },
                16,
            )
            .unwrap(),
        3,
    );
    let grid = Grid {
        height: 3,
        width: 5,
        channels: 40,
    };
    check(Window::covering(grid).over(grid, 7).unwrap(), 9);
}
