//! Finds the rows that total others, and that would be counted twice in every sum.
//!
//! A total has two signs: it equals the sum of the rows beside it, and its label says so or is missing. A row with one
//! sign may be real, such as the company Total, or a 30 that follows a 10 and a 20.

use std::sync::LazyLock;

use dalsegno_core::pattern;
use regex::Regex;

use super::header;
use crate::table::{
    grid::{Cell, Row},
    values::number::{self, Mark},
};

const WORDS: &str = "(?:grand|sub)?[ -]?totals?|sum|summe|zwischensumme|gesamt(?:summe|ergebnis)?|totale|totaal|suma|razem|\
                     итого|всего|average|mean|avg";
const IDEOGRAPHS: &str =
    r"[合总總小累共総]\s*[计計]|[汇匯彙]\s*[总總]|总\s*[和额数]|集\s*計|平\s*均|均\s*值|합\s*계|소\s*계|총\s*계";
const MAX_LABEL_BYTES: usize = 120;
/// How many rows back a labelled total's group may start, unless it starts at the top or after another total.
const MAX_GROUP_ROWS: usize = 200;
/// How many earlier totals are tried as the start of a group.
const MAX_LEVELS: usize = 64;
const MAX_NAMED_LINES: usize = 10;

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i)(?-u:\b)(?:{WORDS})(?-u:\b)|итого|всего|{IDEOGRAPHS}")));
/// The word alone, but for punctuation and a remark in brackets.
static PLAIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i)^\W*(?:{WORDS}|{IDEOGRAPHS})值?\W*(?:[(（].*)?$")));
/// Nothing but a total is called this.
static UNMISTAKABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\W*(?:grand|sub)[ -]?totals?\W*(?:[(（].*)?$|[合总總小累総]\s*[计計]\W*(?:[(（].*)?$")
});
static MEAN: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)average|mean|avg|均"));

#[derive(Default)]
pub struct Totals {
    pub note: Option<String>,
    /// Names a row that may be a total or data.
    pub doubt: Option<String>,
}

/// Takes the totals out of `rows`.
pub fn take(rows: &mut Vec<Row>) -> Totals {
    let is_suspect = |at: usize| says(&rows[at], &MENTION) || at > 0 && lacks_label(&rows[at], &rows[at - 1]).is_some();
    if !(0..rows.len()).any(is_suspect) {
        return Totals::default();
    }
    let marks = marks(rows);
    let mut verdicts = vec![Verdict::Data; rows.len()];
    Scan::new(rows, &marks, Direction::Down).run(&mut verdicts);
    // Official tables often put a total above its parts.
    Scan::new(rows, &marks, Direction::Up).run(&mut verdicts);
    // A total that could be chance is believed if the table has another.
    let has_several = verdicts.iter().filter(|it| matches!(it, Verdict::Total | Verdict::Likely)).count() > 1;
    let is_total = |verdict: Verdict| verdict == Verdict::Total || verdict == Verdict::Likely && has_several;
    let judged = || rows.iter().zip(verdicts.iter().copied());
    let doubt = judged().find(|&(_, verdict)| verdict != Verdict::Data && !is_total(verdict)).map(|(row, verdict)| {
        let why = if verdict == Verdict::Likely {
            "only by what may be chance"
        } else {
            "but is not the sum of the other rows"
        };
        format!("{row} looks like a total, {why}. It may be data.")
    });
    let gaps: Vec<_> = (0..marks.len()).filter(|&at| rows.iter().all(|row| !row.cell(at).is_filled())).collect();
    let doubt = doubt.or_else(|| {
        let (row, _) = judged().find(|&(row, verdict)| is_total(verdict) && has_data_beside(row, &gaps))?;
        Some(format!(
            "{row} is a total on one side of an empty column, and data on the other. These may be two tables."
        ))
    });
    let note = note(&Vec::from_iter(judged().filter(|&(_, verdict)| is_total(verdict)).map(|(row, _)| row)));
    let mut verdicts = verdicts.into_iter();
    rows.retain(|_| !verdicts.next().is_some_and(is_total));
    Totals { note, doubt }
}

pub fn is_plainly_labelled(row: &Row) -> bool {
    says(row, &PLAIN)
}

