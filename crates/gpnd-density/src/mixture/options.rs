use crate::{Result, check};

/// Settings for [`GaussianMixture::fit`](crate::GaussianMixture::fit).
#[derive(Debug, Clone, PartialEq)]
pub struct MixtureOptions {
    /// The most components to fit. At least 1; default 8.
    pub components: usize,
    /// Added to each covariance's diagonal, as a share of the samples' mean variance.
    /// From 1e-10 to 1e3; default 1e-3.
    pub ridge: f64,
    /// Each covariance is shrunk toward the pooled within-component one as if it had this many
    /// more samples drawn from that. From 0 to 1e12; default 4.
    pub prior_samples: f64,
    /// The most iterations. Reaching it is no error, since every iteration gives a valid density.
    /// At least 1; default 40.
    pub max_iterations: usize,
    /// Iteration stops when the mean log likelihood changes by less than this.
    /// From 0 to 1e3; default 1e-3.
    pub tolerance: f64,
    /// With more samples than this, all but the last three iterations read a random subset of
    /// this size. At least 2; default 8192. `usize::MAX` always reads every sample.
    pub warm_up_samples: usize,
}

impl Default for MixtureOptions {
    fn default() -> Self {
        Self {
            components: 8,
            ridge: 1e-3,
            prior_samples: 4.0,
            max_iterations: 40,
            tolerance: 1e-3,
            warm_up_samples: 8192,
        }
    }
}

impl MixtureOptions {
    /// Checks the settings as a fit does, for callers who want to fail before costly work.
    ///
    /// # Errors
    /// A field is NaN or outside its range.
    pub fn validate(&self) -> Result<()> {
        check::at_least("mixture components", self.components, 1)?;
        check::at_least("mixture iterations", self.max_iterations, 1)?;
        check::at_least("warm-up samples", self.warm_up_samples, 2)?;
        check::within("ridge", self.ridge, 1e-10..=1e3)?;
        check::within("prior_samples", self.prior_samples, 0.0..=1e12)?;
        check::within("tolerance", self.tolerance, 0.0..=1e3)
    }
}
