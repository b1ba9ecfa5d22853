//! Winograd's minimal filtering F(M, 2), for tiles of `M` = 2 or 4 outputs a side.
//!
//! Along one axis, `y = A^T [(G g) * (B^T d)]` gives `M` outputs of a two-tap filter `g` from
//! `M + 1` products. F(4, 2) interpolates at 0, 1, -1, 2 and infinity. See Lavin and Gray,
//! "Fast Algorithms for Convolutional Neural Networks".

use crate::cpu::simd::Simd;

/// Up to 5 x 5 vectors. Smaller tiles use the top left corner, and the rest is optimised away.
pub(super) type Tile<S> = [[<S as Simd>::Vector; 5]; 5];

#[derive(Clone, Copy)]
pub(super) enum Transform {
    /// `B^T`.
    LowerFine,
    /// `B`.
    RaiseFine,
    /// `A`.
    LowerCoarse,
    /// `A^T`.
    RaiseCoarse,
    /// `G^T`.
    RaiseFilter,
}

/// The rows of `G`.
pub(super) const fn filter_rows(tile: usize) -> &'static [[f32; 2]] {
    const SIXTH: f32 = 1.0 / 6.0;
    match tile {
        2 => &[[1.0, 0.0], [1.0, 1.0], [0.0, 1.0]],
        _ => &[
            [0.5, 0.0],
            [-0.5, -0.5],
            [-SIXTH, SIXTH],
            [SIXTH, 2.0 * SIXTH],
            [0.0, 1.0],
        ],
    }
}

/// Repeats `$body` for `$index` from 0 to 4 while below `$count`. A tile stays in registers only
/// if every index is a constant, and the compiler does not unroll bodies this large by itself.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:expr) => {
        unrolled!(@each $index, $count, $body, 0 1 2 3 4)
    };
    (@each $index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        $({
            let $index: usize = $value;
            if $index < $count {
                $body
            }
        })*
    }};
}
pub(super) use unrolled;

impl Transform {
    /// Applies the transform along both axes.
    #[inline(always)]
    pub(super) fn apply<S: Simd, const M: usize>(self, simd: S, mut tile: Tile<S>) -> Tile<S> {
        unrolled!(i < M + 1, tile[i] = self.along::<S, M>(simd, tile[i]));
        unrolled!(j < M + 1, {
            let column = [tile[0][j], tile[1][j], tile[2][j], tile[3][j], tile[4][j]];
            let column = self.along::<S, M>(simd, column);
            unrolled!(i < M + 1, tile[i][j] = column[i]);
        });
        tile
    }

    #[inline(always)]
    fn along<S: Simd, const M: usize>(self, s: S, line: [S::Vector; 5]) -> [S::Vector; 5] {
        let [a, b, c, d, e] = line;
        let zero = s.splat(0.0);
        match (M, self) {
            (2, Self::LowerFine) => [s.sub(a, b), b, s.sub(c, b), zero, zero],
            (2, Self::RaiseFine) => [a, s.sub(b, s.add(a, c)), c, zero, zero],
            (2, Self::LowerCoarse) => [a, s.add(a, b), b, zero, zero],
            (2, Self::RaiseCoarse | Self::RaiseFilter) => {
                [s.add(a, b), s.add(b, c), zero, zero, zero]
            }
            (_, Self::LowerFine) => {
                let (odd, last) = (s.sub(d, b), s.sub(d, c));
                [
                    plus(s, odd, 2.0, s.sub(a, c)),
                    plus(s, last, -2.0, b),
                    plus(s, last, 2.0, s.sub(b, c)),
                    odd,
                    plus(s, s.sub(e, c), -2.0, odd),
                ]
            }
            (_, Self::RaiseFine) => {
                let (upstream, inner) = (plus(s, s.add(a, d), -2.0, e), s.add(b, c));
                [
                    s.add(a, a),
                    s.sub(zero, plus(s, upstream, 2.0, s.sub(b, c))),
                    s.sub(zero, plus(s, s.add(inner, e), 2.0, s.add(a, c))),
                    s.add(upstream, inner),
                    e,
                ]
            }
            (_, Self::LowerCoarse) => {
                let (even, odd) = (s.add(a, c), s.add(b, d));
                let at_two = plus(s, plus(s, a, 2.0, b), 4.0, plus(s, c, 2.0, d));
                [a, s.add(even, odd), s.sub(even, odd), at_two, d]
            }
            (_, Self::RaiseCoarse) => {
                let (even, odd) = (s.add(b, c), s.sub(b, c));
                [
                    s.add(s.add(a, d), even),
                    plus(s, odd, 2.0, d),
                    plus(s, even, 4.0, d),
                    plus(s, s.add(odd, e), 8.0, d),
                    zero,
                ]
            }
            (_, Self::RaiseFilter) => [
                plus(s, s.mul(s.splat(0.5), s.sub(a, b)), 1.0 / 6.0, s.sub(d, c)),
                plus(s, plus(s, e, -0.5, b), 1.0 / 6.0, plus(s, c, 2.0, d)),
                zero,
                zero,
                zero,
            ],
        }
    }
}

/// `base + factor * vector`.
#[inline(always)]
fn plus<S: Simd>(simd: S, base: S::Vector, factor: f32, vector: S::Vector) -> S::Vector {
    simd.mul_add(simd.splat(factor), vector, base)
}
