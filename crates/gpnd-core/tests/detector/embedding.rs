//! The detector inside someone's program: their networks, their bytes and their threads.

use super::*;
use candle_nn::{VarBuilder, VarMap};
use gpnd_core::candle::{self, DType, Device, Tensor};
use gpnd_core::data::image::{DynamicImage, GrayImage};
use gpnd_core::manifold::Manifold;
use gpnd_core::{Features, Fit, JacobianOf, Method, Preset, Verdict, dataset_from_tensor};

/// Projects the plane onto its diagonal.
struct Diagonal;

impl Manifold for Diagonal {
    fn encode(&self, samples: &Tensor) -> candle::Result<Tensor> {
        samples.mean_keepdim(1)
    }

    fn decode(&self, codes: &Tensor) -> candle::Result<Tensor> {
        codes.repeat((1, 2))
    }
}

fn near_diagonal(count: usize, seed: u64) -> Dataset {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let point = |_| {
        let along = rng.random_range(-1.0..1.0);
        [along, along + rng.random_range(-0.05..0.05)]
    };
    Dataset::from_vec((0..count).flat_map(point).collect::<Vec<f32>>(), [count, 2]).unwrap()
}

#[test]
fn networks_of_your_own_get_the_default_score_and_a_calibration() {
    for (count, expected_calls) in [(2000, vec![1530]), (100, vec![80, 80, 80, 80, 80, 100])] {
        let mut calls = Vec::new();
        let fit = Fit::new(&near_diagonal(count, 1), &Config::default()).networks(|samples| {
            calls.push(samples.dims2()?.0);
            candle::Result::Ok(Diagonal)
        });
        let detector = fit.run().unwrap();
        assert_eq!(calls, expected_calls);
        assert!((0.01..0.1).contains(&flagged(&detector, &near_diagonal(2000, 2))));
        let off_and_beyond = Dataset::from_slice(&[0.3, -0.3, 9.0, 9.0], [2, 2]).unwrap();
        assert_eq!(count_novel(&detector, &off_and_beyond), 2);
        assert_refused(detector.to_bytes(), "networks of your own cannot be saved");
    }
}

/// Projects the plane onto the line along a learned direction.
struct Line(Tensor);

impl Manifold for Line {
    fn encode(&self, samples: &Tensor) -> candle::Result<Tensor> {
        samples.matmul(&self.0.t()?)
    }

    fn decode(&self, codes: &Tensor) -> candle::Result<Tensor> {
        codes.matmul(&self.0)
    }
}

#[test]
fn networks_of_your_own_are_saved_with_their_weights() {
    let build = |weights: VarBuilder| weights.get((1, 2), "direction").map(Line);
    let train = |samples: &Tensor| {
        let mut weights = VarMap::new();
        let line = build(VarBuilder::from_varmap(&weights, DType::F32, &Device::Cpu))?;
        // Each run's direction differs a little, so only the last run's gives the same scores.
        let direction = [[0.7, 0.7 + 1e-4 * samples.dim(0)? as f32]];
        weights.set_one("direction", Tensor::new(&direction, &Device::Cpu)?)?;
        candle::Result::Ok((line, weights))
    };
    let fit = Fit::new(&near_diagonal(100, 1), &Config::default()).networks_with_weights(train);
    let (fitted, new) = (fit.run().unwrap(), near_diagonal(50, 2));
    let file = tempfile::NamedTempFile::new().unwrap();
    fitted.save(&file).unwrap();

    let loaded = Detector::load_with_networks(&file, &Device::Cpu, build).unwrap();
    assert_eq!(loaded.score(&new).unwrap(), fitted.score(&new).unwrap());
    assert!(loaded.to_bytes().unwrap() == fitted.to_bytes().unwrap());
    assert_refused(Detector::load(&file), "load_with_networks");
    let other = |weights: VarBuilder| weights.get((1, 3), "direction").map(Line);
    assert_refused(
        Detector::load_with_networks(&file, &Device::Cpu, other),
        "could not be built",
    );
}

