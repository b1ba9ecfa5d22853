//! How each paper divides its data.

use crate::Benchmark;
use crate::{Error, Result};
use gpnd_core::metrics::openness;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

const FOLDS: usize = 5;
/// Normal samples, and novel ones, that an attack is run on.
const ATTACKED: usize = 250;

/// An experiment's design. Table numbers are those of Almohsen's dissertation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Protocol {
    /// Each class is normal in turn, among 10% to 50% of outliers. Five folds are split 60/20/20, and
    /// the threshold is that of the best F1 on the validation fold. Tables 4.1, 4.3, 4.5, 4.6, 4.9, 4.11 and 4.12.
    OneClass,
    /// The same at 50%, with each part of the score alone. Section 4.1.12, and Tables 4.9 and 4.10.
    Ablation,
    /// 1, 4 or 7 random classes are normal, among 50%, 25% or 15% of outliers, at most one from each
    /// other class. 30 draws are split 80/20, and the threshold is tuned on the training part. Table 4.13.
    Objects,
    /// All classes are normal, against each other data set. Table 4.14.
    OtherData,
    /// Three fifths of the classes are known, and the others join the test one by one. Five draws;
    /// the threshold is tuned on a tenth of the training set. Table 4.4.
    OpenSet,
    /// Each class is novel in turn. Table 1 of the OAAE paper.
    LeaveOneOut,
    /// Each class is normal in turn, against the whole test set.
    EachClass,
    /// The same, and then 250 normal and 250 novel test images are attacked: 40 gradient steps within
    /// a 2-norm radius of 1, against each model's own score.
    Attack,
}

/// The part of a protocol to run. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// Only the tasks of these classes, where each class has its own.
    pub classes: Vec<String>,
    /// Only the first so many folds or draws.
    pub folds: Option<usize>,
    /// At most so many training samples of each class, and a fifth as many test samples.
    pub per_class: Option<usize>,
    /// The source of the divisions.
    pub seed: u64,
}

/// One fit, and what it is tested on. Numbers are positions in [`Benchmark::samples`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Task {
    /// It is the same in any [`Scope`] with the same seed and sizes.
    pub name: String,
    /// The classes that are normal.
    pub normal: Vec<String>,
    /// The normal samples to fit on.
    pub training: Vec<usize>,
    /// The normal samples of the validation part, if there is one. Where they are 200 or more they
    /// set a detector's own threshold, so that it need not take any from `training` for that.
    pub calibration: Vec<usize>,
    /// The tests.
    pub cases: Vec<Case>,
}

/// One test of a fit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// The column of the results that it belongs to.
    pub condition: String,
    /// Normal and novel samples on which a threshold is tuned for F1, if the protocol has one. Unless they
    /// are training samples, the two weights of the part `tuned` are tuned there too.
    pub tuning: Vec<usize>,
    /// Normal and novel samples to measure on.
    pub test: Vec<usize>,
}

/// The samples of one class, shuffled.
struct Class {
    name: String,
    rows: Vec<usize>,
    training: Vec<usize>,
    test: Vec<usize>,
}

