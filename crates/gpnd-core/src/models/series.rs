//! The model of a log in a detector.

use super::{Hosted, Offer, SharedModel, Stored};
use crate::record::Record;
use crate::{Config, Note, Result};
use gpnd_calibrate::{AnyError, Model};
use gpnd_data::Dataset;
use gpnd_series::SeriesModel;
use std::sync::Arc;

/// It sorts before the checksum, which must be the file's last tensor of bytes.
const BYTES: &str = "bytes";

/// A log is found before any samples are screened, and has a plan of its own in `fit/log.rs`.
pub(super) fn choose(_: &Config, _: &Dataset, _: &mut Vec<Note>) -> Result<Option<Offer<'static>>> {
    Ok(None)
}

pub(super) fn load(mut stored: Stored, record: &Record) -> Result<SharedModel, AnyError> {
    Ok(Arc::new(SeriesModel::from_bytes(
        &stored.take(BYTES)?,
        &record.preprocessing,
    )?))
}

impl Hosted for SeriesModel {
    fn name(&self) -> &'static str {
        "series"
    }

    fn store(&self) -> Result<Stored, AnyError> {
        let mut stored = Stored::default();
        stored.put(BYTES, &self.to_bytes()?)?;
        Ok(stored)
    }

    #[cfg(feature = "onnx")]
    fn export(&self, _: &dyn Fn(gpnd_onnx::Model) -> Result<()>) -> Result<()> {
        Err(crate::Error::NotExportable(
            "it judges a row by those before; fit it with the time as none",
        ))
    }
}
