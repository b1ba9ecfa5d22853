//! The main job, as a project outside this workspace does it.

use gpnd_core::{Config, Detector, Fit, data::Dataset};
use std::ops::ControlFlow;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let circle = (0..100u8).flat_map(|i| [f32::from(i).cos(), f32::from(i).sin()]);
    let config = Config {
        width: Some(4),
        epochs: Some(30),
        cross_fit: Some(false),
        ..Config::default()
    };
    let mut hint = None;
    Fit::new(&Dataset::from_vec(circle.collect(), [100, 2])?, &config)
        .observer(|progress| {
            hint = hint.or(progress.hint());
            ControlFlow::Continue(())
        })
        .run()?
        .save("model.safetensors")?;
    assert!(hint.is_some_and(|hint| hint.contains("debug build")));

    let detector = Detector::load("model.safetensors")?;
    let verdicts = detector.score(&Dataset::from_vec(vec![0.6f32, 0.8, 9.0, 9.0], [2, 2])?)?;
    assert!(!verdicts[0].is_novel && verdicts[1].is_novel);
    Ok(())
}
