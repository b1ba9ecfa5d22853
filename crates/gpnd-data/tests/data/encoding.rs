//! Categories and missing cells as vectors.

use gpnd_data::{Cell, Cells, Dataset, Encoding, Preprocessing, Sample};

use crate::support::*;

const NAN: f32 = f32::NAN;

/// Heat has mean 2 and deviation 1.
fn model() -> Preprocessing {
    let text = "heat,machine\n1,mill\n3,Mill\nNA,mill\n1,lathe\n3,lathe\n";
    let stored = serde_json::to_string(&fit(&Folder::new().dataset("a.csv", text)));
    serde_json::from_str(&stored.unwrap()).unwrap()
}

#[track_caller]
fn assert_same(found: &[Vec<f32>], expected: &[[f32; 4]]) {
    assert_eq!(format!("{found:?}"), format!("{expected:?}"));
}

#[test]
fn a_row_is_the_same_from_a_file_from_columns_and_alone() {
    let (model, folder) = (model(), Folder::new());
    let expected = [
        [2.0, 1.0, 0.0, 0.0],
        [NAN, 0.0, 1.0, 0.0],
        [0.0, 0.0, 0.0, 100.0],
        [-1.0, NAN, NAN, NAN],
    ];
    let file = folder.open("a.csv", "machine,heat\nMILL,4\nlathe,\noven,2\nnull,1");
    assert_same(&read_ok(&file.unwrap(), &model), &expected);

    let (heat, machine) = ([4.0, f64::NAN, 2.0, 1.0], [" mill", "lathe", "oven", ""]);
    let columns = Dataset::from_columns([
        ("machine", Cells::from(machine.to_vec())),
        ("heat", Cells::from(heat.to_vec())),
    ]);
    assert_same(&read_ok(&columns.unwrap(), &model), &expected);

    let alone = (0..4).map(|row| {
        let (cells, mut out) = ([heat[row].into(), machine[row].into()], vec![0.0; 4]);
        model.apply(Sample::Cells(&cells), &mut out).unwrap();
        out
    });
    assert_same(&Vec::from_iter(alone), &expected);

    let [heat, machine] = model.encoding() else {
        panic!("there are two columns")
    };
    assert!((heat.missing_share - 0.2).abs() < 1e-12 && machine.missing_share == 0.0);
    assert_eq!(
        expected.map(|row| format!("{},{}", heat.decode(&row), machine.decode(&row))),
        ["4,mill", ",lathe", "2,a new value", "1,"]
    );
}

#[test]
fn an_f32_is_read_as_its_shortest_decimal() {
    let spread = (0..f32::MAX.to_bits()).step_by(20_011).map(f32::from_bits);
    let values: Vec<_> = spread.chain([-0.0, -0.1, 16_777_216.0]).collect();
    let shortest = |&value: &f32| ryu::Buffer::new().format(value).parse().unwrap();
    assert!(Cells::from_f32(&values) == Cells::Numbers(values.iter().map(shortest).collect()));
}

#[test]
fn rare_values_share_a_slot_and_make_a_new_one_less_of_a_surprise() {
    let zones = (0..400).map(|row| format!("zone {}", if row < 396 { row % 33 } else { row }));
    let table = Dataset::from_columns([("zone", Cells::from(Vec::from_iter(zones)))]).unwrap();
    let model = fit(&table);
    let Encoding::Category(zones) = &model.encoding()[0].encoding else {
        panic!("it is text")
    };
    assert_eq!((zones.common().len(), zones.rare().len()), (32, 5));
    assert_eq!([zones.slot("zone 399"), zones.slot("zone 400")], [32, 33]);
    let mut out = [0.0; 34];
    model
        .apply((&[Cell::Text("zone 400")]).into(), &mut out)
        .unwrap();
    assert!((out[33] - 10f32.sqrt()).abs() < 1e-6);
}

#[test]
fn what_a_model_cannot_take_is_refused() {
    let (model, folder) = (model(), Folder::new());
    let array = Dataset::from_slice(&[0.0; 4], [1, 4]).unwrap();
    assert_fails(model.reader(&array), "categories in column \"machine\"");
    let latin = folder.dataset("a.csv", b"heat,machine\n1,Fr\xe4se");
    assert_fails(read(&latin, &model), "not UTF-8");
    let apply = |cells: &[Cell]| model.apply(cells.into(), &mut [0.0; 4]);
    assert_fails(
        apply(&["hot".into(), "mill".into()]),
        "the model takes a number",
    );
    assert_fails(apply(&[f64::INFINITY.into(), Cell::Missing]), "infinite");
    assert_fails(apply(&[Cell::Missing]), "wrong shape");
    let uneven = [
        ("a", Cells::from(vec![1.0])),
        ("b", Cells::from(vec!["x", "y"])),
    ];
    assert_fails(
        Dataset::from_columns(uneven),
        "\"a\" has 1 values, but \"b\" has 2",
    );
}
