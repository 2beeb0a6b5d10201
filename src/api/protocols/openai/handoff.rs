//! A request that brings results, and wants other instructions, tools or another agent from there on.
//!
//! A task keeps what it began with, so that its journal replays. So it ends, and a new one takes over its conversation,
//! with its taint and with what it has done unasked. The new one passes the same checks as any other.

use std::collections::BTreeSet;

use dalsegno_core::{Action, ActionType, TaskSession, TaskSpec, TaskStatus, json};
use serde_json::Value;

use crate::api::{
    ApiError,
    protocols::{client::ProtocolClient, run::TaskRun, transcript::Transcript},
    tasks::{self, create::functions::Function},
};

/// Goes on with the task whose calls the conversation has just answered, or hands off from it. `None` if they are not a task's.
pub async fn go_on(
    client: &ProtocolClient,
    transcript: &Transcript,
    spec: &TaskSpec,
    functions: &[Function],
) -> Result<Option<TaskRun>, ApiError> {
    match hand_off(client, transcript, spec, functions).await? {
        Some(run) => Ok(Some(run)),
        None => client.go_on(transcript, spec).await,
    }
}

async fn hand_off(
    client: &ProtocolClient,
    transcript: &Transcript,
    spec: &TaskSpec,
    functions: &[Function],
) -> Result<Option<TaskRun>, ApiError> {
    let (ProtocolClient { app, principal, .. }, (results, messages)) = (client, transcript.since_last_reply());
    let Some((task, journal)) = client.asker(results.iter().map(|(call_id, _)| call_id)).await? else {
        return Ok(None);
    };
    let session = app.runtime.session(&principal.tenant, task.id.as_str().into(), &journal).await?;
    let (began, instructions) = (session.spec(), transcript.instructions());
    let needs_new_task = changes_more_than_instructions(&session, spec, functions);
    let is_changed = needs_new_task || !instructions.is_empty() && instructions != began.instructions;
    let is_due = match task.status {
        TaskStatus::Completed => !began.required_calls.is_empty(),
        // The same request may have cancelled it already.
        TaskStatus::Cancelled => is_changed,
        _ if !is_changed || task.required_actions.is_empty() => false,
        _ if began.thread_id.is_none() && task.required_actions.iter().all(|action| is_answered(action, &results)) => {
            true
        }
        _ if needs_new_task => {
            let field = if is_same_agent(began, spec) { "tools" } else { "model" };
            return Err(ApiError::invalid(field, "cannot change while the task waits for more than these results"));
        }
        _ => false,
    };
    if !is_due {
        return Ok(None);
    }
    if spec.user.is_some() && spec.user != began.user {
        return Err(ApiError::invalid("user", "cannot change between a call and its result"));
    }

    let (user, groups) = (began.user.clone(), began.groups.clone());
    let next = TaskSpec { user, groups, by_user: began.by_user, ..spec.clone() };
    if !task.status.is_ended() {
        // A request that is going to be refused must leave the task as it is.
        client
            .submission(transcript.continuation().into_spec("messages", next.clone())?, functions.to_vec(), None)
            .await?;
        client.cancel(&task.id).await?;
        TaskRun::follow(client, &task.id, session.seq()).await?.end().await;
    }
    let (_, ended) = tasks::history(app, &principal.tenant, &task.id).await?;
    let Some(next) = ended.hand_off(&results, next) else { return Ok(None) };
    // Results that are sent twice run nothing twice.
    let hash = json::request_hash(&(&results, &messages, &instructions, &spec.agent, functions, &spec.required_calls));
    let idempotency = Some((format!("handoff\t{hash}"), hash));
    client
        .start(transcript.continuation().into_spec("messages", next)?, functions.to_vec(), idempotency)
        .await
        .map(Some)
}

/// What a request leaves out has not changed, since one with `previous_response_id` often repeats nothing.
fn changes_more_than_instructions(session: &TaskSession, spec: &TaskSpec, functions: &[Function]) -> bool {
    let (began, agent) = (session.spec(), session.agent());
    let is_agents_own = |name: &&str| agent.tool(name).is_some_and(|tool| !tool.from_request);
    let wanted: BTreeSet<_> =
        functions.iter().map(|function| &*function.name).filter(|name| !is_agents_own(name)).collect();
    let brought: BTreeSet<_> = agent.tools.iter().filter(|tool| tool.from_request).map(|tool| &*tool.name).collect();
    !is_same_agent(began, spec)
        || spec.output_schema.is_some() && spec.output_schema != began.output_schema
        || spec.required_calls != began.required_calls
        || !functions.is_empty() && wanted != brought
}

fn is_same_agent(began: &TaskSpec, spec: &TaskSpec) -> bool {
    spec.agent.split('@').next() == Some(&began.agent)
}

/// A script's or a child's call is not in the conversation, so no other task could be told its result.
fn is_answered(action: &Action, results: &[(String, Value)]) -> bool {
    let is_own_call =
        action.r#type == ActionType::ClientTool && action.child_id.is_none() && action.parent_call_id.is_none();
    is_own_call && results.iter().any(|(call_id, _)| *call_id == action.call_id)
}
