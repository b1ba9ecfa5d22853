/// The result of fitting, building or reading a density.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why samples, settings or stored parameters were refused.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A list is too short.
    #[error("too few {name}: got {found}, need at least {needed}")]
    TooFew {
        /// What the list holds.
        name: &'static str,
        /// Its length.
        found: usize,
        /// The least length allowed.
        needed: usize,
    },
    /// A list does not have the length that the dimension implies.
    #[error("{name} has length {found}, but must have length {expected}")]
    WrongLength {
        /// The list.
        name: &'static str,
        /// Its length.
        found: usize,
        /// The length required.
        expected: usize,
    },
    /// Flat samples do not divide into rows.
    #[error("{len} values do not make whole samples of dimension {dim}")]
    Ragged {
        /// The number of values.
        len: usize,
        /// The length of a row.
        dim: usize,
    },
    /// A list holds NaN or an infinity.
    #[error("{name}: value {index} is {value}, but must be finite")]
    NotFinite {
        /// The list.
        name: &'static str,
        /// The position in it.
        index: usize,
        /// The value there.
        value: f64,
    },
    /// A number is NaN or outside its range.
    #[error("{name}: {value:?} is not between {min:?} and {max:?}")]
    OutOfRange {
        /// The setting, parameter or list.
        name: &'static str,
        /// The value given.
        value: f64,
        /// The least value allowed.
        min: f64,
        /// The greatest value allowed.
        max: f64,
    },
    /// A decomposition's iteration failed.
    #[error("the singular value decomposition did not converge")]
    NoConvergence,
}
