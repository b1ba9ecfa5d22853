//! Each loss against its definition in `f64`, and its gradient against finite differences.

use super::*;
use crate::testing::*;

/// The loss was computed with weight 30.
#[track_caller]
fn assert_loss(loss: Loss, at: &Tensor, definition: impl Fn(&[f64]) -> f64) {
    assert_close(
        &values(&loss.value),
        &[definition(&values(at))],
        2e-6,
        "value",
    );
    assert_gradient(
        &loss.gradient,
        at,
        |at| 30.0 * definition(&values(at)),
        "gradient",
    );
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

on_every_device! {
    fn pointwise_losses_match_their_definitions(device) {
        let (prediction, target) = (on(device, &noise_tensor(&[7, 5001], 1)), on(device, &noise_tensor(&[7, 5001], 2).abs().unwrap()));
        for (target, exact) in [(Target::Each(&target), values(&target)), (Target::All(0.25), vec![0.25; 35007])] {
            assert_loss(Sigmoid::TANH.cross_entropy(&prediction, target, 30.0).unwrap(), &prediction, |x| {
                mean(x.iter().zip(&exact).map(|(x, t)| -t * (x.tanh() / 2.0 + 0.5).ln() - (1.0 - t) * (0.5 - x.tanh() / 2.0).ln()))
            });
            assert_loss(Loss::squared_error(&prediction, target, 30.0).unwrap(), &prediction, |x| mean(x.iter().zip(&exact).map(|(x, t)| (x - t).powi(2))));
        }
        assert!(Loss::squared_error(&prediction, Target::Each(&target.t().unwrap()), 1.0).is_err());
        let confident = Sigmoid::LOGISTIC.cross_entropy(&tensor(device, &[-1e30, 1e30]), Target::All(1.0), 1.0).unwrap();
        assert_close(&values(&confident.value), &[5e29], 1e-6, "confident");
    }

    fn the_sigmoid_and_its_two_derivatives_match_their_closed_forms(device) {
        let [x, u, upstream] = [1, 2, 3].map(|seed| on(device, &noise_tensor(&[300], seed)));
        let squashed = Sigmoid::TANH.of(&x).unwrap();
        assert_close(&values(&squashed), &values(&precise(&x).tanh().unwrap().affine(0.5, 0.5).unwrap()), 1e-6, "value");
        let exact = |x: &Tensor| (x.tanh().unwrap().sqr().unwrap().affine(-0.5, 0.5).unwrap() * precise(&u)).unwrap();
        let tangents = Sigmoid::TANH.times_slope(&squashed, &u).unwrap();
        assert_tensors_close(&tangents, &exact(&precise(&x)), 1e-6, "slope");
        assert_gradient(&Sigmoid::TANH.slope_gradient(&squashed, &tangents, &upstream).unwrap(), &x, |x| dot(&exact(x), &upstream), "bend");
    }

    fn the_softmax_length_and_hinge_losses_match_their_definitions(device) {
        let (logits, classes) = (on(device, &noise_tensor(&[3, 300], 1)), [0, 299, 7]);
        let loss = Loss::softmax_cross_entropy(&logits, &tensor(device, &classes.map(|class| class as f32)), 0.1, 30.0).unwrap();
        assert_loss(loss, &logits, |logits| {
            mean(logits.chunks(300).zip(classes).map(|(row, class)| {
                row.iter().map(|logit| logit.exp()).sum::<f64>().ln() - 0.9 * row[class] - 0.1 * mean(row.iter().copied())
            }))
        });

        let (x, unit) = (on(device, &noise_tensor(&[300], 2)), tensor(device, &[2.0]).get(0).unwrap());
        for (unit, power, scale) in [(None, 1, 1.0), (Some(&unit), 1, 2.0), (Some(&unit), -1, 0.5)] {
            assert_loss(Loss::length_error(&x, unit, power, 30.0).unwrap(), &x, |x| mean(x.iter().map(|x| (x * scale - 1.0).powi(2))));
        }
        assert_loss(Loss::threshold_violation(&x, (Side::Above, 0.5), true, 30.0).unwrap(), &x, |x| mean(x.iter().map(|x| (0.5 - x).max(0.0))));
        assert_loss(Loss::threshold_violation(&x, (Side::Below, 0.5), false, 30.0).unwrap(), &x, |x| mean(x.iter().map(|x| x - 0.5)));
    }
}
