//! Watches a stream of scores for a change in their source.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use crate::{Calibration, Error, Result};

/// The shares of the calibration scores, from either end, whose excess is bet on.
const TAILS: [f64; 3] = [0.05, 0.25, 0.5];
/// How far each bet's alternative lies from the null, towards the boldest.
const STAKES: [f64; 3] = [0.2, 0.5, 0.9];
/// No sample multiplies a bet by more than this, so a short run of defects cannot raise an alert.
const MOST_GAIN: f64 = 2.5;
/// Half of the capital is staked on changes that begin within this many samples.
const HORIZON: f64 = 1000.0;
/// The share of a steady stream that may lie anywhere.
const DEFECTS: f64 = 0.1;
/// The same for low scores, since a cross-fitted model scores lower than those that calibrated it.
const LEAD_OF_SAVED_MODEL: f64 = 0.3;

/// The share of the risk of a misleading bet that is left to the tails. The rest is for missing values.
const RISK_OF_CUTS: f64 = 0.9;

/// What a [`Monitor`] sees of a sample. A verdict converts to it, and so does a bare score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    score: f64,
    brightness: Option<f64>,
    missing: u64,
}

impl Observation {
    /// Only an image has a `brightness`.
    pub fn new(score: f64, brightness: Option<f64>) -> Self {
        Self {
            score,
            brightness,
            missing: 0,
        }
    }

    /// For a row whose [missing columns](crate::Envelope::missing) are these.
    #[must_use]
    pub fn with_missing(self, missing: u64) -> Self {
        Self { missing, ..self }
    }
}

impl From<f64> for Observation {
    fn from(score: f64) -> Self {
        Self::new(score, None)
    }
}

/// What a [`Monitor`] watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// The samples' scores.
    Score,
    /// Images' brightness, which can change much and leave the scores as they were.
    Brightness,
    /// How often a column is missing, as it always is once its sensor has died.
    Missing,
}

/// Which way a [`Signal`] has moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// Of scores, this brings more false alarms.
    Up,
    /// Of scores, this leaves the threshold looser than it need be.
    Down,
}

impl Direction {
    fn is_beyond(self, score: f64, cut: f64) -> bool {
        match self {
            Self::Up => score > cut,
            Self::Down => score < cut,
        }
    }
}

/// A [`Monitor`]'s finding that the source has changed. Positions count its samples from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// The sample at which the evidence was enough.
    pub at: u64,
    /// The likeliest first sample of the change.
    pub since: u64,
    /// What moved.
    pub signal: Signal,
    /// Which way it moved.
    pub direction: Direction,
}

/// Says when a stream's scores no longer follow the calibration scores. It needs no labels, takes
/// constant time and memory, and serialises, to go on after a restart.
///
/// It is a test martingale, which bets that too many scores fall in a tail of the calibration scores.
/// Each bet's odds allow for the calibration set being finite, and for one defect in ten samples. If
/// samples are independent and come from the calibration samples' source, the chance that it *ever*
/// alerts is at most `false_alert`.
///
/// ```
/// use gpnd_calibrate::{Calibration, Direction, Monitor};
///
/// let steady = |i: u32| (f64::from(i) * 0.618).fract();
/// let mut monitor = Monitor::new(&Calibration::new((0..200).map(steady).collect())?, 0.01)?;
/// assert!((200..5000).all(|i| monitor.observe(steady(i)).is_none()));
///
/// let alert = (0..100).find_map(|i| monitor.observe(steady(i) + 0.8));
/// assert_eq!(alert.map(|alert| alert.direction), Some(Direction::Up));
/// # Ok::<(), gpnd_calibrate::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "State", into = "State")]
pub struct Monitor(State);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct State {
    bets: Vec<Bet>,
    false_alert: f64,
    stride: NonZeroU64,
    seen: u64,
    alert: Option<Alert>,
}

