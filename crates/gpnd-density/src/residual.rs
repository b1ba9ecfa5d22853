use std::f64::consts::{LN_2, PI};

use serde::{Deserialize, Serialize};

use crate::stored::stored;
use crate::{Error, Histogram, Result, check};

/// The log area of the sphere of `radius` in a space of `dimension` coordinates:
/// `ln(2 π^(d/2) r^(d-1) / Γ(d/2))`.
///
/// The dimension may be fractional. Above dimension 1, radius 0 gives negative infinity. The
/// result is NaN unless `dimension > 0` and `radius >= 0`.
pub fn log_sphere_area(dimension: f64, radius: f64) -> f64 {
    if !(dimension > 0.0 && radius >= 0.0) {
        return f64::NAN;
    }
    // On a line the sphere is two points at any radius, and 0 * ln 0 would be NaN.
    let growth = if dimension == 1.0 {
        0.0
    } else {
        (dimension - 1.0) * radius.ln()
    };
    LN_2 + dimension / 2.0 * PI.ln() - libm::lgamma(dimension / 2.0) + growth
}

/// The density of a residual vector that is equally likely in every direction: the density of
/// its length over the area of the sphere of that radius.
///
/// This is equation 4.23 of Ranya Almohsen, "Learning Representations for Novelty and Anomaly
/// Detection", where the dimension is the input's less the latent code's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct ResidualDensity {
    histogram: Histogram,
    dimension: f64,
}

stored!(ResidualDensity, Error, { histogram: Histogram, dimension: f64 });

impl ResidualDensity {
    /// The least radius of the sphere, as a share of the histogram's last centre.
    pub const MIN_RELATIVE_RADIUS: f64 = 1e-6;

    /// Spreads `histogram` over spheres in a space of `dimension`, which may be fractional.
    ///
    /// # Errors
    /// `dimension` is NaN or outside 1 to 1e12.
    pub fn new(histogram: Histogram, dimension: f64) -> Result<Self> {
        check::within("the residual's dimension", dimension, 1.0..=1e12)?;
        Ok(Self {
            histogram,
            dimension,
        })
    }

    /// Fits the histogram to the lengths of residuals. Use held-out ones: those of an
    /// autoencoder's own training samples are too small.
    ///
    /// # Errors
    /// Those of [`Histogram::fit`] and [`Self::new`].
    pub fn fit(radii: &[f64], bins: usize, dimension: f64) -> Result<Self> {
        Self::new(Histogram::fit(radii, bins)?, dimension)
    }

    /// The log density of a residual of length `radius`: finite for every finite `radius >= 0`,
    /// and NaN for a negative or NaN one.
    pub fn log_density(&self, radius: f64) -> f64 {
        self.histogram.log_density(radius)
            - log_sphere_area(self.dimension, radius.max(self.min_radius()))
    }

    /// The derivative of [`Self::log_density`].
    pub fn slope(&self, radius: f64) -> f64 {
        let growth = if radius > self.min_radius() {
            (self.dimension - 1.0) / radius
        } else {
            0.0
        };
        self.histogram.slope(radius) - growth
    }

    /// The greatest radius at which the log density is at least `level`, or zero if there is none.
    /// This solves equation 4.62, which can have no root or several.
    pub fn boundary(&self, level: f64) -> f64 {
        let (histogram, least) = (&self.histogram, self.min_radius());
        let reaches = |radius: f64| self.log_density(radius) >= level;
        // Between two centres the log density is convex, so it cannot peak there.
        let centre =
            |bin: usize| (histogram.first_centre() + bin as f64 * histogram.bin_width()).max(least);
        let inward = (0..histogram.log_heights().len())
            .rev()
            .map(centre)
            .chain([least]);
        let beyond =
            (self.log_density(histogram.last_centre()) - level).max(0.0) * histogram.tail_length();
        let mut outside = histogram.last_centre() + beyond;
        for mut inside in inward {
            if reaches(inside) {
                for _ in 0..60 {
                    let middle = inside.midpoint(outside);
                    if reaches(middle) {
                        inside = middle;
                    } else {
                        outside = middle;
                    }
                }
                return inside;
            }
            outside = inside;
        }
        0.0
    }

    /// The radius below which the sphere stops shrinking, so that its area is never zero.
    pub fn min_radius(&self) -> f64 {
        Self::MIN_RELATIVE_RADIUS * self.histogram.last_centre()
    }

    /// The density of the residual's length.
    pub fn histogram(&self) -> &Histogram {
        &self.histogram
    }

    /// The dimension of the space that residuals lie in.
    pub fn dimension(&self) -> f64 {
        self.dimension
    }
}
