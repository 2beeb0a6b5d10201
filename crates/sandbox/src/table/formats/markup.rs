//! An HTML table, which is what many systems export under the name of a spreadsheet.

use dalsegno_core::ToolError;

use crate::{
    html::{self, Area, CellSpans, HtmlToken},
    table::{
        grid::{Cell, Grid, MAX_COLUMNS, Row, too_wide},
        structure::merged,
        unreadable,
    },
};

pub fn is_markup(text: &str) -> bool {
    text.trim_start().starts_with('<') && text.contains("</") || text.starts_with("MIME-Version:")
}

/// Of several tables it takes the largest, since the others are titles and page layout.
pub fn read(text: &str) -> Result<Grid<'static>, ToolError> {
    let (mut open, mut largest) = (Vec::<Table>::new(), Vec::new());
    let mut data_tables = 0;
    let mut close = |Table { cells, .. }| {
        data_tables += usize::from(cells.last().is_some_and(|(area, _)| area.rows.start > 1 && area.columns.start > 0));
        if cells.len() > largest.len() {
            largest = cells;
        }
    };
    // An MHTML file is quoted-printable, and its cells would be misread.
    for token in html::tokens(text).filter(|_| !text.starts_with("MIME")) {
        match (token, open.last_mut()) {
            (HtmlToken::Start(name, _), _) if name == "table" => open.push(Table::default()),
            (HtmlToken::End(name), _) if name == "table" => open.pop().into_iter().for_each(&mut close),
            (token, Some(table)) => table.take(token),
            (_, None) => {}
        }
    }
    open.into_iter().for_each(close);
    if largest.is_empty() {
        return Err(unreadable("The file is markup with no HTML table in it. Ask for a CSV or XLSX file."));
    }
    let mut grid = to_grid(largest)?;
    grid.notes.extend((data_tables > 1).then(|| format!("The file has {data_tables} tables. This is the largest.")));
    Ok(grid)
}

#[derive(Default)]
struct Table {
    spans: CellSpans,
    /// Their text is still escaped.
    cells: Vec<(Area, String)>,
    is_in_cell: bool,
}

impl Table {
    fn take(&mut self, token: HtmlToken) {
        let text = match token {
            HtmlToken::Start(name, attributes) if name == "td" || name == "th" => {
                self.cells.push((self.spans.place(attributes), String::new()));
                return self.is_in_cell = true;
            }
            HtmlToken::Start(name, _) if name == "tr" => {
                self.spans.start_row();
                return self.is_in_cell = false;
            }
            HtmlToken::End(name) if matches!(&*name, "td" | "th" | "tr") => return self.is_in_cell = false,
            HtmlToken::Start(name, _) if matches!(&*name, "br" | "p" | "div") => " ",
            HtmlToken::Text(text) => text,
            HtmlToken::Start(..) | HtmlToken::End(_) => return,
        };
        if let Some((_, cell)) = self.cells.last_mut().filter(|_| self.is_in_cell) {
            cell.push_str(text);
        }
    }
}

fn to_grid(cells: Vec<(Area, String)>) -> Result<Grid<'static>, ToolError> {
    let mut grid = Grid::default();
    for written in cells.chunk_by(|(one, _), (other, _)| one.rows.start == other.rows.start) {
        let line = written[0].0.rows.start;
        let after_gap = line > grid.rows.last().map_or(0, |row| row.line) + 1;
        let mut row = Row { line, after_gap, cells: Vec::new() };
        for (area, text) in written {
            let cell = Cell::text(html::one_line(text).into());
            if cell.is_filled() && area.columns.start >= MAX_COLUMNS {
                return Err(too_wide(line));
            } else if cell.is_filled() {
                row.set(area.columns.start, cell);
            }
        }
        if !row.cells.is_empty() {
            grid.push(row)?;
        }
    }
    let areas = cells.into_iter().map(|(area, _)| area).filter(|area| area.rows.len() * area.columns.len() > 1);
    merged::repeat_labels(&mut grid, areas.collect())?;
    Ok(grid)
}
