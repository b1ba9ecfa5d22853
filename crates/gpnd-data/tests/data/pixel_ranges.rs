//! The same picture on another scale gives the same values or an error.

use gpnd_data::{Dataset, Element};

use crate::support::*;

fn picture<T: Element>(values: [T; 4]) -> Dataset {
    Dataset::from_slice(&values, [1, 2, 2]).unwrap()
}

const BYTES: [u8; 4] = [0, 51, 102, 255];
const UNIT: [f32; 4] = [0.0, 0.2, 0.4, 1.0];

#[test]
fn a_picture_on_any_scale_is_read_alike_or_refused() {
    let forms = [
        ("u8", picture(BYTES)),
        ("u16", picture(BYTES.map(|value| u16::from(value) * 257))),
        ("0-1", picture(UNIT)),
        ("0-255", picture(BYTES.map(f64::from))),
        ("i64", picture(BYTES.map(i64::from))),
    ];
    let refused = [
        ("u16", "0-255"),
        ("u16", "i64"),
        ("0-1", "0-255"),
        ("0-1", "i64"),
        ("0-255", "0-1"),
        ("i64", "0-1"),
    ];
    for (fitted, training) in &forms {
        for (scored, new) in &forms {
            let result = read(new, &fit(training));
            if refused.contains(&(fitted, scored)) {
                assert_fails(result, "wrong pixel range");
            } else {
                assert_eq!(result.unwrap(), [UNIT], "{scored} for a model of {fitted}");
            }
        }
    }
    assert_fails(
        read(&picture(BYTES.map(u16::from)), &fit(&picture(BYTES))),
        "wrong pixel range",
    );
    assert_fails(
        read(&picture([-1.0, 0.0, 0.5, 1.0]), &fit(&picture(UNIT))),
        "span -1 to 1, but the model was fitted on 0 to 1",
    );
}

#[test]
fn black_and_dark_pictures_are_still_read() {
    let dark = [0u8, 1, 2, 1];
    let expected = [dark.map(|value| f32::from(value) / 255.0)];
    for training in [picture(BYTES), picture(BYTES.map(f32::from))] {
        assert_eq!(read_ok(&picture([0.0; 4]), &fit(&training)), [[0.0; 4]]);
        assert_eq!(read_ok(&picture(dark), &fit(&training)), expected);
        assert_eq!(
            read_ok(&picture(dark.map(f32::from)), &fit(&training)),
            expected
        );
    }
    assert_eq!(
        read_ok(&picture(expected[0]), &fit(&picture(UNIT))),
        expected
    );
}

#[test]
fn other_ranges_are_mapped_linearly_and_not_clipped() {
    let scans = fit(&picture([-1000i16, 0, 1000, 3000]));
    assert_eq!(
        read_ok(&picture([-2000i16, -1000, 1000, 5000]), &scans),
        [[-0.25, 0.0, 0.5, 1.5]]
    );
    assert_fails(read(&picture(UNIT), &scans), "fitted on -1000 to 3000");
    assert_fails(read(&picture(BYTES), &scans), "wrong pixel range");
    let decoded = Dataset::from_images(vec![image::GrayImage::new(2, 2).into()]).unwrap();
    assert_fails(scans.reader(&decoded), "wrong pixel range");

    let signed = fit(&picture([-1.0, 0.0, 0.5, 1.0]));
    assert_eq!(
        read_ok(&picture([-1.0, 0.0, 0.5, 1.5]), &signed),
        [[0.0, 0.5, 0.75, 1.25]]
    );
    assert_fails(read(&picture(BYTES), &signed), "wrong pixel range");
    assert_eq!(
        read_ok(&picture([-0.25, 0.0, 1.0, 1.25]), &fit(&picture(UNIT))),
        [[-0.25, 0.0, 1.0, 1.25]]
    );
}
