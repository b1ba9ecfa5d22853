//! What is made of each column, and the user's say in it.

use gpnd_data::ColumnKind::{self, *};
use gpnd_data::{Cells, Dataset, Labels};

use crate::support::*;

/// From 0 to 1, with no pattern.
fn noise(row: usize) -> f64 {
    (((row + 1) as f64 * 12.9898).sin() * 43758.5453).rem_euclid(1.0)
}

fn pick(values: &[&str], row: usize) -> String {
    values[(noise(row) * values.len() as f64) as usize].into()
}

fn kinds(table: &Dataset) -> Vec<ColumnKind> {
    table.columns().iter().map(|column| column.kind).collect()
}

/// Of a column beside two of measurements, in 400 rows.
fn kind(name: &str, cell: &dyn Fn(usize) -> String) -> ColumnKind {
    let line = |row| format!("{},{},\"{}\"\n", noise(row), noise(row + 999), cell(row));
    let text = format!("a,b,{name}\n{}", String::from_iter((0..400).map(line)));
    kinds(&Folder::new().dataset("a.csv", text))[2]
}

#[test]
fn a_column_is_known_by_its_values_and_its_name() {
    let of = |values: &'static [&str]| move |row| pick(values, row);
    let sorted_gaussian = |row| {
        let share = (row as f64 + 0.5) / 400.0;
        (share.powf(0.135) - (1.0 - share).powf(0.135)).to_string()
    };
    let total = |row| (0..row).map(noise).sum::<f64>().to_string();
    let epoch = |row| format!("{:.0}", 1.7e12 + 1e9 * noise(row));
    type Cell<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(&str, Cell, ColumnKind); 25] = [
        ("machine", &of(&["mill", "lathe", ""]), Category),
        ("deck", &of(&["1st", "2nd", "3rd"]), Category),
        ("rooms", &of(&["1", "2", "3", "4+"]), Category),
        ("shift", &of(&["06:00-14:00", "14:00-22:00"]), Category),
        ("firmware", &of(&["1.2.3", "1.2.4"]), Category),
        ("species", &|row| format!("kind {}", row / 150), Category),
        ("machine_id", &of(&["7", "8", "12"]), Category),
        ("order_id", &|row| (row / 40).to_string(), Identifier),
        ("code", &|row| format!("X{}", row.min(390)), Identifier),
        ("run", &|row| format!("R{}", row / 20), Identifier),
        ("Comments", &of(&["ok", "fine"]), Remarks),
        ("spare", &of(&["", "N/A", "nan"]), Empty),
        ("when", &of(&["3 Mar 2024", "04.03.2024 10:00"]), Time),
        ("created_at", &epoch, Time),
        ("clock", &|row| (1_700_000_000 + 60 * row).to_string(), Time),
        ("time", &|row| (row / 10).to_string(), Time),
        ("cycle_time", &|row| noise(row).to_string(), Number),
        ("shot", &|row| (5000 - 2 * row).to_string(), Counter),
        ("energy", &total, Counter),
        ("height", &sorted_gaussian, Number),
        ("is_fraud", &of(&["false"]), Label),
        ("Target", &of(&["0", "1", "2"]), Label),
        ("target", &of(&["62.5"]), Number),
        ("y", &of(&["0", "1"]), Label),
        ("y", &of(&["0", "1", "7"]), Number),
    ];
    for (name, cell, expected) in cases {
        assert_eq!(kind(name, cell), expected, "{name}");
    }
}

#[test]
fn a_flag_gives_the_labels_and_says_which_are_normal() {
    let folder = Folder::new();
    for (text, column, normal) in [
        (
            "a,changepoint,anomaly\n1,1,0.0\n2,0,1.0",
            "anomaly",
            Some(vec!["0"]),
        ),
        (
            "a,IsNormal\n1,True\n2,False",
            "IsNormal",
            Some(vec!["True"]),
        ),
        ("a,is_fraud\n1,yes\n2,yes", "is_fraud", Some(vec![])),
        ("a,target\n1,0\n2,2", "target", None),
        ("a,anomaly,label\n1,0,0\n2,1,1", "label", None),
    ] {
        let table = folder.dataset("a.csv", text).select(&[1, 0]).unwrap();
        let labels = table.labels().unwrap();
        assert_eq!(
            (labels.column(), labels.normal_classes()),
            (Some(column), normal)
        );
    }
    let apart = Labels::open(folder.write("b.csv", "id,by,fault\nA,Jo,1\nB,Al,0")).unwrap();
    assert_eq!(apart.normal_classes(), Some(vec!["0"]));
}

#[test]
fn the_user_chooses_other_columns() {
    let text = "id,when,heat,kind,target\n1,2024-01-02,3.5,a,0\n2,2024-01-03,4.5,a,1";
    let folder = Folder::new();
    let table = folder.dataset("a.csv", text);
    assert_eq!(kinds(&table), [Identifier, Time, Number, Category, Label]);

    let kept = table.keep_columns(&["Target", "when", "id"]).unwrap();
    assert_eq!(kinds(&kept), [Number, Time, Ignored, Ignored, Number]);
    assert!(kept.labels().is_none());
    assert_eq!(fit(&kept).columns().unwrap(), ["id", "target"]);
    assert_eq!(fit(&kept).account(), kept.columns());
    assert_eq!(
        fit(&table.ignore_columns(&["kind"]).unwrap())
            .columns()
            .unwrap(),
        ["heat"]
    );
    assert_fails(
        table.ignore_columns(&["hear"]),
        "no column \"hear\"; its columns are id, when",
    );

    let bare = folder.dataset("b.csv", "1,10,a\n3,30,a");
    let model = fit(&bare.ignore_columns(&["#1"]).unwrap());
    let one_row = folder.dataset("c.csv", "9,40,a");
    assert_eq!(read_ok(&one_row, &model), [[2.0, 1.0, 0.0]]);
}

fn times(cells: &[&str]) -> Vec<f64> {
    let table = Dataset::from_columns([("t", Cells::from(cells.to_vec()))]);
    table.unwrap().times("t").unwrap()
}

#[test]
fn the_usual_spellings_of_a_time_agree() {
    // date -u -d '2024-03-14 15:09' +%s
    for cell in [
        "2024-03-14 15:09",
        "2024-03-14T15:09:00.000Z",
        "2024-03-14 20:39:00+05:30",
        "2024/03/14 10:09:00 -0500",
        "14.03.2024 15:09:00,0",
        "14/03/24 15:09",
        "3/14/2024 3:09:00 PM",
        "14-Mar-24 15:09 UTC",
        "March 14, 2024, 3:09 pm",
        "Thu, 14 Mar 2024 15:09:00 GMT",
        "1710428940",
        "1710428940000",
    ] {
        assert_eq!(times(&[cell]), [1_710_428_940.0], "{cell}");
    }
    assert_eq!(times(&["01:00:00.5", "12"]), [3600.5, 12.0]);
    assert!(
        times(&["", "30/02/2024", "soon"])
            .iter()
            .all(|it| it.is_nan())
    );
    for days in [["01/03/2024", "02/03/2024"], ["03/01/2024", "03/02/2024"]] {
        assert_eq!(times(&days), [1_709_251_200.0, 1_709_337_600.0]);
    }
}

#[test]
fn a_category_may_be_called_average() {
    let folder = Folder::new();
    assert!(
        folder
            .open("a.csv", "grade,x\naverage,1\ngood,2\naverage,3")
            .is_ok()
    );
    folder.refuses(
        "a.csv",
        "grade,x\npoor,1\ngood,2\naverage,1.5",
        "not a sample",
    );
}
