//! A `[schedules.NAME]` table, which is also how the API takes and stores a schedule.

use std::collections::BTreeMap;

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use dalsegno_core::{Budget, Input, Schema, TaskSpec, Time, request::ValidationError};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

const MAX_CRON_BYTES: usize = 512;
/// For `missed = "all"`.
const MAX_CATCH_UP: usize = 100;
/// For `missed = "skip"`.
const MAX_LATENESS_MS: u64 = 60_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScheduleConfig {
    /// Five fields, or six with seconds first.
    cron: Option<String>,
    /// Once, in place of `cron`. Without an offset it is read in `time_zone`.
    at: Option<String>,
    /// An IANA name. The default is UTC.
    time_zone: Option<String>,
    missed: Missed,
    pub overlap: Overlap,
    pub paused: bool,

    agent: Option<String>,
    workflow: Option<String>,
    input: Option<Input>,
    pub user: Option<String>,
    thread_id: Option<String>,
    metadata: BTreeMap<String, Value>,
    untrusted: bool,
    budget: Budget,
    #[schema(value_type = Option<Object>)]
    output_schema: Option<Schema>,
    webhook: Option<String>,

    #[serde(skip_serializing)]
    #[schema(ignore)]
    pub tenant: Option<String>,
}

/// What becomes of ticks that passed while no server ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = MissedPolicy)]
pub enum Missed {
    /// The latest of them runs.
    #[default]
    Latest,
    /// The latest 100 run, oldest first.
    All,
    /// The latest runs only if it is at most a minute late.
    Skip,
}

/// What a tick does if the task of the one before has not ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = OverlapPolicy)]
pub enum Overlap {
    #[default]
    Allow,
    Skip,
}

/// When a schedule ticks.
pub struct Timetable {
    ticks: Ticks,
    missed: Missed,
}

enum Ticks {
    Cron(Box<Cron>, TimeZone),
    Once(Time),
}

impl ScheduleConfig {
    /// The names in a task's metadata of the schedule's id and of the tick's time.
    pub const LABELS: [&str; 2] = ["schedule", "scheduled_at"];

    pub fn timetable(&self) -> Result<Timetable, ValidationError> {
        let name = self.time_zone.as_deref().unwrap_or("UTC").trim();
        let zone = TimeZone::get(name);
        let zone = zone.map_err(|_| {
            ValidationError::new("time_zone", format!("`{name}` is not an IANA name such as Asia/Shanghai"))
        })?;
        let ticks = match (&self.cron, &self.at) {
            (Some(cron), None) => {
                Ticks::Cron(parse_cron(cron).map_err(|why| ValidationError::new("cron", why))?.into(), zone)
            }
            (None, Some(at)) => {
                Ticks::Once(parse_time(at.trim(), zone).map_err(|why| ValidationError::new("at", why))?)
            }
            _ => return Err(ValidationError::new("cron", "give either `cron` or `at`")),
        };
        Ok(Timetable { ticks, missed: self.missed })
    }

    /// What each tick asks for. It has no version yet.
    pub fn spec(&self) -> Result<TaskSpec, ValidationError> {
        let Self {
            agent,
            workflow,
            input,
            user,
            thread_id,
            metadata,
            untrusted,
            budget,
            output_schema,
            webhook,
            time_zone,
            ..
        } = self.clone();
        if let Some(name) = Self::LABELS.into_iter().find(|name| metadata.contains_key(*name)) {
            return Err(ValidationError::new(format!("metadata.{name}"), "is set by the schedule itself"));
        }
        let spec = TaskSpec::asking(agent, workflow, input)?.with_output_schema(output_schema);
        Ok(TaskSpec { user, thread_id, metadata, untrusted, budget, webhook, time_zone, ..spec })
    }
}

fn parse_cron(cron: &str) -> Result<Cron, String> {
    if cron.len() > MAX_CRON_BYTES {
        return Err(format!("may have {MAX_CRON_BYTES} bytes"));
    }
    // As in Vixie cron, `0 9,18 * * *` names fixed times, and `0/10` is a step.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
    parser.parse(cron.trim()).map_err(|error| format!("is not like `30 9 * * MON-FRI`: {error}"))
}

fn parse_time(text: &str, zone: TimeZone) -> Result<Time, String> {
    let local = |_| zone.to_timestamp(text.parse::<DateTime>()?);
    let time = text.parse::<Timestamp>().or_else(local);
    time.map(|time| Time(time.as_millisecond()))
        .map_err(|_| format!("`{text}` is not a time such as 2030-01-31T09:00:00+08:00"))
}

