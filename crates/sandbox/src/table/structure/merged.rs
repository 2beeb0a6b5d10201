//! A cell that is merged over several rows. A label belongs to each of them, but an amount must count only once.

use dalsegno_core::ToolError;

use super::header;
use crate::{
    html::Area,
    table::{
        grid::{Cell, Grid, Row},
        naming,
        sql::database::quoted,
    },
};

/// Numbers wait for [`repeat_numbers`], which needs the columns' names.
pub fn repeat_labels(grid: &mut Grid, areas: Vec<Area>) -> Result<(), ToolError> {
    for area in &areas {
        let Some((label, below)) = find(&grid.rows, area).filter(|(cell, _)| !header::is_number(cell)) else {
            continue;
        };
        for row in below {
            grid.count_text(&label)?;
            grid.rows[row].set(area.columns.start, label.clone());
        }
    }
    grid.merged = areas;
    Ok(())
}

/// Returns a note for each column whose merged numbers are amounts.
pub fn repeat_numbers(rows: &mut [Row], areas: &[Area], names: &[(usize, String)]) -> Vec<String> {
    let mut notes = Vec::new();
    for (column, name) in names {
        for area in areas.iter().filter(|area| area.columns.start == *column) {
            let Some((number, below)) = find(rows, area).filter(|(cell, _)| header::is_number(cell)) else { continue };
            // What groups rows stands to the left of what tells them apart.
            let is_before_details =
                *column == names[0].0 || rows[below.start].cells.iter().skip(column + 1).any(header::is_name);
            if naming::is_attribute(name) || is_before_details && !naming::is_amount(name) {
                rows[below].iter_mut().for_each(|row| row.set(*column, number.clone()));
            } else {
                notes.push(format!(
                    "A merged number in {} is only in its first row, so that it counts once.",
                    quoted(name)
                ));
                notes.dedup();
            }
        }
    }
    notes
}

/// The area's cell and the positions of the rows below it, if it has both.
fn find<'a>(rows: &[Row<'a>], area: &Area) -> Option<(Cell<'a>, std::ops::Range<usize>)> {
    let top = rows.binary_search_by_key(&area.rows.start, |row| row.line).ok()?;
    let (cell, below) =
        (rows[top].cell(area.columns.start), top + 1..rows.partition_point(|row| row.line < area.rows.end));
    (cell.is_filled() && !below.is_empty()).then(|| (cell.clone(), below))
}
