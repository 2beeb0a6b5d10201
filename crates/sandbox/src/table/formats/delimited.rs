//! CSV and its relatives: finds the separator and splits the text into cells.
//!
//! The `csv` crate would let an unclosed quote swallow the rest of the file, and split `a, "b, c"` in three.

use std::{borrow::Cow, mem};

use dalsegno_core::{Advice, ErrorCode, ToolError};

use crate::table::{
    ambiguous,
    grid::{Cell, Grid, MAX_COLUMNS, Row, too_wide},
};

/// A tie goes to the later one, since it is less likely to be part of a value.
const SEPARATORS: [u8; 4] = *b",|;\t";
const SAMPLE_ROWS: usize = 100;

pub fn read(text: &str) -> Result<Grid<'_>, ToolError> {
    // A code fence, left from copying. The opening one passes for a title.
    let text = text.trim_end().strip_suffix("```").filter(|_| text.starts_with("```")).unwrap_or(text);
    let (separator, text) = match text.as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, b'\r' | b'\n', ..] => (*separator, &text[5..]),
        _ => (SEPARATORS.into_iter().max_by_key(|&separator| fit(text, separator)).unwrap_or(b','), text),
    };
    let mut grid = Grid::default();
    grid.separator = Some(separator.into());
    for row in (Rows { rest: text, separator, line: 1 }) {
        grid.push(row?)?;
    }
    Ok(grid)
}

/// The longest run of rows that it splits, how many of those it splits alike, and into how many cells.
fn fit(text: &str, separator: u8) -> (usize, usize, usize) {
    let rows = Rows { rest: text, separator, line: 1 }.take(SAMPLE_ROWS);
    // A row with too many cells was split all the same, and reading it again will say so.
    let width = |row: Result<Row, ToolError>| match row {
        Ok(row) => row.cells.len(),
        Err(error) if error.code == ErrorCode::TableTooLarge => MAX_COLUMNS,
        Err(_) => 0,
    };
    let widths: Vec<_> = rows.map(width).collect();
    let run = widths.split(|&width| width < 2).max_by_key(|run| run.len()).unwrap_or_default();
    let agreement = |&width: &usize| (run.len(), run.iter().filter(|&&other| other == width).count(), width);
    run.iter().map(agreement).max().unwrap_or_default()
}

/// The rows that are not empty, up to the first error.
struct Rows<'a> {
    rest: &'a str,
    separator: u8,
    line: usize,
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<Row<'a>, ToolError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut after_gap = false;
        while !self.rest.is_empty() {
            let line = self.line;
            match self.cells() {
                Ok(cells) if cells.iter().any(Cell::is_filled) => return Some(Ok(Row { line, after_gap, cells })),
                Ok(_) => after_gap = true,
                Err(error) => {
                    self.rest = "";
                    return Some(Err(error));
                }
            }
        }
        None
    }
}

impl<'a> Rows<'a> {
    fn cells(&mut self) -> Result<Vec<Cell<'a>>, ToolError> {
        let mut cells = Vec::new();
        loop {
            let cell = Cell::text(self.field()?);
            if cells.len() < MAX_COLUMNS {
                cells.push(cell);
            } else if cell.is_filled() {
                return Err(too_wide(self.line));
            }
            let end = mem::take(&mut self.rest);
            self.rest = end.strip_prefix("\r\n").or(end.get(1..)).unwrap_or_default();
            if end.as_bytes().first() != Some(&self.separator) {
                self.line += 1;
                return Ok(cells);
            }
        }
    }

    /// Stops at the separator or line end after it.
    fn field(&mut self) -> Result<Cow<'a, str>, ToolError> {
        if let Some(opened) = self.rest.trim_start_matches(' ').strip_prefix('"') {
            let (inside, after) = split_at_closing_quote(opened).ok_or_else(|| self.stray_quote())?;
            let after = after.trim_start_matches(' ');
            if self.length(after) == 0 {
                self.rest = after;
                let inside = if inside.contains('\r') {
                    inside.replace("\r\n", "\n").replace('\r', "\n").into()
                } else {
                    Cow::from(inside)
                };
                self.line += inside.matches('\n').count();
                return Ok(if inside.contains('"') { inside.replace("\"\"", "\"").into() } else { inside });
            }
            // In `"Best" offer` the quotes are part of the text, unless that would change where it ends.
            if self.length(inside) < inside.len() {
                return Err(self.stray_quote());
            }
        }
        let (field, rest) = self.rest.split_at(self.length(self.rest));
        self.rest = rest;
        Ok(field.into())
    }

    /// The bytes before the next separator or line end.
    fn length(&self, text: &str) -> usize {
        text.bytes().position(|byte| byte == self.separator || byte == b'\n' || byte == b'\r').unwrap_or(text.len())
    }

    fn stray_quote(&self) -> ToolError {
        let message = format!("A quote opens on line {} and does not close at the end of a cell.", self.line);
        ambiguous(message, Advice::GiveUp)
    }
}

fn split_at_closing_quote(text: &str) -> Option<(&str, &str)> {
    let mut end = text.find('"')?;
    while text[end + 1..].starts_with('"') {
        end += 2 + text[end + 2..].find('"')?;
    }
    Some((&text[..end], &text[end + 1..]))
}
