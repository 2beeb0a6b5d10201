//! Workflows: tasks whose calls are fixed by the config, where an agent's are chosen by a model.
//!
//! Each stage makes its calls through the same gate as an agent. One that needs a model is a call to a child.

mod progress;

use std::time::Duration;

pub(crate) use self::progress::WorkflowProgress;
pub use self::progress::{StageCalled, StageStatus};
use self::progress::{StageItem, StageRun};
use crate::{
    Call, Command, Ending, ErrorCode, Event, Failure, RawJson, StageSpec, StopReason, TaskSession, Time, Workflow,
    arguments, json, template,
};

pub const MAX_ITEMS: usize = 1000;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

impl StageSpec {
    /// When the item's next attempt may begin. `None` if it has had its last.
    fn due(&self, item: &StageItem) -> Option<Time> {
        let attempts = item.attempts.saturating_sub(item.earlier_attempts);
        match &item.failure {
            None => (attempts == 0).then_some(Time::default()),
            Some(failure) => (failure.may_retry && attempts <= self.retries).then(|| {
                failure.at + FIRST_RETRY.saturating_mul(1 << attempts.saturating_sub(1).min(16)).min(SLOWEST_RETRY)
            }),
        }
    }

    fn ending(&self, run: &StageRun) -> Option<Event> {
        let is_settled = |item: &StageItem| !item.is_open && self.due(item).is_none();
        let failure = run.items.iter().filter(|item| is_settled(item)).find_map(|item| item.failure.as_ref());
        let is_over = failure.is_some() && !self.tolerate_failure || run.items.iter().all(is_settled);
        is_over.then(|| self.ended(failure.map_or(Ok(StageStatus::Completed), |failure| Err(failure.error.clone()))))
    }

    fn ended(&self, how: Result<StageStatus, Failure>) -> Event {
        let status = *how.as_ref().unwrap_or(&StageStatus::Failed);
        Event::StageCompleted { stage: self.id.clone(), status, error: how.err() }
    }
}

impl TaskSession {
    pub(crate) fn next_in_workflow(&self, workflow: &Workflow) -> Command {
        let runs = || workflow.stages.iter().filter_map(|stage| Some((stage, self.progress.run(&stage.id)?)));
        let running = || runs().filter(|(_, run)| run.status == StageStatus::Running);
        let mut failed = runs().filter_map(|(stage, run)| Some((stage, run.error.as_ref()?)));
        // No stage tolerates too many items, since none of them would have been tried.
        let fatal = failed.find(|(stage, error)| !stage.tolerate_failure || error.code == ErrorCode::TooManyItems);
        if let Some((stage, error)) = fatal {
            let message = format!("the stage `{}` failed with `{}`: {}", stage.id, error.code, error.message);
            return self.wind_down(StopReason::StageFailed, Failure::new(ErrorCode::StageFailed, message));
        }
        if let Some(event) = running().find_map(|(stage, run)| stage.ending(run)) {
            return Command::Record(event);
        }
        if workflow.stages.iter().all(|stage| self.progress.has_ended(&stage.id)) {
            return Command::Commit(self.conclude(workflow));
        }
        let event = self
            .check_budget()
            .or_else(|| workflow.stages.iter().find_map(|stage| self.begin(stage)))
            .or_else(|| running().find_map(|(stage, run)| self.next_item(stage, run)));
        let retries = running().flat_map(|(stage, run)| run.items.iter().filter_map(|item| stage.due(item)));
        let retry_at = retries.filter(|due| *due > self.lifecycle.now()).min();
        event.map_or_else(|| self.next_independent_call(retry_at), Command::Record)
    }

    fn begin(&self, stage: &StageSpec) -> Option<Event> {
        let is_ready =
            self.progress.run(&stage.id).is_none() && stage.needs.iter().all(|id| self.progress.has_ended(id));
        let variables = is_ready.then(|| self.progress.variables(&stage.needs, None))?;
        let failed = |key, why| stage.ended(Err(Failure::new(ErrorCode::TemplateError, format!("`{key}`: {why}"))));
        match stage.when.as_ref().map(|when| template::holds(when, &variables)) {
            Some(Err(why)) => return Some(failed("when", why)),
            Some(Ok(false)) => return Some(stage.ended(Ok(StageStatus::Skipped))),
            Some(Ok(true)) | None => {}
        }
        Some(match stage.for_each.as_ref().map(|list| template::list(list, &variables)).transpose() {
            Ok(Some(items)) if items.len() > MAX_ITEMS => {
                let message = format!("`for_each`: it has {} items, and may have {MAX_ITEMS}", items.len());
                stage.ended(Err(Failure::new(ErrorCode::TooManyItems, message)))
            }
            Ok(items) => Event::StageStarted { stage: stage.id.clone(), items },
            Err(why) => failed("for_each", why),
        })
    }

    fn next_item(&self, stage: &StageSpec, run: &StageRun) -> Option<Event> {
        if run.items.iter().filter(|item| item.is_open).count() >= stage.concurrency {
            return None;
        }
        let (index, item) = run
            .items
            .iter()
            .enumerate()
            .find(|(_, item)| stage.due(item).is_some_and(|due| due <= self.lifecycle.now()))?;
        let variables = self.progress.variables(&stage.needs, item.value.as_ref().map(|value| (index, value)));
        let reading = match template::render(&stage.arguments, &variables) {
            Ok(rendered) => arguments::read(&json::text(&rendered), self.agent.tool(&stage.tool)),
            Err(why) => arguments::Reading { problem: Some(why), ..Default::default() },
        };
        let attempt = item.attempts + 1;
        let id = format!("{}-{}-{index}-{attempt}", self.id, stage.id);
        let arguments::Reading { arguments, repairs, problem } = reading;
        let call = Call { repairs, problem, ..Call::new(id, stage.tool.clone(), arguments.into()) };
        Some(Event::StageCalled(Box::new(StageCalled { stage: stage.id.clone(), index, attempt, call })))
    }

    fn conclude(&self, workflow: &Workflow) -> Event {
        let output = match &workflow.output {
            Some(output) => {
                let variables = self.progress.variables(workflow.stages.iter().map(|it| &it.id), None);
                template::render(output, &variables).map(RawJson::from)
            }
            None => {
                let last = workflow.stages.last().and_then(|last| self.progress.run(&last.id));
                Ok(last.map(StageRun::result).unwrap_or_default())
            }
        };
        match output {
            Ok(output) => Event::TaskCompleted(Ending { output, ..Ending::new(StopReason::Answered) }),
            Err(why) => self
                .failure(StopReason::InvalidOutput, Failure::new(ErrorCode::TemplateError, format!("`output`: {why}"))),
        }
    }
}
