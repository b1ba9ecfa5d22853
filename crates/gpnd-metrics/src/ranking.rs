use crate::{Error, Result, error::require_paired};

/// The class that a measure counts as positive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Inliers, predicted by `score <= threshold`.
    Normal,
    /// Outliers, predicted by `score > threshold`.
    Novel,
}

/// Labelled scores, sorted once. It holds both classes, so all its measures are defined.
#[derive(Debug, Clone, PartialEq)]
pub struct Ranking {
    /// Every threshold that gives a different verdict, ascending: negative infinity, which accepts
    /// nothing, then each distinct score.
    pub(crate) operating_points: Vec<OperatingPoint>,
}

/// A threshold, and how many samples of each class it accepts as normal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct OperatingPoint {
    pub threshold: f64,
    pub normal: usize,
    pub novel: usize,
}

impl OperatingPoint {
    pub const ACCEPT_NONE: Self = Self {
        threshold: f64::NEG_INFINITY,
        normal: 0,
        novel: 0,
    };
}

impl Ranking {
    /// Sorts `scores`, where higher is more novel, with their labels.
    ///
    /// # Errors
    /// The lengths differ, a score is not finite, or a class has no samples.
    pub fn new(scores: &[f64], is_novel: &[bool]) -> Result<Self> {
        require_paired(scores.len(), is_novel.len())?;
        if let Some(index) = scores.iter().position(|score| !score.is_finite()) {
            return Err(Error::NonFiniteScore {
                index,
                value: scores[index],
            });
        }
        let mut samples: Vec<_> = scores
            .iter()
            .copied()
            .zip(is_novel.iter().copied())
            .collect();
        samples.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let mut operating_points = vec![OperatingPoint::ACCEPT_NONE];
        let (mut normal, mut novel) = (0, 0);
        for tied in samples.chunk_by(|a, b| a.0 == b.0) {
            let tied_novel = tied.iter().filter(|&&(_, is_novel)| is_novel).count();
            novel += tied_novel;
            normal += tied.len() - tied_novel;
            operating_points.push(OperatingPoint {
                threshold: tied[0].0,
                normal,
                novel,
            });
        }
        if normal == 0 || novel == 0 {
            return Err(Error::MissingClass { normal, novel });
        }
        Ok(Self { operating_points })
    }

    /// The number of samples of `class`, at least one.
    pub fn count(&self, class: Class) -> usize {
        let all = self.operating_points[self.operating_points.len() - 1];
        match class {
            Class::Normal => all.normal,
            Class::Novel => all.novel,
        }
    }

    /// The outcome of every distinct threshold, from predicting no sample `positive` to all.
    pub(crate) fn sweep(&self, positive: Class) -> impl Iterator<Item = Outcome> {
        let last = self.operating_points.len() - 1;
        (0..=last).map(move |step| match positive {
            Class::Normal => self.outcome(self.operating_points[step], positive),
            Class::Novel => self.outcome(self.operating_points[last - step], positive),
        })
    }

    pub(crate) fn outcome(&self, point: OperatingPoint, positive: Class) -> Outcome {
        let (normal, novel) = (self.count(Class::Normal), self.count(Class::Novel));
        let (true_positives, false_positives, positives, negatives) = match positive {
            Class::Normal => (point.normal, point.novel, normal, novel),
            Class::Novel => (novel - point.novel, normal - point.normal, novel, normal),
        };
        Outcome {
            threshold: point.threshold,
            true_positives,
            false_positives,
            positives,
            negatives,
        }
    }
}

/// The confusion counts at one threshold.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    pub threshold: f64,
    pub true_positives: usize,
    pub false_positives: usize,
    pub positives: usize,
    pub negatives: usize,
}

impl Outcome {
    pub fn recall(self) -> f64 {
        self.true_positives as f64 / self.positives as f64
    }

    pub fn false_positive_rate(self) -> f64 {
        self.false_positives as f64 / self.negatives as f64
    }

    pub fn precision(self) -> f64 {
        match self.true_positives + self.false_positives {
            0 => 1.0,
            predicted => self.true_positives as f64 / predicted as f64,
        }
    }

    pub fn f1(self) -> f64 {
        2.0 * self.true_positives as f64
            / (self.true_positives + self.false_positives + self.positives) as f64
    }
}
