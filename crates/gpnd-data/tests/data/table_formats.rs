//! Parquet files and workbooks, as other programs write them.

use gpnd_data::ColumnKind::{Category, Number, Time};
use gpnd_data::{Dataset, Result, open};

use crate::support::*;

const ROWS: [&str; 4] = [
    "2024-03-14 15:09:00,1.005,Fräse,true",
    "2024-03-14 15:09:01,,mill,false",
    "2024-03-14 15:09:02,-2.5,,true",
    "2024-03-14 15:09:03,990,mill,",
];

fn lines(table: &Dataset) -> Vec<String> {
    let names = Vec::from_iter(table.columns().iter().map(|column| &column.name));
    let rows = table.cells(&names).unwrap();
    rows.map(|cells| cells.unwrap().join(",")).collect()
}

#[test]
fn every_format_gives_the_same_rows() {
    let parquet = ["none", "snappy", "gzip", "zstd", "lz4"].map(|codec| format!("{codec}.parquet"));
    let workbooks = ["plain.xlsx", "sheets.xlsx", "sheets.xlsx:line 3"].map(String::from);
    for name in parquet.iter().chain(&workbooks) {
        let table = open(made(name)).unwrap();
        assert_eq!(lines(&table), ROWS, "{name}");
        assert_eq!(lines(&table.select(&[3, 0]).unwrap()), [ROWS[3], ROWS[0]]);
        let kinds = Vec::from_iter(table.columns().iter().map(|column| column.kind));
        assert_eq!(kinds, [Time, Number, Category, Number]);
        assert_eq!(
            read_ok(&table.select(&[0]).unwrap(), &identity(&["heat"])),
            [[1.005]]
        );
    }
}

#[test]
fn typed_values_are_read_as_what_they_stand_for() {
    let table = open(made("types.parquet")).unwrap();
    let times = "2024-03-14,15:09:26,2024-03-14 15:09:26.000000005";
    let key = "00000000-0000-0000-0000-0000000000ff";
    assert_eq!(
        lines(&table),
        [format!("0.1,1.5,4000000000,-12.34,{times},{key}")]
    );
    assert!(table.notes()[0].ends_with("are not read: list"));
    assert_eq!(table.times("nanos").unwrap(), [1_710_428_966.0]);
    assert_eq!(
        lines(&open(made("wide.parquet")).unwrap()),
        ["120.35", "-120.35"]
    );
    let sheet = open(made("sheets.xlsx:Times")).unwrap();
    assert_eq!(lines(&sheet), ["2024-03-14,15:09:26,108000,#N/A"]);
}

/// With these rows in the place of its own.
fn with_rows(rows: &str) -> Result<Dataset> {
    let xml = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
    Folder::new().open("a.xlsx", workbook("sheet1.xml", |_| xml.clone().into()))
}

#[test]
fn a_formula_gives_its_stored_result() {
    let row = r#"<row><c><f>1+1</f><v>2</v></c><c t="str"><f>""</f><v></v></c><c t="str"><f>""</f><v/></c><c><v>7</v></c></row>"#;
    assert_eq!(lines(&with_rows(row).unwrap()), ["2,,,7"]);
    assert_fails(
        open(made("sheets.xlsx:Sums")),
        "line 1 has a formula that was never calculated",
    );
}

