//! Nearest neighbours in a detector.

use super::{Hosted, LONGEST_CHEAP_VECTOR, MOST_TO_CROSS_FIT, Offer, SharedModel, Stored};
use crate::job::Job;
use crate::record::Record;
use crate::{Config, ModelChoice, Note, Result};
use gpnd_calibrate::{AnyError, Fitted};
use gpnd_data::{Dataset, Shape};
use gpnd_tabular::{NeighbourLearner, NeighbourModel, NeighbourParts};
use std::sync::Arc;

/// More rows would hardly change the columns' scales or the threshold, and would enlarge the file.
const MOST_ROWS: usize = 100_000;
/// Short rows are quick to refit, and the model gains from every row up to about this many.
const MOST_SHORT_ROWS_TO_CROSS_FIT: usize = 7_000;

const NAME: &str = "neighbours";
const ROWS: &str = "neighbours.rows";
const RADII: &str = "neighbours.radii";
const WHITENING: &str = "neighbours.whitening";
const LOGGED_WHITENING: &str = "neighbours.logged_whitening";

pub(super) fn choose(
    config: &Config,
    samples: &Dataset,
    _: &mut Vec<Note>,
) -> Result<Option<Offer<'static>>> {
    let wants_networks =
        config.model == ModelChoice::Auto && config.first_method_setting().is_some();
    if samples.holds_images() || wants_networks {
        return Ok(None);
    }
    config.check_without_networks("a model of nearest rows")?;
    Ok(Some(Offer {
        most_samples: MOST_ROWS,
        most_to_cross_fit: |len| match len {
            Some(..=LONGEST_CHEAP_VECTOR) => MOST_SHORT_ROWS_TO_CROSS_FIT,
            _ => MOST_TO_CROSS_FIT,
        },
        ..Offer::new(NAME, "the most accurate for rows", learn)
    }))
}

fn learn(job: &mut Job) -> Result<Fitted<NeighbourModel>> {
    let given = job.samples.fitted_positions(&job.config.given)?;
    let given = given
        .into_iter()
        .map(|at| job.samples.columns()[at].name.clone())
        .collect();
    job.cross_fit(&mut NeighbourLearner { given })
}

pub(super) fn load(mut stored: Stored, record: &Record) -> Result<SharedModel, AnyError> {
    let model = NeighbourModel::new(NeighbourParts {
        rows: stored.take(ROWS)?,
        radii: stored.take(RADII)?,
        whitening: stored.take(WHITENING)?,
        logged_whitening: if stored.tensors.contains_key(LOGGED_WHITENING) {
            stored.take(LOGGED_WHITENING)?
        } else {
            Vec::new()
        },
        ..serde_json::from_value(stored.parameters)?
    })?;
    if record.preprocessing.shape() != (Shape::Vector { len: model.dim() }) {
        return Err("its preprocessing and its rows differ in shape".into());
    }
    Ok(Arc::new(model))
}

impl Hosted for NeighbourModel {
    fn name(&self) -> &'static str {
        NAME
    }

    fn store(&self) -> Result<Stored, AnyError> {
        let mut stored = Stored::new(self.parts())?;
        stored.put(ROWS, &self.parts().rows)?;
        stored.put(RADII, &self.parts().radii)?;
        stored.put(WHITENING, &self.parts().whitening)?;
        if !self.parts().logged_whitening.is_empty() {
            stored.put(LOGGED_WHITENING, &self.parts().logged_whitening)?;
        }
        Ok(stored)
    }

    #[cfg(feature = "onnx")]
    fn export(&self, write: &dyn Fn(gpnd_onnx::Model) -> Result<()>) -> Result<()> {
        write(gpnd_onnx::Model::Neighbours(self))
    }
}
