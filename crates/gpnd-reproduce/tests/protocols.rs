//! The protocols' divisions, and an experiment from start to table.

use gpnd_core::data::{Dataset, Labels};
use gpnd_reproduce::Error;
use gpnd_reproduce::{Benchmark, Contender, Experiment, Model, Protocol, Results, Scope, Task};
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Row `i` is of class `i % classes`, and lies near that class's own point on a curve.
fn clusters(classes: usize, each: usize) -> Benchmark {
    let point = |row: usize| {
        (1..=4).map(move |axis| {
            (axis as f32 * (row % classes) as f32).sin() + ((row * row * axis) as f32).sin() / 50.0
        })
    };
    let samples = Dataset::from_vec(
        (0..classes * each).flat_map(point).collect(),
        [classes * each, 4],
    )
    .unwrap();
    Benchmark::new(
        "clusters",
        samples
            .with_labels(Labels::new((0..classes * each).map(|row| row % classes)))
            .unwrap(),
    )
    .unwrap()
}

fn outliers<'a>(
    task: &'a Task,
    rows: &'a [usize],
    classes: usize,
) -> impl Iterator<Item = usize> + 'a {
    rows.iter()
        .copied()
        .filter(move |row| !task.normal.contains(&(row % classes).to_string()))
}

#[test]
fn no_sample_is_in_two_parts_and_no_outlier_is_trained_on() {
    use Protocol::*;
    for (protocol, classes, tasks) in [
        (OneClass, 10, 50),
        (Ablation, 10, 50),
        (Objects, 100, 90),
        (OpenSet, 10, 5),
        (LeaveOneOut, 10, 10),
        (EachClass, 10, 10),
    ] {
        let all = protocol
            .tasks(&clusters(classes, 72), &Scope::default())
            .unwrap();
        assert_eq!(all.len(), tasks);
        for (task, case) in all
            .iter()
            .flat_map(|task| task.cases.iter().map(move |case| (task, case)))
        {
            assert_eq!(outliers(task, &task.training, classes).count(), 0);
            assert_eq!(outliers(task, &task.calibration, classes).count(), 0);
            assert!(task.calibration.iter().all(|row| case.tuning.contains(row)));
            // That protocol tunes on its training samples, as the paper does.
            let tuning = if protocol == Objects {
                outliers(task, &case.tuning, classes).collect()
            } else {
                case.tuning.clone()
            };
            let parts = [&task.training[..], &tuning, &case.test].concat();
            assert_eq!(
                parts.iter().collect::<HashSet<_>>().len(),
                parts.len(),
                "{protocol}, {}",
                task.name
            );
        }
    }
}

#[test]
fn outliers_have_the_share_asked_for_and_the_folds_test_each_sample_once() {
    let tasks = Protocol::OneClass
        .tasks(
            &clusters(10, 1000),
            &Scope {
                classes: vec!["3".into()],
                ..Scope::default()
            },
        )
        .unwrap();
    for task in &tasks {
        assert_eq!(task.training.len(), 600);
        for (case, expected) in task.cases.iter().zip([22, 50, 86, 133, 200]) {
            for rows in [&case.tuning, &case.test] {
                assert_eq!(
                    (outliers(task, rows, 10).count(), rows.len()),
                    (expected, 200 + expected)
                );
            }
        }
    }
    let tested: HashSet<_> = tasks
        .iter()
        .flat_map(|task| &task.cases[0].test)
        .filter(|&row| row % 10 == 3)
        .collect();
    assert_eq!(tested.len(), 1000);
    assert!(
        Protocol::OneClass
            .tasks(&clusters(10, 1000), &Scope::default())
            .unwrap()
            .contains(&tasks[2])
    );

    for (task, (inliers, expected)) in Protocol::Objects
        .tasks(&clusters(100, 72), &Scope::default())
        .unwrap()
        .iter()
        .zip([(14, 14), (56, 19), (98, 17)])
    {
        let objects: HashSet<_> = outliers(task, &task.cases[0].test, 100)
            .map(|row| row % 100)
            .collect();
        assert_eq!(
            (objects.len(), task.cases[0].test.len()),
            (expected, inliers + expected)
        );
    }
    assert!(matches!(
        Protocol::Objects.tasks(&clusters(10, 72), &Scope::default()),
        Err(Error::Unsuitable(_))
    ));
    assert!(matches!(
        Protocol::Attack.tasks(&clusters(10, 72), &Scope::default()),
        Err(Error::Unsuitable(_))
    ));
    assert!(matches!(
        Protocol::OtherData.tasks(&clusters(10, 72), &Scope::default()),
        Err(Error::Unsuitable(_))
    ));
}