/// Whether a part of the row, between columns that are empty throughout, has a label that is no total's.
fn has_data_beside(row: &Row, gaps: &[usize]) -> bool {
    let cells = Vec::from_iter(row.cells.iter().enumerate());
    let is_data = |part: &&[(usize, &Cell)]| {
        let labels = || part.iter().filter(|(_, cell)| is_label(cell)).filter_map(|(_, cell)| cell.as_text());
        labels().next().is_some() && !labels().any(|label| MENTION.is_match(label))
    };
    let parts: Vec<_> =
        cells.split(|(at, _)| gaps.contains(at)).filter(|part| part.iter().any(|it| it.1.is_filled())).collect();
    parts.len() > 1 && parts.iter().any(is_data)
}

fn note(totals: &[&Row]) -> Option<String> {
    let (first, others) = totals.split_first()?;
    let lines: Vec<_> = others.iter().take(MAX_NAMED_LINES).map(|row| row.line.to_string()).collect();
    Some(match others.len() {
        0 => format!("{first} is left out as a total."),
        1..=MAX_NAMED_LINES => format!("{first} is left out as a total, and so are lines {}.", lines.join(", ")),
        count => format!("{first} is left out as a total, and so are {count} more rows."),
    })
}

fn is_label(cell: &Cell) -> bool {
    !cell.is_missing() && !header::is_number(cell)
}

fn says(row: &Row, words: &Regex) -> bool {
    row.cells.iter().filter_map(Cell::as_text).any(|text| text.len() <= MAX_LABEL_BYTES && words.is_match(text))
}

/// A column in which the row lacks the label that its neighbour has, if it has no label of its own either.
fn lacks_label(row: &Row, neighbour: &Row) -> Option<usize> {
    let first = neighbour.cells.iter().position(Cell::is_filled)?;
    let is_lacking = |&at: &usize| row.cell(at).is_missing() && (at == first || is_label(neighbour.cell(at)));
    let lacking = (first..neighbour.cells.len()).find(is_lacking)?;
    row.cells.iter().enumerate().all(|(at, cell)| cell == neighbour.cell(at) || !is_label(cell)).then_some(lacking)
}

/// Each column's decimal mark. Where both read all its cells, sums agree under either.
fn marks(rows: &[Row]) -> Vec<Mark> {
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let count = |column, mark| rows.iter().filter(|row| number::of(row.cell(column), mark).is_some()).count();
    (0..width)
        .map(|at| if count(at, Mark::Comma) > count(at, Mark::Point) { Mark::Comma } else { Mark::Point })
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Data,
    Total,
    /// It has both signs, but weakly.
    Likely,
    /// It can hardly be data, and yet does not add up.
    Unexplained,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Down,
    Up,
}

/// One pass over the rows, which compares each suspect with the data before it.
struct Scan<'t> {
    rows: &'t [Row<'t>],
    marks: &'t [Mark],
    direction: Direction,
    /// The rows so far that are data.
    data: Vec<&'t Row<'t>>,
    /// For each column, the sum of the first 0, 1, 2 and so on of them.
    sums: Vec<Vec<f64>>,
    /// For each column, how many of them lead up to the last one that is empty there.
    last_blank: Vec<usize>,
    /// How many of them came before each total.
    group_starts: Vec<usize>,
}

