//! Which samples their labels call normal.

use crate::support::{Folder, assert_fails};
use gpnd_data::{Dataset, Labels, Result};

/// A table whose rows have these `marks` under the `heading`.
fn unmarked(heading: &str, marks: [&str; 3]) -> Result<Vec<usize>> {
    let rows = marks
        .iter()
        .zip(["0.3", "1.9", "0.7"])
        .map(|(mark, heat)| format!("{heat},{mark}\n"));
    let text = format!("heat,{heading}\n{}", rows.collect::<String>());
    Folder::new().open("rows.csv", text)?.unmarked_rows()
}

#[test]
fn the_middle_row_is_a_fault_however_it_is_marked() {
    for (heading, normal, fault) in [
        ("anomaly", "0", "1"),
        ("anomaly", "0", "-1"),
        ("fault", "0", "404"),
        ("fault", "None", "leak"),
        ("Defect type", "", "crack"),
        ("passed", "PASS", "FAIL"),
        ("is_normal", "1", "-1"),
        ("label", "OK", "NG"),
        ("target", "0", "1"),
        ("fault", "no fault", "no_flow"),
        ("label", "defect_free", "not ok"),
        ("class,anomaly", "pump,no", "pump,yes"),
    ] {
        assert_eq!(
            unmarked(heading, [normal, fault, normal]).unwrap(),
            [0, 2],
            "{heading}: {fault}"
        );
    }
}

#[test]
fn unclear_marks_are_refused_and_other_classes_are_all_normal() {
    for (heading, usual, other) in [
        ("anomaly", "1", "-1"),
        ("label", "0", "1"),
        ("fault", "2", "3"),
        ("target", "1", "0"),
        ("class", "large", "normal"),
        ("class", "red", "broken_cap"),
    ] {
        assert_fails(unmarked(heading, [usual, other, usual]), "--classes");
    }
    assert_fails(unmarked("anomaly", ["1"; 3]), "marks every row");
    assert_eq!(unmarked("target", ["0", "1", "2"]).unwrap(), [0, 1, 2]);
    assert_eq!(
        unmarked("class", ["badge", "lot_2", "cap"]).unwrap(),
        [0, 1, 2]
    );
}

#[test]
fn folders_follow_the_same_rule_unless_their_classes_are_chosen() {
    let labels = Labels::new(["good", "broken", "Good_lot2"]);
    let parts = Dataset::from_slice(&[0.0; 6], [3, 2])
        .unwrap()
        .with_labels(labels)
        .unwrap();
    assert_eq!(parts.unmarked_rows().unwrap(), [0, 2]);
    assert_eq!(
        parts
            .keep_classes(&["good", "broken"])
            .unwrap()
            .unmarked_rows()
            .unwrap(),
        [0, 1]
    );
}

#[test]
fn marks_beside_the_labels_count_even_if_classes_are_chosen() {
    for (heading, normal, fault) in [("anomaly", "0", "1"), ("QC result", "PASS", "FAIL")] {
        let row = |at: usize| {
            format!(
                "{},A,{}\n",
                (at as f64).sin(),
                if at % 10 == 3 { fault } else { normal }
            )
        };
        let text = format!(
            "heat,class,{heading}\n{}",
            (0..40).map(row).collect::<String>()
        );
        let folder = Folder::new();
        let rows = folder
            .open("rows.csv", text)
            .unwrap()
            .keep_classes(&["A"])
            .unwrap();
        assert_eq!(
            rows.unmarked_rows().unwrap(),
            Vec::from_iter((0..40).filter(|at| at % 10 != 3)),
            "{heading}"
        );
    }
}
