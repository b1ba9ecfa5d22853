/// Gives an enum of settings `ALL`, and `Display` and `FromStr` by the names that serde gives it.
/// It is here since every crate with such an enum depends on this one.
#[doc(hidden)]
#[macro_export]
macro_rules! named_values {
    ($name:ident: $($value:ident),+) => {
        impl $name {
            /// Every value.
            pub const ALL: [Self; [$(stringify!($value)),+].len()] = [$(Self::$value),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
                serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(name))
            }
        }
    };
}
