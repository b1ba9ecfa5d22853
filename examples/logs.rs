//! Measures the model of logs by the protocol of the SKAB benchmark.
//!
//! ```text
//! cargo run --release --example logs -- FOLDER [CONFIG.toml]
//! ```
//!
//! FOLDER has CSV logs with a column `anomaly`. A model is fitted on each file's first 400 rows, and
//! tested on the others.

use gpnd_core::{Config, Detector, data};
use gpnd_eval::Evaluation;
use std::fs;

const FITTED_ROWS: usize = 400;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().ok_or("usage: logs FOLDER [CONFIG.toml]")?;
    let settings = arguments.next().map(fs::read_to_string).transpose()?;
    let config: Config = toml::from_str(&settings.unwrap_or_default())?;
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|it| it == "csv"));
    paths.sort();

    println!("| Log | AUROC | False alarms before the fault | False alarms | Caught |");
    println!("|---|---|---|---|---|");
    let (mut means, mut caught, mut wrong) = ([0.0; 4], 0, 0);
    for path in &paths {
        let log = data::open(path)?;
        let detector = Detector::fit(&log.select(&Vec::from_iter(0..FITTED_ROWS))?, &config)?;
        let later = log.select(&Vec::from_iter(FITTED_ROWS..log.len()))?;
        let result = Evaluation::new(&detector, &later, &[] as &[&str])?;

        let ranking = result.ranking.as_ref().ok_or("a log has no fault")?;
        let before = result.is_novel.iter().take_while(|&&it| !it).count();
        let early = result.verdicts[..before].iter().filter(|it| it.is_novel);
        let (false_alarms, misses) = (result.false_alarms, result.misses);
        let figures = [
            ranking.auroc(),
            early.count() as f64 / before.max(1) as f64,
            false_alarms.count as f64 / false_alarms.total as f64,
            1.0 - misses.count as f64 / misses.total as f64,
        ];
        print_row(
            &path.file_stem().unwrap_or_default().to_string_lossy(),
            figures,
        );
        for (mean, figure) in means.iter_mut().zip(figures) {
            *mean += figure / paths.len() as f64;
        }
        caught += misses.total - misses.count;
        wrong += misses.count + false_alarms.count;
    }
    print_row("Mean", means);
    let f1 = caught as f64 / (caught as f64 + wrong as f64 / 2.0);
    println!("\nF1 over all rows: {f1:.3}");
    Ok(())
}

fn print_row(name: &str, [auroc, shares @ ..]: [f64; 4]) {
    let shares = shares.map(|share| format!("{:.1}%", 100.0 * share));
    println!("| {name} | {auroc:.3} | {} |", shares.join(" | "));
}
