//! A detector as one standard ONNX graph.

use crate::file::container;
use crate::{Detector, Error, Result};
use gpnd_onnx::Input;
use gpnd_series::Series;
use std::path::Path;

impl Detector {
    /// Writes the detector as an ONNX graph, whose inputs and outputs [`gpnd_onnx`] describes. A
    /// sample is novel if its score is above the `threshold` in the graph's metadata.
    ///
    /// # Errors
    /// [`Error::NotExportable`] if the score has a Jacobian or a window in it, and if a backbone's
    /// weights cannot be had or the file cannot be written.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        self.export(Input::Floats, path.as_ref())
    }

    /// As [`Self::export_onnx`], but the graph takes a camera's [frames](Input::Frames), and resizes them.
    ///
    /// # Errors
    /// Also unless the model was fitted on 8-bit images.
    pub fn export_onnx_for_frames(&self, path: impl AsRef<Path>) -> Result<()> {
        self.export(Input::Frames, path.as_ref())
    }

    fn export(&self, input: Input, path: &Path) -> Result<()> {
        let is_plain = |series: &Series| {
            series
                .log()
                .is_some_and(|log| !log.looks_back().any(|it| it))
        };
        if !self.series().is_none_or(is_plain) {
            return Err(Error::NotExportable(
                "it forms its samples from readings in time; fit it with the time as none",
            ));
        }
        let columns = self.preprocessing().columns();
        let encoding = self.preprocessing().encoding();
        let metadata = [
            ("model_id", self.id().map(String::from)),
            ("threshold", Some(self.threshold().to_string())),
            (
                "false_alarm_rate",
                self.false_alarm_rate().map(|rate| rate.to_string()),
            ),
            (
                "columns",
                columns.map(|names| serde_json::json!(names).to_string()),
            ),
            (
                "encoding",
                (self.preprocessing().takes_missing_values())
                    .then(|| serde_json::json!(encoding).to_string()),
            ),
        ];
        self.model.export(&|model| {
            let metadata = metadata.iter().cloned();
            let metadata = metadata.filter_map(|(key, value)| Some((key.to_owned(), value?)));
            let bytes = gpnd_onnx::export(
                input,
                self.preprocessing(),
                model,
                self.record.envelope.as_ref(),
                (self.calibration(), self.threshold()),
                metadata,
            )?;
            container::write_bytes(path, &bytes)
        })
    }
}

impl From<gpnd_onnx::Error> for Error {
    fn from(error: gpnd_onnx::Error) -> Self {
        match error {
            gpnd_onnx::Error::NotExportable(reason) => Self::NotExportable(reason),
            error => Self::Onnx(error),
        }
    }
}
