//! CSV files as people save them.

use gpnd_data::{Dataset, ImageSize, Preprocessing};

use crate::support::*;

const VALUES: [[f32; 2]; 3] = [[1.5, 2000.0], [-2.25, 3.0], [4.0, 0.125]];

fn read_table(text: &str) -> gpnd_data::Result<Vec<Vec<f32>>> {
    read(
        &Folder::new().open("a.csv", text)?,
        &identity(&["flow", "débit"]),
    )
}

#[test]
fn other_spellings_of_a_table_give_the_same_values() {
    let clean = "flow,débit\n1.5,2000\n-2.25,3\n4,0.125\n";
    let spellings = [
        clean.into(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', ",\n,,\n \n"),
        clean.replace(',', "\t"),
        clean.replace(',', " , "),
        clean.replace(',', ";").replace('.', ","),
        clean.replace('-', "−").replace("2000", "2E+03"),
        clean.replace("flow,débit", "\"FLOW\",De\u{301}bit "),
        clean.replace("flow,débit\n", ""),
        format!("# {}", clean.replace(',', "  ")),
        format!("\u{feff}{}", clean.trim_end()),
        format!("Line 3 readings\n\n{clean}"),
        format!("sep=;\n{}", clean.replace(',', ";")),
        "note,débit,flow\na|b,2000,1.5\nc|d,3,-2.25\ne|f,0.125,4".into(),
        "flow,débit\n\"1,5\",2000\n\"-2,25\",3\n4,\"0,125\"".into(),
    ];
    for text in spellings {
        assert_eq!(read_table(&text).unwrap(), VALUES, "{text:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let folder = Folder::new();
    assert_eq!(
        read_ok(
            &folder.dataset("a.TSV", utf16),
            &identity(&["flow", "débit"])
        ),
        VALUES
    );
}

#[test]
fn an_ambiguous_table_is_refused_with_the_place_and_cause() {
    for (text, expected) in [
        (
            "flow;débit\n1,234;5\n2;6",
            "(line 2): column \"flow\" holds \"1,234\", whose mark",
        ),
        (
            "flow;débit\n1,5;5\n2;1.234",
            "(line 3): column \"débit\" holds \"1.234\", whose mark",
        ),
        ("flow,débit\n1 kg,5\n2 kg,6", "without units"),
        (
            "flow,débit\n1,5,2,5\n3,5,4,5",
            "line 1 fills 2 of 4 columns",
        ),
        (
            "flow,débit\nkg,bar\n1,2\n3,4",
            "line 2 looks like a second header",
        ),
        ("flow,débit\n-,-\n1,2\n3,4", "line 2 looks like a second"),
        ("about 1,2\n3,4\n5,6", "line 1 mixes words and numbers"),
        (
            "id,flow,débit\n1,2,3\n2,4,5\nTotal,6,8",
            "line 4 is a \"total\" row",
        ),
        (
            "flow,débit,note\n1,2,a\n3,4,\"b\n5,6,c\n",
            "quote before \"b\" is never closed",
        ),
        (
            "flow,flow,débit\n1,2,3",
            "more than one column is named \"flow\"",
        ),
        (
            "flow,débit,label,class\n1,2,a,b",
            "more than one column is named label",
        ),
        (
            "flow,speed\n1,2",
            "no column \"débit\", which the model needs; its columns are flow, speed",
        ),
        ("1,2,3\n4,5,6", "wrong shape"),
    ] {
        assert_fails(read_table(text), expected);
    }
}

#[test]
fn a_bad_row_fails_alone_and_names_its_line() {
    let folder = Folder::new();
    let dataset = folder.dataset(
        "a.csv",
        "a,b\r\n1,2\r\n\r\n3,\r\nNaN,4\r\n5\r\n6,7\r\n8,9\r\n1,0",
    );
    let mut results = read_each(&dataset, &identity(&["a", "b"]))
        .unwrap()
        .into_iter();
    let mut next = || results.next().unwrap();
    assert_eq!(next().unwrap(), [1.0, 2.0]);
    assert_fails(
        next(),
        "sample 1 (line 4): column \"b\" holds \"\", a missing value",
    );
    assert_fails(
        next(),
        "sample 2 (line 5): column \"a\" holds \"NaN\", a missing value",
    );
    assert_fails(next(), "sample 3 (line 6): the row has 1 cells");
    assert_eq!(next().unwrap(), [6.0, 7.0]);

    let reordered = dataset.select(&[5, 0, 5, 4]).unwrap();
    assert_eq!(
        read_ok(&reordered, &identity(&["b"])),
        [[9.0], [2.0], [9.0], [7.0]]
    );
}

#[test]
fn labels_identifiers_and_text_are_not_features() {
    let rows: String = (0..12)
        .map(|row| {
            format!(
                "{row},{},2024-01-02,{},ok,true,{}.0\n",
                row * 7,
                row % 5,
                row % 2
            )
        })
        .collect();
    let folder = Folder::new();
    let dataset = folder.dataset(
        "a.csv",
        format!("Nr,partId,when,400nm,note,valid,Class\n{rows}"),
    );
    assert_eq!(fit(&dataset).columns().unwrap(), ["400nm", "valid"]);
    assert_eq!(dataset.labels().unwrap().classes(), ["0", "1"]);
    assert!(dataset.notes().is_empty());

    let words = folder.dataset("a.csv", "colour,size\nred,large\n");
    assert_fails(
        Preprocessing::fit(&words, ImageSize::AtMost(1)),
        "no column of numbers or categories; column \"colour\" holds identifiers",
    );
}

#[test]
fn the_numbers_that_pandas_gives_rows_and_columns_are_not_data() {
    let array = Dataset::from_slice(&[1.5, 2.5, 3.5, 6.5], [2, 2]).unwrap();
    let folder = Folder::new();
    for text in [",0,1\n0,1.5,2.5\n1,3.5,6.5\n", "0,1\n1.5,2.5\n3.5,6.5\n"] {
        assert_eq!(
            read_ok(&folder.dataset("a.csv", text), &fit(&array)),
            [[-1.0, -1.0], [1.0, 1.0]]
        );
    }
    assert_eq!(folder.dataset("a.csv", "0,1\n1,1\n1,0\n").len(), 3);
}

#[test]
fn a_long_table_is_read_in_order_until_it_shrinks_and_held_rows_need_no_file() {
    let text = |rows| {
        (0..rows).fold("a,b\n".to_owned(), |text, row| {
            text + &format!("{},{}\n", row % 7, row % 11)
        })
    };
    let (folder, columns) = (Folder::new(), identity(&["a", "b"]));
    let table = folder.dataset("long.csv", text(50_000));
    let expected = |row: usize| vec![(row % 7) as f32, (row % 11) as f32];
    assert!(
        read_ok(&table, &columns)
            .into_iter()
            .eq((0..50_000).map(expected))
    );

    let (mut screened, held) = (table.screen(None).unwrap(), [49_999, 3, 20_000]);
    screened.hold(&held).unwrap();
    folder.write("long.csv", text(10_000));
    assert_eq!(
        read_ok(&screened.samples().select(&held).unwrap(), &columns),
        held.map(expected)
    );
    let last = screened.samples().batches(1000).enumerate().last().unwrap();
    assert_eq!(last.0, 10);
    assert_fails(last.1, "has lost rows");
}
