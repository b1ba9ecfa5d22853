//! The false-alarm rate over many fits, for each way in which samples depend on each other.
//! With `--nocapture` it prints the table of `docs/guide.md`.

use super::*;
use gpnd_core::data::Labels;
use gpnd_core::rayon::prelude::*;
use rand::seq::SliceRandom;
use std::iter::repeat_n;

const FITS: u64 = 100;
const COLUMNS: usize = 16;
const NEW_SAMPLES: usize = 400;

type Rng = ChaCha8Rng;
type Sample = Vec<f32>;

struct Kind {
    name: &'static str,
    /// The independent sources in a fit's data.
    sources: usize,
    /// The samples of one new source.
    draw: fn(&mut Rng) -> Vec<Sample>,
    arrangement: Arrangement,
    /// Whether the rate fails if each sample is taken for independent.
    is_dependent: bool,
}

#[derive(PartialEq)]
enum Arrangement {
    InOrder,
    Shuffled,
    Named,
}

fn noise(len: usize, rng: &mut Rng) -> Sample {
    (0..len).map(|_| rng.random()).collect()
}

/// Near-copies of a new sample, in which it has the weight `share`.
fn near_copies(count: usize, len: usize, share: f32, rng: &mut Rng) -> Vec<Sample> {
    let original = noise(len, rng);
    let copy = |_| {
        let values = original.iter().zip(noise(len, rng));
        values
            .map(|(value, noise)| share * value + (1.0 - share) * noise)
            .collect()
    };
    (0..count).map(copy).collect()
}

fn kinds() -> [Kind; 8] {
    use Arrangement::{InOrder, Named, Shuffled};
    let kind = |name, sources, arrangement, is_dependent, draw| Kind {
        name,
        sources,
        draw,
        arrangement,
        is_dependent,
    };
    [
        kind("200 independent rows", 200, InOrder, false, |rng| {
            vec![noise(COLUMNS, rng)]
        }),
        kind(
            "200 rows of three whole numbers from 0 to 5",
            200,
            InOrder,
            false,
            |rng| {
                vec![
                    noise(3, rng)
                        .iter()
                        .map(|value| (6.0 * value).floor())
                        .collect(),
                ]
            },
        ),
        kind(
            "100 rows, each two to five times, shuffled",
            100,
            Shuffled,
            true,
            |rng| repeat_n(noise(COLUMNS, rng), rng.random_range(2..=5)).collect(),
        ),
        kind(
            "100 rows, each measured four times, shuffled",
            100,
            Shuffled,
            true,
            |rng| near_copies(4, COLUMNS, 0.97, rng),
        ),
        kind("60 named lots of five rows", 60, Named, true, |rng| {
            near_copies(5, COLUMNS, 0.7, rng)
        }),
        kind("120 independent images", 120, InOrder, false, |rng| {
            vec![noise(SIDE * SIDE, rng)]
        }),
        kind("60 parts, 12 frames of each", 60, InOrder, true, |rng| {
            near_copies(12, SIDE * SIDE, 0.9, rng)
        }),
        kind(
            "60 parts, 2 to 20 frames of each, shuffled",
            60,
            Shuffled,
            true,
            |rng| near_copies(rng.random_range(2..=20), SIDE * SIDE, 0.9, rng),
        ),
    ]
}

fn dataset(samples: &[Sample]) -> Dataset {
    match samples[0].len() {
        len if len == SIDE * SIDE => images(samples.concat()),
        len => Dataset::from_vec(samples.concat(), [samples.len(), len]).unwrap(),
    }
}

impl Kind {
    fn rate_of_one_fit(&self, seed: u64, ignoring_groups: bool) -> f64 {
        let rng = &mut Rng::seed_from_u64(seed);
        let mut samples = Vec::new();
        for source in 0..self.sources {
            samples.extend((self.draw)(rng).into_iter().map(|sample| (source, sample)));
        }
        if self.arrangement == Arrangement::Shuffled {
            samples.shuffle(rng);
        }
        let (sources, samples): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
        let mut normal = dataset(&samples);
        if ignoring_groups {
            normal = normal.with_groups_from("none").unwrap();
        } else if self.arrangement == Arrangement::Named {
            normal = normal.with_groups(Labels::new(sources)).unwrap();
        }
        let mut config = Config {
            seed,
            ..Config::default()
        };
        if normal.holds_images() {
            (config.width, config.epochs, config.critic) = (Some(4), Some(3), Some(false));
        }
        let new = Vec::from_iter((0..NEW_SAMPLES).map(|_| (self.draw)(rng).swap_remove(0)));
        flagged(&Detector::fit(&normal, &config).unwrap(), &dataset(&new))
    }

    /// The mean and the standard deviation over the fits.
    fn rate(&self, ignoring_groups: bool) -> (f64, f64) {
        let seeds = (0..FITS).into_par_iter();
        let rates: Vec<f64> = seeds
            .map(|seed| self.rate_of_one_fit(seed, ignoring_groups))
            .collect();
        let mean = rates.iter().sum::<f64>() / FITS as f64;
        let squares: f64 = rates.iter().map(|rate| (rate - mean).powi(2)).sum();
        (mean, (squares / (FITS - 1) as f64).sqrt())
    }
}

#[test]
fn the_rate_holds_over_many_fits_for_each_kind_of_dependence() {
    let mut failed = Vec::new();
    for kind in kinds() {
        let (mean, deviation) = kind.rate(false);
        let ungrouped = kind.is_dependent.then(|| kind.rate(true).0);
        let shown = ungrouped.map_or(String::new(), |rate| format!("{:.0}%", 100.0 * rate));
        println!(
            "| {} | {:.1}% | {:.1} | {shown} |",
            kind.name,
            100.0 * mean,
            100.0 * deviation
        );
        let most = 0.05 + 3.0 * deviation / (FITS as f64).sqrt();
        if !(0.02..most).contains(&mean) || ungrouped.is_some_and(|rate| rate < 0.1) {
            failed.push(kind.name);
        }
    }
    assert_eq!(failed, [""; 0]);
}