/// That more than the share `null` of the scores lie beyond `cut`, from some sample on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bet {
    signal: Signal,
    direction: Direction,
    /// For [`Signal::Missing`], the bit that it watches.
    #[serde(default)]
    bit: u8,
    cut: f64,
    null: f64,
    alternative: f64,
    /// The likelihood ratios of all starting points, in a weighted sum.
    wealth: f64,
    /// The greatest of those ratios, which is that of `since`.
    best: f64,
    since: u64,
}

impl Bet {
    /// Each cut misleads with a chance of at most `risk`.
    fn all(signal: Signal, usual: &Calibration, risk: f64) -> Vec<Self> {
        let (values, mut bets) = (usual.scores(), Vec::new());
        for tail in TAILS {
            let beyond = (tail * values.len() as f64) as usize;
            let most = upper_bound(beyond as f64 / values.len() as f64, usual.len(), risk);
            let cuts = [
                (Direction::Up, values[values.len() - 1 - beyond]),
                (Direction::Down, values[beyond]),
            ];
            for (direction, cut) in cuts {
                let allowance = match (signal, direction) {
                    (Signal::Score, Direction::Down) => LEAD_OF_SAVED_MODEL,
                    _ => DEFECTS,
                };
                let null = most + allowance * (1.0 - most);
                bets.extend(STAKES.map(|stake| Self {
                    signal,
                    direction,
                    bit: 0,
                    cut,
                    null,
                    alternative: null + stake * ((MOST_GAIN * null).min(1.0) - null),
                    wealth: 0.0,
                    best: 0.0,
                    since: 0,
                }));
            }
        }
        bets
    }
}

impl Monitor {
    /// The bound on false alerts that the `gpnd` command uses.
    pub const USUAL_FALSE_ALERT: f64 = 0.01;

    /// For the scores of the model that gave `calibration`.
    ///
    /// # Errors
    /// `false_alert` is not from 10⁻¹² to 0.5.
    pub fn new(calibration: &Calibration, false_alert: f64) -> Result<Self> {
        Self::with_brightness(calibration, None, false_alert)
    }

    /// Also watches images' brightness, if given that of normal ones. The one bound covers both.
    ///
    /// # Errors
    /// As [`Self::new`].
    pub fn with_brightness(
        scores: &Calibration,
        brightness: Option<&Calibration>,
        false_alert: f64,
    ) -> Result<Self> {
        let mut signals = vec![(Signal::Score, scores)];
        signals.extend(brightness.map(|brightness| (Signal::Brightness, brightness)));
        // Half of the risk is that a cut misleads, and half is bad luck in the stream.
        let risk = false_alert * RISK_OF_CUTS / 2.0 / (2 * TAILS.len() * signals.len()) as f64;
        let bets = signals
            .into_iter()
            .flat_map(|(signal, usual)| Bet::all(signal, usual, risk));
        let bets = bets.collect();
        Self::try_from(State {
            bets,
            false_alert,
            stride: NonZeroU64::MIN,
            seen: 0,
            alert: None,
        })
    }

    /// Also watches each column's [share of missing values](crate::Envelope::missing_shares), as measured on
    /// so many independent `rows`. The one bound covers these too.
    #[must_use]
    pub fn with_missing_shares(mut self, shares: &[f64], rows: usize) -> Self {
        let risk = self.0.false_alert * (1.0 - RISK_OF_CUTS) / 2.0 / shares.len() as f64;
        for (bit, &share) in (0..u64::BITS as u8).zip(shares) {
            let most = upper_bound(share, rows, risk);
            let null = most + DEFECTS * (1.0 - most);
            self.0.bets.push(Bet {
                signal: Signal::Missing,
                direction: Direction::Up,
                bit,
                cut: 0.5,
                null,
                alternative: null + STAKES[2] * ((MOST_GAIN * null).min(1.0) - null),
                wealth: 0.0,
                best: 0.0,
                since: 0,
            });
        }
        self
    }

    /// Bets on only one sample in every `stride`, for streams in which nearer ones depend on each other.
    #[must_use]
    pub fn with_stride(self, stride: NonZeroU64) -> Self {
        Self(State { stride, ..self.0 })
    }

