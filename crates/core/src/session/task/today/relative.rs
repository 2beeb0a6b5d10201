//! Works out the days that a request speaks of, such as "next Friday" or "后天", since models count days badly.
//!
//! Each line is true whatever the user meant, so a word that was used in another sense misleads nobody.

use std::sync::LazyLock;

use jiff::{Span, civil::Date};
use regex::{Captures, Regex};

use crate::text::language::Language;

const MAX_LINES: usize = 8;
const WEEKDAYS: [(&str, &str); 7] = [
    ("Monday", "一"),
    ("Tuesday", "二"),
    ("Wednesday", "三"),
    ("Thursday", "四"),
    ("Friday", "五"),
    ("Saturday", "六"),
    ("Sunday", "日"),
];
/// The longer of two phrases that overlap comes first.
const DAYS: [(&str, i64); 15] = [
    ("day before yesterday", -2),
    ("day after tomorrow", 2),
    ("yesterday", -1),
    ("tomorrow", 1),
    ("大前天", -3),
    ("大后天", 3),
    ("前天", -2),
    ("后天", 2),
    ("昨天", -1),
    ("昨日", -1),
    ("昨晚", -1),
    ("明天", 1),
    ("明日", 1),
    ("明早", 1),
    ("明晚", 1),
];

static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    let (days, weekdays) = (DAYS.map(|(phrase, _)| phrase).join("|"), WEEKDAYS.map(|(name, _)| name).join("|"));
    let weekdays = weekdays.to_lowercase();
    crate::pattern(&format!(
        "(?<day>{days})\
         |(?:in )?(?<count>[0-9]+(?:[.,][0-9]+)*) ?(?<unit>days?|weeks?|天|周)(?<way> ago| from (?:now|today)|[之以]?[前后])?\
         |(?<month>(?:last|next|this) month|[上下本这]个?月)\
         |(?<week>(?:last|next|this) |[上下本这]+个?)?(?:(?<name>{weekdays})(?:,? (?:of )?(?<after>last|next|this) week)?\
         |(?:week|周|星期|礼拜)(?:end|末|(?<numeral>[一二三四五六日天])|(?:,? (?:on )?(?<later>{weekdays})))?)"
    ))
});

pub fn notice(input: &str, today: Date) -> Option<String> {
    // In these words 上 and 下 do not mean "last" and "next".
    let text = ["一下", "早上", "晚上", "马上"].iter().fold(input.to_lowercase(), |text, word| text.replace(word, " "));
    let mut lines = Vec::new();
    let facts = PHRASE.captures_iter(&text).take(4 * MAX_LINES).filter_map(|phrase| explain(&phrase, today));
    for line in facts.flatten() {
        if lines.len() < MAX_LINES && !lines.contains(&line) {
            lines.push(line);
        }
    }
    let frame = || Language::of(input).pick(format!("({}.)", lines.join("; ")), format!("（{}。）", lines.join("；")));
    (!lines.is_empty()).then(frame)
}

