//! Tells the row of column names from the titles above it and the data below it.

use std::{collections::HashSet, ops::Range};

use crate::{
    html::Area,
    table::{
        grid::{Cell, Row},
        values::{date::is_date, number},
    },
};

/// How far down a header is looked for, and how many rows below it are compared with it.
const SAMPLE_ROWS: usize = 30;
const MAX_ROWS: usize = 4;

/// The rows that name the columns: usually one, and more where upper rows name groups of them.
pub fn find(rows: &[Row], merged: &[Area]) -> Range<usize> {
    let first = first_after_titles(rows);
    let is_joined =
        |lower: usize| (1..rows.len()).contains(&lower) && has_groups(&rows[lower - 1], &rows[lower], merged);
    let start = first - (0..=first).rev().take_while(|&row| is_joined(row)).count();
    // The first row of data could pass for a lower half too, but it has values or no values follow it.
    let last =
        (first + 1..first + MAX_ROWS).take_while(|&row| is_joined(row) && !is_data(&rows[row], &rows[row + 1..]));
    let last = last.filter(|&row| heads_values(&rows[row], sample(&rows[row + 1..]))).last();
    start..last.unwrap_or(first) + 1
}

/// Whether `upper` names groups of the columns that `lower` names.
fn has_groups(upper: &Row, lower: &Row, merged: &[Area]) -> bool {
    let Some(first) = upper.cells.iter().position(Cell::is_filled) else { return false };
    let has_group =
        (first..lower.reach()).any(|column| !upper.cell(column).is_filled() && lower.cell(column).is_filled());
    let is_caption =
        upper.filled().count() == 1 && first == 0 || upper.filled().any(|it| it.to_string().contains([':', '：']));
    // `Exported by,Ann` above a header has that shape too, so something must show that the lower row is not whole.
    let has_stub = (0..upper.reach()).any(|column| {
        upper.cell(column).is_filled() && [&Cell::Empty, upper.cell(column)].contains(&lower.cell(column))
    });
    let has_repeats = HashSet::<String>::from_iter(lower.filled().map(Cell::to_string)).len() < lower.filled().count();
    let is_merged =
        merged.iter().any(|area| area.rows.start == upper.line && area.columns.start > 0 && area.columns.len() > 1);
    let has_several =
        first > 0 && upper.filled().count() > 1 && lower.cell(0).is_filled() && upper.filled().all(is_name);
    has_group
        && !is_caption
        && !lower.after_gap
        && lower.filled().count() > 1
        && (has_stub || has_repeats || is_merged || has_several)
}

fn heads_values(row: &Row, below: &[Row]) -> bool {
    let has_values = |column: usize| below.iter().filter(|it| is_value(it.cell(column))).count() * 2 > below.len();
    (0..row.cells.len()).any(|column| !row.cell(column).is_missing() && has_values(column))
}

/// One row, in which each name follows those of its groups.
pub fn join<'a>(mut rows: Vec<Row<'a>>) -> Option<Row<'a>> {
    let mut joined = rows.pop()?;
    while let Some(upper) = rows.pop() {
        let mut group = &Cell::Empty;
        for column in 0..upper.cells.len().max(joined.cells.len()) {
            let (above, name) = (upper.cell(column), joined.cell(column));
            // A group ends where a higher one begins.
            if above.is_filled() || !name.is_filled() || rows.iter().any(|higher| higher.cell(column).is_filled()) {
                group = above;
            }
            if group.is_filled() && group != name {
                joined.set(column, Cell::text(format!("{group} {name}").into()));
            }
        }
    }
    Some(joined)
}

fn first_after_titles(rows: &[Row]) -> usize {
    let is_header = |&index: &usize| stands_under_titles(&rows[..index], &rows[index], sample(&rows[index + 1..]));
    (1..rows.len().min(SAMPLE_ROWS)).rfind(is_header).unwrap_or(0)
}