impl Protocol {
    /// Divides `benchmark`.
    ///
    /// # Errors
    /// If a class of the scope does not exist, or there are too few classes or samples.
    pub fn tasks(self, benchmark: &Benchmark, scope: &Scope) -> Result<Vec<Task>> {
        let (foreign, classes): (Vec<_>, Vec<_>) = classes(benchmark, scope)
            .into_iter()
            .partition(|class| benchmark.foreign.contains(&class.name));
        require(
            classes.len() >= 2 || self == Self::OtherData,
            "at least two classes",
        )?;
        let has_class_tasks = !matches!(self, Self::Objects | Self::OtherData | Self::OpenSet);
        require(
            has_class_tasks || scope.classes.is_empty(),
            "all classes; give it a subset of folds instead",
        )?;
        require(
            foreign.is_empty() || self == Self::OtherData,
            "no other data set as outliers",
        )?;
        require(self != Self::Attack || benchmark.holds_images, "images")?;
        let chosen = benchmark.labels.is_in(&scope.classes)?;
        let in_turn = || {
            (0..classes.len()).filter(|&at| scope.classes.is_empty() || chosen[classes[at].rows[0]])
        };
        let folds = |all: usize| 0..scope.folds.unwrap_or(all).min(all);
        // Each task has a stream of its own, so that a smaller scope has the same tasks.
        let rng = |a: usize, b: usize| {
            let mut rng = ChaCha8Rng::seed_from_u64(scope.seed);
            rng.set_stream(1 + ((a as u64) << 32 | b as u64));
            rng
        };
        let shares: &[usize] = if self == Self::Ablation {
            &[50]
        } else {
            &[10, 20, 30, 40, 50]
        };
        match self {
            Self::OneClass | Self::Ablation => folds(FOLDS)
                .flat_map(|fold| in_turn().map(move |own| (own, fold)))
                .map(|(own, fold)| one_class(&classes, own, fold, shares, &mut rng(own, fold)))
                .collect(),
            Self::Objects => {
                let draws = folds(30)
                    .flat_map(|draw| [(1, 50), (4, 25), (7, 15)].map(|sizes| (sizes, draw)));
                draws
                    .map(|((count, share), draw)| {
                        objects(&classes, count, share, draw, &mut rng(count, draw))
                    })
                    .collect()
            }
            Self::OtherData => {
                require(!foreign.is_empty(), "another data set as outliers")?;
                let test = rows(&classes, |class| &class.test);
                let case = |other: &Class| untuned(&other.name, [&test[..], &other.rows].concat());
                let cases = foreign.iter().map(case).collect();
                Ok(vec![task("all classes".to_owned(), &classes, cases)])
            }
            Self::OpenSet => folds(FOLDS)
                .map(|draw| open_set(&classes, draw, &mut rng(0, draw)))
                .collect(),
            Self::LeaveOneOut | Self::EachClass | Self::Attack => {
                let tasks = in_turn().map(|own| {
                    let (name, mut others) = (&classes[own].name, Vec::from_iter(&classes));
                    others.remove(own);
                    let mut novel = rows(others.iter().copied(), |class| &class.test);
                    // Shuffled, since an attack takes the first of each kind.
                    novel.shuffle(&mut rng(own, 0));
                    let cases = vec![untuned(name, [&classes[own].test[..], &novel].concat())];
                    let is_left_out = self == Self::LeaveOneOut;
                    let normal = if is_left_out {
                        others
                    } else {
                        vec![&classes[own]]
                    };
                    task(format!("class {name}"), normal, cases)
                });
                Ok(tasks.collect())
            }
        }
    }

    /// Whether its tuning samples are ones that no fit trains on.
    pub(crate) fn has_validation(self) -> bool {
        matches!(self, Self::OneClass | Self::Ablation | Self::OpenSet)
    }

    /// The number of normal samples, and of novel ones, to attack.
    pub(crate) fn attacked(self) -> Option<usize> {
        (self == Self::Attack).then_some(ATTACKED)
    }
}