#[test]
fn an_experiment_resumes_refuses_other_settings_and_tabulates() {
    let (folder, ran) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
    let file = folder.path().join("results.jsonl");
    let contenders = ["open-set", "neighbours"].map(|name| Contender::named(name).unwrap());
    let mut experiment = Experiment::new(Protocol::OpenSet, clusters(5, 100), contenders.to_vec());
    let run = |experiment: &Experiment| {
        experiment.run(&file, &|_| _ = ran.fetch_add(1, Ordering::Relaxed))
    };
    experiment.scope.folds = Some(1);
    run(&experiment).unwrap();
    (experiment.scope.folds, experiment.jobs) = (Some(2), 2);
    let results = run(&experiment).unwrap();
    assert_eq!(
        (ran.load(Ordering::Relaxed), &results),
        (4, &Results::open(&file).unwrap())
    );
    // The clusters are far apart, so nothing is mistaken.
    assert!(
        results
            .tables()
            .contains("| open-set, default | 1.000 | 1.000 |")
            && results.tables().contains("| neighbours | 1.000 |"),
        "{}",
        results.tables()
    );
    for run in &results.runs {
        let expected = (run.contender == "open-set").then_some(gpnd_core::Precision::F32);
        assert_eq!(run.precision, expected);
    }
    assert!(results.plot().starts_with("<svg") && results.plot().contains("open-set"));

    let (current, older) = (
        std::fs::read_to_string(&file).unwrap(),
        folder.path().join("older"),
    );
    let format = format!("\"model_format\":{},", gpnd_core::FORMAT_VERSION);
    std::fs::write(&older, current.replace(&format, "")).unwrap();
    let refusal = experiment.run(&older, &|_| ()).unwrap_err().to_string();
    assert!(
        refusal.contains("open-set from another version"),
        "{refusal}"
    );

    let other_data = Experiment::new(Protocol::OpenSet, clusters(10, 50), contenders.to_vec());
    assert!(matches!(run(&other_data), Err(Error::OtherResults { .. })));
    let Model::Detector(config) = &mut experiment.contenders[0].model else {
        unreachable!()
    };
    config.epochs = Some(1);
    assert!(matches!(run(&experiment), Err(Error::OtherResults { .. })));
    assert_eq!(Results::open(&file).unwrap(), results);
}

#[test]
fn a_validation_part_that_is_small_or_repeats_the_training_part_does_not_stop_a_fit() {
    let copies = {
        let rows = Vec::from_iter((0..2400).map(|row| row % 800));
        let samples = clusters(2, 400).samples().select(&rows).unwrap();
        Benchmark::new("copies", samples).unwrap()
    };
    for benchmark in [clusters(2, 80), copies] {
        let contenders = vec![Contender::named("gpndi").unwrap()];
        let mut experiment = Experiment::new(Protocol::OneClass, benchmark, contenders);
        experiment.scope.folds = Some(1);
        let folder = tempfile::tempdir().unwrap();
        let results = experiment.run(&folder.path().join("results"), &|_| ());
        let runs = results.unwrap().runs;
        assert_eq!(runs.len(), 2);
        assert!(
            runs.iter()
                .all(|run| run.figures[0].measures["auroc"] == 1.0)
        );
    }
}

#[test]
fn the_papers_score_is_tuned_only_where_a_protocol_has_validation_data() {
    let mut paper = Contender::named("gpndi-paper").unwrap();
    let Model::Detector(config) = &mut paper.model else {
        unreachable!()
    };
    (config.width, config.epochs) = (Some(4), Some(2));
    let contenders = vec![paper, Contender::named("gpndi").unwrap()];
    for (protocol, expected) in [(Protocol::OneClass, [5, 0]), (Protocol::EachClass, [0, 0])] {
        let mut experiment = Experiment::new(protocol, clusters(3, 200), contenders.clone());
        (experiment.scope.folds, experiment.scope.classes) = (Some(1), vec!["1".into()]);
        let folder = tempfile::tempdir().unwrap();
        let results = experiment
            .run(&folder.path().join("results"), &|_| ())
            .unwrap();
        for (run, expected) in results.runs.iter().zip(expected) {
            let tuned = run.figures.iter().filter(|figure| figure.part == "tuned");
            assert_eq!(tuned.count(), expected, "{protocol}, {}", run.contender);
        }
        assert_eq!(
            results.tables().contains("| gpndi-paper: tuned |"),
            expected[0] > 0
        );
    }
}

#[test]
fn two_experiments_that_share_a_file_keep_each_others_runs() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("results.jsonl");
    let [first, second] = ["neighbours", "pca"].map(|name| {
        let contenders = vec![Contender::named(name).unwrap()];
        Experiment::new(Protocol::EachClass, clusters(3, 100), contenders)
    });
    let results = first.run(&file, &|_| drop(second.run(&file, &|_| ()).unwrap()));
    assert_eq!(results.unwrap().runs.len(), 6);
    assert_eq!(Results::open(&file).unwrap().runs.len(), 6);
}
