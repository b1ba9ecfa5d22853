//! Keeps the exponent of a density finite without losing the order of far points.

/// The largest exponent `t` in `exp(-t)` that a density takes exactly.
///
/// A larger one is replaced by `M * (1 + ln(t / M))`, with `M` this constant.
pub const MAX_EXACT_PENALTY: f64 = 1e30;

pub(crate) fn from_log(log_penalty: f64) -> f64 {
    let excess = log_penalty - MAX_EXACT_PENALTY.ln();
    if excess > 0.0 {
        MAX_EXACT_PENALTY * (1.0 + excess)
    } else {
        log_penalty.exp()
    }
}
