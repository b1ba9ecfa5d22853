//! Data in memory, fitted preprocessing and training sets.

use gpnd_data::{Batch, Batches, Dataset, ImageSize, Preprocessing, Reader, Shape, TrainingSet};
use image::{GrayImage, Luma};
use serde_json::json;

use crate::support::*;

#[test]
fn the_types_cross_threads() {
    fn shared<T: Send + Sync>() {}
    fn sent<T: Send>() {}
    shared::<(
        Dataset,
        Batch,
        Reader,
        Preprocessing,
        TrainingSet,
        gpnd_data::Error,
    )>();
    sent::<Batches>();
}

#[test]
fn arrays_are_taken_in_their_logical_order() {
    let array = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
    let transposed = Dataset::from_array(array.t()).unwrap();
    assert_eq!(
        read_ok(&transposed, &identity(&["a", "b"])),
        [[1.0, 3.0], [2.0, 4.0]]
    );
    assert_fails(
        Dataset::from_slice(&[0u8; 5], [2, 3]),
        "need 6 values and there are 5",
    );
    assert_fails(
        Dataset::from_images(vec![GrayImage::new(0, 3).into()]),
        "at least one value",
    );
}

#[test]
fn sequences_are_neither_images_nor_vectors() {
    let images = Dataset::from_slice(&[0.5; 48], [2, 8, 3]).unwrap();
    let windows = images.select(&[1]).unwrap().as_sequences().unwrap();
    assert_eq!(windows.as_sequences().unwrap().id(0), "1");
    let found = "holds windows of 8 readings from 3 sensors";
    assert_fails(fit(&images).reader(&windows), found);
    assert_fails(identity(&["a"; 24]).reader(&windows), found);
    assert_fails(Preprocessing::fit(&windows, ImageSize::AtMost(8)), found);
    assert_fails(windows.with_columns(["a", "b", "c"]), found);
    let colour = Dataset::from_slice(&[0.5; 48], [2, 2, 4, 3]).unwrap();
    assert_fails(colour.as_sequences(), "must be an array (N, T, C)");
}

#[test]
fn constant_columns_and_huge_values_stay_finite_and_stand_out() {
    let training =
        Dataset::from_slice(&[1.0, 0.0, 0.1, 1e300, 5.0, 0.0, 0.1, -1e300], [2, 4]).unwrap();
    let new = Dataset::from_slice(
        &[
            7.0,
            0.0,
            f64::from(0.1f32),
            0.0,
            -f64::MAX,
            1.0,
            0.2,
            f64::MAX,
        ],
        [2, 4],
    )
    .unwrap();
    let samples = read_ok(&new, &fit(&training));
    assert_eq!(samples[0][..2], [2.0, 0.0]);
    assert!(samples[0][2].abs() < 1e-4, "rounding to f32 is no novelty");
    assert_eq!(samples[1], [-1e6, 1000.0, 1000.0, 1.0]);
}

#[test]
fn unusable_data_is_refused_with_its_cause() {
    let size = ImageSize::AtMost(8);
    assert_fails(
        Preprocessing::fit(&Dataset::from_slice::<f32>(&[], [0, 2]).unwrap(), size),
        "no samples",
    );
    let values = [0.0, 1.0, 0.5, f32::NAN, f32::INFINITY, 0.0];
    assert_fails(
        Preprocessing::fit(&Dataset::from_slice(&values, [3, 2]).unwrap(), size),
        "sample 1: column 1 is NaN",
    );

    let images = Dataset::from_slice(&values, [3, 1, 2]).unwrap();
    assert_fails(
        Preprocessing::fit(&images, ImageSize::Square(0)),
        "at least 1",
    );
    let first = images.select(&[0]).unwrap();
    assert_fails(
        Preprocessing::fit(&first, ImageSize::Square(usize::MAX)),
        "the limit is",
    );
    let preprocessing = fit(&first);
    assert_fails(
        TrainingSet::load(&images, &preprocessing),
        "sample 1: value 1 is NaN",
    );
    assert_fails(
        read(&images.select(&[2]).unwrap(), &preprocessing),
        "sample 2: value 0 is infinite",
    );

    let other = Dataset::from_slice(&values, [3, 2, 1]).unwrap();
    assert_fails(
        preprocessing.reader(&other),
        "holds 1 x 2 grey images, but the model takes 2 x 1 grey images",
    );
    let reader = preprocessing.reader(&images).unwrap();
    let batch = |dataset: &Dataset| dataset.batches(1).next().unwrap().unwrap();
    assert_fails(
        reader.read(&batch(&other), 0, &mut [0.0; 2]),
        "another dataset",
    );
    assert_fails(
        reader.read(&batch(&images), 1, &mut [0.0; 2]),
        "beyond a batch of 1",
    );
    assert_fails(
        reader.read(&batch(&images), 0, &mut [0.0; 3]),
        "holds 3 values",
    );
}