#[test]
fn numbers_stored_as_text_are_read_as_in_a_text_file() {
    let column = |cells: [&str; 3]| {
        let rows = cells.map(|it| format!(r#"<row><c t="str"><v>{it}</v></c></row>"#));
        read(&with_rows(&rows.concat())?, &identity(&["a"]))
    };
    assert_eq!(column(["a", "1,5", "2"]).unwrap(), [[1.5], [2.0]]);
    assert_fails(column(["a", "990", "1.005"]), "thousands");
}

#[test]
fn a_number_and_its_text_are_one_value() {
    let cells = [
        ("str", "y"),
        ("n", "0"),
        ("str", "0"),
        ("n", "1"),
        ("str", "1"),
    ];
    let rows = cells.map(|(kind, cell)| format!(r#"<row><c t="{kind}"><v>{cell}</v></c></row>"#));
    assert_eq!(
        labels_of(&with_rows(&rows.concat()).unwrap()),
        ["0", "0", "1", "1"]
    );
}

#[test]
fn what_is_not_read_is_named() {
    assert!(open(made("sheets.xlsx")).unwrap().notes()[0].contains("only the sheet \"Line 3\""));
    assert_fails(
        open(made("sheets.xlsx:Sheet9")),
        "the sheets are Cover, Line 3, Times",
    );
    let folder = Folder::new();
    folder.refuses("a.xls", "old", "save it as .xlsx or CSV");
    folder.refuses("a.xlsx", "a,b\n1,2", "is not .xlsx");
    folder.refuses("a.parquet", "a,b\n1,2\n3,4", "cannot decode");
}

#[test]
fn a_workbook_past_the_limit_is_refused_unread() {
    let mut bytes = std::fs::read(made("plain.xlsx")).unwrap();
    let entry = bytes.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    bytes[entry + 24..][..4].copy_from_slice(&300_000_000u32.to_le_bytes());
    assert_fails(
        Folder::new().open("a.xlsx", bytes),
        "the limit is 268435456",
    );

    let far_apart = r#"<row><c r="XFD1"><v>1</v></c></row>"#.to_owned()
        + &"<row><c><v>1</v></c></row>".repeat(3000);
    assert_fails(with_rows(&far_apart), "the limit is 268435456");
}

fn row(number: u32, cells: &[(char, &str)]) -> String {
    let cell = |&(column, value): &(char, &str)| match value.parse::<f64>() {
        Ok(_) => format!(r#"<c r="{column}{number}"><v>{value}</v></c>"#),
        Err(_) => format!(r#"<c r="{column}{number}" t="str"><v>{value}</v></c>"#),
    };
    format!(
        r#"<row r="{number}">{}</row>"#,
        cells.iter().map(cell).collect::<String>()
    )
}

#[test]
fn a_merged_cell_fills_its_rows_and_a_remark_beside_the_table_is_passed_over() {
    let rows = [
        row(1, &[('B', "machine"), ('C', "heat"), ('D', "flow")]),
        row(
            2,
            &[('B', "mill"), ('C', "1"), ('D', "5"), ('E', "checked")],
        ),
        row(3, &[('C', "2"), ('D', "6")]),
        row(4, &[('A', "new"), ('B', "lathe"), ('C', "3"), ('D', "7")]),
        row(5, &[('B', "lathe"), ('C', "4"), ('D', "8")]),
        r#"<row r="9"><c r="H9"><f>SUM(C:C)</f></c></row>"#.into(),
    ];
    let xml = format!(
        r#"<worksheet><sheetData>{}</sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells></worksheet>"#,
        rows.concat()
    );
    let table = Folder::new().dataset("a.xlsx", workbook("sheet1.xml", |_| xml.clone().into()));
    assert_eq!(
        lines(&table),
        ["mill,1,5", "mill,2,6", "lathe,3,7", "lathe,4,8"]
    );
}

#[test]
fn formulas_that_a_script_stored_as_zero_are_refused() {
    let sheet = |result| {
        with_rows(&format!(
            "<row><c><v>1</v></c><c><f>A1-1</f><v>0</v></c></row><row><c><v>2</v></c><c><f>A2-1</f><v>{result}</v></c></row>"
        ))
    };
    assert_fails(sheet(0), "line 1 has a formula that was never calculated");
    assert_eq!(lines(&sheet(1).unwrap()), ["1,0", "2,1"]);
}

#[test]
fn packed_text_is_read_and_a_huge_row_or_cell_is_refused() {
    let folder = Folder::new();
    let table = folder.dataset("a.CSV.gz", gzip(b"a,b\n1,2\n,\n3,4\n"));
    assert_eq!(lines(&table), ["1,2", "3,4"]);
    assert!(table.notes()[0].contains("1 empty rows"));
    folder.refuses(
        "b.csv.gz",
        gzip(&vec![b'1'; 40 << 20]),
        "line 1 is longer than the limit",
    );
    folder.refuses(
        "c.csv",
        format!("a,b\n1,2\n3,{}\n", "x".repeat(2 << 20)),
        "bytes in one cell; the limit is 1048576",
    );
}

#[test]
fn a_name_does_not_overrule_the_contents() {
    use gpnd_data::ColumnKind::{Counter, Identifier};
    let uniform = |row: u64, column: u64| gpnd_data::hash::uniform(10 * row + column);
    let mut loads: Vec<f64> = (0..300).map(|row| 10.0 + 10.0 * uniform(row, 0)).collect();
    loads.sort_by(f64::total_cmp);
    let line = |(row, load): (u64, f64)| {
        let (number, hours) = (row * 7 % 300, 0.25 * row as f64);
        format!(
            "{:.3},{load:.4},{hours},{}A,{number} Oak Road,{}\n",
            25.0 + uniform(row, 1),
            24_000 + number,
            ["good", "poor", "average"][(row % 2 + row / 299) as usize]
        )
    };
    let text = "ID,load,hours,code,address,grade\n".to_owned()
        + &(0..).zip(loads).map(line).collect::<String>();
    let kinds: Vec<_> = Folder::new()
        .dataset("a.csv", text)
        .columns()
        .iter()
        .map(|column| column.kind)
        .collect();
    assert_eq!(
        kinds,
        [Number, Number, Counter, Identifier, Identifier, Category]
    );
    assert_eq!(
        Folder::new()
            .dataset("a.csv", "grade,a\naverage,3.5\n")
            .len(),
        1
    );
}
