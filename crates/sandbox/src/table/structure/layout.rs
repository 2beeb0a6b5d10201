//! Cuts the table out of a grid: no titles, footnotes, totals or unused columns.

use dalsegno_core::{Advice, ToolError};

use super::{header, merged, totals};
use crate::table::{
    ambiguous,
    grid::{Cell, Grid, Row},
    unreadable,
    values::column::{self, Column},
};

/// How the lines under a form or a report begin.
const SIGN_OFFS: [&str; 23] = [
    "prepared",
    "approved",
    "checked",
    "reviewed",
    "signed",
    "signature",
    "generated",
    "exported",
    "printed",
    "source",
    "note",
    "制表",
    "填表",
    "填报",
    "审核",
    "审批",
    "复核",
    "经办",
    "负责人",
    "签",
    "注",
    "说明",
    "来源",
];
const MAX_PLAIN_TITLES: usize = 5;
const MAX_FOOTNOTES: usize = 10;

pub struct Table<'a> {
    pub columns: Vec<Column>,
    pub rows: Vec<Row<'a>>,
    /// Why it is not certain which rows are data.
    pub doubt: Option<String>,
    /// The columns' names in the letter case of the header. Empty without one.
    pub headings: Vec<String>,
    pub notes: Vec<String>,
}

impl<'a> Table<'a> {
    pub fn new(Grid { mut rows, separator, mut notes, merged, width, .. }: Grid<'a>) -> Result<Self, ToolError> {
        if rows.is_empty() {
            return Err(unreadable("The file or sheet is empty."));
        }
        let head_rows = header::find(&rows, &merged);
        let (head, doubt);
        if head_rows.len() == 1 && header::is_data(&rows[head_rows.start], &rows[head_rows.end..]) {
            doubt = Some(format!("{} looks like data, so the columns have no names.", rows[head_rows.start]));
            head = Row::default();
        } else {
            notes.extend(take_titles(&mut rows, head_rows.start));
            head = header::join(rows.drain(..head_rows.len()).collect()).unwrap_or_default();
            notes.extend(take_footnotes(&head, &mut rows));
            if let Some(separator) = separator {
                check_lengths(&head, &rows, separator)?;
            }
            rows.retain(|row| !row.cells.iter().all(Cell::is_missing));
            let totals = totals::take(&mut rows);
            notes.extend(totals.note);
            let second_header = header::second(&rows).or_else(|| header::repeated(&head, &rows));
            doubt = second_header
                .map(|row| format!("{row} looks like units or a second header, not data."))
                .or(totals.doubt);
        }
        let is_used =
            |&index: &usize| head.cell(index).is_filled() || rows.iter().any(|row| row.cell(index).is_filled());
        let used: Vec<_> = (0..width).filter(is_used).collect();
        let names: Vec<_> =
            used.iter().copied().zip(header::names(used.iter().map(|&index| head.cell(index)))).collect();
        notes.extend(merged::repeat_numbers(&mut rows, &merged, &names));
        let heading = |(index, name): &(usize, String)| {
            let written = Vec::from_iter(head.cell(*index).to_string().split_whitespace()).join(" ");
            if written.eq_ignore_ascii_case(name) { written } else { name.clone() }
        };
        let headings = names.iter().filter(|_| head.reach() > 0).map(heading).collect();
        let columns = column::read(names.into_iter(), &rows, separator);
        Ok(Self { columns, rows, doubt, headings, notes })
    }
}

/// A short row lacks its last values. In a long one, nobody can tell which cell was split.
fn check_lengths(head: &Row, rows: &[Row], separator: char) -> Result<(), ToolError> {
    let named = head.reach();
    let Some(row) = rows.iter().find(|row| row.cells.len() > head.cells.len() && row.reach() > named) else {
        return Ok(());
    };
    let (cells, line) = (row.reach(), head.line);
    let message = format!(
        "{row} has {cells} cells, but the header on line {line} has {named}. A value with {separator:?} needs quotes."
    );
    Err(ambiguous(message, Advice::GiveUp))
}

/// A few captions and `key,value` lines go unsaid. More than that could be another table.
fn take_titles(rows: &mut Vec<Row>, count: usize) -> Option<String> {
    let titles: Vec<_> = rows.drain(..count).collect();
    let could_be_data = count > MAX_PLAIN_TITLES || titles.iter().any(|row| row.filled().count() > 2);
    let header = rows.first().filter(|_| could_be_data)?;
    Some(format!("{header} is taken as the header, and the rows above it are left out."))
}

/// Rows at the end that hold no number: from a lone text after an empty row, a signature line, or a total on.
fn take_footnotes(head: &Row, rows: &mut Vec<Row>) -> Vec<String> {
    let has_number = |row: &Row| row.filled().any(header::is_number);
    let tail = rows.len() - rows.iter().rev().take(MAX_FOOTNOTES).take_while(|row| !has_number(row)).count();
    let is_lone = |row: &Row| row.filled().count() == 1 && !row.filled().any(header::is_value);
    let starts_them = |&index: &usize| {
        let (previous, row) = (&rows[index - 1], &rows[index]);
        row.after_gap && rows[index..].iter().all(is_lone)
            || is_sign_off(row) && has_number(previous)
            || totals::is_plainly_labelled(previous) && has_number(previous) && !totals::is_plainly_labelled(row)
    };
    let start = (tail.max(1)..rows.len()).find(starts_them).filter(|_| head.filled().count() > 1);
    let footnotes = rows.drain(start.unwrap_or(rows.len())..);
    footnotes.map(|row| format!("{row} is left out as a footnote.")).collect()
}

fn is_sign_off(row: &Row) -> bool {
    let label = row.label().to_lowercase();
    let (start, has_colon) = label.split_once([':', '：']).map_or((&*label, false), |(start, _)| (start, true));
    (has_colon || start.ends_with(" by") || start.ends_with('人')) && SIGN_OFFS.iter().any(|word| start.contains(word))
}