#[test]
fn the_commonest_size_shrinks_with_its_aspect_ratio_and_is_antialiased() {
    let stripes = |width, height| {
        GrayImage::from_fn(width, height, |x, _| Luma([255 * (x % 2) as u8])).into()
    };
    let dataset =
        Dataset::from_images(vec![stripes(512, 256), stripes(9, 700), stripes(512, 256)]).unwrap();
    let preprocessing = fit(&dataset);
    assert_eq!(preprocessing.shape(), Shape::image(1, 32, 64));
    let shrunk = &read_ok(&dataset, &preprocessing)[0];
    assert!(shrunk.iter().all(|value| (value - 0.5).abs() < 0.02));
}

#[test]
fn an_array_and_a_decoded_image_are_resized_alike() {
    let values: Vec<u8> = (0..=255).cycle().step_by(7).take(6 * 10 * 3).collect();
    let array = Dataset::from_slice(&values, [1, 6, 10, 3]).unwrap();
    let image = Dataset::from_images(vec![
        image::RgbImage::from_vec(10, 6, values).unwrap().into(),
    ])
    .unwrap();
    let preprocessing = Preprocessing::fit(&array, ImageSize::Square(4)).unwrap();
    assert_eq!(
        read_ok(&array, &preprocessing),
        read_ok(&image, &preprocessing)
    );

    let already_resized = Dataset::from_vec(vec![51u8; 48], [1, 4, 4, 3]).unwrap();
    assert_eq!(read_ok(&already_resized, &preprocessing), [[0.2; 48]]);
}

#[test]
fn a_training_set_is_compact_and_equals_what_the_reader_gives() {
    let bytes: Vec<u8> = (0..=255).collect();
    let words: Vec<u16> = (0..256).map(|value| value * 251).collect();
    // Only the last value needs a float, after whole chunks were held as bytes.
    let mut floats: Vec<f32> = (0..5 << 20)
        .map(|value| (value % 256) as f32 / 255.0)
        .collect();
    *floats.last_mut().unwrap() = 0.123_456_7;
    for (dataset, side, bytes_per_value) in [
        (Dataset::from_slice(&bytes, [4, 8, 8]), 8, 1),
        (Dataset::from_slice(&bytes, [4, 8, 8]), 5, 2),
        (Dataset::from_slice(&words, [4, 8, 8]), 8, 2),
        (Dataset::from_slice(&bytes, [4, 64]), 8, 4),
        (Dataset::from_vec(floats, [1280, 64, 64]), 64, 4),
    ] {
        let dataset = dataset.unwrap();
        let preprocessing = Preprocessing::fit(&dataset, ImageSize::Square(side)).unwrap();
        let set = TrainingSet::load(&dataset, &preprocessing).unwrap();
        assert_eq!(
            set.size_in_bytes(),
            dataset.len() * side * side * bytes_per_value
        );
        let mut out = vec![0.0; set.shape().len()];
        for (index, expected) in read_ok(&dataset, &preprocessing).iter().enumerate() {
            set.copy(index, &mut out);
            assert_eq!(&out, expected);
        }
    }
}

#[test]
fn stored_preprocessing_keeps_its_form_and_is_checked() {
    let images = |channels: usize, side: usize, high: f32| {
        let (original, size) = (
            json!({"height": 1, "width": 2}),
            json!({"height": side, "width": side}),
        );
        json!({"images": {"channels": channels, "original": original, "size": size, "range": {"other": {"low": -1.0, "high": high}}, "window": null}})
    };
    let dataset = Dataset::from_slice(&[-1.0, 1.0], [1, 1, 2]).unwrap();
    let fitted = Preprocessing::fit(&dataset, ImageSize::Square(4)).unwrap();
    assert_eq!(serde_json::to_value(&fitted).unwrap(), images(1, 4, 1.0));
    assert_eq!(
        serde_json::from_value::<Preprocessing>(images(1, 4, 1.0)).unwrap(),
        fitted
    );

    let vectors = |centre: &[f64], scale: &[f64]| json!({"vectors": {"names": null, "centre": centre, "scale": scale}});
    for invalid in [
        images(0, 4, 1.0),
        images(1, 100_000, 1.0),
        images(1, 4, -1.0),
        vectors(&[], &[]),
        vectors(&[0.0], &[0.0]),
        vectors(&[0.0, 0.0], &[1.0]),
    ] {
        assert!(
            serde_json::from_value::<Preprocessing>(invalid.clone()).is_err(),
            "{invalid}"
        );
    }
}
