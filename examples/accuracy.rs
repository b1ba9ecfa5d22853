//! Measures the figures of `docs/accuracy.md`, and prints them as Markdown tables.
//!
//! ```text
//! cargo run --release --example accuracy -- one-class FOLDER [CONFIG.toml]
//! cargo run --release --example accuracy -- validation FOLDER [CONFIG.toml]
//! ```
//!
//! For `one-class`, FOLDER has MNIST's four files; each class is normal in turn. `validation` is
//! the same but leaves the test files alone, and tests on the last sixth of the training files:
//! choose settings there. `benches/tables.py` measures tables.

use gpnd_core::data::{self, Dataset, Labels};
use gpnd_core::metrics::auroc;
use gpnd_core::{Config, Detector};
use gpnd_eval::Evaluation;
use std::path::Path;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Task {
    name: String,
    normal_class: String,
    training: Dataset,
    test: Dataset,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [protocol, folder, rest @ ..] = &arguments[..] else {
        return Err("usage: accuracy one-class|validation FOLDER [CONFIG.toml]".into());
    };
    let config: Config = toml::from_str(
        &rest
            .first()
            .map_or(Ok(String::new()), std::fs::read_to_string)?,
    )?;
    let tasks = match protocol.as_str() {
        "one-class" => one_class(Path::new(folder), false)?,
        "validation" => one_class(Path::new(folder), true)?,
        other => return Err(format!("unknown protocol {other}").into()),
    };

    let mut totals: Vec<f64> = Vec::new();
    for task in &tasks {
        let (names, figures): (Vec<_>, Vec<_>) = measure(task, &config)?.into_iter().unzip();
        if totals.is_empty() {
            println!(
                "| Normal | {} |\n{}|",
                names.join(" | "),
                "|---".repeat(names.len() + 1)
            );
            totals = vec![0.0; figures.len()];
        }
        print_row(&task.name, &figures);
        totals
            .iter_mut()
            .zip(figures)
            .for_each(|(total, figure)| *total += figure / tasks.len() as f64);
    }
    print_row("Mean", &totals);
    Ok(())
}

fn print_row(name: &str, figures: &[f64]) {
    let cells: Vec<String> = figures
        .iter()
        .map(|figure| format!("{figure:.4}"))
        .collect();
    println!("| {name} | {} |", cells.join(" | "));
}

fn measure(task: &Task, config: &Config) -> Result<Vec<(String, f64)>> {
    let start = Instant::now();
    let detector = Detector::fit(&task.training, config)?;
    let seconds = start.elapsed().as_secs_f64();
    let evaluation = Evaluation::new(&detector, &task.test, &[&task.normal_class])?;
    let explanations = detector.explain(&evaluation.samples)?;
    let rank = |score: &dyn Fn(&gpnd_core::Explanation) -> f64| {
        auroc(
            &explanations.iter().map(score).collect::<Vec<_>>(),
            &evaluation.is_novel,
        )
    };

    let mut figures = vec![
        (
            "AUROC".to_owned(),
            evaluation.ranking.as_ref().ok_or("only one class")?.auroc(),
        ),
        (
            "False alarms".to_owned(),
            evaluation.false_alarms.rate().ok_or("no normal sample")?,
        ),
        ("Fit, seconds".to_owned(), seconds),
        (
            "Reconstruction error".to_owned(),
            rank(&|it| gpnd_core::kernels::squared_distance(&it.sample, &it.reconstruction))?,
        ),
    ];
    for (index, (name, _)) in explanations[0].terms.iter().enumerate() {
        let without = |it: &gpnd_core::Explanation| {
            it.terms
                .iter()
                .filter(|term| term.0 != *name)
                .map(|term| term.1)
                .sum()
        };
        figures.push((format!("Only {name}"), rank(&|it| it.terms[index].1)?));
        figures.push((format!("Without {name}"), rank(&without)?));
    }
    Ok(figures)
}

fn one_class(folder: &Path, validation: bool) -> Result<Vec<Task>> {
    let open = |part: &str| {
        let labels = Labels::open(folder.join(format!("{part}-labels-idx1-ubyte.gz")))?;
        data::open(folder.join(format!("{part}-images-idx3-ubyte.gz")))?.with_labels(labels)
    };
    let all = open("train")?;
    let (training, test) = if validation {
        let rows: Vec<usize> = (0..all.len()).collect();
        let (first, last) = rows.split_at(rows.len() / 6 * 5);
        (all.select(first)?, all.select(last)?)
    } else {
        (all, open("t10k")?)
    };
    let task = |class: u8| {
        let name = class.to_string();
        Ok(Task {
            training: training.keep_classes(&[&name])?,
            test: test.clone(),
            normal_class: name.clone(),
            name,
        })
    };
    (0..10).map(task).collect()
}