fn explain(phrase: &Captures<'_>, today: Date) -> Option<Vec<String>> {
    let (whole, part) = (&phrase[0], |name: &str| phrase.name(name).map(|found| found.as_str()));
    let language = if whole.is_ascii() { Language::English } else { Language::Chinese };
    let is = |name: &str, date: &dyn std::fmt::Display| {
        language.pick(format!("{name} is {date}"), format!("{name}是 {date}"))
    };
    let after = |days: i64| today.checked_add(Span::new().days(days)).ok();
    if let Some(&(_, days)) = DAYS.iter().find(|(name, _)| part("day") == Some(name)) {
        return Some(vec![is(whole, &after(days)?)]);
    }
    if let (Some(count), Some(unit)) = (part("count"), part("unit")) {
        let way = part("way").or(whole.strip_prefix("in "))?;
        // The whole number is matched, so that the end of "1.5" or "1,000" is not taken for it.
        let days = i64::from(count.parse::<u16>().ok()?) * if unit.starts_with(['w', '周']) { 7 } else { 1 };
        return Some(vec![is(whole, &after(if way.ends_with(['o', '前']) { -days } else { days })?)]);
    }
    if part("month").is_some() {
        let month = today.checked_add(Span::new().months(offset(whole))).ok()?;
        return Some(vec![is(whole, &month.strftime("%Y-%m"))]);
    }

    let (week, weekday_today) = (part("after").or(part("week")), i64::from(today.weekday().to_monday_zero_offset()));
    let (weeks, day_of) =
        (week.map_or(0, offset), |weeks: i64, weekday: i64| after(7 * weeks + weekday - weekday_today));
    let named = part("name").or(part("later")).or(part("numeral")).map(|name| name.replace('天', "日"));
    let Some(named) = named else {
        let first = if whole.ends_with("end") || whole.ends_with('末') { 5 } else { week.map(|_| 0)? };
        let (first, last) = (day_of(weeks, first)?, day_of(weeks, 6)?);
        return Some(vec![is(whole, &format!("{first} {} {last}", language.pick("to", "至")))]);
    };
    let position =
        WEEKDAYS.iter().position(|(english, chinese)| english.eq_ignore_ascii_case(&named) || *chinese == named)?;
    let ((english, chinese), weekday) = (WEEKDAYS[position], position as i64);
    // "Friday" may be this week's or the coming one, and English speakers disagree about "next Friday" and "last Friday".
    let is_loose = part("name").is_some() && part("after").is_none();
    let other = match weeks {
        0 if week.is_none() && weekday < weekday_today => Some(1),
        -1 | 1 if is_loose && (weekday - weekday_today).signum() == weeks => Some(0),
        _ => None,
    };
    let line = |weeks: i64| {
        let english = format!("{english} of {} week", ["last", "this", "next"][(weeks.signum() + 1) as usize]);
        let which = if weeks == 0 {
            "本".into()
        } else {
            (if weeks > 0 { "下" } else { "上" }).repeat(weeks.unsigned_abs() as usize)
        };
        Some(is(&language.pick(english, format!("{which}周{chinese}")), &day_of(weeks, weekday)?))
    };
    [weeks].into_iter().chain(other).map(line).collect()
}

/// How many weeks or months ahead a qualifier points.
fn offset(qualifier: &str) -> i64 {
    let count = |words: [&str; 2]| words.iter().map(|word| qualifier.matches(word).count().min(4) as i64).sum::<i64>();
    count(["next", "下"]) - count(["last", "上"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_counted_from_today() {
        let tuesday = jiff::civil::date(2026, 3, 31);
        for (input, expected) in [
            ("Book it for Tomorrow, or else tomorrow night", "(tomorrow is 2026-04-01.)"),
            ("the day after tomorrow", "(day after tomorrow is 2026-04-02.)"),
            ("what I spent last month", "(last month is 2026-02.)"),
            ("in 10 days, not 2 weeks ago", "(in 10 days is 2026-04-10; 2 weeks ago is 2026-03-17.)"),
            ("Friday of next week", "(Friday of next week is 2026-04-10.)"),
            ("next week on Friday", "(Friday of next week is 2026-04-10.)"),
            ("next Friday", "(Friday of next week is 2026-04-10; Friday of this week is 2026-04-03.)"),
            ("last Friday", "(Friday of last week is 2026-03-27.)"),
            ("on Monday", "(Monday of this week is 2026-03-30; Monday of next week is 2026-04-06.)"),
            ("sales last week", "(last week is 2026-03-23 to 2026-03-29.)"),
            ("大后天和下个月", "（大后天是 2026-04-03；下个月是 2026-04。）"),
            ("下下周三，或者这个星期天", "（下下周三是 2026-04-15；本周日是 2026-04-05。）"),
            ("1000 days ago, not 1.5 weeks ago or 99999999 days ago", "(1000 days ago is 2023-07-05.)"),
            ("3天前，还有周末", "（3天前是 2026-03-28；周末是 2026-04-04 至 2026-04-05。）"),
            ("帮我查一下周五的会", "（本周五是 2026-04-03。）"),
            ("早上周二的会", "（本周二是 2026-03-31。）"),
            ("It takes 3 days, twice a week. 写一份周报", ""),
        ] {
            assert_eq!(notice(input, tuesday).unwrap_or_default(), expected, "{input}");
        }
    }
}
