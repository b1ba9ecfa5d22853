//! What an autoencoder says of one sample.

/// The numbers that a [`Scorer`](super::Scorer) turns into a score. One that was not [`Wanted`] is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measurement {
    /// The sample's latent code.
    pub code: Vec<f64>,
    /// The code's log density.
    pub log_density: f64,
    /// The residual's squared length. With a Jacobian, that of its part orthogonal to the tangent space.
    pub squared_residual: f64,
    /// The logarithm of how much the decoder stretches volumes.
    pub log_volume: f64,
    /// An image's [coarse](super::Measure::CoarseResidual) and [peak](super::Measure::PeakResidual) residual.
    pub profile: [f32; 2],
    /// The critic's log odds that the sample is warped.
    pub log_odds: f64,
    /// The squared distance of an image's edges from the usual ones.
    pub edges: f64,
    /// The angle between the code and that of the reconstruction.
    pub angle: f64,
    /// The likeliest class with the classifier's value for it, if there is a classifier.
    pub class: Option<(usize, f64)>,
    /// The sample itself.
    pub sample: Vec<f32>,
    /// The point of the manifold that the code stands for.
    pub reconstruction: Vec<f32>,
}

/// What to measure beside the code and the residual's length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// [`Measurement::log_density`].
    pub latent: bool,
    /// [`Measurement::log_volume`], if the model has a Jacobian.
    pub jacobian: bool,
    /// [`Measurement::profile`].
    pub profile: bool,
    /// [`Measurement::log_odds`].
    pub critic: bool,
    /// [`Measurement::edges`].
    pub edges: bool,
    /// [`Measurement::angle`].
    pub angle: bool,
    /// [`Measurement::sample`] and [`Measurement::reconstruction`].
    pub reconstruction: bool,
}
