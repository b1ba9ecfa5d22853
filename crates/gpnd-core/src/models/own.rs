//! A model of the user's own in a detector.

use super::{Hosted, MOST_TO_CROSS_FIT, Offer, Stored};
use crate::{Decision, Result};
use gpnd_calibrate::{AnyError, Assessed, Inputs, Learner, Model, Outputs};

/// What the plan and the file call it, so that no name of the user's can clash with the library's.
pub(crate) const NAME: &str = "own";
/// It sorts before the checksum, which must be the file's last tensor of bytes.
pub(crate) const BYTES: &str = "bytes";

#[derive(Debug)]
pub(crate) struct Own(pub Box<dyn Model>);

pub(crate) fn offer<'a>(mut learner: impl Learner + 'a) -> Offer<'a> {
    Offer {
        name: Decision::given(NAME.to_owned()),
        most_to_cross_fit: |_| MOST_TO_CROSS_FIT,
        ..Offer::new(NAME, "", move |job| {
            Ok(job
                .cross_fit(&mut learner)?
                .map(|model| Own(Box::new(model))))
        })
    }
}

impl Model for Own {
    fn assess(&self, inputs: Inputs, outputs: Outputs) -> Assessed {
        self.0.assess(inputs, outputs)
    }

    fn batch_size(&self) -> usize {
        self.0.batch_size()
    }
}

impl Hosted for Own {
    fn name(&self) -> &'static str {
        NAME
    }

    fn store(&self) -> Result<Stored, AnyError> {
        let mut stored = Stored::default();
        stored.put(BYTES, &self.0.to_bytes()?)?;
        Ok(stored)
    }
}