fn stands_under_titles(above: &[Row], row: &Row, below: &[Row]) -> bool {
    let is_caption = |row: &Row| row.filled().count() == 1 || row.label().starts_with("# ");
    let is_detail = |detail: &Row| detail.reach() < row.reach() || detail.label().ends_with([':', '：']);
    let mostly = |test: &dyn Fn(&Row) -> bool| below.iter().filter(|row| test(row)).count() * 2 > below.len();
    if row.filled().count() < 2 || is_caption(row) {
        return false;
    }
    if above.iter().all(|title| is_caption(title) && title.reach() < row.reach()) {
        return mostly(&|row| row.cells.len() > 1);
    }
    // Lines such as `Exported by,Ann` could be a narrow table themselves, so skipping them takes more evidence.
    let reach_above = above.iter().filter(|row| !is_caption(row)).map(Row::reach).max().unwrap_or(0);
    above.iter().all(|row| is_caption(row) || is_detail(row))
        && row.filled().all(is_name)
        && (row.after_gap || mostly(&|row| row.reach() > reach_above && row.filled().any(is_value)))
}

/// Whether a supposed header is a row of data. Years, and counts such as 1, 2, 3, can name columns.
pub fn is_data(row: &Row, below: &[Row]) -> bool {
    let is_dated = |cell: &Cell| cell.as_text().is_some_and(is_date);
    let dates_go_on = |next: &Row| row.cells.iter().zip(&next.cells).any(|(a, b)| is_dated(a) && is_dated(b));
    let numbers: Vec<_> = row.filled().filter(|cell| is_value(cell) && !is_dated(cell)).collect();
    let whole: Vec<u16> = numbers.iter().filter_map(|cell| cell.to_string().parse().ok()).collect();
    let are_years = whole.iter().all(|year| (1900..=2100).contains(year));
    let are_counts = whole.len() > 2 && whole.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1));
    whole.len() < numbers.len() || !(are_years || are_counts) || below.first().is_some_and(dates_go_on)
}

/// A row of the body that has only words where the rows below it have values: units, or another header.
pub fn second<'r, 'a>(body: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    let is_header = |&(index, row): &(usize, &Row)| {
        let below = sample(&body[index + 1..]);
        let holds_values = |column: usize| {
            let mut cells = below.iter().map(|row| row.cell(column)).filter(|cell| !cell.is_missing()).peekable();
            cells.peek().is_some() && cells.all(is_value)
        };
        let words = (0..row.cells.len()).filter(|&column| is_name(row.cell(column)) && holds_values(column)).count();
        words > 1 || words == row.filled().count()
    };
    let starts = body.iter().enumerate().filter(|(index, row)| *index == 0 || row.after_gap);
    starts.filter(|(_, row)| !row.filled().any(is_value)).find(is_header).map(|(_, row)| row)
}

/// A row that starts a new block as the header does, though it names its columns by years or the like.
pub fn repeated<'r, 'a>(head: &Row, body: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    body.iter().find(|row| row.after_gap && is_name(head.cell(0)) && row.cell(0) == head.cell(0))
}

/// Distinct names, in lower case as far as SQL ignores case.
pub fn names<'a>(cells: impl Iterator<Item = &'a Cell<'a>>) -> Vec<String> {
    let tidy = |cell: &Cell| {
        let text = cell.to_string().replace('\0', " ").to_ascii_lowercase();
        text.trim_end_matches(" 00:00:00").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let written: Vec<_> = cells.map(tidy).collect();
    let mut taken: HashSet<_> = written.iter().cloned().collect();
    let distinct = |(index, name): (usize, &String)| {
        if !name.is_empty() && !written[..index].contains(name) {
            return name.clone();
        }
        let (stem, first) = if name.is_empty() { ("column", index + 1) } else { (name.as_str(), 2) };
        (first..).map(|number| format!("{stem}_{number}")).find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    written.iter().enumerate().map(distinct).collect()
}

pub fn is_value(cell: &Cell) -> bool {
    is_number(cell) || cell.as_text().is_some_and(is_date)
}

pub fn is_number(cell: &Cell) -> bool {
    matches!(cell, Cell::Number(_)) || cell.as_text().is_some_and(number::is_number)
}

pub fn is_name(cell: &Cell) -> bool {
    !cell.is_missing() && !is_value(cell)
}

fn sample<'r, 'a>(rows: &'r [Row<'a>]) -> &'r [Row<'a>] {
    &rows[..rows.len().min(SAMPLE_ROWS)]
}
