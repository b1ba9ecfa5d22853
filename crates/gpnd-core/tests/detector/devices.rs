//! A GPU against the CPU. Run these with `--features cuda -- --ignored on_cuda`.

use super::methods::{all_configs, shapes};
use super::*;
use gpnd_core::{Error, Fit, candle::Device};
use std::ops::ControlFlow;

fn gpu() -> Device {
    gpnd_core::open_device("cuda:0").unwrap()
}

/// Small enough for the emulated GPU.
fn tiny(config: Config) -> Config {
    Config {
        epochs: Some(2),
        width: Some(4),
        latent: Some(3),
        batch_size: Some(12),
        false_alarm_rate: 0.1,
        cross_fit: Some(false),
        ..config
    }
}

#[track_caller]
fn assert_scores_close(a: &[f64], b: &[f64], tolerance: f64, config: &Config) {
    assert_eq!(a.len(), b.len());
    for (a, b) in a.iter().zip(b) {
        assert!(
            (a - b).abs() <= tolerance * (b.abs() + 1.0),
            "{a} is not {b}: {config:?}"
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_method_learns_and_scores_as_the_cpu_does_on_cuda() {
    let (normal, new, gpu) = (shapes(48, 1), shapes(9, 2), gpu());
    for config in all_configs().into_iter().map(tiny) {
        let [on_cpu, on_gpu] = [&Device::Cpu, &gpu]
            .map(|device| Fit::new(&normal, &config).device(device).run().unwrap());
        assert!(on_gpu.device().is_cuda());
        let (first, other) = (
            on_gpu.summary().losses[0].named(),
            on_cpu.summary().losses[0].named(),
        );
        assert_scores_close(
            &first.map(|(_, loss)| loss),
            &other.map(|(_, loss)| loss),
            1e-3,
            &config,
        );
        // Adam turns rounding in a gradient near zero into a whole step, so the runs drift apart.
        let errors = |detector: &Detector| -> Vec<f64> {
            detector
                .explain(&new)
                .unwrap()
                .iter()
                .map(|it| gpnd_core::kernels::squared_distance(&it.sample, &it.reconstruction))
                .collect()
        };
        assert_scores_close(&errors(&on_gpu), &errors(&on_cpu), 2e-2, &config);

        let folder = tempfile::tempdir().unwrap();
        on_gpu.save(folder.path().join("model")).unwrap();
        let from_gpu = Detector::load(folder.path().join("model")).unwrap();
        assert_scores_close(
            &scores(&on_gpu, &new),
            &scores(&from_gpu, &new),
            1e-3,
            &config,
        );
        assert_scores_close(
            &scores(&on_cpu.to_device(&gpu).unwrap(), &new),
            &scores(&on_cpu, &new),
            1e-3,
            &config,
        );
        assert_eq!(
            scores(&on_gpu, &new.select(&[4]).unwrap()),
            [scores(&on_gpu, &new)[4]],
            "{config:?}"
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn vectors_score_and_differentiate_as_on_the_cpu_from_several_threads_on_cuda() {
    let config = Config {
        latent: Some(2),
        ..tiny(Config::default())
    };
    let (on_gpu, new) = (
        Fit::new(&ring(60, 1.0, 1), &config)
            .device(&gpu())
            .run()
            .unwrap(),
        ring(70, 1.3, 2),
    );
    let on_cpu = on_gpu.to_device(&Device::Cpu).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                assert_scores_close(
                    &scores(&on_gpu, &new),
                    &scores(&on_cpu, &new),
                    1e-3,
                    &config,
                )
            });
        }
    });
    let [a, b] = [&on_gpu, &on_cpu].map(|detector| {
        let gradient = detector
            .differentiate(&detector.preprocess(&new).unwrap())
            .unwrap()
            .gradient;
        gradient
            .flatten_all()
            .unwrap()
            .to_vec1::<f32>()
            .unwrap()
            .into_iter()
            .map(f64::from)
            .collect::<Vec<_>>()
    });
    assert_scores_close(&a, &b, 1e-3, &config);
}

/// The first iteration after a checkpoint runs kernel by kernel, where the unbroken run replays a graph.
#[test]
#[ignore = "needs a GPU"]
fn a_resumed_fit_ends_where_an_unbroken_one_does_on_cuda() {
    let (normal, gpu) = (shapes(48, 1), gpu());
    let robust = Config {
        method: gpnd_core::Method::Robust,
        size: Some(SIDE),
        ..Config::paper()
    };
    for config in [
        robust,
        Config {
            method: gpnd_core::Method::Oaae,
            ..Config::default()
        },
    ]
    .map(tiny)
    {
        let folder = tempfile::tempdir().unwrap();
        let fit = || Fit::new(&normal, &config).device(&gpu);
        let resumed = loop {
            let mut first = true;
            let stop = |progress: &gpnd_core::manifold::Progress| match std::mem::take(&mut first)
                && progress.iteration < progress.iterations
            {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            match fit()
                .resume(folder.path().join("checkpoint"))
                .observer(stop)
                .run()
            {
                Err(Error::Stopped { .. }) => {}
                finished => break finished.unwrap(),
            }
        };
        assert_eq!(
            scores(&resumed, &normal),
            scores(&fit().run().unwrap(), &normal)
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn beside_candles_kernels_a_backbone_scores_as_on_the_cpu_on_cuda() {
    let (folder, new) = (
        tempfile::tempdir().unwrap(),
        backbones::fabric(20, true, true, 2),
    );
    let config = Config {
        precision: gpnd_core::PrecisionChoice::F32,
        ..backbones::config(folder.path())
    };
    let on_gpu = Fit::new(&backbones::fabric(60, false, false, 1), &config)
        .device(&gpu())
        .run()
        .unwrap();
    assert_scores_close(
        &scores(&on_gpu, &new),
        &scores(&on_gpu.to_device(&Device::Cpu).unwrap(), &new),
        1e-3,
        &config,
    );
}
