use super::*;
use gpnd_core::{Error, Fit};
use std::ops::ControlFlow;
use std::path::Path;

fn stop_after(iteration: usize, fit: Fit) {
    let stopping = fit.observer(|progress| {
        if progress.iteration == iteration {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    assert!(matches!(stopping.run(), Err(Error::Stopped { .. })));
}

/// The first iteration that ran, and the model file.
fn resume(config: &Config, checkpoint: &Path) -> (Option<usize>, Vec<u8>) {
    let mut first = None;
    let fit = Fit::new(&circles(300, 1), config)
        .resume(checkpoint)
        .observer(|progress| {
            first.get_or_insert(progress.iteration);
            ControlFlow::Continue(())
        });
    let bytes = saved_bytes(&fit.run().unwrap());
    (first, bytes)
}

#[test]
fn a_run_resumed_at_any_point_gives_the_file_of_an_unbroken_one() {
    let [default, paper] = brief_configs();
    let crossed = Config {
        cross_fit: Some(true),
        width: Some(4),
        ..default.clone()
    };
    // Cross-fitting makes five runs of 12 iterations, and one of 15.
    for (config, stops @ [.., last]) in [
        (default, [1, 4, 11, 12]),
        (paper, [1, 8, 13, 24]),
        (crossed, [12, 30, 61, 75]),
    ] {
        let unbroken = Detector::fit(&circles(300, 1), &config).unwrap();
        for stop in stops {
            let folder = tempfile::tempdir().unwrap();
            let checkpoint = folder.path().join("checkpoint");
            stop_after(
                stop,
                Fit::new(&circles(300, 1), &config).checkpoint(&checkpoint),
            );
            assert!(
                resume(&config, &checkpoint)
                    == ((stop < last).then_some(stop + 1), saved_bytes(&unbroken))
            );
        }
    }
}

#[test]
fn a_cross_fit_can_be_stopped_again_and_again() {
    let config = Config {
        cross_fit: Some(true),
        width: Some(4),
        ..brief_configs()[0].clone()
    };
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("checkpoint");
    for stop in [5, 30, 65] {
        stop_after(
            stop,
            Fit::new(&circles(300, 1), &config).resume(&checkpoint),
        );
    }
    let unbroken = Detector::fit(&circles(300, 1), &config).unwrap();
    assert!(resume(&config, &checkpoint) == (Some(66), saved_bytes(&unbroken)));
}

#[test]
fn another_runs_checkpoint_is_refused_or_set_aside_but_never_lost() {
    let [config, _] = brief_configs();
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("checkpoint");
    stop_after(
        2,
        Fit::new(&circles(300, 1), &config).checkpoint(&checkpoint),
    );

    let difference = |data, config| match Fit::new(&data, &config).resume(&checkpoint).run() {
        Err(Error::OtherRun { difference, .. }) => difference,
        other => panic!("{other:?}"),
    };
    assert_eq!(difference(circles(300, 2), config.clone()), "data");
    assert_eq!(
        difference(
            circles(300, 1),
            Config {
                epochs: Some(4),
                ..config.clone()
            }
        ),
        "settings"
    );

    stop_after(
        1,
        Fit::new(&circles(300, 2), &config).checkpoint(&checkpoint),
    );
    assert_eq!(
        resume(&config, &folder.path().join("checkpoint.1")).0,
        Some(3)
    );
}
