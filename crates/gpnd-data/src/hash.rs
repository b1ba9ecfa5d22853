//! Numbers that look random, and are the same in every release, since fingerprints are stored.

/// The output function of SplitMix64.
pub fn mix(value: u64) -> u64 {
    let mut bits = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// Uniform from 0 to 1.
pub fn uniform(value: u64) -> f64 {
    (mix(value) >> 11) as f64 / (1u64 << 53) as f64
}
