//! Tables that are easily misread: headers of numbers, stray quotes, thousands and dead sensors.

use gpnd_data::{Dataset, ImageSize, Labels, Preprocessing};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

/// From 0 to 1, with no pattern along rows or columns.
fn noise(row: usize, column: usize) -> f64 {
    (((row * 131 + column + 1) as f64 * 12.9898).sin() * 43758.5453).rem_euclid(1.0)
}

fn lines(rows: usize, width: usize, cell: impl Fn(usize, usize) -> String) -> String {
    let line = |row| Vec::from_iter((0..width).map(|column| cell(row, column))).join(",") + "\n";
    (0..rows).map(line).collect()
}

fn fractions(row: usize, column: usize) -> String {
    format!("{:.4}", noise(row, column))
}

fn counts(row: usize, column: usize) -> String {
    format!("{:.0}", 300.0 + 500.0 * noise(row, column))
}

#[test]
fn a_header_of_numbers_is_not_a_sample() {
    let folder = Folder::new();
    let (fractions, counts) = (fractions as fn(_, _) -> _, counts as fn(_, _) -> _);
    for (header, cell) in [
        ("400,410,420,430,440,450,460", fractions),
        ("400,410,420,430,440,450,460", counts),
        (
            "4000.1,3998.3,3996.2,3994.4,3992.3,3990.5,3988.4,3986.6,3984.5,3982.7,3980.6,3978.8,3976.7,3974.9,3972.8,3971.0,3969.1,3967.2,3965.1,3963.3",
            fractions,
        ),
        ("63,125,250,500,1000", fractions),
        ("2021,2022,2023", fractions),
        ("depth,400,410,420,430", fractions),
    ] {
        for rows in [1, 5, 100] {
            let body = lines(rows, header.split(',').count(), cell);
            let table = folder.dataset("a.csv", format!("{header}\n{body}"));
            assert_eq!(table.len(), rows, "{header}");
            assert_eq!(fit(&table).columns().unwrap().join(","), header);
        }
    }
}

#[test]
fn a_first_row_that_may_be_either_is_refused_and_a_novel_one_is_kept() {
    let folder = Folder::new();
    let open = |first| folder.open("a.csv", format!("{first}\n{}", lines(30, 3, fractions)));
    for first in ["4711,4302,4999", "450.2,532.1,660.7"] {
        assert_fails(open(first), "line 1 may be a header of numbers or a sample");
    }
    for first in [
        "0,0,0",
        "999999,999999,999999",
        "71.2,95.1,80.4",
        "0.1,0.2,9",
    ] {
        assert_eq!(open(first).unwrap().len(), 31, "{first}");
    }
    let around_a_ramp = (0..30).map(|row| {
        let cells = (1..=6).map(|at| (10 * at + (row + at) % 3 - 1).to_string() + ".25");
        Vec::from_iter(cells).join(",") + "\n"
    });
    let ramp = format!("10,20,30,40,50,60\n{}", String::from_iter(around_a_ramp));
    folder.refuses("a.csv", ramp, "line 1 may be a header");
    let two_headers = format!("a,b,c,d,e,f\n10,20,30,40,50,60\n{}", lines(9, 6, fractions));
    folder.refuses("a.csv", two_headers, "second header");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_table_without_a_header_keeps_every_row(
        levels in vec(0.0..50.0f64, 2..30),
        is_rising: bool,
        rows in 1..80usize,
        digits in 0..5usize,
        seed in 0..9999usize,
    ) {
        let level = |column: usize| if is_rising { 40.0 * column as f64 } else { levels[column] };
        let cell = |row, column| format!("{:.digits$}", level(column) + 30.0 * noise(seed + row, column));
        let table = Folder::new().open("a.csv", lines(rows, levels.len(), cell));
        prop_assert_eq!(table.unwrap().len(), rows);
    }
}

