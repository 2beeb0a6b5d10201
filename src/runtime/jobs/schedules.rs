//! Makes each tick's task.
//!
//! The task is made first, under an idempotency key that names the tick, and only then does the schedule move on.
//! So neither a crash nor a second node can lose a tick or make it twice.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{ErrorCode, Failure, Time, json, request::ValidationError};
use futures_util::future::join_all;

use crate::{
    clock,
    config::{Config, ConfigError, DEFAULT_TENANT, Overlap, ScheduleConfig, Source},
    cost::Meter,
    registry::Registry,
    runtime::{OnBusy, Runtime, Submission, SubmitError, prepare::check_spec},
    store::{self, NewSchedule, Schedule, StoreError},
};

const TICKS_PER_ROUND: usize = 128;
/// The longest sleep. It bounds the harm if the clock jumps.
const IDLE: Duration = Duration::from_secs(30);
/// Another node may add a schedule and die.
const IDLE_IN_CLUSTER: Duration = Duration::from_secs(1);
const AFTER_ERROR: Duration = Duration::from_secs(1);

pub(in crate::runtime) fn check_schedules(registry: &Registry) -> Result<(), ConfigError> {
    for (name, schedule) in &registry.config.schedules {
        let check = || {
            let (tenant, spec) = (tenant_of(schedule), schedule.timetable().and(schedule.spec())?);
            let unknown = || format!("the tenant `{tenant}` has no {} `{}`", spec.kind(), spec.agent);
            let agent = registry.agents.defined(tenant, &spec);
            let agent = agent.ok_or_else(|| ValidationError::new(spec.kind(), unknown()))?;
            check_spec(&registry.config, tenant, &agent.agent_spec, &spec)
        };
        check().map_err(|it| ConfigError::invalid(format!("schedules.{name}.{}", it.field), it.problem))?;
    }
    Ok(())
}

fn tenant_of(schedule: &ScheduleConfig) -> &str {
    schedule.tenant.as_deref().unwrap_or(DEFAULT_TENANT)
}

impl Runtime {
    /// Makes the stored schedules that came from a config those of this one.
    pub async fn install_schedules(&self, config: &Config) -> store::Result<()> {
        for (tenant, id) in self.store.configured_schedules().await? {
            if config.schedules.get(&id).is_none_or(|schedule| tenant_of(schedule) != tenant) {
                self.store.of(&tenant).delete_schedule(&id).await?;
            }
        }
        for (id, definition) in &config.schedules {
            // The stored text is no guide, since another release may spell the same definition otherwise.
            let is_same =
                |it: Schedule| it.source == Source::Config && json::text(&it.definition) == json::text(definition);
            if self.store.of(tenant_of(definition)).schedule(id).await?.is_some_and(is_same) {
                continue;
            }
            let next_run_at = definition.timetable().ok().and_then(|timetable| timetable.next_after(clock::now()));
            let (tenant, next_run_at) = (tenant_of(definition), next_run_at.filter(|_| !definition.paused));
            self.store
                .put_schedule(&NewSchedule { tenant, id, definition, next_run_at, key_id: None }, Source::Config)
                .await?;
        }
        Ok(())
    }

    pub fn schedules_changed(&self) {
        self.schedules_changed.notify_one();
    }

    pub(in crate::runtime) async fn keep_schedules(self: Arc<Self>) {
        while !self.is_draining() {
            let pause = self.schedule_round().await.unwrap_or_else(|error| {
                tracing::error!(%error, "cannot keep the schedules");
                AFTER_ERROR
            });
            _ = tokio::time::timeout(pause, self.schedules_changed.notified()).await;
        }
    }

    /// Returns how long it may sleep.
    async fn schedule_round(self: &Arc<Self>) -> Result<Duration, SubmitError> {
        let now = clock::now();
        let schedules = self.store.next_schedules(now, TICKS_PER_ROUND).await?;
        let idle = if self.store.lease().is_some() { IDLE_IN_CLUSTER } else { IDLE };
        let pause =
            schedules.iter().filter_map(|schedule| Some(schedule.next_run_at?.since(now))).fold(idle, Duration::min);
        if pause.is_zero() {
            // One tick's failure must not cut the others short.
            let ticks = schedules.iter().map(|it| Meter::of(it.tenant.as_str().into()).run(self.tick(it, now)));
            join_all(ticks).await.into_iter().collect::<Result<(), _>>()?;
        }
        Ok(pause)
    }

    async fn tick(self: &Arc<Self>, schedule: &Schedule, now: Time) -> Result<(), SubmitError> {
        let due = schedule.next_run_at.unwrap_or(now);
        let is_revoked = match &schedule.key_id {
            Some(key_id) => self.store.is_revoked(key_id).await?,
            None => false,
        };
        let (tick, outcome, next_run_at) = match schedule.definition.timetable() {
            _ if is_revoked => {
                let message = "its key has been revoked; PUT it with another to go on";
                (due, Err(Failure::new(ErrorCode::KeyRevoked, message)), None)
            }
            Ok(timetable) => {
                let (tick, is_in_time) = timetable.tick(due, now);
                let missed = || Failure::new(ErrorCode::Missed, "the tick passed while no server ran");
                let outcome = if is_in_time { self.make_task(schedule, tick).await? } else { Err(missed()) };
                (tick, outcome, timetable.next_after(tick))
            }
            Err(objection) => (due, Err(Failure::new(ErrorCode::InvalidSchedule, objection.to_string())), None),
        };
        if let Err(failure) = &outcome {
            tracing::warn!(
                tenant = schedule.tenant,
                schedule = schedule.id,
                error = failure.code.to_string(),
                "a tick made no task"
            );
        }
        Ok(self.store.note_tick(schedule, tick, outcome.as_deref(), next_run_at).await?)
    }

    /// The task's id, or why there is none. An outer error leaves the tick to be tried again.
    async fn make_task(
        self: &Arc<Self>,
        schedule: &Schedule,
        tick: Time,
    ) -> Result<Result<String, Failure>, SubmitError> {
        let Schedule { tenant, id, definition, last_task_id, .. } = schedule;
        if let Some(last) = last_task_id.as_ref().filter(|_| definition.overlap == Overlap::Skip)
            && self.store.of(tenant).head(last).await?.is_some_and(|head| !head.status.is_ended())
        {
            return Ok(Err(Failure::new(ErrorCode::Overlap, format!("the task {last} had not ended"))));
        }
        let submitted = async {
            let (agent, mut spec) = self.prepare(tenant, definition.spec()?).await?;
            let values = [id.as_str().into(), tick.to_string().into()];
            spec.metadata.extend(ScheduleConfig::LABELS.map(String::from).into_iter().zip(values));
            // No caller's key can hold a tab.
            let idempotency = Some((format!("schedule\t{id}\t{}", tick.0), String::new()));
            let (tenant, agent_spec, on_busy) = (tenant.as_str().into(), agent.agent_spec, OnBusy::Enqueue);
            self.submit(Submission { on_busy, ..Submission::new(tenant, agent_spec, spec, idempotency) }).await
        };
        match submitted.await {
            Ok((task, _)) => Ok(Ok(task.id)),
            Err(refusal @ (SubmitError::Store(StoreError::Database(_)) | SubmitError::ShuttingDown)) => Err(refusal),
            Err(refusal) => Ok(Err(Failure::new(ErrorCode::Refused, refusal.to_string()))),
        }
    }
}
