//! Where each cell of a table lies, given the cells before it that span rows or columns.

use std::ops::Range;

use super::attribute;

/// HTML's own limit on `colspan`. No span is followed beyond this column either.
const MAX_COLUMNS: usize = 1000;
const MAX_ROW_SPAN: usize = 65_534;

/// Rows count from 1, and columns from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

#[derive(Default)]
pub struct CellSpans {
    row: usize,
    column: usize,
    /// For each column, the first row in which it is free.
    free_from: Vec<usize>,
}

impl CellSpans {
    pub fn start_row(&mut self) {
        (self.row, self.column) = (self.row + 1, 0);
    }

    /// Takes the next cell of the row.
    pub fn place(&mut self, attributes: &str) -> Area {
        self.row = self.row.max(1);
        while self.free_from.get(self.column).is_some_and(|&row| row > self.row) {
            self.column += 1;
        }
        let span = |name, most| attribute(attributes, name).and_then(|it| it.parse().ok()).unwrap_or(1).clamp(1, most);
        let rows = self.row..self.row + span("rowspan", MAX_ROW_SPAN);
        let columns = self.column..self.column + span("colspan", MAX_COLUMNS);
        if rows.len() > 1 && columns.end <= MAX_COLUMNS {
            self.free_from.resize(self.free_from.len().max(columns.end), 0);
            self.free_from[columns.clone()].fill(rows.end);
        }
        self.column = columns.end;
        Area { rows, columns }
    }
}
