//! Who takes part, and the scores that each gives.

use crate::{Error, Result};
use crate::{Protocol, baselines, parts};
use gpnd_core::candle::Device;
use gpnd_core::data::{Dataset, Labels};
use gpnd_core::density::Measurement;
use gpnd_core::robust::{Attack, Norm};
use gpnd_core::{BackboneChoice, Config, Detector, FeatureCache, Fit, Method};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

/// A row of the results.
#[derive(Clone, Debug, PartialEq)]
pub struct Contender {
    /// The row's name.
    pub name: String,
    /// What it fits.
    pub model: Model,
}

/// A way to score samples.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Model {
    /// A detector with these settings.
    Detector(Box<Config>),
    /// The distance to the nearest training sample.
    Neighbours,
    /// The residual of 32 principal components.
    Pca,
}

/// What a fit says of each test sample.
#[derive(Default)]
pub(crate) struct Scores {
    /// The score, whose name is empty, and then those that are made of its parts.
    pub named: Vec<(String, Vec<f64>)>,
    /// Whether the detector's own threshold flags it.
    pub flagged: Vec<bool>,
    /// Its likeliest class, however novel it is.
    pub classes: Vec<String>,
    /// What the papers' score is made of, for tuning its weights. Other scores have none.
    pub measurements: Vec<Measurement>,
    pub detector: Option<Detector>,
}

impl Contender {
    /// One of `neighbours`, `pca`, a method such as `gpndi`, that under the paper's preset as
    /// `gpndi-paper`, always on DINOv2's features as `gpndi-dinov2`, or never as `gpndi-pixels`.
    ///
    /// The ablations of `gpndi-paper` are `no-isometry`, then also without `Dx`
    /// `one-discriminator`, and also without `Dz` `autoencoder`.
    ///
    /// # Errors
    /// If `name` is none of these.
    pub fn named(name: &str) -> Result<Self> {
        let ablated = |sample_adversary_weight, latent_adversary_weight| Config {
            isometry_weight: Some(0.0),
            sample_adversary_weight,
            latent_adversary_weight,
            ..Config::paper()
        };
        let on = |backbone| Config {
            backbone,
            ..Config::default()
        };
        let (method, base) = match name.rsplit_once('-') {
            Some((method, "paper")) => (method, Config::paper()),
            Some((method, "dinov2")) => (method, on("dinov2-small".to_owned().into())),
            Some((method, "pixels")) => (method, on(BackboneChoice::None)),
            _ => (name, Config::default()),
        };
        let detector = |config| Model::Detector(Box::new(config));
        let model = match name {
            "neighbours" => Model::Neighbours,
            "pca" => Model::Pca,
            "no-isometry" => detector(ablated(None, None)),
            "one-discriminator" => detector(ablated(Some(0.0), None)),
            "autoencoder" => detector(ablated(Some(0.0), Some(0.0))),
            _ => match method.parse() {
                Ok(Method::Auto) | Err(_) => return Err(Error::UnknownContender(name.to_owned())),
                // It stands for the default, which on vectors is no autoencoder.
                Ok(Method::Gpndi) => detector(base),
                Ok(method) => detector(Config { method, ..base }),
            },
        };
        Ok(Self {
            name: name.to_owned(),
            model,
        })
    }

