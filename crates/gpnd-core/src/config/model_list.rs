//! The list of models. Each line names a module of `models/`.

use serde::{Deserialize, Serialize};

/// Gives the list to another macro. `auto` tries the models in this order.
macro_rules! with_models {
    ($receiver:ident) => {
        $receiver! {
            /// A memory bank of a pretrained network's patch features, as in PatchCore, for photographs.
            Patches => patches,
            /// What the rows before predict, and a density of the residuals, for logs.
            Series => series,
            /// The k nearest normal rows (kNN), for tables and vectors.
            Neighbours => neighbours,
            /// The papers' autoencoder, trained on the samples' own values.
            Autoencoder => autoencoder,
        }
    };
}
pub(crate) use with_models;

macro_rules! choice {
    ($($(#[$doc:meta])* $name:ident => $module:ident,)*) => {
        /// The model that a fit learns.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum ModelChoice {
            /// The first of the others that suits the data and the settings.
            #[default]
            Auto,
            $($(#[$doc])* $name,)*
        }

        gpnd_density::named_values!(ModelChoice: Auto $(, $name)*);
    };
}
with_models!(choice);
