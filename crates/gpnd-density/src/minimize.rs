//! Brent's minimisation in one variable.

use std::ops::RangeInclusive;

const GOLDEN_SECTION: f64 = 0.381_966_011_250_105;
const MAX_STEPS: usize = 100;

/// A local minimum of `cost` in `bounds`, to about `tolerance`, and never worse than `start`.
pub(crate) fn minimize(
    cost: impl Fn(f64) -> f64,
    bounds: RangeInclusive<f64>,
    start: f64,
    tolerance: f64,
) -> f64 {
    let (mut low, mut high) = bounds.into_inner();
    // The three best (position, cost) pairs so far, which define the parabola.
    let [mut best, mut second, mut third] = [(start, cost(start)); 3];
    let (mut step, mut earlier_step) = (0.0_f64, 0.0_f64);
    for _ in 0..MAX_STEPS {
        let at = best.0;
        let wider_side = if at - low > high - at {
            low - at
        } else {
            high - at
        };
        if wider_side.abs() <= 2.0 * tolerance {
            break;
        }
        let a = (at - second.0) * (best.1 - third.1);
        let b = (at - third.0) * (best.1 - second.1);
        let to_vertex = ((at - third.0) * b - (at - second.0) * a) / (2.0 * (a - b));
        // A degenerate parabola gives NaN or an infinity, which fails this test.
        let converging = to_vertex.abs() < 0.5 * earlier_step.abs();
        if converging && (low..high).contains(&(at + to_vertex)) {
            (earlier_step, step) = (step, to_vertex);
        } else {
            (earlier_step, step) = (wider_side, GOLDEN_SECTION * wider_side);
        }
        if step.abs() < tolerance {
            step = tolerance.copysign(wider_side);
        }
        let trial = (at + step, cost(at + step));
        if trial.1 < best.1 {
            *(if step > 0.0 { &mut low } else { &mut high }) = at;
            (best, second, third) = (trial, best, second);
        } else {
            *(if step > 0.0 { &mut high } else { &mut low }) = trial.0;
            if trial.1 <= second.1 || second.0 == at {
                (second, third) = (trial, second);
            } else if trial.1 <= third.1 || third.0 == at || third.0 == second.0 {
                third = trial;
            }
        }
    }
    best.0
}
