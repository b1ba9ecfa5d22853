//! Column names for arrays, matched against each other and against tables.

use gpnd_data::{Dataset, Preprocessing};

use crate::support::*;

fn named(names: &[&str], values: &[f32]) -> Dataset {
    let rows = Dataset::from_slice(values, [values.len() / names.len(), names.len()]);
    rows.unwrap().with_columns(names).unwrap()
}

/// Heat has mean 2 and deviation 1. Flow has mean 20 and deviation 10.
fn training() -> Dataset {
    named(&["heat", "flow"], &[1.0, 10.0, 3.0, 30.0])
}

#[test]
fn a_model_from_memory_stores_its_names_and_finds_them_in_a_table() {
    let stored = serde_json::to_string(&fit(&training())).unwrap();
    let model: Preprocessing = serde_json::from_str(&stored).unwrap();
    assert_eq!(model.columns().unwrap(), ["heat", "flow"]);

    let folder = Folder::new();
    let table = folder.dataset("a.csv", "Flow,spare,heat\n5,7,4\n");
    assert_eq!(read_ok(&table, &model), [[2.0, -1.5]]);
    let table = folder.dataset("b.csv", "heat,spare\n4,5\n");
    assert_fails(model.reader(&table), "no column \"flow\"");
}

#[test]
fn a_model_from_a_table_finds_its_names_in_memory() {
    let folder = Folder::new();
    let model = fit(&folder.dataset("a.csv", "heat,flow\n1,10\n3,30\n"));
    let new = named(
        &["Flow", "spare", "heat"],
        &[20.0, 0.0, 2.0, 5.0, f32::NAN, 4.0],
    );
    assert_eq!(read_ok(&new, &model), [[0.0, 0.0], [2.0, -1.5]]);
    assert_eq!(read_ok(&new.select(&[1]).unwrap(), &model), [[2.0, -1.5]]);
    assert_fails(
        model.reader(&named(&["heat", "spare"], &[4.0, 5.0])),
        "no column \"flow\", which the model needs; its columns are heat, spare",
    );
}

#[test]
fn columns_are_taken_in_order_unless_both_sides_have_names() {
    let unnamed = Dataset::from_slice(&[4.0, 5.0], [1, 2]).unwrap();
    assert_eq!(read_ok(&unnamed, &fit(&training())), [[2.0, -1.5]]);

    let model = fit(&Dataset::from_slice(&[1.0, 10.0, 3.0, 30.0], [2, 2]).unwrap());
    let new = named(&["flow", "heat"], &[4.0, 5.0]);
    assert_eq!(read_ok(&new, &model), [[2.0, -1.5]]);
}

#[test]
fn a_bad_value_is_reported_by_its_columns_name() {
    let new = named(&["flow", "heat"], &[f32::NAN, 4.0]);
    assert_fails(read(&new, &fit(&training())), "column \"flow\" is NaN");

    let mut values = Vec::from_iter((0..200).map(|index| (index as f32).sin()));
    (values[14], values[81]) = (999_999.0, f32::NAN);
    let screened = named(&["heat", "flow"], &values).screen(None).unwrap();
    let reasons = screened.left_out().iter().map(|(_, why)| why.to_string());
    assert_eq!(
        Vec::from_iter(reasons),
        [
            "data in memory, sample 7: column \"heat\" holds 999999, a gross outlier",
            "data in memory, sample 40: column \"flow\" is NaN; values must be finite"
        ]
    );
}

#[test]
fn one_column_cannot_stand_for_two_that_differ_in_case() {
    let model = identity(&["t", "T"]);
    assert_eq!(
        read_ok(&named(&["T", "t"], &[1.0, 2.0]), &model),
        [[2.0, 1.0]]
    );
    assert_fails(
        model.reader(&named(&["t", "x"], &[1.0, 2.0])),
        "no column \"T\"",
    );
}

#[test]
fn names_must_suit_the_data() {
    let rows = training();
    assert_fails(
        rows.with_columns(["a", "b", "c"]),
        "has 2 columns, but 3 are named",
    );
    assert_fails(rows.with_columns(["a", " "]), "column 1 is blank");
    assert_fails(
        rows.with_columns(["a", "a "]),
        "more than one column is named \"a\"",
    );
    let images = Dataset::from_slice(&[0u8; 2], [1, 1, 2]).unwrap();
    assert_fails(images.with_columns(["a", "b"]), "holds images");
    let table = Folder::new().dataset("a.csv", "1,2\n3,4\n");
    assert_fails(table.with_columns(["a", "b"]), "is a table");
}
