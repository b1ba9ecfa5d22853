//! The Rust side of `benches/interfaces.py`. Its arguments are the work (`fit`, `score` or `explain`), the data, and
//! the model: a name to fit, or else a file. It prints the median seconds from opening the data to the last result.

use gpnd_core::{Config, Detector, Outputs, data};
use std::ops::ControlFlow;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [work, path, model, ..] = &arguments[..] else {
        println!("benches/interfaces.py starts this program");
        return Ok(());
    };
    if work == "fit" {
        let config: Config = serde_json::from_value(serde_json::json!({ "model": model }))?;
        return print_seconds(|| Ok(Detector::fit(&data::open(path)?, &config).map(drop)?));
    }
    let detector = Detector::load(model)?;
    detector.prepare(|_| ControlFlow::Continue(()))?;
    let takes_images = detector.preprocessing().encoding().is_empty();
    let outputs = Outputs {
        explanation: work == "explain" && takes_images,
        reasons: work == "explain" && !takes_images,
        events: false,
    };
    print_seconds(|| {
        let mut inspections = detector.inspect(&data::open(path)?, outputs)?;
        Ok(inspections.try_for_each(|inspection| inspection.map(drop))?)
    })
}

/// Repeats `work` for half a second, and at least once.
fn print_seconds(work: impl Fn() -> Result<()>) -> Result<()> {
    let mut times = Vec::new();
    while times.iter().sum::<f64>() < 0.5 {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    println!("{}", times[(times.len() - 1) / 2]);
    Ok(())
}
