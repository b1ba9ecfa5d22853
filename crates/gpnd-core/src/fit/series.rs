//! What is special in a fit on readings in time.

use super::Fit;
use crate::normal::Normal;
use crate::{Error, Result};
use gpnd_data::{Log, Preprocessing, Screened, Series, Split};
use gpnd_density::NeighbourModel;

/// In fewer windows than this, the rows before the calibration's would hold hardly one.
const FEWEST_WINDOWS: usize = 5;

impl Fit<'_> {
    /// Screens the normal data. If it is a series, all the fit's data is formed as one from here on.
    pub(super) fn screen(&mut self, notes: &mut Vec<String>) -> Result<Screened> {
        let (time, window) = (self.config.time_for(&self.normal), self.config.window);
        let (series, screened) = Series::find(&self.normal, time, window, notes)?;
        let rows = screened.samples().len();
        match &series {
            None if window.is_some() => return Err(Error::unused("window", "images")),
            None if time.is_some_and(|it| !it.eq_ignore_ascii_case(Series::NO_TIME)) => {
                return Err(Error::unused("time", "images"));
            }
            Some(Series::Log(log)) if rows < FEWEST_WINDOWS * log.window() => {
                return Err(Error::LogTooShort {
                    origin: self.normal.origin().to_owned(),
                    window: log.window(),
                    needed: FEWEST_WINDOWS * log.window(),
                    found: rows,
                });
            }
            _ => {}
        }
        if let Some((series, outliers)) = series.as_ref().zip(self.outliers.as_mut()) {
            *outliers = series.samples(outliers)?;
        }
        self.series = series;
        Ok(screened)
    }

    pub(super) fn log(&self) -> Option<&Log> {
        self.series.as_ref()?.log()
    }

    /// The last third calibrates, so that the threshold allows for what time does to the readings.
    pub(super) fn split_in_time(
        &self,
        normal: &Normal,
        log: &Log,
        is_cross_fit: bool,
    ) -> Option<Split> {
        let stretches = normal.groups.len();
        let calibrating = match self.config.has_calibration_share() {
            _ if self.calibration.is_some() && !is_cross_fit => 0,
            true => (self.config.calibration_share * stretches as f64).ceil() as usize,
            false => stretches.div_ceil(3),
        };
        Split::in_time(&normal.groups, calibrating, log.window(), is_cross_fit)
    }

    /// A hole is no sign of novelty where a log's row only lacks the rows before it.
    pub(super) fn excuse_gaps(
        &self,
        model: NeighbourModel,
        columns: &Preprocessing,
    ) -> Result<NeighbourModel> {
        let Some(log) = self.log() else {
            return Ok(model);
        };
        let mut parts = model.parts().clone();
        for (column, _) in (columns.encoding().iter().zip(log.looks_back())).filter(|it| it.1) {
            parts.hole_costs[column.span.clone()].fill(0.0);
        }
        Ok(NeighbourModel::new(parts)?)
    }
}
