//! Whether a model's rounding is small beside the differences among normal samples. If not, a processor
//! that rounds otherwise, a GPU or an exported graph would not keep the false-alarm rate.

/// The most that rounding may move scores, as a root mean square, in their standard deviations.
/// It is below the tenth that is promised, since a fit has only an estimate.
const MOST_ERROR: f64 = 0.09;
/// The most that it may move their mean, likewise. That takes 5% of false alarms to 5.5%.
const MOST_BIAS: f64 = 0.05;

/// From the `scores` of held-out normal samples, and the `errors` that rounding makes in some of them.
///
/// ```
/// use gpnd_calibrate::is_rounding_negligible;
///
/// assert!(is_rounding_negligible(&[9.0, 11.0], &[0.05, -0.1]));
/// assert!(!is_rounding_negligible(&[9.0, 11.0], &[0.1, -0.1]));
/// assert!(!is_rounding_negligible(&[9.0, 11.0], &[0.07, 0.07]));
/// ```
pub fn is_rounding_negligible(scores: &[f64], errors: &[f64]) -> bool {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let spread = |values: &[f64], centre: f64| {
        let squares = values.iter().map(|value| (value - centre).powi(2));
        mean(&Vec::from_iter(squares)).sqrt()
    };
    let deviation = spread(scores, mean(scores));
    errors.is_empty()
        || spread(errors, 0.0) <= MOST_ERROR * deviation
            && mean(errors).abs() <= MOST_BIAS * deviation
}
