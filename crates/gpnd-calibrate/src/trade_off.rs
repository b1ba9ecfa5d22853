//! Thresholds against false alarms and missed defects.

use std::fmt;

use serde::Serialize;

use crate::{Calibration, Error, Result};

const RATES: [f64; 6] = [0.2, 0.1, 0.05, 0.02, 0.01, 0.001];

/// What some thresholds would make of normal samples and of known defects. It displays as a table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TradeOff {
    /// The number of defects.
    pub defects: usize,
    /// How many of them the current threshold catches.
    pub caught: usize,
    /// The current threshold, those of some usual rates, and the highest that catches every defect, in ascending order.
    pub points: Vec<OperatingPoint>,
}

/// One row of a [`TradeOff`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OperatingPoint {
    /// Scores above it are novel.
    pub threshold: f64,
    /// The share of new normal samples to expect above it: a p-value, so never zero.
    pub false_alarm_rate: f64,
    /// The defects that are not above it.
    pub missed: usize,
    /// Whether it is the detector's.
    pub is_current: bool,
}

impl TradeOff {
    /// From the scores of `normal` samples and of `defects`, and the `current` threshold.
    ///
    /// # Errors
    /// If there is no defect.
    pub fn new(normal: &Calibration, defects: &[f64], current: f64) -> Result<Self> {
        Error::unless(!defects.is_empty(), "a trade-off needs at least one defect")?;
        let point = |threshold: f64| OperatingPoint {
            threshold,
            false_alarm_rate: normal.p_value(threshold.next_up()),
            missed: defects.iter().filter(|&&score| score <= threshold).count(),
            is_current: threshold == current,
        };
        // They are rounded as they are shown, so that one can be typed in again.
        let least_defect = defects.iter().copied().fold(f64::INFINITY, f64::min);
        let catching_all = ((least_defect * 1e4).ceil() - 1.0) / 1e4;
        let usual = RATES.iter().filter_map(|&rate| normal.threshold(rate).ok());
        let others = usual
            .map(|threshold| (threshold * 1e4).ceil() / 1e4)
            .chain([catching_all]);
        let mut points = vec![point(current)];
        for new in others.map(point) {
            if !points
                .iter()
                .any(|old| (old.false_alarm_rate, old.missed) == (new.false_alarm_rate, new.missed))
            {
                points.push(new);
            }
        }
        let caught = defects.len() - points[0].missed;
        points.sort_by(|a, b| a.threshold.total_cmp(&b.threshold));
        Ok(Self {
            defects: defects.len(),
            caught,
            points,
        })
    }
}

impl fmt::Display for TradeOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} defects are caught. At other thresholds:",
            self.caught, self.defects
        )?;
        write!(f, "\n    Threshold  Expected false alarms  Missed")?;
        for point in &self.points {
            let (percent, mark) = (
                100.0 * point.false_alarm_rate,
                if point.is_current { "  (now)" } else { "" },
            );
            write!(
                f,
                "\n  {:>11.4}  {percent:>20.1}%  {:>6}{mark}",
                point.threshold, point.missed
            )?;
        }
        Ok(())
    }
}
