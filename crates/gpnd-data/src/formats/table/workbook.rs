//! One worksheet of an `.xlsx` workbook, held in memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use zip::ZipArchive;

use super::sheet::{Sheet, commonest, trim};
use super::{Row, Value};
use crate::error::listed;
use crate::limits::{self, MAX_WORKBOOK_BYTES};
use crate::{Error, Result};

/// Excel's own limit.
const MAX_COLUMNS: usize = 1 << 14;

type Workbook = Xlsx<BufReader<File>>;

/// A row's filled cells, and the column of each. There is at least one.
struct Line {
    cells: Row,
    columns: Vec<usize>,
}

/// A worksheet's rows that are not blank.
struct Grid {
    lines: Vec<Line>,
    /// Whether a fraction is stored as a number. If none is, numbers that are stored as text may have either decimal mark.
    has_points: bool,
    /// The line and column of each formula that has no result.
    uncalculated: Vec<(u64, usize)>,
}

impl Line {
    /// With an empty cell in each of the other columns in the `span`.
    fn padded(&self, span: Range<usize>) -> Row {
        let mut row = Row::with_capacity(self.cells.line, span.len(), 0);
        let mut filled = self.columns.iter().enumerate().peekable();
        while filled
            .next_if(|&(_, &filled)| filled < span.start)
            .is_some()
        {}
        for column in span {
            let found = filled.next_if(|&(_, &filled)| filled == column);
            row.push(found.map_or(Value::EMPTY, |(at, _)| self.cells.value(at)));
        }
        row
    }
}

/// A cover page has no numbers below its first row, or only one column. Formulas without a result do not count.
fn is_table(grid: &Grid) -> bool {
    let uncalculated = |line: &Line| {
        let upto = |number| grid.uncalculated.partition_point(|&(at, _)| at < number);
        upto(line.cells.line + 1) - upto(line.cells.line)
    };
    (grid.lines.iter().skip(1))
        .any(|line| line.cells.len() > 1 + uncalculated(line) && line.cells.has_number())
}

/// The sheet with this `name`, or else the first visible one that holds a table, or any cells.
pub(super) fn open(path: &Path, name: Option<&str>) -> Result<Sheet> {
    let awaits_calculation = check_archive(path)?;
    let mut workbook: Workbook = calamine::open_workbook(path).map_err(damaged(path))?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<_> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
    let is_wanted = |sheet: &&calamine::Sheet| match name {
        Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
        None => sheet.visible == SheetVisible::Visible,
    };
    let wanted = sheets.iter().filter(is_wanted).map(|sheet| &sheet.name);
    let mut chosen = None;
    for name in wanted.clone() {
        let grid = read(path, &mut workbook, name, awaits_calculation)?;
        if is_table(&grid) {
            chosen = Some((name, grid));
            break;
        }
        chosen = chosen.or((!grid.lines.is_empty()).then_some((name, grid)));
    }
    let (name, mut grid) = chosen.ok_or_else(|| {
        let which = name.map_or("visible sheet".into(), |name| format!("sheet {name:?}"));
        let reason = format!("no {which} has cells; the sheets are {}", listed(&names));
        Error::format(path, reason)
    })?;
    let span = table_span(&grid.lines);
    if let Some(&(line, _)) = grid
        .uncalculated
        .iter()
        .find(|(_, column)| span.contains(column))
    {
        let fault = "has a formula that was never calculated; open the workbook in a spreadsheet program and save it";
        return Err(Error::at_line(path, line, fault));
    }
    grid.lines
        .retain(|line| line.columns.iter().any(|column| span.contains(column)));
    let (lines, has_points): (Arc<[Line]>, _) = (grid.lines.into(), grid.has_points);
    let mut sheet = Sheet::new(move || {
        let (lines, span) = (lines.clone(), span.clone());
        Ok(Box::new(
            (0..lines.len()).map(move |at| Ok(lines[at].padded(span.clone()))),
        ))
    });
    sheet.has_points = has_points;
    if let Some(other) = wanted.rev().find(|&other| other != name) {
        let path = path.display();
        let note = format!("only the sheet {name:?} is read; name another as in {path}:{other}");
        sheet.notes.push(note);
    }
    Ok(sheet)
}

