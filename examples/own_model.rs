//! A model of your own, which gets screening, groups, the cross-fit, p-values, drift and a file.

use gpnd_core::calibrate::{AnyError, Assessed, Inputs, Training};
use gpnd_core::{Config, Detector, Fit, Learner, Model, Outputs, data::Dataset};

/// Scores a row by its distance from the nearest training row.
#[derive(Debug, Default)]
struct Nearest(Vec<f32>);

impl Learner for Nearest {
    type Model = Self;

    fn learn(&mut self, training: Training) -> Result<Self, AnyError> {
        Ok(Self(training.values()?))
    }
}

impl Model for Nearest {
    fn assess(&self, inputs: Inputs, _: Outputs) -> Assessed {
        let distance = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum();
        inputs.score_each(|row| {
            let distances = self.0.chunks(row.len()).map(|other| distance(row, other));
            distances.fold(f32::MAX, f32::min).into()
        })
    }

    fn to_bytes(&self) -> Result<Vec<u8>, AnyError> {
        Ok(serde_json::to_vec(&self.0)?)
    }
}

fn main() -> Result<(), AnyError> {
    let circle = (0..300u16).flat_map(|i| [f32::from(i).cos(), f32::from(i).sin()]);
    let normal = Dataset::from_vec(circle.collect(), [300, 2])?;
    let fit = Fit::new(&normal, &Config::default()).learner(Nearest::default());
    let file = tempfile::NamedTempFile::new()?;
    fit.run()?.save(&file)?;

    let detector = Detector::load_own(&file, |bytes| serde_json::from_slice(bytes).map(Nearest))?;
    println!("On the circle: {:?}", detector.score_one(&[0.6, 0.8])?);
    println!("At its centre: {:?}", detector.score_one(&[0.0, 0.0])?);
    Ok(())
}
