//! A detector's monitor, on real pictures.

use super::*;
use gpnd_core::calibrate::{Direction, Signal};
use gpnd_core::data;

const SNEAKERS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/data/fashion-mnist-sample.npz:x_train"
);

#[test]
fn a_lamp_dimmed_to_60_percent_is_noticed_within_200_images() {
    let all = data::open(SNEAKERS).unwrap();
    let rows = |range: std::ops::Range<usize>| all.select(&Vec::from_iter(range)).unwrap();
    let config = Config {
        epochs: Some(10),
        ..Config::default()
    };
    let detector = Detector::fit(&rows(0..300), &config).unwrap();
    let detector = Detector::from_bytes(&detector.to_bytes().unwrap()).unwrap();
    let dimmed = |range| {
        let images = (detector.preprocess(&rows(range)).unwrap() * (0.6 * 255.0)).unwrap();
        gpnd_core::dataset_from_tensor(&images.to_dtype(gpnd_core::candle::DType::U8).unwrap())
            .unwrap()
    };
    let watch = |detector: &Detector, parts: &[Dataset]| {
        let mut monitor = detector.monitor().unwrap();
        let mut verdicts = parts.iter().flat_map(|part| detector.score(part).unwrap());
        verdicts.find_map(|verdict| monitor.observe(verdict))
    };

    let alert = watch(&detector, &[rows(300..1300), dimmed(1300..1500)]).unwrap();
    println!("noticed after {} images", alert.at as i64 - 999);
    assert!(alert.at >= 1000);
    assert_eq!(
        (alert.signal, alert.direction),
        (Signal::Brightness, Direction::Down)
    );
    let calibrated = detector.recalibrate(&dimmed(300..600)).unwrap();
    assert_eq!(watch(&calibrated, &[dimmed(600..1500)]), None);
}
