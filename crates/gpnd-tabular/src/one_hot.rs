//! Keeps the slots of categories, and given inputs, from drowning the other numbers in a residual.

use std::ops::Range;

use gpnd_density::matrix::{add_scaled, dot, whitening};

use crate::Context;

/// A given input gets so much that its own residual counts for nothing.
const GIVEN_VARIANCE: f64 = 1e4;

/// Gives each slot of a category the variance of that whole category, in addition to its own.
///
/// A rare value's slot hardly varies, so whitening alone would make every such row look novel. The
/// other inputs move along with the slots, so what a category says about them stays as exact as it was.
/// `covariance` is the lower triangle for the inputs in `block`, and `ridge` is yet to be added to it.
pub(crate) fn widen(covariance: &mut [f64], block: Range<usize>, ridge: f64, context: &Context) {
    let (width, old) = (block.len(), covariance.to_vec());
    let entry = |a: usize, b: usize| old[a.max(b) * width + a.min(b)];
    let (mut slots, mut additions) = (Vec::new(), Vec::new());
    for category in &context.categories {
        let inside = category.start.max(block.start)..category.end.min(block.end);
        let axes = inside.map(|input| input - block.start);
        let total: f64 = axes.clone().map(|axis| entry(axis, axis)).sum();
        slots.extend(axes);
        additions.resize(slots.len(), total);
    }
    for axis in context
        .given
        .iter()
        .filter(|input| block.contains(input))
        .map(|input| input - block.start)
    {
        match slots.iter().position(|&slot| slot == axis) {
            Some(own) => additions[own] = GIVEN_VARIANCE,
            None => {
                slots.push(axis);
                additions.push(GIVEN_VARIANCE);
            }
        }
    }
    if slots.is_empty() {
        return;
    }
    let with_slots = |axis: usize| Vec::from_iter(slots.iter().map(|&slot| entry(axis, slot)));
    let among_slots = Vec::from_iter(slots.iter().flat_map(|&slot| with_slots(slot)));
    let factor = whitening(&among_slots, slots.len(), ridge);
    // Each input's regression on the slots.
    let slopes = Vec::from_iter((0..width).map(|axis| {
        let (mut slopes, shared) = (vec![0.0; slots.len()], with_slots(axis));
        match slots.iter().position(|&slot| slot == axis) {
            Some(own) => slopes[own] = 1.0,
            None => (factor.chunks_exact(slots.len()))
                .for_each(|row| add_scaled(&mut slopes, dot(row, &shared), row)),
        }
        slopes
    }));
    for (axis, row) in covariance.chunks_exact_mut(width).enumerate() {
        let scaled = Vec::from_iter(slopes[axis].iter().zip(&additions).map(|(a, b)| a * b));
        for (entry, other) in row[..=axis].iter_mut().zip(&slopes) {
            *entry += dot(&scaled, other);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number is 3 times the first slot, less the second, plus noise of variance 0.01.
    #[test]
    fn a_relation_to_the_slots_stays_as_exact() {
        let mut covariance = [0.92, 0.0, 0.0, 0.3, 0.1, 0.0, -0.01, 0.0, 0.01];
        widen(
            &mut covariance,
            5..8,
            0.0,
            &Context {
                categories: vec![0..2, 6..9],
                ..Context::default()
            },
        );
        // The slots' variances become 0.21 and 0.12.
        let expected = [
            9.0 * 0.21 + 0.12 + 0.01,
            0.0,
            0.0,
            0.63,
            0.21,
            0.0,
            -0.12,
            0.0,
            0.12,
        ];
        let close = covariance
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-12);
        assert!(close, "{covariance:?}");
    }
}
