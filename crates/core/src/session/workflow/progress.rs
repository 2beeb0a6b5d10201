//! How far each stage of a workflow has come, folded from the journal.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    AgentSpec, Call, ErrorCode, Event, Failure, RawJson, ResultStatus, StageSpec, TaskSpec, Time, ToolCompleted,
    template::{self, Variables},
    text::lazy::lazy,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StageStatus {
    Running,
    Completed,
    Skipped,
    Failed,
    /// The task ended first.
    Stopped,
}

/// One attempt at one item of a stage. The call has yet to pass the gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageCalled {
    pub stage: String,
    /// The item's position, from 0.
    pub index: usize,
    pub attempt: u32,
    pub call: Call,
}

#[derive(Default)]
pub(crate) struct WorkflowProgress {
    input: Variables,
    task: Variables,
    runs: HashMap<String, StageRun>,
    /// The stage and item of each open call.
    places: HashMap<String, (String, usize)>,
}

pub(crate) struct StageRun {
    pub status: StageStatus,
    pub error: Option<Failure>,
    /// Just one, unless the stage fans out.
    pub items: Vec<StageItem>,
    fans_out: bool,
    /// What templates see of it, once it has ended.
    shown: Variables,
}

#[derive(Default)]
pub(crate) struct StageItem {
    /// From `for_each`.
    pub value: Option<RawJson>,
    pub attempts: u32,
    /// Those of them that came before the task was last retried.
    pub earlier_attempts: u32,
    pub is_open: bool,
    pub failure: Option<StageError>,
    result: RawJson,
}

pub(crate) struct StageError {
    pub error: Failure,
    pub at: Time,
    /// Only if it is certain that the attempt had no effect.
    pub may_retry: bool,
    /// The same for a retry of the whole task, which also takes up what was stopped with it.
    may_retry_with_task: bool,
}

impl StageRun {
    fn new(items: Vec<StageItem>, fans_out: bool) -> Self {
        Self { status: StageStatus::Running, error: None, items, fans_out, shown: Variables::default() }
    }

    /// `null` stands for whatever failed or was skipped.
    pub fn result(&self) -> RawJson {
        let mut results = self.items.iter().map(|item| item.result.clone());
        if self.fans_out { RawJson::of(&Vec::from_iter(results)) } else { results.next().unwrap_or_default() }
    }
}

impl WorkflowProgress {
    pub fn new(task_id: &str, TaskSpec { input, user, metadata, .. }: &TaskSpec) -> Self {
        let task = json!({ "id": task_id, "user": user, "metadata": metadata });
        Self { input: lazy(&input.to_json()), task: template::data(&task), ..Self::default() }
    }

    pub(crate) fn run(&self, stage: &str) -> Option<&StageRun> {
        self.runs.get(stage)
    }

    pub(crate) fn has_ended(&self, stage: &str) -> bool {
        self.run(stage).is_some_and(|run| run.status != StageStatus::Running)
    }

    pub(crate) fn variables<'a>(
        &self,
        stages: impl IntoIterator<Item = &'a String>,
        item: Option<(usize, &RawJson)>,
    ) -> Variables {
        let stages = stages.into_iter().filter_map(|id| Some((id.as_str(), self.run(id)?.shown.clone())));
        let always = [("input", self.input.clone()), ("task", self.task.clone()), ("stages", template::table(stages))];
        let item = item.into_iter().flat_map(|(index, item)| [("index", index.into()), ("item", lazy(item))]);
        template::table(always.into_iter().chain(item))
    }

    pub fn apply(&mut self, event: &Event, agent: &AgentSpec) {
        match event {
            Event::TaskRetried { .. } => agent.workflow.iter().flat_map(|it| &it.stages).for_each(|it| self.reopen(it)),
            Event::StageStarted { stage, items } => self.on_stage_started(stage, items.as_deref()),
            Event::StageCalled(called) => self.on_stage_called(called),
            Event::StageCompleted { stage, status, error } => self.on_stage_completed(stage, *status, error.clone()),
            Event::ToolCompleted(done) => self.on_tool_completed(done),
            _ => {}
        }
    }

    fn on_stage_started(&mut self, stage: &str, items: Option<&[RawJson]>) {
        let item = |value: &RawJson| StageItem { value: Some(value.clone()), ..StageItem::default() };
        let all = items.map_or_else(|| vec![StageItem::default()], |items| items.iter().map(item).collect());
        self.runs.insert(stage.to_owned(), StageRun::new(all, items.is_some()));
    }

    fn on_stage_called(&mut self, StageCalled { stage, index, attempt, call }: &StageCalled) {
        if let Some(item) = self.item(stage, *index) {
            (item.attempts, item.is_open, item.failure) = ((*attempt).max(1), true, None);
            self.places.insert(call.id.clone(), (stage.clone(), *index));
        }
    }

    fn on_tool_completed(&mut self, ToolCompleted { call_id, envelope, .. }: &ToolCompleted) {
        let Some(item) = self.places.remove(call_id).and_then(|(stage, index)| self.item(&stage, index)) else {
            return;
        };
        item.is_open = false;
        match envelope.error.clone() {
            None => item.result = envelope.result.clone(),
            Some(error) => {
                let may_retry = envelope.status == ResultStatus::Error && !error.code.is_final();
                let may_retry_with_task = envelope.status == ResultStatus::Error && error.code != ErrorCode::Denied;
                item.failure = Some(StageError { error, at: envelope.at, may_retry, may_retry_with_task });
            }
        }
    }

    fn on_stage_completed(&mut self, stage: &str, status: StageStatus, error: Option<Failure>) {
        let run = self.runs.entry(stage.to_owned()).or_insert_with(|| StageRun::new(Vec::new(), false));
        let shown =
            [("status", template::data(&status)), ("result", lazy(&run.result())), ("error", template::data(&error))];
        run.shown = template::table(shown.into_iter());
        (run.status, run.error) = (status, error);
    }

    /// A failure that was tolerated stays, since later stages have gone by it.
    fn reopen(&mut self, stage: &StageSpec) {
        let Some(run) = self.runs.get_mut(&stage.id).filter(|run| !run.items.is_empty()) else { return };
        if run.status == StageStatus::Running || run.status == StageStatus::Failed && !stage.tolerate_failure {
            (run.status, run.error) = (StageStatus::Running, None);
            for item in
                run.items.iter_mut().filter(|item| item.failure.as_ref().is_some_and(|it| it.may_retry_with_task))
            {
                (item.failure, item.earlier_attempts) = (None, item.attempts);
            }
        }
    }

    fn item(&mut self, stage: &str, index: usize) -> Option<&mut StageItem> {
        self.runs.get_mut(stage)?.items.get_mut(index)
    }
}