#[test]
fn faults_of_networks_of_your_own_are_named() {
    let fit = |normal, config| {
        Fit::new(&normal, &config)
            .networks(|_| candle::Result::Ok(Diagonal))
            .run()
    };
    assert_refused(
        fit(ring(200, 1.0, 1), Config::default()),
        "the decoder the samples' shape",
    );
    let with_epochs = Config {
        epochs: Some(3),
        ..Config::default()
    };
    assert_refused(
        fit(near_diagonal(200, 1), with_epochs),
        "epochs does not apply",
    );
    let failing = Fit::new(&near_diagonal(200, 1), &Config::default())
        .networks(|_| Err::<Diagonal, _>("no room"));
    assert_refused(failing.run(), "could not be trained: no room");
}

#[test]
fn bytes_hold_the_same_model_as_a_file() {
    let detector = Detector::fit(&circles(200, 1), &brief_configs()[0]).unwrap();
    let bytes = detector.to_bytes().unwrap();
    assert!(bytes == saved_bytes(&detector));
    let new = circles(5, 2);
    assert_eq!(
        Detector::from_bytes(&bytes).unwrap().score(&new).unwrap(),
        detector.score(&new).unwrap()
    );
    assert_refused(Detector::from_bytes(&bytes[..bytes.len() - 1]), "truncated");
    assert_refused(
        Detector::from_bytes(b"some other thing"),
        "not a gpnd model",
    );
}

#[test]
fn one_sample_gets_the_verdict_of_a_batch_from_any_thread() {
    let detector = Detector::fit(&circles(200, 1), &brief_configs()[0]).unwrap();
    let pixels = ellipse_pixels(8, 1.5, 2);
    let expected = detector.score(&images(pixels.clone())).unwrap();
    std::thread::scope(|scope| {
        for (image, expected) in pixels.chunks(SIDE * SIDE).zip(&expected) {
            let detector = &detector;
            scope.spawn(move || assert_eq!(detector.score_one(image).unwrap(), *expected));
        }
    });
    let picture = DynamicImage::from(GrayImage::from_fn(30, 30, |x, y| [(x * y) as u8].into()));
    let in_batch = detector.score(&Dataset::from_images(vec![picture.clone()]).unwrap());
    assert_eq!(detector.score_one(&picture).unwrap(), in_batch.unwrap()[0]);
    assert!(detector.score_one(&pixels[..7]).is_err());

    let json = serde_json::to_string(&expected[0]).unwrap();
    assert_eq!(serde_json::from_str::<Verdict>(&json).unwrap(), expected[0]);
}

#[test]
fn a_preprocessed_tensor_is_a_dataset_again() {
    let detector = Detector::fit(&circles(200, 1), &brief_configs()[0]).unwrap();
    let batch = detector.preprocess(&circles(5, 2)).unwrap();
    assert_eq!(
        scores(&detector, &dataset_from_tensor(&batch).unwrap()),
        scores(&detector, &circles(5, 2))
    );
    assert!(dataset_from_tensor(&batch.permute((0, 3, 1, 2)).unwrap()).is_err());
}

#[test]
fn each_named_value_parses_from_its_name() {
    assert_eq!(
        Method::ALL.map(|it| it.to_string().parse()),
        Method::ALL.map(Ok)
    );
    assert_eq!(["default", "paper"].map(str::parse), Preset::ALL.map(Ok));
    assert_eq!(
        ["both", "whole-image", "patches"].map(str::parse),
        Features::ALL.map(Ok)
    );
    assert_eq!(
        ["decoder", "encoder", "published"].map(str::parse),
        JacobianOf::ALL.map(Ok)
    );
    assert!(
        "gpdn"
            .parse::<Method>()
            .unwrap_err()
            .to_string()
            .contains("`open-set`")
    );
}
