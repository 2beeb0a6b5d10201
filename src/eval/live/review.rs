//! Holds an answer against its agent's `review`, and records the outcome as feedback.

use std::{sync::Arc, time::Duration};

use dalsegno_core::{Input, Schema, TaskSpec, TaskStatus};
use serde_json::json;
use tokio::sync::Notify;

use crate::{
    clock,
    config::ReviewConfig,
    cost::{self, Meter},
    eval::suite::{AnswerCheck, judge},
    runtime::{JobHandler, Runtime, Submission, SubmitError},
    store::{self, Feedback, FeedbackSource, Job, JobKind, JobOutcome, Task},
};

/// One attempt waits this long for the judge, so that it ends within its lease.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct ReviewQueue(Notify);

impl JobHandler for ReviewQueue {
    const KIND: JobKind = JobKind::Review;
    const NAME: &str = "reviews";
    /// So the judge's budget is passed by a few verdicts at most.
    const MAX_AT_ONCE: usize = 4;

    fn wake<'a>(&'a self, _: &'a Runtime) -> &'a Notify {
        &self.0
    }

    async fn run(&self, runtime: &Arc<Runtime>, job: Job) -> store::Result<()> {
        let tenant: Arc<str> = job.tenant.as_str().into();
        let reviewing = Meter::of(tenant.clone()).run(review(runtime, &tenant, &job.subject));
        let outcome = match tokio::time::timeout(ATTEMPT_TIMEOUT, reviewing).await {
            Err(_) | Ok(Err(SubmitError::ShuttingDown)) => JobOutcome::HasMore,
            Ok(Err(SubmitError::Store(error))) if error.is_outage() => return Err(error),
            Ok(Err(error)) => {
                tracing::warn!(%error, task_id = job.subject, "a task cannot be reviewed");
                JobOutcome::Done
            }
            Ok(Ok(())) => JobOutcome::Done,
        };
        runtime.store.settle_job(&job, outcome).await
    }
}

/// Both sides of a rollout are held to the current version's review.
async fn review(runtime: &Arc<Runtime>, tenant: &Arc<str>, task_id: &str) -> Result<(), SubmitError> {
    let Some(task) = runtime.store.of(tenant).task(task_id).await? else { return Ok(()) };
    let agent = runtime.find(tenant, "agent", &task.agent).await?;
    let Some(review @ ReviewConfig { contains, excludes, pattern, .. }) = &agent.definition.review else {
        return Ok(());
    };
    cost::offload().await;
    let check = AnswerCheck::of_text(contains.clone(), excludes.clone(), pattern.as_deref());
    let (is_good, comment) = match check.misses(&task.output.parse()) {
        misses if !misses.is_empty() => (false, Some(format!("The answer {}.", misses.join(", ")))),
        _ if review.judge.is_none() => (true, None),
        _ => {
            let Some(verdict) = ask_judge(runtime, tenant, &task, review).await? else { return Ok(()) };
            (verdict["passed"] == json!(true), verdict["reason"].as_str().map(String::from))
        }
    };
    let (source, score) = (FeedbackSource::Review, f64::from(u8::from(is_good)));
    runtime
        .store
        .of(tenant)
        .put_feedback(task_id, &Feedback { source, score, comment, correction: None, created_at: clock::now() })
        .await?;
    Ok(())
}

/// `None` if it has used its budget or gives no verdict, which says nothing of the answer.
async fn ask_judge(
    runtime: &Arc<Runtime>,
    tenant: &Arc<str>,
    task: &Task,
    review: &ReviewConfig,
) -> Result<Option<serde_json::Value>, SubmitError> {
    let Some((name, rubric)) = review.judge.clone().zip(review.rubric.as_ref()) else { return Ok(None) };
    // No caller's key can hold a tab.
    let (store, idempotency) = (runtime.store.of(tenant), Some((format!("review\t{}", task.id), String::new())));
    let (judged, mut events) = match runtime.submitted_earlier(tenant, idempotency.as_ref()).await? {
        Some(earlier) => earlier,
        None if store.tokens_on(&name, &clock::now().day().to_string()).await? >= review.tokens_per_day => {
            return Ok(None);
        }
        None => {
            let spec = TaskSpec {
                agent: name,
                input: Input::Text(judge::input(rubric, &task.input.text(), &task.output.parse())),
                // So that it is erased with the task, and with its user.
                parent_id: Some(task.id.clone()),
                user: task.user.clone(),
                untrusted: true,
                recorded: Some(Default::default()),
                ..TaskSpec::default().with_output_schema(Some(Schema::new(judge::verdict_schema())))
            };
            let (agent, spec) = runtime.prepare(tenant, spec).await?;
            runtime.submit(Submission::new(tenant.clone(), agent.agent_spec, spec, idempotency)).await?
        }
    };
    while !events.next().await?.is_empty() {}
    Ok(store.task(&judged.id).await?.filter(|it| it.status == TaskStatus::Completed).map(|it| it.output.parse()))
}
