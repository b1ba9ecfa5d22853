/// Declares `Stored`, the unchecked fields that `#[serde(try_from = "Stored")]` reads, and gives them to
/// the type's `new`. So a value from a file passes the same checks as any other.
macro_rules! stored {
    ($(#[$attribute:meta])* $name:ident, $error:ty, { $($field:ident: $kind:ty),+ }) => {
        #[derive(serde::Deserialize)]
        $(#[$attribute])*
        struct Stored {
            $($field: $kind),+
        }

        impl TryFrom<Stored> for $name {
            type Error = $error;

            fn try_from(stored: Stored) -> std::result::Result<Self, $error> {
                Self::new($(stored.$field),+)
            }
        }
    };
}
pub(crate) use stored;