/// The table's columns, without the remarks beside it: those from the first to the last that the first of
/// its widest rows fills, or that many rows fill.
fn table_span(lines: &[Line]) -> Range<usize> {
    let mut counts = BTreeMap::<usize, usize>::new();
    lines
        .iter()
        .flat_map(|line| &line.columns)
        .for_each(|&column| *counts.entry(column).or_default() += 1);
    let usual = commonest(lines.iter().map(|line| line.columns.len()));
    let header = lines
        .iter()
        .find(|line| line.columns.len() >= usual)
        .map_or(&[][..], |line| &line.columns);
    let busy = counts
        .iter()
        .filter(|(_, count)| 2 * **count > lines.len())
        .map(|(column, _)| column);
    let columns = || header.iter().chain(busy.clone()).copied();
    columns().min().unwrap_or(0)..columns().max().unwrap_or(0) + 1
}

fn damaged<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| {
        let cause = cause.to_string();
        let reason = format!("the workbook is damaged, has a password or is not .xlsx ({cause})");
        Error::format(path, reason)
    }
}

fn check_bytes(path: &Path, bytes: u128) -> Result<()> {
    let quantity = "bytes when unpacked, so save it as CSV or Parquet";
    limits::check(path.display(), quantity, bytes, MAX_WORKBOOK_BYTES)
}

/// Checks its size by the directory, which takes no time, and then that the directory is true. Returns true if the
/// workbook asks to be calculated when it is opened, as one does that a script wrote.
fn check_archive(path: &Path) -> Result<bool> {
    let file = BufReader::new(File::open(path).map_err(Error::io(path))?);
    let mut archive = ZipArchive::new(file).map_err(damaged(path))?;
    let mut bytes = 0;
    for at in 0..archive.len() {
        bytes += u128::from(archive.by_index_raw(at).map_err(damaged(path))?.size());
    }
    check_bytes(path, bytes)?;
    for at in 0..archive.len() {
        let part = archive.by_index(at).map_err(damaged(path))?;
        let size = part.size();
        if io::copy(&mut part.take(size + 1), &mut io::sink()).map_err(damaged(path))? > size {
            return Err(damaged(path)("a part is longer than it claims"));
        }
    }
    let settings = archive
        .by_name("xl/workbook.xml")
        .ok()
        .and_then(|part| io::read_to_string(part).ok());
    Ok(settings.is_some_and(|settings| settings.contains("fullCalcOnLoad=\"1\"")))
}

