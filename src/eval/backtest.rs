//! Replays many stored tasks, and lists those that would go otherwise.

use std::{collections::HashMap, sync::Arc};

use dalsegno_core::AgentSpec;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Divergence, TaskExport,
    export::Versions,
    replay::{DivergenceKind, FirstDifferences},
};
use crate::{cost, registry::Agent, runtime::Runtime, store};

/// Which version each task is replayed under.
pub enum Against {
    /// Its own, which shows whether this release still decides as the one that ran it.
    Recorded,
    /// Its agent as that is now.
    Current,
    Agent(Agent),
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Backtest {
    pub replayed: usize,
    /// Tasks in which the model would be sent something else, which only a live run can judge.
    pub changed_requests: usize,
    /// Dry runs, tasks that brought functions of their own, tasks whose agent is gone, and a workflow's tasks
    /// against an agent or the reverse.
    pub skipped: usize,
    /// The tasks in which the loop would decide otherwise.
    pub data: Vec<Changed>,
    pub has_more: bool,
    /// To pass as `after`.
    pub last_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = BacktestChange)]
pub struct Changed {
    pub task_id: String,
    pub outcome: BacktestOutcome,
    pub divergence: Divergence,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BacktestOutcome {
    Stopped,
    Altered,
}

impl Backtest {
    pub async fn run(runtime: &Runtime, tenant: &str, task_ids: &[String], against: &Against) -> store::Result<Self> {
        let mut backtest = Self { last_id: task_ids.last().cloned(), ..Self::default() };
        let (mut versions, mut current) = (Versions::new(), HashMap::new());
        for task_id in task_ids {
            let Some(export) = TaskExport::load_with(runtime, tenant, task_id, &mut versions).await? else {
                continue;
            };
            let name = &export.agent.name;
            let has_own_tools = export.spec().is_some_and(|it| it.recorded.is_some())
                || export.agent.tools.iter().any(|tool| tool.from_request);
            if matches!(against, Against::Current) && !current.contains_key(name) {
                let agent = runtime.registry().agents.current(&runtime.store, tenant, name).await?;
                current.insert(name.clone(), agent.and_then(Result::ok));
            }
            cost::offload().await;
            match (against, current.get(name)) {
                (Against::Recorded, _) => backtest.add(&export, None),
                (Against::Agent(agent), _) | (_, Some(Some(agent)))
                    if !has_own_tools && agent.agent_spec.kind() == export.agent.kind() =>
                {
                    backtest.add(&export.with_tools_of(agent), Some(&agent.agent_spec))
                }
                _ => backtest.skipped += 1,
            }
        }
        Ok(backtest)
    }

    fn add(&mut self, export: &TaskExport, other: Option<&Arc<AgentSpec>>) {
        let Some(FirstDifferences { request, decision }) = export.first_differences(other) else {
            return;
        };
        self.replayed += 1;
        self.changed_requests += usize::from(request.is_some());
        self.data.extend(decision.map(|divergence| {
            let outcome = if divergence.kind == DivergenceKind::Stop {
                BacktestOutcome::Stopped
            } else {
                BacktestOutcome::Altered
            };
            Changed { task_id: export.task_id.clone(), outcome, divergence }
        }));
    }

    pub fn append(&mut self, page: Self) {
        self.replayed += page.replayed;
        self.changed_requests += page.changed_requests;
        self.skipped += page.skipped;
        self.data.extend(page.data);
        (self.has_more, self.last_id) = (page.has_more, page.last_id);
    }
}
