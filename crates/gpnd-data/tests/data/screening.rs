//! Wild and unreadable samples.

use crate::support::assert_fails;
use crate::synthetic::{Random, SIDE, dataset};

fn left_out(samples: &[Vec<f32>]) -> Vec<usize> {
    let screened = dataset(samples).screen(None).unwrap();
    assert_eq!(
        screened.samples().len() + screened.left_out().len(),
        samples.len()
    );
    screened
        .left_out()
        .iter()
        .map(|(index, _)| *index)
        .collect()
}

#[test]
fn a_glitch_is_left_out_of_any_column_and_named() {
    let mut rows = Random::new().samples(150, 4);
    rows.iter_mut().for_each(|row| row[3] = 50.0);
    for (column, value) in [(0, 999_999.0), (1, -99.0), (3, 999_999.0), (3, 0.0)] {
        let mut rows = rows.clone();
        rows[77][column] = value;
        assert_eq!(left_out(&rows), [77]);
        let reason = dataset(&rows).screen(None).unwrap().left_out()[0]
            .1
            .to_string();
        assert!(reason.contains(&format!("column {column} holds {value}, a gross outlier")));
    }
}

#[test]
fn a_code_for_no_reading_is_left_out_even_if_it_is_common() {
    for (count, step) in [(1000, 25), (1000, 7), (30, 10), (9, 9)] {
        let mut rows = Random::new().samples(count, 4);
        rows.iter_mut()
            .step_by(step)
            .for_each(|row| row[2] = -9999.0);
        assert_eq!(left_out(&rows), Vec::from_iter((0..count).step_by(step)));
    }
}

#[test]
fn several_glitches_in_a_constant_column_and_several_white_frames_are_left_out() {
    let mut rows = Random::new().samples(1000, 4);
    for (index, row) in rows.iter_mut().enumerate() {
        row[3] = if index % 200 == 0 { 999.0 } else { 50.0 };
    }
    assert_eq!(left_out(&rows), [0, 200, 400, 600, 800]);
    let mut images = Random::new().samples(100, SIDE * SIDE);
    images[..7].iter_mut().for_each(|image| image.fill(1.0));
    assert_eq!(left_out(&images), Vec::from_iter(0..7));
}

#[test]
fn heavy_tails_rare_flags_and_second_modes_stay() {
    let mut rows = Random::new().samples(1000, 3);
    for (index, row) in rows.iter_mut().enumerate() {
        row[0] = (-1.5 * row[0].ln()).powi(2);
        row[1] = f32::from(index % 60 == 0);
        row[2] += 1e4 * f32::from(index % 8 == 0);
    }
    assert_eq!(left_out(&rows), [0; 0]);
}

#[test]
fn a_black_frame_a_hot_pixel_and_a_nan_are_left_out() {
    let mut images = Random::new().samples(60, SIDE * SIDE);
    images[5].fill(0.0);
    (images[20][9], images[41][0]) = (9999.0, f32::NAN);
    assert_eq!(left_out(&images), [5, 20, 41]);
}

#[test]
fn many_unreadable_samples_are_an_error() {
    let mut rows = Random::new().samples(100, 3);
    rows[..5].iter_mut().for_each(|row| row[1] = f32::NAN);
    assert_eq!(left_out(&rows), [0, 1, 2, 3, 4]);
    rows[5][1] = f32::NAN;
    assert_fails(dataset(&rows).screen(None), "6 of the 100 samples");
}

#[test]
fn huge_whole_numbers_still_vary_and_values_past_the_limit_are_refused() {
    let column = |value: fn(f64) -> f64| {
        gpnd_data::Dataset::from_vec(
            (0..40).map(|row| value(f64::from(row % 2))).collect(),
            [40, 1],
        )
        .unwrap()
    };
    let screened = column(|flag| 1e15 + 2.0 * flag).screen(None).unwrap();
    assert!((screened.scaling().unwrap().scaling().scales[0] - 1.0).abs() < 0.1);
    assert_fails(
        column(|flag| 1e200 * (1.0 + flag)).screen(None),
        "beyond 1e140",
    );
}
