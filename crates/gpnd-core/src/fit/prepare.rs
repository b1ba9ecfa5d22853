//! Makes the plan: screens and groups the samples, chooses the model, and divides the samples.

use super::run::Planned;
use super::{Fit, PreparedFit, input, log};
use crate::config::USUAL_SHARE;
use crate::job::{Job, Preprocessor};
use crate::normal::{Normal, unmarked};
use crate::recalibrate::{ample, choose_rate};
use crate::{
    Config, Decision, Division, Error, ModelChoice, Note, Plan, Result, Summary, classes, models,
};
use gpnd_calibrate::{Calibration, Fingerprints, Split, thin_groups};
use gpnd_data::ColumnKind;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

impl<'a> Fit<'a> {
    /// Reads the samples and makes the [`Plan`], but learns and downloads nothing.
    ///
    /// ```
    /// use gpnd_core::{Config, Fit, data::Dataset};
    ///
    /// let rows = Dataset::from_vec((0..200).map(|i| f64::from(i * i).sin()).collect(), [100, 2])?;
    /// let prepared = Fit::new(&rows, &Config::default()).prepare()?;
    /// assert_eq!(prepared.plan().model.value, "neighbours");
    /// let detector = prepared.run()?;
    /// # Ok::<(), gpnd_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a setting is invalid or does not suit the data, many samples cannot be read, or they are too few.
    pub fn prepare(self) -> Result<PreparedFit<'a>> {
        self.config.check()?;
        if self.config.size.is_some() && !self.normal.holds_images() {
            return Err(Error::unused("size", "vectors"));
        }
        let mut notes = Vec::new();
        let (data, kept_rows) =
            unmarked(&self.normal, self.config.method.uses_labels(), &mut notes)?;
        if let Some(log) = log::find(&self.config, &data, self.own.is_some())? {
            return log::prepare(self, log, kept_rows, notes);
        }
        let config = self.config;
        let data = match config.named_by().filter(|_| !data.columns().is_empty()) {
            Some(name) => data.with_kind(name, ColumnKind::Category)?,
            None => data,
        };
        let classes = classes::names(config.method, &data)?;
        let (series, screened, input) =
            input::find(&config, &data, self.own.is_some(), &mut notes)?;
        let source_rows = screened.indices().iter().map(|&at| kept_rows[at]).collect();
        let mut normal = Normal::new(screened, None, &classes, &mut notes)?;

        let offer = match self.own {
            Some(_) if config.model != ModelChoice::Auto => {
                return Err(Error::unused("model", OWN));
            }
            Some(own) => config.check_without_networks(OWN).map(|()| own)?,
            None => models::choose(&config, normal.samples(), &mut notes)?,
        };
        if !config.given.is_empty() && offer.name.value != ModelChoice::Neighbours.to_string() {
            return Err(Error::unused(
                "given",
                format!("the model {}", offer.name.value),
            ));
        }
        normal.samples().fitted_positions(&config.given)?;
        if config.full_size
            && !offer
                .features
                .as_ref()
                .is_some_and(|features| features.value.has_patches())
        {
            return Err(Error::unused(
                "the full size",
                "a model without patch features",
            ));
        }

        let mut rng = ChaCha8Rng::seed_from_u64(config.seed);
        let rows = normal.samples().len();
        let kept = offer
            .most_samples
            .max(Calibration::samples_needed(config.rate())?.saturating_mul(7));
        if rows > kept {
            normal.groups = thin_groups(normal.groups, kept, &mut rng);
            normal.screened.hold(&normal.groups.concat())?;
            notes.push(Note::Subsampled { rows, kept });
        }
        let vector_len = normal
            .screened
            .scaling()
            .map(|scaling| scaling.shape().len());
        let is_calibration_given = self.calibration.is_some();
        let cross_fit = choose_cross_fit(
            &config,
            normal.groups.len(),
            (offer.most_to_cross_fit)(vector_len),
            is_calibration_given,
        )?;
        let split = divide(
            &config,
            &normal,
            cross_fit.value,
            is_calibration_given,
            &mut rng,
        )?;
        let fingerprints = Fingerprints::new(&normal.screened, &split.learned_groups);