    /// The names of those that a protocol is about.
    pub fn usual(protocol: Protocol) -> &'static [&'static str] {
        match protocol {
            Protocol::OneClass => &[
                "gpndi",
                "gpnd-paper",
                "gpndi-paper",
                "robust-paper",
                "neighbours",
                "pca",
            ],
            Protocol::Objects | Protocol::OtherData | Protocol::EachClass => {
                &["gpndi", "gpndi-paper", "neighbours", "pca"]
            }
            Protocol::Ablation => &[
                "gpndi",
                "gpnd-paper",
                "gpndi-paper",
                "no-isometry",
                "one-discriminator",
                "autoencoder",
            ],
            Protocol::OpenSet => &["open-set", "open-set-paper", "neighbours", "pca"],
            Protocol::LeaveOneOut => &["oaae", "oaae-paper", "neighbours", "pca"],
            Protocol::Attack => &["gpndi", "robust", "gpndi-paper", "robust-paper"],
        }
    }

    /// The settings that differ from the default's, as JSON.
    pub(crate) fn settings(&self) -> serde_json::Value {
        let Model::Detector(config) = &self.model else {
            return serde_json::json!({});
        };
        let [mut own, usual] = [config, &Config::default()].map(|config| serde_json::json!(config));
        if let Some(fields) = own.as_object_mut() {
            fields.retain(|name, value| usual[name] != *value);
        }
        own
    }

    pub(crate) fn scores(
        &self,
        protocol: Protocol,
        [training, test]: [&Dataset; 2],
        calibration: Option<&Dataset>,
        (device, cache): (&Device, &FeatureCache),
    ) -> Result<Scores> {
        let only = |scores| Scores {
            named: vec![(String::new(), scores)],
            ..Scores::default()
        };
        let baseline = |score| baselines::scores(score, [training, test], device).map(only);
        let mut config = match &self.model {
            Model::Neighbours => return baseline(baselines::nearest_neighbour),
            Model::Pca => return baseline(baselines::principal_residual),
            Model::Detector(config) => Config::clone(config),
        };
        // An attack needs the score's gradient, which a backbone does not give.
        if protocol.attacked().is_some() && config.backbone == BackboneChoice::Auto {
            config.backbone = BackboneChoice::None;
        }
        // A protocol draws its test samples one by one, so views of one object are not near-duplicates.
        let ungrouped = |samples: &Dataset| samples.with_groups(Labels::new(0..samples.len()));
        let training = ungrouped(training)?;
        let fit = || {
            Fit::new(&training, &config)
                .device(device)
                .feature_cache(cache)
        };
        let calibrated = calibration.map(|samples| fit().calibration(&ungrouped(samples)?).run());
        let detector = match calibrated {
            // Copies of training samples cannot calibrate, so the fit divides its own.
            None | Some(Err(gpnd_core::Error::SharedSamples { .. })) => fit().run()?,
            Some(detector) => detector?,
        };
        let verdicts = detector.with_threshold(f64::MAX)?.score(test)?;
        let scores: Vec<_> = verdicts.iter().map(|verdict| verdict.score).collect();
        let is_flagged = |&score: &f64| score > detector.threshold();
        let flagged = scores.iter().map(is_flagged).collect();
        let classes = verdicts.iter().filter_map(|verdict| verdict.class);
        let mut named = only(scores).named;
        named.extend(parts::scores(&detector, protocol, test)?);
        Ok(Scores {
            named,
            flagged,
            measurements: match protocol.has_validation() {
                true => parts::measurements(&detector, test)?,
                false => Vec::new(),
            },
            classes: classes.map(|at| detector.classes()[at].clone()).collect(),
            detector: Some(detector),
        })
    }
}

/// The scores of `samples` as they are, with random noise, and under attack.
pub(crate) fn under_attack(
    detector: &Detector,
    samples: &Dataset,
    is_novel: &[bool],
) -> Result<[Vec<f64>; 3]> {
    let attack = Attack::on_pixels(Norm::Two, 1.0);
    let clean = detector.preprocess(samples)?;
    let noisy = attack.noise(&clean, &mut ChaCha8Rng::seed_from_u64(0));
    let noisy = noisy.map_err(gpnd_core::Error::from)?;
    let attacked = attack.run(&clean, is_novel, |batch| detector.differentiate(batch))?;
    let scores = |batch| baselines::wide(&detector.differentiate(batch)?.value);
    Ok([scores(&clean)?, scores(&noisy)?, scores(&attacked)?])
}