impl std::fmt::Display for Protocol {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

fn classes(benchmark: &Benchmark, scope: &Scope) -> Vec<Class> {
    let (labels, mut rng) = (&benchmark.labels, ChaCha8Rng::seed_from_u64(scope.seed));
    let mut members = vec![Vec::new(); labels.classes().len()];
    (0..labels.len()).for_each(|row| members[labels.class_index(row)].push(row));
    let classes = labels
        .classes()
        .iter()
        .zip(members)
        .map(|(name, mut rows)| {
            rows.shuffle(&mut rng);
            let (mut training, mut test): (Vec<_>, Vec<_>) = match benchmark.test_from {
                Some(first) => rows.iter().partition(|&&row| row < first),
                None => (
                    rows[rows.len() / 5..].to_vec(),
                    rows[..rows.len() / 5].to_vec(),
                ),
            };
            if let Some(most) = scope.per_class {
                training.truncate(most);
                test.truncate(most.div_ceil(5));
                rows.truncate(most.saturating_add(most.div_ceil(5)));
            }
            Class {
                name: name.clone(),
                rows,
                training,
                test,
            }
        });
    classes.collect()
}

fn one_class(
    classes: &[Class],
    own: usize,
    fold: usize,
    shares: &[usize],
    rng: &mut ChaCha8Rng,
) -> Result<Task> {
    let part = |class: &Class, step: usize| {
        let (at, len) = ((fold + step) % FOLDS, class.rows.len());
        class.rows[at * len / FOLDS..(at + 1) * len / FOLDS].to_vec()
    };
    let [test, tuning] = [0, 1].map(|step| {
        let others = classes.iter().enumerate().filter(|(at, _)| *at != own);
        let mut outliers: Vec<usize> = others.flat_map(|(_, class)| part(class, step)).collect();
        outliers.shuffle(rng);
        (part(&classes[own], step), outliers)
    });
    let cases = shares.iter().map(|&share| {
        Ok(Case {
            condition: format!("{share}%"),
            tuning: mix(&tuning.0, &tuning.1, share)?,
            test: mix(&test.0, &test.1, share)?,
        })
    });
    let name = format!("class {}, fold {fold}", classes[own].name);
    let mut task = task(name, [&classes[own]], cases.collect::<Result<_>>()?);
    task.training = (2..FOLDS)
        .flat_map(|step| part(&classes[own], step))
        .collect();
    task.calibration = tuning.0;
    Ok(task)
}

fn objects(
    classes: &[Class],
    count: usize,
    share: usize,
    draw: usize,
    rng: &mut ChaCha8Rng,
) -> Result<Task> {
    require(
        classes.len() > count && classes.iter().all(|class| class.rows.len() >= 2),
        "more than seven classes, of two or more samples",
    )?;
    let mut order = Vec::from_iter(classes);
    order.shuffle(rng);
    let (normal, others) = order.split_at(count);
    let (mut training, mut test) = (Vec::new(), Vec::new());
    for class in normal {
        let mut rows = class.rows.clone();
        rows.shuffle(rng);
        training.extend(rows.split_off(rows.len() / 5));
        test.extend(rows);
    }
    let pairs = others
        .iter()
        .map(|class| Vec::from_iter(class.rows.sample(rng, 2).copied()));
    let (for_tuning, mut for_test): (Vec<_>, Vec<_>) = pairs.map(|pair| (pair[0], pair[1])).unzip();
    for_test.shuffle(rng);
    let case = Case {
        condition: count.to_string(),
        tuning: mix(&training, &for_tuning, share)?,
        test: mix(&test, &for_test, share)?,
    };
    let task = task(
        format!("{count} objects, draw {draw}"),
        normal.iter().copied(),
        vec![case],
    );
    Ok(Task { training, ..task })
}

fn open_set(classes: &[Class], draw: usize, rng: &mut ChaCha8Rng) -> Result<Task> {
    require(classes.len() >= 3, "at least three classes")?;
    let mut order = Vec::from_iter(classes);
    order.shuffle(rng);
    let known = (3 * classes.len()).div_ceil(5);
    let first = |count: usize| order[..count].iter().copied();
    let tuning = |count| {
        rows(first(count), |class| {
            &class.training[..class.training.len() / 10]
        })
    };
    let cases = (known..=classes.len()).map(|tested| {
        Ok(Case {
            condition: format!("{:.1}%", 100.0 * openness(known, tested, known)?),
            tuning: tuning(tested),
            test: rows(first(tested), |class| &class.test),
        })
    });
    let cases = cases.collect::<Result<_>>()?;
    Ok(Task {
        training: rows(first(known), |class| {
            &class.training[class.training.len() / 10..]
        }),
        calibration: tuning(known),
        ..task(format!("draw {draw}"), first(known), cases)
    })
}

/// The inliers, and as many of the first outliers as make `percent` of the whole.
fn mix(inliers: &[usize], outliers: &[usize], percent: usize) -> Result<Vec<usize>> {
    let count = (inliers.len() * percent + (100 - percent) / 2) / (100 - percent);
    require(
        (1..=outliers.len()).contains(&count),
        format!(
            "{} outliers to make {percent}% beside {} normal samples, but there are {}",
            count.max(1),
            inliers.len(),
            outliers.len()
        ),
    )?;
    Ok([inliers, &outliers[..count]].concat())
}

fn task<'a>(
    name: String,
    normal: impl IntoIterator<Item = &'a Class> + Clone,
    cases: Vec<Case>,
) -> Task {
    let names = normal.clone().into_iter().map(|class| class.name.clone());
    Task {
        name,
        normal: names.collect(),
        training: rows(normal, |class| &class.training),
        calibration: Vec::new(),
        cases,
    }
}

fn untuned(condition: &str, test: Vec<usize>) -> Case {
    Case {
        condition: condition.to_owned(),
        tuning: Vec::new(),
        test,
    }
}

fn rows<'a>(
    classes: impl IntoIterator<Item = &'a Class>,
    part: impl Fn(&Class) -> &[usize],
) -> Vec<usize> {
    classes.into_iter().flat_map(part).copied().collect()
}

fn require(holds: bool, need: impl Into<String>) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::Unsuitable(need.into()))
    }
}
