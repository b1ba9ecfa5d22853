//! Verdicts on rows in time, counted as an operator meets them.

use crate::Result;
use gpnd_core::density::quantile;
use gpnd_core::metrics::Events;
use std::collections::BTreeMap;
use std::ops::Range;

/// The scored samples of a log or of a table in time order.
#[derive(Debug)]
pub(crate) struct Timeline {
    /// Each machine's samples, oldest first.
    pub machines: Vec<Vec<usize>>,
    /// The median time from one of a machine's rows to the next, if they have times.
    step: Option<f64>,
}

/// How long the episodes of false alarms last.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct TimeInFalseAlarm {
    /// The normal rows from the start of an episode to its end, flagged or not.
    pub rows: usize,
    /// Their share of all normal rows.
    pub share: f64,
    /// Those rows times the usual step, in seconds or the time column's own unit.
    pub duration: Option<f64>,
}

impl Timeline {
    /// From each sample's machine and time.
    pub fn new(places: &[(Option<usize>, Option<f64>)]) -> Self {
        let mut machines = BTreeMap::<_, Vec<usize>>::new();
        places
            .iter()
            .enumerate()
            .for_each(|(index, (machine, _))| machines.entry(machine).or_default().push(index));
        let mut machines: Vec<_> = machines.into_values().collect();
        let pairs = machines.iter().flat_map(|samples| samples.windows(2));
        let step = quantile(
            pairs.filter_map(|pair| Some(places[pair[1]].1? - places[pair[0]].1?)),
            0.5,
        );
        if step < 0.0 {
            machines.iter_mut().for_each(|samples| samples.reverse());
        }
        Self {
            machines,
            step: Some(step.abs()).filter(|step| step.is_normal()),
        }
    }

    /// All samples, machine by machine.
    pub fn order(&self) -> impl Iterator<Item = usize> {
        self.machines.iter().flatten().copied()
    }

    /// Flags that are less than a `lull` apart are one episode. Each range spans its first and last sample.
    pub fn events(
        &self,
        is_flagged: &[bool],
        is_novel: &[bool],
        lull: usize,
    ) -> Result<(Events, TimeInFalseAlarm)> {
        let (mut all, mut rows) = (Events::new(&[], &[], lull)?, 0);
        for samples in &self.machines {
            let [flagged, novel] = [is_flagged, is_novel].map(|flags| {
                samples
                    .iter()
                    .map(|&index| flags[index])
                    .collect::<Vec<_>>()
            });
            let mut events = Events::new(&flagged, &novel, lull)?;
            rows += events
                .false_alarms
                .iter()
                .flat_map(Range::clone)
                .filter(|&at| !novel[at])
                .count();
            let ranges = events.faults.iter_mut().map(|fault| &mut fault.samples);
            for range in ranges.chain(&mut events.false_alarms) {
                let [first, last] = [samples[range.start], samples[range.end - 1]];
                *range = first.min(last)..first.max(last) + 1;
            }
            all.faults.append(&mut events.faults);
            all.false_alarms.append(&mut events.false_alarms);
        }
        let normal = is_novel.iter().filter(|&&is_novel| !is_novel).count();
        Ok((
            all,
            TimeInFalseAlarm {
                rows,
                share: rows as f64 / normal.max(1) as f64,
                duration: self.step.map(|step| step * rows as f64),
            },
        ))
    }
}