impl<'t> Scan<'t> {
    fn new(rows: &'t [Row<'t>], marks: &'t [Mark], direction: Direction) -> Self {
        let (sums, last_blank) = (vec![vec![0.0]; marks.len()], vec![0; marks.len()]);
        Self { rows, marks, direction, data: Vec::new(), sums, last_blank, group_starts: Vec::new() }
    }

    fn run(mut self, verdicts: &mut [Verdict]) {
        for step in 0..self.rows.len() {
            let at = if self.direction == Direction::Down { step } else { self.rows.len() - 1 - step };
            let (row, is_last) = (&self.rows[at], step + 1 == self.rows.len());
            if matches!(verdicts[at], Verdict::Data | Verdict::Unexplained) {
                verdicts[at] = match self.judge(row, is_last) {
                    Verdict::Data => verdicts[at],
                    verdict => verdict,
                };
            }
            if verdicts[at] == Verdict::Data { self.add(row) } else { self.group_starts.push(self.data.len()) }
        }
    }

    fn add(&mut self, row: &'t Row<'t>) {
        self.data.push(row);
        for (column, sums) in self.sums.iter_mut().enumerate() {
            let value = number::of(row.cell(column), self.marks[column]).map_or(0.0, |number| number.value);
            sums.push(sums[sums.len() - 1] + value);
            if row.cell(column).is_missing() {
                self.last_blank[column] = self.data.len();
            }
        }
    }

    fn judge(&self, row: &Row, is_last: bool) -> Verdict {
        if says(row, &MENTION) {
            return self.judge_labelled(row, is_last);
        }
        let lacking = self.data.last().and_then(|previous| lacks_label(row, previous));
        let Some(column) = lacking.filter(|_| self.direction == Direction::Down) else { return Verdict::Data };
        let figures = self.figures(row);
        let adds_up = |start: usize| self.count_sums(&figures, start, 1.0) * 2 >= figures.len().max(1);
        match self.starts().find(|&start| start + 1 < self.data.len() && adds_up(start)) {
            // Where other rows lack the label too, that is no sign.
            Some(start) if start < self.last_blank[column] && !is_last => Verdict::Data,
            Some(start) if start < self.last_blank[column] || row.filled().any(header::is_name) => Verdict::Likely,
            Some(_) if is_last => Verdict::Total,
            Some(_) => Verdict::Likely,
            None => Verdict::Data,
        }
    }

    fn judge_labelled(&self, row: &Row, is_last: bool) -> Verdict {
        let (figures, count) = (self.figures(row), self.data.len());
        let is_mean = says(row, &MEAN);
        let count_sums =
            |start: usize| self.count_sums(&figures, start, if is_mean { (count - start) as f64 } else { 1.0 });
        let nearby = (count.saturating_sub(MAX_GROUP_ROWS)..count).filter(|_| self.direction == Direction::Down);
        let is_plain = is_plainly_labelled(row);
        if self.starts().any(|start| start + 1 < count && count_sums(start) > 0) {
            return Verdict::Total;
        }
        let is_bare = self.data.last().is_some_and(|previous| row.filled().count() < previous.filled().count());
        let is_unmistakable = says(row, &UNMISTAKABLE);
        // With so many groups to try, or a group of one row, a single column may agree by chance.
        if !figures.is_empty() && nearby.into_iter().any(|start| count_sums(start) == figures.len()) {
            return if is_bare || is_unmistakable { Verdict::Total } else { Verdict::Likely };
        }
        let is_close = |&(column, value): &(usize, f64)| (self.sums[column][count] - value).abs() < value.abs() * 0.05;
        let is_stale = is_last && count > 1 && figures.iter().any(is_close);
        let has_amounts = self.data.last().is_some_and(|previous| previous.filled().any(header::is_number));
        match figures.is_empty() {
            // Its formulas were saved without results, or there was nothing to add.
            true if is_plain && has_amounts && (is_unmistakable || is_last) => Verdict::Total,
            false if is_unmistakable || is_plain && (is_bare || is_stale) => Verdict::Unexplained,
            _ => Verdict::Data,
        }
    }

    fn starts(&self) -> impl Iterator<Item = usize> {
        self.group_starts.iter().copied().rev().take(MAX_LEVELS).chain([0])
    }

    /// The row's numbers with their columns. A zero is the sum of too many things to say anything.
    fn figures(&self, row: &Row) -> Vec<(usize, f64)> {
        let figure = |(column, cell)| Some((column, number::of(cell, self.marks[column])?.value));
        row.cells.iter().enumerate().filter_map(figure).filter(|&(_, value)| value != 0.0).collect()
    }

    /// How many figures equal their column's sum from `start` on, divided by `divisor`.
    fn count_sums(&self, figures: &[(usize, f64)], start: usize, divisor: f64) -> usize {
        let count = self.data.len();
        let agrees = |&&(column, value): &&(usize, f64)| {
            let (all, before) = (self.sums[column][count], self.sums[column][start]);
            // Each row may have been rounded to the decimals that the total shows.
            let decimals = value.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len());
            let rounding = if decimals < 2 && divisor == 1.0 { 0.0 } else { 10f64.powi(-(decimals as i32)) };
            let tolerance = rounding * ((count - start) as f64).sqrt() / divisor.sqrt() / 2.0 + all.abs() * 1e-11;
            ((all - before) / divisor - value).abs() <= tolerance * 1.5
        };
        figures.iter().filter(agrees).count()
    }
}
