//! Dates as tables spell them, with or without a time of day.

use jiff::civil::{Date, Time};

use super::number::is_digits;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const MAX_BYTES: usize = 48;

/// How to read 01/02/2026.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(PartialEq)]
pub struct Moment<'a> {
    date: Date,
    time: Time,
    /// `Z`, an offset or nothing, as written.
    zone: &'a str,
    /// If so, its century is unknown, and `date` is only a possibility.
    pub has_short_year: bool,
}

impl Moment<'_> {
    pub fn has_time(&self) -> bool {
        self.time != Time::midnight() || !self.zone.is_empty()
    }

    /// In the form that SQLite's date functions read and write.
    pub fn to_iso(&self, with_time: bool) -> String {
        if with_time { format!("{} {}{}", self.date, self.time, self.zone) } else { self.date.to_string() }
    }
}

pub fn is_date(text: &str) -> bool {
    parse(text, Order::DayFirst).or_else(|| parse(text, Order::MonthFirst)).is_some()
}

pub fn parse(text: &str, order: Order) -> Option<Moment<'_>> {
    if !(6..=MAX_BYTES).contains(&text.len()) {
        return None;
    }
    let (day, (time, zone)) = match text.split_once(':') {
        Some((head, _)) => {
            let (day, clock) = text.split_at(head.trim_end_matches(|it: char| it.is_ascii_digit()).len());
            (day.trim_end_matches([' ', ',', 'T']), parse_time(clock)?)
        }
        None => (text, (Time::midnight(), "")),
    };
    let (year, month, day) = split_date(day, order)?;
    let has_short_year = year.len() == 2;
    if !is_digits(year) || !(has_short_year || year.len() == 4) || !is_digits(day) || day.len() > 2 {
        return None;
    }
    let month = if is_digits(month) && month.len() <= 2 { month.parse().ok()? } else { month_number(month)? };
    Some(Moment { date: Date::new(year.parse().ok()?, month, day.parse().ok()?).ok()?, time, zone, has_short_year })
}

/// The year, the month and the day.
fn split_date(text: &str, order: Order) -> Option<(&str, &str, &str)> {
    let gaps = [' ', '/', '-', '.', ',', '年', '月', '日', '년', '월', '일'];
    let mut parts = text.split(gaps).filter(|part| !part.is_empty());
    let (Some(first), Some(second), Some(third), None) = (parts.next(), parts.next(), parts.next(), parts.next())
    else {
        return None;
    };
    let twice = |gap: char| text.matches(gap).count() == 2;
    match (is_digits(first), is_digits(second)) {
        (false, _) => Some((third, first, second)),
        (_, false) if first.len() == 4 => Some((first, second, third)),
        (_, false) => Some((third, second, first)),
        _ if !(twice('-') || twice('/') || twice('.') || text.contains(['年', '년'])) => None,
        _ if first.len() == 4 => Some((first, second, third)),
        // Dots put the day first everywhere, but 1.2.10 is a version.
        _ if twice('.') => (third.len() == 4 || text.len() == 8).then_some((third, second, first)),
        _ if order == Order::DayFirst => Some((third, second, first)),
        _ => Some((third, first, second)),
    }
}

fn month_number(name: &str) -> Option<i8> {
    let starts = |month: &str| month.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    (1..).zip(MONTHS).find(|(_, month)| name.len() >= 3 && starts(month)).map(|(number, _)| number)
}

fn parse_time(text: &str) -> Option<(Time, &str)> {
    let (clock, suffix) =
        text.split_at(text.find(|it: char| !matches!(it, '0'..='9' | ':' | '.')).unwrap_or(text.len()));
    let time: Time = if clock.find(':') == Some(1) { format!("0{clock}").parse() } else { clock.parse() }.ok()?;
    let in_half = |start: i8| time.with().hour(time.hour() % 12 + start).build().ok().filter(|_| time.hour() <= 12);
    match suffix.trim_start() {
        "AM" | "am" => Some((in_half(0)?, "")),
        "PM" | "pm" => Some((in_half(12)?, "")),
        "UTC" => Some((time, "Z")),
        zone @ ("" | "Z") => Some((time, zone)),
        zone => matches!(zone.as_bytes(), [b'+' | b'-', b'0'..=b'1', _, b':', _, _]).then_some((time, zone)),
    }
}
