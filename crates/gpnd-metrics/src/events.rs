//! Verdicts in time, counted as an operator meets them.

use std::ops::Range;

use crate::Result;
use crate::error::require_paired;

/// The faults and the false alarms in a run of samples.
///
/// ```
/// use gpnd_metrics::Events;
///
/// let flags = |text: &str| Vec::from_iter(text.chars().map(|c| c == '#'));
/// let flagged = flags("##...#.##.#.....");
/// let faulty = flags("...#####.....##.");
/// let events = Events::new(&flagged, &faulty, 1)?;
/// assert_eq!(Vec::from_iter(events.faults.iter().map(|it| it.delay)), [Some(2), None]);
/// assert_eq!(events.false_alarms, [0..2, 8..9, 10..11]);
///
/// // With a window of two, sample 8 still sees the fault.
/// assert_eq!(Events::new(&flagged, &faulty, 2)?.false_alarms, [0..2, 10..11]);
/// # Ok::<(), gpnd_metrics::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Events {
    /// Each unbroken run of novel samples.
    pub faults: Vec<FaultEvent>,
    /// Each episode of flagged normal samples.
    pub false_alarms: Vec<Range<usize>>,
}

/// An unbroken run of novel samples.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FaultEvent {
    /// Its samples.
    pub samples: Range<usize>,
    /// How many of them passed before one was flagged, or `None` if none was.
    pub delay: Option<usize>,
}

impl Events {
    /// For verdicts that each rest on the last `window` samples. Flags whose windows overlap or touch
    /// are one episode, and a flag whose window holds a fault is no false alarm.
    ///
    /// # Errors
    /// The lengths differ.
    pub fn new(is_flagged: &[bool], is_novel: &[bool], window: usize) -> Result<Self> {
        require_paired(is_flagged.len(), is_novel.len())?;
        let (mut faults, mut false_alarms) = (Vec::<FaultEvent>::new(), Vec::<Range<_>>::new());
        for (at, (&is_flagged, &is_novel)) in is_flagged.iter().zip(is_novel).enumerate() {
            let since_fault = faults.last().map(|fault| at - fault.samples.end);
            if is_novel {
                if since_fault != Some(0) {
                    let (samples, delay) = (at..at, None);
                    faults.push(FaultEvent { samples, delay });
                }
                let last = faults.len() - 1;
                let FaultEvent { samples, delay } = &mut faults[last];
                samples.end = at + 1;
                *delay = delay.or(is_flagged.then_some(at - samples.start));
            } else if is_flagged && since_fault.is_none_or(|since| since + 1 >= window) {
                match false_alarms.last_mut() {
                    Some(episode) if at - episode.end < window.max(1) => episode.end = at + 1,
                    _ => false_alarms.push(at..at + 1),
                }
            }
        }
        Ok(Self {
            faults,
            false_alarms,
        })
    }

    /// How many faults had a sample flagged.
    pub fn found(&self) -> usize {
        self.faults.iter().filter(|it| it.delay.is_some()).count()
    }
}