impl Timetable {
    pub fn next_after(&self, time: Time) -> Option<Time> {
        match &self.ticks {
            Ticks::Once(at) => Some(*at).filter(|at| *at > time),
            Ticks::Cron(cron, zone) => {
                let next = cron.find_next_occurrence(&whole_second(time, zone), false).ok()?;
                Some(Time(next.timestamp().as_millisecond()))
            }
        }
    }

    /// Of the ticks from `due` until `now`, the first that is not dropped as missed, and whether it is to run.
    pub fn tick(&self, due: Time, now: Time) -> (Time, bool) {
        let tick = match &self.ticks {
            Ticks::Once(_) => due,
            Ticks::Cron(cron, zone) => {
                let past = cron.iter_before(whole_second(Time(now.0 + 1000), zone));
                let past = past.map(|tick| Time(tick.timestamp().as_millisecond())).take_while(|tick| *tick >= due);
                past.take(if self.missed == Missed::All { MAX_CATCH_UP } else { 1 }).last().unwrap_or(due)
            }
        };
        (tick, self.missed != Missed::Skip || now.millis_since(tick) <= MAX_LATENESS_MS)
    }
}

fn whole_second(time: Time, zone: &TimeZone) -> jiff::ZonedDateTime {
    Time(time.0 - time.0.rem_euclid(1000)).timestamp().to_zoned_datetime(zone.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timetable(table: &str) -> Timetable {
        crate::config::parse_toml::<ScheduleConfig>("s.toml".as_ref(), table).unwrap().timetable().unwrap()
    }

    fn time(text: &str) -> Time {
        parse_time(text, TimeZone::UTC).unwrap()
    }

    #[track_caller]
    fn assert_ticks(table: &str, from: &str, expected: &[&str]) {
        let timetable = timetable(table);
        let ticks = std::iter::successors(timetable.next_after(time(from)), |last| timetable.next_after(*last));
        let expected: Vec<_> = expected.iter().map(|text| time(text)).collect();
        assert_eq!(ticks.take(expected.len()).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_fixed_time_runs_once_on_the_days_when_clocks_change() {
        let table = "cron = '30 2 * * *'\ntime_zone = 'Europe/Berlin'";
        assert_ticks(table, "2027-03-27T12:00Z", &["2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]);
        assert_ticks(table, "2027-10-30T12:00Z", &["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]);
    }

    #[test]
    fn an_interval_keeps_its_pace_when_clocks_change() {
        let table = "cron = '0 * * * *'\ntime_zone = 'Europe/Berlin'";
        assert_ticks(table, "2027-10-31T01:30+02:00", &["2027-10-31T02:00+02:00", "2027-10-31T02:00+01:00"]);
        assert_ticks(table, "2027-03-28T00:30+01:00", &["2027-03-28T01:00+01:00", "2027-03-28T03:00+02:00"]);
    }

    #[test]
    fn one_time_may_be_written_in_several_ways() {
        for table in [
            "at = 2030-01-31T09:00:00+08:00",
            "at = '2030-01-31T01:00:00Z'",
            "at = '2030-01-31 09:00'\ntime_zone = 'asia/shanghai'",
            "at = 2030-01-31T09:00:00\ntime_zone = 'Asia/Shanghai'",
        ] {
            assert_ticks(table, "2029-01-01", &["2030-01-31T01:00Z"]);
            assert_eq!(timetable(table).next_after(time("2030-01-31T01:00Z")), None);
        }
    }

    #[test]
    fn each_rule_for_missed_ticks_picks_its_own() {
        let tick = |missed: &str, due: &str, now: &str| {
            timetable(&format!("cron = '0 * * * *'\nmissed = '{missed}'")).tick(time(due), time(now))
        };
        let (due, now) = ("2027-01-09T01:00", "2027-01-09T04:30:00.5");
        assert_eq!(tick("latest", due, now), (time("2027-01-09T04:00"), true));
        assert_eq!(tick("skip", due, now), (time("2027-01-09T04:00"), false));
        assert_eq!(tick("skip", due, "2027-01-09T04:00"), (time("2027-01-09T04:00"), true));
        assert_eq!(tick("all", due, now), (time(due), true));
        assert_eq!(tick("all", "2026-01-01", now), (time("2027-01-05T01:00"), true));
    }
}
