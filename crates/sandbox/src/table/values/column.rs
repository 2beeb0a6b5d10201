//! Decides from all of a column's cells how each of them is read.

use std::collections::HashMap;

use dalsegno_core::json::excerpt;
use rusqlite::types::Value;

use super::{
    codes::{self, Code},
    date::{self, Order},
    number::{self, Mark},
};
use crate::table::grid::{Cell, Row};

/// The years 1954 to 2064, as a spreadsheet counts days.
const SERIAL_DAYS: std::ops::Range<f64> = 20_000.0..60_000.0;

pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
    pub index: usize,
}

pub enum ColumnKind {
    Text,
    /// Text of digits, such as 007, in which no two values are the same number.
    Digits,
    /// Such as 2026.10.
    Month,
    Boolean,
    Number {
        mark: Mark,
        unit: String,
    },
    Date {
        order: Order,
        with_time: bool,
    },
    /// Kept as text, for this reason.
    Doubtful(String),
}

impl Column {
    pub fn value(&self, row: &Row) -> Value {
        let cell = row.cell(self.index);
        let value = match &self.kind {
            ColumnKind::Text | ColumnKind::Doubtful(_) => cell.is_filled().then(|| cell.to_string().into()),
            ColumnKind::Digits => (!cell.is_missing()).then(|| cell.to_string().into()),
            ColumnKind::Month => codes::month(cell).map(|(year, month)| format!("{year}-{month:02}").into()),
            ColumnKind::Boolean => to_boolean(cell).map(Value::from),
            ColumnKind::Number { mark, .. } => number::of(cell, *mark).map(|number| number.value.into()),
            ColumnKind::Date { order, with_time } => {
                to_date(cell, *order).map(|moment| moment.to_iso(*with_time).into())
            }
        };
        value.unwrap_or(Value::Null)
    }
}

/// `names` has each column's place in a row.
pub fn read(names: impl Iterator<Item = (usize, String)>, rows: &[Row], separator: Option<char>) -> Vec<Column> {
    let mut marks = Vec::new();
    let mut undecided = Vec::new();
    let mut columns = Vec::new();
    for (index, name) in names {
        let cells = Cells::of(rows, index);
        let kind = cells.kind(&name);
        if let ColumnKind::Number { mark, .. } = kind {
            match cells.written_with_a_mark() {
                Some(Marked::Clearly) if !marks.contains(&mark) => marks.push(mark),
                Some(Marked::Unclearly(entry)) => undecided.push((columns.len(), entry)),
                _ => {}
            }
        }
        columns.push(Column { name, kind, index });
    }
    for (position, entry) in undecided {
        let kind = &mut columns[position].kind;
        match (mark_of_file(&marks, separator), &mut *kind) {
            (Some(decided), ColumnKind::Number { mark, .. }) => *mark = decided,
            _ => *kind = entry.doubt("whose mark may be a decimal mark or group thousands"),
        }
    }
    columns
}

/// For a column with only the likes of 1,234: goes by the marks that other columns show, and by the separator.
fn mark_of_file(shown: &[Mark], separator: Option<char>) -> Option<Mark> {
    match (shown, separator) {
        ([] | [Mark::Point], Some(',') | None) => Some(Mark::Point),
        (_, Some(',')) => None,
        ([mark], _) => Some(*mark),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    line: usize,
    cell: &'a Cell<'a>,
}

impl Entry<'_> {
    fn doubt(self, why: &str) -> ColumnKind {
        ColumnKind::Doubtful(format!("has `{}` on line {}, {why}", excerpt(&self.cell.to_string(), 60), self.line))
    }
}

enum Marked<'a> {
    Clearly,
    Unclearly(Entry<'a>),
}

/// The cells of one column that have a value.
struct Cells<'a>(Vec<Entry<'a>>);

impl<'a> Cells<'a> {
    fn of(rows: &'a [Row], index: usize) -> Self {
        let entries = rows.iter().map(|row| Entry { line: row.line, cell: row.cell(index) });
        Self(entries.filter(|entry| !entry.cell.is_missing()).collect())
    }

