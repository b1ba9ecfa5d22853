//! Results as Markdown tables and as a plot.

use crate::published::{PUBLISHED, is_called};
use crate::{Protocol, Results, Run};
use gpnd_core::Method;
use gpnd_eval::Chart;

/// A contender, a part of its score, or a paper's figures.
struct Row {
    name: String,
    /// What was run, which is nothing for a paper.
    method: String,
    /// Each with its condition and measure.
    values: Vec<(String, String, f64)>,
}

impl Row {
    /// Over the runs, and over all conditions if none is given.
    fn mean(&self, condition: Option<&str>, measure: &str) -> Option<f64> {
        let matching = self.values.iter().filter(|(own, name, _)| {
            name == measure && condition.is_none_or(|wanted| wanted == own)
        });
        let values: Vec<f64> = matching.map(|&(.., value)| value).collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    }
}

/// A heading, a condition or all of them, and a measure.
type Column<'a> = (String, Option<&'a str>, &'a str);

impl Results {
    /// The means over the runs, beside the papers' figures, in Markdown.
    pub fn tables(&self) -> String {
        let Some(protocol) = self.runs.first().map(|run| run.protocol) else {
            return String::new();
        };
        let (rows, conditions) = (self.rows(), self.conditions());
        let by_condition = |measure: &'static str| -> Vec<Column> {
            let names = conditions.iter();
            names
                .map(|&name| (name.to_owned(), Some(name), measure))
                .collect()
        };
        let last = conditions.last().copied();
        let by_measure = |condition, measures: &[&'static str]| -> Vec<Column> {
            let column = |&measure| (label(measure).to_owned(), condition, measure);
            measures.iter().map(column).collect()
        };
        let mean = vec![("Mean".to_owned(), None, "auroc")];
        let ranks = [
            "auroc",
            "fpr_at_95_tpr",
            "detection_error",
            "aupr_in",
            "aupr_out",
            "false_alarms",
        ];
        let tables: Vec<(&str, Vec<Column>)> = match protocol {
            Protocol::OneClass => vec![
                ("F1, by share of outliers", by_condition("f1")),
                ("At 50% outliers", by_measure(last, &ranks)),
            ],
            Protocol::Ablation => vec![("At 50% outliers", by_measure(last, &["f1", "auroc"]))],
            Protocol::Objects => vec![
                ("AUROC, by normal objects", by_condition("auroc")),
                ("F1, by normal objects", by_condition("f1")),
            ],
            Protocol::OtherData => vec![
                ("AUROC", by_condition("auroc")),
                ("Mean over those sets", by_measure(None, &ranks[1..])),
            ],
            Protocol::OpenSet => vec![
                ("F1, by openness", by_condition("f1")),
                (
                    "With every class",
                    by_measure(last, &["auroc", "accuracy", "false_alarms"]),
                ),
            ],
            Protocol::LeaveOneOut => vec![(
                "AUROC, by novel class",
                [by_condition("auroc"), mean].concat(),
            )],
            Protocol::EachClass => vec![(
                "AUROC, by normal class",
                [
                    by_condition("auroc"),
                    mean,
                    by_measure(None, &["false_alarms"]),
                ]
                .concat(),
            )],
            Protocol::Attack => vec![(
                "Mean AUROC",
                by_measure(
                    None,
                    &["auroc", "auroc_before", "auroc_noise", "auroc_attacked"],
                ),
            )],
        };
        let tables = tables
            .iter()
            .enumerate()
            .map(|(index, (title, columns))| table(title, columns, &rows, index == 0));
        tables.collect::<Vec<_>>().join("\n")
    }

    /// The first table as a line for each contender, in SVG.
    pub fn plot(&self) -> String {
        let Some(first) = self.runs.first() else {
            return String::new();
        };
        let (rows, conditions) = (self.rows(), self.conditions());
        let measure = if matches!(first.protocol, Protocol::OneClass | Protocol::OpenSet) {
            "f1"
        } else {
            "auroc"
        };
        let numbers: Option<Vec<f64>> = conditions.iter().copied().map(number).collect();
        let axis = match first.protocol {
            _ if numbers.is_none() => &format!("from 1: {}", conditions.join(", ")),
            Protocol::OneClass | Protocol::Ablation => "outliers, %",
            Protocol::OpenSet => "openness, %",
            Protocol::Objects => "normal objects",
            _ => "class",
        };
        let places =
            numbers.unwrap_or_else(|| (1..=conditions.len()).map(|place| place as f64).collect());
        let line = |row: &Row| -> Vec<_> {
            let point = |(&name, &place)| Some([place, row.mean(Some(name), measure)?]);
            conditions.iter().zip(&places).filter_map(point).collect()
        };
        let series = rows
            .iter()
            .map(|row| (row.name.as_str(), line(row)))
            .filter(|(_, points)| !points.is_empty());
        Chart {
            title: &format!("{} on {}", first.protocol, first.data),
            axes: [axis, label(measure)],
            series: series.collect(),
            mark: None,
        }
        .picture()
    }

    fn conditions(&self) -> Vec<&str> {
        let figures = self.runs.iter().flat_map(|run| &run.figures);
        let mut all: Vec<_> = figures.map(|figure| figure.condition.as_str()).collect();
        let place = |condition: &str| number(condition).unwrap_or(f64::INFINITY);
        all.sort_by(|a, b| place(a).total_cmp(&place(b)).then(a.cmp(b)));
        all.dedup();
        all
    }

    fn rows(&self) -> Vec<Row> {
        let (mut rows, mut runs) = (Vec::new(), Vec::from_iter(&self.runs));
        let is_baseline = |name: &str| matches!(name, "neighbours" | "pca");
        runs.sort_by_key(|run| {
            let has_preset = run.settings.get("preset").is_some();
            (
                is_baseline(&run.contender),
                has_preset,
                &run.contender,
                &run.task,
            )
        });
        for runs in runs.chunk_by(|a, b| a.contender == b.contender) {
            let settings = runs[0].settings.as_object().into_iter().flatten();
            let shown = ["width", "epochs", "per_class"];
            let method: String = settings
                .filter(|(name, _)| shown.contains(&name.as_str()))
                .map(|(name, value)| format!(", {name} {value}"))
                .collect();
            let contender = &runs[0].contender;
            let contender = match contender.parse::<Method>() {
                Ok(_) => format!("{contender}, default"),
                Err(_) => contender.clone(),
            };
            for figure in runs.iter().flat_map(|run| &run.figures) {
                let (name, method) = match figure.part.as_str() {
                    "" => (contender.clone(), format!("{}{method}", runs.len())),
                    part => (format!("{contender}: {part}"), String::new()),
                };
                let values = figure.measures.iter();
                let values = values
                    .map(|(measure, &value)| (figure.condition.clone(), measure.clone(), value));
                add(&mut rows, name, method, values);
            }
        }
        let conditions = self.conditions();
        for &(protocol, data, method, measure, own, values) in PUBLISHED {
            let is_same = |run: &&Run| run.protocol == protocol && is_called(&run.data, data);
            if runs.first().is_some_and(is_same) {
                let values = own
                    .iter()
                    .zip(values)
                    .filter(|(condition, _)| conditions.contains(condition))
                    .map(|(&condition, &value)| (condition.to_owned(), measure.to_owned(), value));
                let name = format!("{method}, as published");
                add(&mut rows, name, String::new(), values);
            }
        }
        rows
    }
}

