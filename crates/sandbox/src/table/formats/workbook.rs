//! XLSX and XLS: picks a sheet. An XLSX sheet's cells are read one by one, so that its stated size costs nothing.

use std::{
    fmt::Display,
    io::{self, Cursor, Read},
};

use calamine::{Data, Dimensions, ExcelDateTime, Reader, Sheet, SheetType, SheetVisible, Xls, Xlsx};
use dalsegno_core::{Advice, ErrorCode, ToolError};
use zip::ZipArchive;

use crate::{
    html::Area,
    table::{
        grid::{Cell, Grid, MAX_COLUMNS, Row, too_wide},
        structure::merged,
        too_large, unreadable,
    },
};

const MAX_UNZIPPED_BYTES: u64 = 256 << 20;
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
/// Of an XLS file, and of an XLSX file with a password.
const COMPOUND_SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0";

const COMMENTARY: [&str; 13] = [
    "readme",
    "readmefirst",
    "about",
    "instructions",
    "notes",
    "cover",
    "contents",
    "info",
    "help",
    "封面",
    "目录",
    "须知",
    "备注",
];

enum Book<'a> {
    Xlsx(Box<Xlsx<Cursor<&'a [u8]>>>),
    Xls(Box<Xls<Cursor<&'a [u8]>>>),
}

impl<'a> Book<'a> {
    fn open(content: &'a [u8]) -> Result<(Self, Vec<Sheet>), ToolError> {
        if content.starts_with(COMPOUND_SIGNATURE) {
            let book = Xls::new(Cursor::new(content));
            let book = book.map_err(|_| {
                unreadable("The file has a password, is damaged or is no workbook. Ask for a plain XLSX file.")
            })?;
            let sheets = book.sheets_metadata().to_vec();
            return Ok((Self::Xls(book.into()), sheets));
        }
        check_unzipped_size(content)?;
        let book = Xlsx::new(Cursor::new(content)).map_err(damaged)?;
        let sheets = book.sheets_metadata().to_vec();
        Ok((Self::Xlsx(book.into()), sheets))
    }

    /// Hands over each cell with its row and column, in order, and returns the areas that are merged.
    fn cells(
        &mut self,
        sheet: &str,
        mut take: impl FnMut((usize, usize), Cell<'static>) -> Result<(), ToolError>,
    ) -> Result<Vec<Dimensions>, ToolError> {
        match self {
            Self::Xlsx(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(found) = reader.next_cell_with_formula().map_err(damaged)? {
                    let cell = match (found.value.into(), found.formula) {
                        // Programs write formulas without their results. Such a cell is not blank.
                        (Data::Empty, Some(formula)) => Cell::text(format!("={formula}").into()),
                        (value, _) => to_cell(value),
                    };
                    take((found.pos.0 as usize, found.pos.1 as usize), cell)?;
                }
                drop(reader);
                book.merge_cells_by_sheet_name(sheet).map_err(damaged)
            }
            Self::Xls(book) => {
                let range = book.worksheet_range(sheet).map_err(damaged)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    take((top as usize + row, left as usize + column), to_cell(value.clone()))?;
                }
                book.merge_cells_by_sheet_name(sheet).map_err(damaged)
            }
        }
    }
}

/// Goes by the content, since names are often wrong.
pub fn is_workbook(content: &[u8]) -> bool {
    content.starts_with(ZIP_SIGNATURE) || content.starts_with(COMPOUND_SIGNATURE)
}

pub fn read(content: &[u8], wanted: Option<&str>) -> Result<Grid<'static>, ToolError> {
    let (mut book, mut sheets) = Book::open(content)?;
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    sheets.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
    let names: Vec<_> = sheets.into_iter().map(|sheet| sheet.name).collect();

    if let Some(wanted) = wanted.map(str::trim).filter(|wanted| !wanted.is_empty()) {
        let Some(name) = names.iter().find(|name| name.trim().to_lowercase() == wanted.to_lowercase()) else {
            let message = format!("There is no such sheet. The sheets are: {}.", names.join(", "));
            return Err(ToolError::new(ErrorCode::UnknownSheet, message, Advice::ChangeArguments));
        };
        return read_sheet(&mut book, name);
    }
    let mut chosen = None;
    for name in &names {
        let grid = read_sheet(&mut book, name)?;
        let is_table = !is_commentary(name, &grid);
        if !grid.rows.is_empty() && (is_table || chosen.is_none()) {
            chosen = Some((name, grid));
            if is_table {
                break;
            }
        }
    }
    let Some((name, mut grid)) = chosen else { return Ok(Grid::default()) };
    grid.notes
        .extend((names.len() > 1).then(|| format!("This is the sheet {name}. The sheets are: {}.", names.join(", "))));
    Ok(grid)
}

