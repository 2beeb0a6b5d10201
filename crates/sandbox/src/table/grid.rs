//! A file's cells before anything is known of their meaning, and the limits on how many there are.

use std::{borrow::Cow, fmt};

use dalsegno_core::{ToolError, json::excerpt};
use icu_normalizer::ComposingNormalizerBorrowed;

use super::{
    too_large,
    values::{date::is_date, number::is_number},
};
use crate::html::Area;

pub const MAX_COLUMNS: usize = 1000;
const MAX_CELLS: usize = 5_000_000;
/// Matters for workbooks, where any number of cells can share one long string.
const MAX_TEXT_BYTES: usize = 256 << 20;
const MISSING: [&str; 12] = ["n/a", "na", "n.a.", "#n/a", "nan", "null", "none", "\\n", "-", "--", "–", "—"];

#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    Empty,
    Text(Cow<'a, str>),
    /// Only a workbook says that a cell is a number.
    Number(f64),
}

impl<'a> Cell<'a> {
    /// Without padding or guard, and with accents composed as they are in a typed query.
    pub fn text(text: Cow<'a, str>) -> Self {
        let trimmed = without_guard(text.trim_matches(|it: char| it.is_whitespace() || it == '\0'));
        if trimmed.is_empty() {
            Self::Empty
        } else if trimmed.len() == text.len() && text.is_ascii() {
            Self::Text(text)
        } else {
            Self::Text(ComposingNormalizerBorrowed::new_nfc().normalize(trimmed).into_owned().into())
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn is_filled(&self) -> bool {
        !matches!(self, Self::Empty)
    }

    /// Whether it is empty, or says that there is no value.
    pub fn is_missing(&self) -> bool {
        let says_so = |text: &str| text.len() <= 4 && MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(text));
        !self.is_filled() || self.as_text().is_some_and(says_so)
    }
}

/// Exports write `="007"`, `'007` or a backtick, so that a spreadsheet leaves the value alone.
fn without_guard(text: &str) -> &str {
    let formula = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|it| !it.contains('"'));
    let needs_guard = |rest: &&str| is_number(rest) || is_date(rest) || rest.starts_with(['=', '+', '-', '@']);
    formula.or_else(|| text.strip_prefix(['\'', '`']).filter(needs_guard)).unwrap_or(text)
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
        }
    }
}

#[derive(Default)]
pub struct Row<'a> {
    /// The line or sheet row on which it starts, from 1.
    pub line: usize,
    pub after_gap: bool,
    pub cells: Vec<Cell<'a>>,
}

impl<'a> Row<'a> {
    pub fn cell(&self, index: usize) -> &Cell<'a> {
        self.cells.get(index).unwrap_or(&Cell::Empty)
    }

    pub fn set(&mut self, index: usize, cell: Cell<'a>) {
        self.cells.resize(self.cells.len().max(index + 1), Cell::Empty);
        self.cells[index] = cell;
    }

    pub fn filled(&self) -> impl Iterator<Item = &Cell<'a>> {
        self.cells.iter().filter(|cell| cell.is_filled())
    }

    /// The first filled cell, if it is text.
    pub fn label(&self) -> &str {
        self.filled().next().and_then(Cell::as_text).unwrap_or_default()
    }

    /// The number of cells up to the last filled one.
    pub fn reach(&self) -> usize {
        self.cells.iter().rposition(Cell::is_filled).map_or(0, |last| last + 1)
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let cells: Vec<_> = self.filled().map(Cell::to_string).collect();
        write!(formatter, "Line {} ({})", self.line, excerpt(&cells.join(" | "), 100))
    }
}

#[derive(Default)]
pub struct Grid<'a> {
    /// None of them is empty.
    pub rows: Vec<Row<'a>>,
    /// `None` for a workbook or a page.
    pub separator: Option<char>,
    /// What the model must know to read a result rightly.
    pub notes: Vec<String>,
    pub merged: Vec<Area>,
    /// The length of the longest row.
    pub width: usize,
    text_bytes: usize,
}

impl<'a> Grid<'a> {
    pub fn push(&mut self, mut row: Row<'a>) -> Result<(), ToolError> {
        row.cells.shrink_to_fit();
        self.width = self.width.max(row.cells.len());
        row.cells.iter().try_for_each(|cell| self.count_text(cell))?;
        self.rows.push(row);
        if self.rows.len() * self.width > MAX_CELLS {
            return Err(too_large(format!("over {MAX_CELLS} cells")));
        }
        Ok(())
    }

    pub fn count_text(&mut self, cell: &Cell) -> Result<(), ToolError> {
        self.text_bytes += cell.as_text().map_or(0, str::len);
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(too_large(format!("over {} MiB of text", MAX_TEXT_BYTES >> 20)));
        }
        Ok(())
    }
}

pub fn too_wide(line: usize) -> ToolError {
    too_large(format!("a cell beyond column {MAX_COLUMNS}, on line {line}"))
}
