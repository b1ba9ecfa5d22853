//! Scoring, from pixels to p-values: Jacobian-free, and beside it the classic way.

mod support;

use criterion::{Criterion, SamplingMode, Throughput};
use gpnd_core::kernels::Grid;
use gpnd_core::{Config, Detector, JacobianOf, Method, PrecisionChoice};
use std::cell::LazyCell;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for (colour, channels) in [("grey", 1), ("colour", 3)] {
        for side in [32, 128] {
            let grid = Grid {
                height: side,
                width: side,
                channels,
            };
            for width in [16, 32, 128] {
                // The largest batch of the largest model would take most of a minute each time.
                let batches = if (side, width) == (128, 128) {
                    &[1, 128][..]
                } else {
                    &[1, 128, 4096]
                };
                let name = format!("paper/{colour}/{side}px/width{width}");
                bench(&mut criterion, &name, grid, batches, || {
                    support::paper_detector(grid, width, PrecisionChoice::Auto)
                });
            }
        }
        let grid = Grid {
            channels,
            ..support::GREY_32
        };
        bench(
            &mut criterion,
            &format!("default/{colour}/32px"),
            grid,
            &[1, 128, 4096],
            || {
                Detector::fit(
                    &support::images(grid, 6000),
                    &Config {
                        epochs: Some(1),
                        ..Config::default()
                    },
                )
                .unwrap()
            },
        );
    }
    for width in [16, 32] {
        for (name, jacobian) in [
            ("none", None),
            ("decoder", Some(JacobianOf::Decoder)),
            ("encoder", Some(JacobianOf::Encoder)),
        ] {
            let method = jacobian.map_or(Method::Gpndi, |_| Method::Gpnd);
            let config = Config {
                method,
                jacobian,
                precision: PrecisionChoice::F32,
                width: Some(width),
                epochs: Some(1),
                ..Config::paper()
            };
            bench(
                &mut criterion,
                &format!("jacobian/width{width}/{name}"),
                support::GREY_32,
                &[128],
                || Detector::fit(&support::images(support::GREY_32, 40), &config).unwrap(),
            );
        }
    }
    criterion.final_summary();
}

/// `fit` runs only if the command line's filter keeps one of these benchmarks.
fn bench(
    criterion: &mut Criterion,
    name: &str,
    grid: Grid,
    batches: &[usize],
    fit: impl FnOnce() -> Detector,
) {
    let detector = LazyCell::new(fit);
    let mut group = criterion.benchmark_group(format!("score/{name}"));
    group.sampling_mode(SamplingMode::Flat);
    for &batch in batches {
        group.throughput(Throughput::Elements(batch as u64));
        let images = LazyCell::new(|| support::images(grid, batch));
        group.bench_function(format!("batch{batch}"), |bencher| {
            let (detector, images) = (&*detector, &*images);
            bencher.iter(|| detector.score(images).unwrap())
        });
    }
}