/// Whether a sheet tells of the others, by its name or by having only lines of prose.
fn is_commentary(name: &str, grid: &Grid) -> bool {
    let name = name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    let is_prose = |row: &Row| row.label().contains(['。', '，', '：', ':']) || row.label().split(' ').count() > 4;
    COMMENTARY.contains(&&*name)
        || name.ends_with("说明")
        || grid.rows.iter().all(|row| row.filled().count() == 1) && grid.rows.iter().any(is_prose)
}

/// Refuses by the stated sizes, which is quick, and then checks that they are true.
fn check_unzipped_size(content: &[u8]) -> Result<(), ToolError> {
    let mut archive = ZipArchive::new(Cursor::new(content)).map_err(damaged)?;
    let mut total: u64 = 0;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let stated = part.size();
        total = total.saturating_add(stated);
        if total > MAX_UNZIPPED_BYTES {
            return Err(too_large(format!("over {} MiB when unzipped", MAX_UNZIPPED_BYTES >> 20)));
        }
        if io::copy(&mut part.take(stated + 1), &mut io::sink()).map_err(damaged)? > stated {
            return Err(damaged("a part is larger than it says"));
        }
    }
    Ok(())
}

fn read_sheet(book: &mut Book, name: &str) -> Result<Grid<'static>, ToolError> {
    let mut grid = Grid::default();
    let mut row = Row { line: 0, after_gap: false, cells: Vec::new() };
    let areas = book.cells(name, |(line, index), cell| {
        let line = line + 1;
        if !cell.is_filled() {
            return Ok(());
        } else if index >= MAX_COLUMNS {
            return Err(too_wide(line));
        } else if (line, index) < (row.line, row.cells.len()) {
            return Err(damaged("its cells are out of order"));
        }
        if line > row.line {
            let next = Row { line, after_gap: line > row.line + 1, cells: Vec::new() };
            let done = std::mem::replace(&mut row, next);
            if !done.cells.is_empty() {
                grid.push(done)?;
            }
        }
        row.set(index, cell);
        Ok(())
    })?;
    if !row.cells.is_empty() {
        grid.push(row)?;
    }
    let areas = areas.into_iter().map(|area| Area {
        rows: area.start.0 as usize + 1..area.end.0 as usize + 2,
        columns: area.start.1 as usize..area.end.1 as usize + 1,
    });
    merged::repeat_labels(&mut grid, areas.collect())?;
    Ok(grid)
}

fn to_cell(value: Data) -> Cell<'static> {
    let text = match value {
        Data::Empty => return Cell::Empty,
        Data::Int(number) => return Cell::Number(number as f64),
        Data::Float(number) => return Cell::Number(number),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => text,
        Data::Bool(truth) => truth.to_string(),
        Data::Error(error) => error.to_string(),
        Data::DateTime(moment) => iso_text(moment),
    };
    Cell::text(text.into())
}

fn iso_text(moment: ExcelDateTime) -> String {
    const DAYS_BEFORE_YEAR_10000: f64 = 2_958_466.0;
    let days = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    } else if !(0.0..DAYS_BEFORE_YEAR_10000).contains(&days) {
        return days.to_string();
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
    format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}")
}

fn damaged(cause: impl Display) -> ToolError {
    unreadable(format!("The file is not a readable workbook: {cause}."))
}