    fn find(&self, test: impl Fn(&Cell) -> bool) -> Option<Entry<'a>> {
        self.0.iter().copied().find(|entry| test(entry.cell))
    }

    fn all(&self, test: impl Fn(&Cell) -> bool) -> bool {
        self.0.iter().all(|entry| test(entry.cell))
    }

    fn kind(&self, name: &str) -> ColumnKind {
        if self.0.is_empty() {
            ColumnKind::Text
        } else if self.all(|cell| to_boolean(cell).is_some()) {
            ColumnKind::Boolean
        } else if self.find(is_id).is_some() {
            self.as_ids()
        } else {
            let as_values = || self.as_numbers(name).or_else(|| self.as_dates()).or_else(|| self.as_mixture());
            self.as_codes(name).or_else(as_values).unwrap_or(ColumnKind::Text)
        }
    }

    fn as_codes(&self, name: &str) -> Option<ColumnKind> {
        Some(match codes::recognise(name, &Vec::from_iter(self.0.iter().map(|entry| entry.cell)))? {
            Code::Month => ColumnKind::Month,
            Code::Text => ColumnKind::Text,
            Code::Damaged(position, why) => self.0[position].doubt(why),
        })
    }

    fn as_ids(&self) -> ColumnKind {
        let mut spellings = HashMap::new();
        let is_only_spelling = |entry: &Entry| {
            let text = entry.cell.to_string();
            let first = spellings.entry(text.trim_start_matches('0').to_owned()).or_insert(text.len());
            number::is_digits(&text) && *first == text.len()
        };
        if self.0.iter().all(is_only_spelling) { ColumnKind::Digits } else { ColumnKind::Text }
    }

    fn as_numbers(&self, name: &str) -> Option<ColumnKind> {
        let read_with = |mark| Some((mark, self.0.iter().map(|it| number::of(it.cell, mark)).collect::<Option<_>>()?));
        let (mark, numbers): (_, Vec<_>) = read_with(Mark::Point).or_else(|| read_with(Mark::Comma))?;
        // Zero is the same in every unit, and is often written without.
        let unit = numbers.iter().find(|number| number.value != 0.0).or(numbers.first())?.unit.clone();
        if let Some(other) = numbers.iter().position(|number| number.unit != unit && number.value != 0.0) {
            return Some(self.0[other].doubt("whose unit is not that of the first row"));
        }
        let is_about_dates =
            name.split([' ', '_']).any(|word| matches!(word, "date" | "datum") || word.ends_with("日期"));
        if is_about_dates && unit.is_empty() && numbers.iter().all(|number| SERIAL_DAYS.contains(&number.value)) {
            return Some(
                self.0[0].doubt("which may be a date as a spreadsheet's serial number (days from 1899-12-30)"),
            );
        }
        Some(ColumnKind::Number { mark, unit })
    }

    /// For a column of numbers. `None` if the mark makes no difference.
    fn written_with_a_mark(&self) -> Option<Marked<'a>> {
        let mut unclear = None;
        for entry in &self.0 {
            match [Mark::Point, Mark::Comma].map(|mark| number::of(entry.cell, mark)) {
                [Some(one), Some(other)] if one.value == other.value => {}
                [Some(_), Some(_)] => unclear = unclear.or(Some(*entry)),
                _ => return Some(Marked::Clearly),
            }
        }
        unclear.map(Marked::Unclearly)
    }

    fn as_dates(&self) -> Option<ColumnKind> {
        let read_with = |order| self.0.iter().map(|entry| to_date(entry.cell, order)).collect::<Option<Vec<_>>>();
        let (order, dates, rival) = match (read_with(Order::DayFirst), read_with(Order::MonthFirst)) {
            (Some(dates), rival) => (Order::DayFirst, dates, rival),
            (None, dates) => (Order::MonthFirst, dates?, None),
        };
        Some(if let Some(short) = dates.iter().position(|date| date.has_short_year) {
            self.0[short].doubt("a date whose year has only two digits")
        } else if let Some(unclear) = rival.and_then(|rival| dates.iter().zip(&rival).position(|(a, b)| a != b)) {
            self.0[unclear].doubt("and no date in it shows whether the day or the month comes first")
        } else {
            ColumnKind::Date { order, with_time: dates.iter().any(date::Moment::has_time) }
        })
    }

    /// Mostly numbers or dates. As text they would sort and add up wrongly, without a sign.
    fn as_mixture(&self) -> Option<ColumnKind> {
        let is_number = |cell: &Cell| cell.as_text().is_none_or(number::is_number);
        let is_date = |cell: &Cell| cell.as_text().is_some_and(date::is_date);
        let mostly =
            |test: &dyn Fn(&Cell) -> bool| self.0.iter().filter(|it| test(it.cell)).count() * 2 >= self.0.len();
        let (odd, why) = if mostly(&is_number) {
            let other_mark = || self.find(|cell| number::of(cell, Mark::Point).is_none());
            (self.find(|cell| !is_number(cell)).or_else(other_mark), "which does not fit its other numbers")
        } else if mostly(&is_date) {
            let other_order = || self.find(|cell| to_date(cell, Order::DayFirst).is_none());
            (self.find(|cell| !is_date(cell)).or_else(other_order), "which does not fit its other dates")
        } else {
            return None;
        };
        odd.map(|entry| entry.doubt(why))
    }
}

fn is_id(cell: &Cell) -> bool {
    cell.as_text().is_some_and(number::is_id)
}

fn to_boolean(cell: &Cell) -> Option<bool> {
    cell.as_text()?.to_ascii_lowercase().parse().ok()
}

fn to_date<'a>(cell: &'a Cell, order: Order) -> Option<date::Moment<'a>> {
    date::parse(cell.as_text()?, order)
}
