//! One worksheet of an `.xlsx` workbook, held in memory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use zip::ZipArchive;

use super::cell::is_number;
use super::sheet::{Row, Rows, Sheet, trim};
use crate::error::listed;
use crate::limits::{self, MAX_WORKBOOK_BYTES};
use crate::{Error, Result};

/// Excel's own limit.
const MAX_COLUMNS: usize = 1 << 14;

type Workbook = Xlsx<BufReader<File>>;

pub(super) struct Worksheet {
    /// Those that are not blank, each up to its last filled cell.
    rows: Arc<[Row]>,
    /// Whether a fraction is stored as a number. Others may be text, with either mark.
    has_points: bool,
    notes: Vec<String>,
}

impl Sheet for Worksheet {
    fn rows(&self) -> Result<Rows> {
        let margin = |row: &Row| row.cells.iter().take_while(|it| it.is_empty()).count();
        let first = self.rows.iter().map(margin).min().unwrap_or(0);
        let end = self
            .rows
            .iter()
            .map(|row| row.cells.len())
            .max()
            .unwrap_or(0);
        let rows = self.rows.clone();
        Ok(Box::new((0..rows.len()).map(move |at| {
            let cells = (first..end).map(|column| rows[at].cell(column)).collect();
            Ok(Row {
                line: rows[at].line,
                cells,
                fault: None,
            })
        })))
    }

    fn has_points(&self) -> bool {
        self.has_points
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}

impl Worksheet {
    /// A cover page has no numbers below its first row, or only one column.
    fn is_table(&self) -> bool {
        let holds_data = |row: &Row| row.filled().count() > 1 && row.filled().any(is_number);
        self.rows.iter().skip(1).any(holds_data)
    }
}

/// The sheet with this `name`, or else the first visible one that holds a table, or any cells.
pub(super) fn open(path: &Path, name: Option<&str>) -> Result<Worksheet> {
    check_size(path)?;
    let mut workbook: Workbook = calamine::open_workbook(path).map_err(damaged(path))?;
    let sheets = workbook.sheets_metadata().iter();
    let sheets = Vec::from_iter(sheets.filter(|it| it.typ == SheetType::WorkSheet).cloned());
    let names = Vec::from_iter(sheets.iter().map(|sheet| sheet.name.clone()));
    let is_wanted = |sheet: &&calamine::Sheet| match name {
        Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
        None => sheet.visible == SheetVisible::Visible,
    };
    let wanted = Vec::from_iter(sheets.iter().filter(is_wanted).map(|sheet| &sheet.name));
    let mut chosen = None;
    for name in &wanted {
        let sheet = read(path, &mut workbook, name)?;
        if sheet.is_table() {
            chosen = Some((name, sheet));
            break;
        }
        chosen = chosen.or((!sheet.rows.is_empty()).then_some((name, sheet)));
    }
    let (name, mut sheet) = chosen.ok_or_else(|| {
        let which = name.map_or("visible sheet".into(), |name| format!("sheet {name:?}"));
        let reason = format!("no {which} has cells; the sheets are {}", listed(&names));
        Error::format(path, reason)
    })?;
    sheet
        .notes
        .extend(wanted.iter().rfind(|&other| other != name).map(|other| {
            let path = path.display();
            format!("only the sheet {name:?} is read; name another as in {path}:{other}")
        }));
    Ok(sheet)
}

fn damaged<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| {
        let cause = cause.to_string();
        Error::format(
            path,
            format!("the workbook is damaged, has a password or is not .xlsx ({cause})"),
        )
    }
}

fn check_bytes(path: &Path, bytes: u128) -> Result<()> {
    let quantity = "bytes when unpacked, so save it as CSV or Parquet";
    limits::check(path.display(), quantity, bytes, MAX_WORKBOOK_BYTES)
}

/// By the archive's directory, which takes no time, and then that the directory is true.
fn check_size(path: &Path) -> Result<()> {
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
    Ok(())
}

fn read(path: &Path, workbook: &mut Workbook, name: &str) -> Result<Worksheet> {
    let failed = damaged::<XlsxError>(path);
    let mut cells = workbook.worksheet_cells_reader(name).map_err(&failed)?;
    let (mut rows, mut width, mut text_bytes) = (Vec::<Row>::new(), 0, 0);
    let mut has_points = false;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(&failed)? {
        let (line, column) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            let reason = format!(
                "line {line} has a formula that was never calculated; open the workbook in a spreadsheet program and save it"
            );
            return Err(Error::format(path, reason));
        }
        has_points |= matches!(cell.value, DataRef::Float(value) if value.fract() != 0.0);
        let text = text(cell.value);
        if trim(&text).is_empty() {
            continue;
        }
        if rows.last().is_none_or(|row| row.line < line) {
            rows.push(Row {
                line,
                ..Row::default()
            });
        }
        // Shared text and empty cells take room here, though not in the file.
        (width, text_bytes) = (width.max(column + 1), text_bytes + text.len() as u128);
        check_bytes(path, text_bytes + 8 * rows.len() as u128 * width as u128)?;
        let row = (rows.last_mut())
            .filter(|row| row.line == line && (row.cells.len()..MAX_COLUMNS).contains(&column))
            .ok_or_else(|| damaged(path)("its cells are out of order"))?;
        (row.cells.len()..column).for_each(|_| row.cells.push_field(""));
        row.cells.push_field(trim(&text));
    }
    Ok(Worksheet {
        rows: rows.into(),
        has_points,
        notes: Vec::new(),
    })
}

fn text(value: DataRef) -> String {
    match value {
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => value.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
        DataRef::SharedString(text) => text.into(),
        DataRef::DateTime(time) => time_text(time),
        DataRef::Error(_) => "#N/A".into(),
        DataRef::Empty => String::new(),
    }
}

/// A duration is a measurement, in seconds.
fn time_text(time: ExcelDateTime) -> String {
    if time.is_duration() {
        return ((time.as_f64() * 86_400e3).round() / 1e3).to_string();
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year}-{month:02}-{day:02}");
    let fraction = if milli > 0 {
        format!(".{milli:03}")
    } else {
        String::new()
    };
    let clock = format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    match time.as_f64() {
        ..1.0 => clock,
        days if days.fract() == 0.0 => date,
        _ => format!("{date} {clock}"),
    }
}