/// The number that a condition such as `30%` stands for.
fn number(condition: &str) -> Option<f64> {
    condition.trim_end_matches('%').parse().ok()
}

fn add(
    rows: &mut Vec<Row>,
    name: String,
    method: String,
    values: impl Iterator<Item = (String, String, f64)>,
) {
    match rows.iter_mut().find(|row| row.name == name) {
        Some(row) => row.values.extend(values),
        None => rows.push(Row {
            name,
            method,
            values: values.collect(),
        }),
    }
}

/// Leaves out the rows that have no value in these columns.
fn table(title: &str, columns: &[Column], rows: &[Row], with_method: bool) -> String {
    let line = |first: &str, cells: Vec<String>, method: &str| {
        let cells = cells.iter().map(String::as_str);
        let cells = [first]
            .into_iter()
            .chain(cells)
            .chain(with_method.then_some(method));
        format!(
            "| {} |\n",
            cells.map(escaped).collect::<Vec<_>>().join(" | ")
        )
    };
    let headings = columns.iter().map(|column| column.0.clone()).collect();
    let rule = "|---".repeat(columns.len() + 1 + usize::from(with_method));
    let mut text = line(title, headings, "Fits") + &rule + "|\n";
    for row in rows {
        let means = columns
            .iter()
            .map(|&(_, condition, measure)| row.mean(condition, measure));
        let cells: Vec<String> = means
            .map(|mean| mean.map_or(String::new(), |mean| format!("{mean:.3}")))
            .collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            text += &line(&row.name, cells, &row.method);
        }
    }
    text
}

/// Class names are the user's text.
fn escaped(cell: &str) -> String {
    let escape = |it: char| match it {
        '\n' | '\r' => " ".to_owned(),
        '\\' | '|' | '<' | '>' | '[' | ']' | '*' | '`' | '&' => format!("\\{it}"),
        _ => it.to_string(),
    };
    cell.chars().map(escape).collect()
}

fn label(measure: &str) -> &str {
    match measure {
        "f1" => "F1",
        "auroc" => "AUROC",
        "fpr_at_95_tpr" => "FPR at 95% TPR",
        "detection_error" => "Detection error",
        "aupr_in" => "AUPR in",
        "aupr_out" => "AUPR out",
        "false_alarms" => "False alarms",
        "accuracy" => "Right, if accepted",
        "auroc_before" => "Attacked part, clean",
        "auroc_noise" => "With noise",
        "auroc_attacked" => "Attacked",
        other => other,
    }
}