fn read(
    path: &Path,
    workbook: &mut Workbook,
    name: &str,
    awaits_calculation: bool,
) -> Result<Grid> {
    let failed = damaged::<XlsxError>(path);
    let merged = workbook.merge_cells_by_sheet_name(name).map_err(&failed)?;
    let (mut uncalculated, mut has_results) = (Vec::new(), false);
    let mut cells = workbook.worksheet_cells_reader(name).map_err(&failed)?;
    let (mut lines, mut width, mut text_bytes) = (Vec::<Line>::new(), 0, 0);
    let (mut has_points, mut time) = (false, String::new());
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(&failed)? {
        let (line, column) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
        let is_empty = cell.value == DataRef::Empty;
        let lacks_result = cell.formula.is_some()
            && (is_empty || (awaits_calculation && cell.value == DataRef::Float(0.0)));
        has_results |= cell.formula.is_some() && !lacks_result;
        uncalculated.extend(lacks_result.then_some((line, column, is_empty)));
        has_points |= matches!(cell.value, DataRef::Float(value) if value.fract() != 0.0);
        let value = if lacks_result {
            Value::number(0.0)
        } else {
            value(&cell.value, &mut time)
        };
        match value {
            Value::Text("") => continue,
            Value::Text(text) => text_bytes += text.len() as u128,
            _ => {}
        }
        if lines.last().is_none_or(|last| last.cells.line < line) {
            let (cells, columns) = (Row::with_capacity(line, 0, 0), Vec::new());
            lines.push(Line { cells, columns });
        }
        // Shared text and empty cells take room when they are read, though not in the file.
        width = width.max(column + 1);
        check_bytes(path, text_bytes + 8 * lines.len() as u128 * width as u128)?;
        let last = (lines.last_mut())
            .filter(|last| last.cells.line == line && last.columns.last() < Some(&column))
            .filter(|_| column < MAX_COLUMNS)
            .ok_or_else(|| damaged(path)("its cells are out of order"))?;
        last.cells.push(value);
        last.columns.push(column);
    }
    // Some writers store 0 for each formula, but then none has another result.
    uncalculated.retain(|&(.., is_empty)| is_empty || !has_results);
    let mut filled = 0;
    for range in merged.iter().filter(|range| range.start.1 == range.end.1) {
        filled += fill_down(
            &mut lines,
            u64::from(range.start.0) + 1..=u64::from(range.end.0) + 1,
            range.start.1 as usize,
        );
        check_bytes(path, text_bytes + filled)?;
    }
    Ok(Grid {
        lines,
        has_points,
        uncalculated: uncalculated
            .into_iter()
            .map(|(line, column, _)| (line, column))
            .collect(),
    })
}

/// Gives the value of a cell that is merged down some lines to each of them. Returns about how many bytes that takes.
fn fill_down(lines: &mut [Line], numbers: RangeInclusive<u64>, column: usize) -> u128 {
    let first = lines.partition_point(|line| line.cells.line < *numbers.start());
    let end = lines.partition_point(|line| line.cells.line <= *numbers.end());
    let Some((top, below)) = lines[first..end.max(first)].split_first_mut() else {
        return 0;
    };
    let Some(value) = top
        .columns
        .binary_search(&column)
        .ok()
        .map(|at| top.cells.value(at))
    else {
        return 0;
    };
    let bytes = below.len() as u128 * (value.text().len() as u128 + 8);
    for line in below
        .iter_mut()
        .filter(|_| bytes <= MAX_WORKBOOK_BYTES as u128)
    {
        if let Err(place) = line.columns.binary_search(&column) {
            let old = std::mem::take(&mut line.cells);
            line.cells.line = old.line;
            let values = (0..old.len()).map(|at| old.value(at));
            values
                .clone()
                .take(place)
                .chain([value])
                .chain(values.skip(place))
                .for_each(|value| line.cells.push(value));
            line.columns.insert(place, column);
        }
    }
    bytes
}

/// A duration is a measurement, in seconds. The text of a date or a clock time is put in `buffer`.
fn value<'a>(data: &'a DataRef, buffer: &'a mut String) -> Value<'a> {
    match data {
        DataRef::Int(value) => Value::number(*value as f64),
        DataRef::Float(value) => Value::number(*value),
        DataRef::Bool(value) => Value::Text(if *value { "true" } else { "false" }),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Value::Text(trim(text))
        }
        DataRef::SharedString(text) => Value::Text(trim(text)),
        DataRef::DateTime(time) if time.is_duration() => {
            Value::number((time.as_f64() * 86_400e3).round() / 1e3)
        }
        DataRef::DateTime(time) => {
            *buffer = time_text(time);
            Value::Text(buffer)
        }
        DataRef::Error(_) => Value::Text("#N/A"),
        DataRef::Empty => Value::EMPTY,
    }
}

fn time_text(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year}-{month:02}-{day:02}");
    let mut clock = format!("{hour:02}:{minute:02}:{second:02}");
    if milli > 0 {
        clock += &format!(".{milli:03}");
    }
    match time.as_f64() {
        ..1.0 => clock,
        days if days.fract() == 0.0 => date,
        _ => format!("{date} {clock}"),
    }
}