        let mut given = None;
        if let Some(samples) = &self.calibration {
            let other = Normal::for_model(
                samples,
                series.as_ref(),
                normal.screened.scaling(),
                &classes,
                ample(config.rate())?,
                &mut notes,
            )?;
            given
                .insert(other)
                .leave_out_known(&fingerprints, &mut notes)?;
        }
        let (calibrating, groups) = match &given {
            Some(given) => (given.samples(), &given.groups),
            None => (normal.samples(), &split.calibration),
        };
        let outliers = match (&series, self.outliers) {
            (Some(series), Some(outliers)) => Some(series.samples(&outliers)?),
            (_, outliers) => outliers,
        };
        let rate = outliers
            .is_none()
            .then(|| choose_rate(config.given_rate(), calibrating, groups.len(), &mut notes));

        let division = Division::new(&split, groups);
        let used = normal.groups.iter().map(Vec::len).sum();
        let plan = Plan {
            input,
            columns: data.columns().to_vec(),
            samples: Decision::inferred(used, account([self.normal.len(), data.len(), rows, used])),
            groups: normal.grouping(),
            model: offer.name,
            backbone: offer.backbone,
            features: offer.features,
            split: Decision {
                value: division,
                is_given: cross_fit.is_given,
                reason: cross_fit.reason,
            },
            false_alarm_rate: rate.transpose()?,
        };
        let others = given
            .iter()
            .map(Normal::samples)
            .chain(&outliers)
            .cloned()
            .collect();
        let job = Job {
            summary: Summary::new(
                Some(config.method).filter(|method| method.uses_labels()),
                division,
            ),
            config,
            options: self.options,
            preprocessor: Preprocessor {
                region: self.region,
                others,
            },
            series,
            samples: normal.samples().clone(),
            outliers,
            classes,
            split: split.into(),
            rng,
            notes,
        };
        let (notes, uses_checkpoint) = (job.notes.clone(), offer.uses_checkpoint);
        let planned = Planned {
            plan: plan.clone(),
            job,
            learn: offer.learn,
            uses_checkpoint,
            normal,
            source_rows,
            given,
            fingerprints,
        };
        Ok(PreparedFit::new(plan, notes, uses_checkpoint, || {
            planned.run()
        }))
    }
}

const OWN: &str = "a model or networks of your own";

/// From the number of samples at first, without marked faults, after screening and after subsampling.
pub(super) fn account(counts: [usize; 4]) -> String {
    let causes = [
        "marked as faults",
        "unreadable or gross outliers",
        "not drawn at random",
    ];
    let mut account = format!("of {}", counts[0]);
    for (pair, cause) in counts
        .windows(2)
        .zip(causes)
        .filter(|(pair, _)| pair[0] > pair[1])
    {
        account += &format!(", less {} {cause}", pair[0] - pair[1]);
    }
    account
}

/// `most` is the model's limit on the `groups` that are worth a cross-fit.
fn choose_cross_fit(
    config: &Config,
    groups: usize,
    most: usize,
    is_calibration_given: bool,
) -> Result<Decision<bool>> {
    Ok(if let Some(is_cross_fit) = config.cross_fit {
        Decision::given(is_cross_fit)
    } else if config.given_share().is_some() {
        Decision::given(false)
    } else if most == usize::MAX && groups > 1 {
        Decision::inferred(true, "the folds cost little")
    } else if is_calibration_given {
        Decision::inferred(false, "other data calibrates")
    } else if ample(config.rate())? > groups / 3 {
        Decision::inferred(true, "too few samples to set enough aside")
    } else if groups <= most {
        Decision::inferred(true, "fitting again is cheap")
    } else {
        Decision::inferred(false, "enough samples to set some aside")
    })
}

fn divide(
    config: &Config,
    normal: &Normal,
    is_cross_fit: bool,
    is_calibration_given: bool,
    rng: &mut ChaCha8Rng,
) -> Result<Split> {
    let groups = normal.groups.len();
    let split = if is_cross_fit {
        Split::into_folds(&normal.groups, normal.classes(), rng)
    } else if is_calibration_given {
        Split::once(&normal.groups, normal.classes(), 0, rng)
    } else {
        let by_share = (config.given_share().unwrap_or(USUAL_SHARE) * groups as f64) as usize;
        let by_rate = ample(config.rate())?
            .min(groups / 3)
            .max(Calibration::samples_needed(config.rate())?);
        Split::once(&normal.groups, normal.classes(), by_rate.max(by_share), rng)
    };
    split.ok_or_else(|| Error::TooFewGroups {
        origin: normal.samples().origin().to_owned(),
    })
}