#[test]
fn stray_quotes_are_refused_with_their_line() {
    let folder = Folder::new();
    for (text, line) in [
        ("a,b,note\n1,2,\"valve\n3,4,ok\n5,6,5\" pipe\n7,8,ok", 2),
        ("a,b,note\n1,2,ok\n\n3,4,\"\n5,6,\"\n7,8,ok", 4),
        ("note,a,b\nok,1,2\n\"valve,3,4\n5\" pipe,5,6\nok,7,8", 3),
        ("a;note;b\r\n1,5;\"x, y;2\r\n3,5;\"ok\";4\r\n5,5;ok;6", 2),
        ("a,b,\"note\n1,2,ok\n3,4,5\" pipe\n5,6,ok", 1),
        ("a,note,b\n1,ok,2\n3,\"valve,4\n5,ok,6\n", 3),
    ] {
        folder.refuses("a.csv", text, &format!("closed on line {line},"));
    }
    let labels = "file,label\na.png,\"good\nb.png,bad\nc.png,bad\"\nd.png,good";
    assert_fails(Labels::open(folder.write("a.csv", labels)), "on line 2,");
}

#[test]
fn a_quoted_cell_may_have_several_lines() {
    for text in [
        "a,b,note\n1,2,\"leaks\nleft, right, and 3 more\"\n3,4,5\" pipe",
        "a,note,b\n1,\"5 dents\n\n2 of them deep\",2\n3,\"\"\"ok\"\"\",4",
        "\"my\nnote\",a,b\nok,1,2\n\"one\ntwo\",3,4",
    ] {
        let folder = Folder::new();
        let values = read(&folder.dataset("a.csv", text), &identity(&["a", "b"]));
        assert_eq!(values.unwrap(), [[1.0, 2.0], [3.0, 4.0]], "{text:?}");
    }
}

#[test]
fn a_mark_that_may_separate_thousands_is_not_taken_for_a_decimal_one() {
    let folder = Folder::new();
    let open = |text: &str| folder.dataset("a.csv", text);
    let fitting = |text| Preprocessing::fit(&open(text), ImageSize::AtMost(1));
    for text in [
        "a;b\n990;7\n1.005;8",
        "a\tb\n990\t7\n1.005\t8",
        "a;b\n5.012;7\n4.990;8",
        "a;b\n990;7\n1,005;8",
        "a,b\n990,7\n\"1,005\",8",
        "a,b\n1.005,7\n1.204.000,8",
        "timestamp;a\n1.1;990\n1.2;1.005",
    ] {
        assert_fails(fitting(text), "may be decimal or thousands");
    }
    for text in ["a,b\n5.012,7\n4.990,8", "a;b\n5.012;0.125\n990;8"] {
        assert_eq!(read_ok(&open(text), &identity(&["a"]))[0], [5.012]);
        assert!(fitting(text).is_ok());
    }

    // Where the file does not tell, the model's own values do.
    let (large, small) = (
        fit(&open("a,b\n5000,1\n5024,3")),
        fit(&open("a,b\n4,1\n6,3")),
    );
    assert_fails(read(&open("a\tb\n5.012\t2"), &large), "thousands");
    assert_eq!(read_ok(&open("a;b\n5.500;2"), &small), [[0.5, 0.0]]);
}

#[test]
fn dead_or_racing_sensors_are_not_pictures_of_the_wrong_range() {
    let array = |rows: usize, value: &dyn Fn(usize, usize) -> f64| {
        let values = (0..rows * 64).map(|at| value(at / 64, at % 64));
        Dataset::from_vec(values.collect(), [rows, 64]).unwrap()
    };
    let readings = |low: f64, high: f64| array(30, &|row, at| low + (high - low) * noise(row, at));
    let wave = |white: f64| array(30, &|row, at| white * ((row + at) as f64 / 9.0).sin().abs());
    for (normal, novel) in [
        (readings(40.0, 80.0), readings(0.0, 0.2)),
        (readings(40.0, 80.0), wave(1.0)),
        (readings(0.0, 250.0), readings(0.0, 1.0)),
        (readings(0.0, 1.0), readings(0.0, 200.0)),
        (wave(255.0), wave(0.2)),
    ] {
        assert_eq!(read_ok(&novel, &fit(&normal)).len(), 30);
    }
    assert_fails(read(&wave(1.0), &fit(&wave(255.0))), "wrong pixel range");

    let folder = Folder::new();
    let named = |prefix: &str| {
        let header = lines(1, 64, |_, at| format!("{prefix}{at}"));
        let body = lines(30, 64, |row, at| format!("{:.0}", 255.0 * noise(row, at)));
        fit(&folder.dataset("a.csv", header + &body))
    };
    assert_eq!(read_ok(&wave(1.0), &named("oven")).len(), 30);
    assert_fails(read(&wave(1.0), &named("pixel")), "wrong pixel range");
}