    /// Takes the next sample's verdict or score, and gives the alert once there is one. An alert stands: after
    /// calibrating again, make a new monitor. NaN stands for a sample without a score.
    pub fn observe(&mut self, sample: impl Into<Observation>) -> Option<Alert> {
        let (
            state,
            Observation {
                score,
                brightness,
                missing,
            },
        ) = (&mut self.0, sample.into());
        let at = state.seen;
        state.seen = at.saturating_add(1);
        if state.alert.is_some() || score.is_nan() || at % state.stride != 0 {
            return state.alert;
        }
        // The stakes on all starting points, of all bets, add up to 1.
        let round = (at / state.stride) as f64 + HORIZON;
        let stake = HORIZON / (round * (round + 1.0)) / state.bets.len() as f64;
        for bet in &mut state.bets {
            let value = match bet.signal {
                Signal::Score => Some(score),
                Signal::Brightness => brightness,
                Signal::Missing => Some((missing.rotate_right(bet.bit.into()) & 1) as f64),
            };
            let ratio = match value.map(|value| bet.direction.is_beyond(value, bet.cut)) {
                Some(true) => bet.alternative / bet.null,
                Some(false) => (1.0 - bet.alternative) / (1.0 - bet.null),
                None => 1.0,
            };
            if bet.best <= 1.0 {
                (bet.best, bet.since) = (1.0, at);
            }
            bet.best *= ratio;
            bet.wealth = (bet.wealth + stake) * ratio;
        }
        // By Ville's inequality, a steady stream gets here with a chance of `false_alert / 2`.
        if state.bets.iter().map(|bet| bet.wealth).sum::<f64>() >= 2.0 / state.false_alert {
            let richest = (state.bets.iter()).max_by(|a, b| a.wealth.total_cmp(&b.wealth));
            state.alert = richest.map(|bet| Alert {
                at,
                since: bet.since,
                signal: bet.signal,
                direction: bet.direction,
            });
        }
        state.alert
    }

    /// The alert, if there has been one.
    pub fn alert(&self) -> Option<Alert> {
        self.0.alert
    }

    /// How many samples it has been given.
    pub fn seen(&self) -> u64 {
        self.0.seen
    }
}

impl TryFrom<State> for Monitor {
    type Error = Error;

    fn try_from(state: State) -> Result<Self> {
        let is_in_range = (1e-12..=0.5).contains(&state.false_alert);
        Error::unless(
            is_in_range,
            "the chance of a false alert must be from 1e-12 to 0.5",
        )?;
        let is_sound = |bet: &Bet| {
            (f64::EPSILON..=1.0 - f64::EPSILON).contains(&bet.null)
                && (bet.null..=1.0).contains(&bet.alternative)
                && [bet.wealth, bet.best]
                    .iter()
                    .all(|sum| (0.0..=f64::MAX).contains(sum))
        };
        let are_sound = !state.bets.is_empty() && state.bets.iter().all(is_sound);
        Error::unless(are_sound, "a monitor's bets must be in range")?;
        Ok(Self(state))
    }
}

impl From<Monitor> for State {
    fn from(monitor: Monitor) -> Self {
        monitor.0
    }
}

/// The true share is above this with a chance of at most `risk`, if `found` is the share among
/// `count` independent samples or groups. It is Chernoff's bound, by bisection.
fn upper_bound(found: f64, count: usize, risk: f64) -> f64 {
    let term = |p: f64, q: f64| if p > 0.0 { p * (p / q).ln() } else { 0.0 };
    let (mut low, mut high) = (found, 1.0 - 1e-15);
    for _ in 0..50 {
        let middle = low.midpoint(high);
        let divergence = term(found, middle) + term(1.0 - found, 1.0 - middle);
        match count as f64 * divergence > -risk.ln() {
            true => high = middle,
            false => low = middle,
        }
    }
    high
}
