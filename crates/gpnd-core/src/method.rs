//! The methods. Each is one [`Definition`].

use gpnd_data::Shape;
use gpnd_manifold::{ScoreForm, Settings};
use serde::{Deserialize, Serialize};

/// How a detector trains and scores. Only [`Preset::Paper`] has the published networks and score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// None in particular. The autoencoder then takes [`Self::Gpndi`].
    #[default]
    Auto,
    /// GPND without a Jacobian. The paper's preset trains with the isometry losses, and the default
    /// does not.
    Gpndi,
    /// Classic GPND, which decomposes a Jacobian for each sample.
    Gpnd,
    /// [`Self::Gpndi`], trained to withstand perturbations.
    Robust,
    /// The orthogonalised adversarial autoencoder, for normal data of several labelled classes.
    Oaae,
    /// Names a sample's class with an SVM, or calls it unknown.
    OpenSet,
}

gpnd_density::named_values!(Method: Gpndi, Gpnd, Robust, Oaae, OpenSet);

/// Where the settings that a [`Config`](crate::Config) leaves open come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// The most accurate settings that we have measured, sized to the data.
    #[default]
    Default,
    /// The published networks and score, with the settings of the papers and their authors' code.
    /// At their width a fit is slow.
    Paper,
}

gpnd_density::named_values!(Preset: Default, Paper);

/// All that sets a method apart.
pub(crate) struct Definition {
    summary: &'static str,
    pub classifier: Option<ClassifierKind>,
    /// Whether it trains with the robust prior.
    pub is_robust: bool,
    /// The presets under which its score has a Jacobian. If there is one, the other may ask for it.
    pub jacobian_in: &'static [Preset],
    /// The presets under which its networks have more layers.
    pub deeper_in: &'static [Preset],
    pub paper_width: usize,
    pub paper_latent: usize,
    pub paper_settings: fn(Shape) -> Settings,
    pub paper_score: ScoreForm,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClassifierKind {
    /// Trained with the networks.
    Joint,
    /// Fitted to the codes afterwards.
    Svm,
}

const GPNDI: Definition = Definition {
    summary: "GPND without a Jacobian; the paper preset adds the isometry losses",
    classifier: None,
    is_robust: false,
    jacobian_in: &[],
    deeper_in: &[],
    paper_width: 128,
    paper_latent: 16,
    paper_settings: |_| Settings::paper(),
    paper_score: ScoreForm::Paper,
};

const GPND: Definition = Definition {
    summary: "Classic GPND, which decomposes a Jacobian for each sample",
    jacobian_in: &Preset::ALL,
    paper_settings: |_| {
        let mut settings = Settings::paper();
        (settings.epochs, settings.weights.isometry) = (80, 0.0);
        settings
    },
    ..GPNDI
};

const ROBUST: Definition = Definition {
    summary: "gpndi, trained to withstand perturbations",
    is_robust: true,
    ..GPNDI
};

const OAAE: Definition = Definition {
    summary: "For several labelled classes, whose codes it makes orthogonal; it names the class",
    classifier: Some(ClassifierKind::Joint),
    deeper_in: &Preset::ALL,
    paper_latent: 64,
    paper_settings: |shape| Settings::oaae(shape.len()),
    paper_score: ScoreForm::Angle,
    ..GPNDI
};

const OPEN_SET: Definition = Definition {
    summary: "For several labelled classes; an SVM names the class",
    classifier: Some(ClassifierKind::Svm),
    jacobian_in: &[Preset::Paper],
    deeper_in: &[Preset::Default],
    paper_width: 64,
    paper_latent: 32,
    paper_settings: |shape| {
        let mut settings = (GPND.paper_settings)(shape);
        (settings.epochs, settings.weights.reconstruction) = (35, 1.0);
        settings
    },
    ..GPND
};

impl Method {
    pub(crate) fn resolved(self) -> Self {
        if self == Self::Auto {
            Self::Gpndi
        } else {
            self
        }
    }

    pub(crate) fn definition(self) -> Definition {
        match self {
            Self::Auto | Self::Gpndi => GPNDI,
            Self::Gpnd => GPND,
            Self::Robust => ROBUST,
            Self::Oaae => OAAE,
            Self::OpenSet => OPEN_SET,
        }
    }

    /// One line on what it does.
    pub fn summary(self) -> &'static str {
        self.definition().summary
    }

    /// Whether it learns from labels, and names classes.
    pub fn uses_labels(self) -> bool {
        self.definition().classifier.is_some()
    }
}
