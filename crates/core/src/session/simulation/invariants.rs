//! What must hold of any journal. It is worked out from the events alone, and not from the session's own state.

use std::collections::{HashMap, HashSet};

use crate::*;

pub fn open_actions(journal: &[EventRecord]) -> Vec<Action> {
    journal.iter().fold(Vec::new(), |mut open, record| {
        match &record.event {
            Event::ActionRequired { action } => open.push(action.clone()),
            Event::ActionResolved(resolution) => open.retain(|action| action.id != resolution.action_id),
            _ => {}
        }
        open
    })
}

/// The calls whose child has not ended.
pub fn children(journal: &[EventRecord]) -> Vec<String> {
    journal.iter().fold(Vec::new(), |mut open, record| {
        match &record.event {
            Event::ToolStarted { call_id, child_id: Some(_), .. } => open.push(call_id.clone()),
            Event::ChildEnded(ended) => open.retain(|call_id| *call_id != ended.call_id),
            _ => {}
        }
        open
    })
}

/// Each call is followed at once by its result, in call order, and no id comes twice.
pub fn check_prompt(prompt: Prompt<'_>) {
    let (mut ids, mut messages) = (HashSet::new(), prompt.messages.iter());
    while let Some(message) = messages.next() {
        assert!(!matches!(message, Message::Tool(_)), "a result has no call");
        for call in if let Message::Assistant(reply) = message { &reply.tool_calls[..] } else { &[] } {
            assert!(ids.insert(&call.model_call_id) && call.arguments.is_object(), "a call is malformed");
            let is_answered =
                matches!(messages.next(), Some(Message::Tool(result)) if result.model_call_id == call.model_call_id);
            assert!(is_answered, "a call has no result");
        }
    }
}

fn calls_made(event: &Event) -> &[Call] {
    match event {
        Event::ModelCompleted(reply) => &reply.tool_calls,
        Event::StageCalled(called) => std::slice::from_ref(&called.call),
        Event::ScriptAdvanced(advanced) => &advanced.calls,
        _ => &[],
    }
}

#[derive(Default)]
struct Past {
    tool: String,
    results: u32,
    is_approved: bool,
    has_started: bool,
    /// How often a person has had it sent again.
    retries: usize,
    /// Whether it has started, and nobody has seen it end or said how it did.
    may_have_acted: bool,
}

pub fn check(journal: &[EventRecord], sent: &[String], session: &TaskSession) {
    let (mut calls, mut actions) = (HashMap::<&str, Past>::new(), HashMap::new());
    let (mut is_cancelled, mut is_tainted, mut spent, mut shares) = (false, false, 0, HashMap::new());
    let mut has_unseen_message = false;
    let budget = session.spec().budget.tokens.unwrap_or(u64::MAX);
    let is_write = |tool: &str| session.agent().tool(tool).is_some_and(|tool| tool.effect == Effect::Write);
    for (position, EventRecord { seq, event, .. }) in journal.iter().enumerate() {
        assert_eq!((*seq, event.ending().is_some()), (position as i64 + 1, position + 1 == journal.len()));
        for call in calls_made(event) {
            assert!(calls.insert(&call.id, Past { tool: call.name.clone(), ..Past::default() }).is_none());
        }
        spent += event.spending().map_or(0, |(_, usage, _)| usage.tokens.total());
        match event {
            Event::ModelStarted(_) => {
                assert!(!is_cancelled && spent < budget, "a model is asked too late");
                has_unseen_message = false;
            }
            Event::MessageAnswered(answered) => has_unseen_message = answered.content.is_none(),
            Event::ToolStarted { call_id, tool, arguments, budget: share, .. } => {
                let call = calls.get_mut(&**call_id).unwrap();
                assert!(!is_cancelled && call.results == 0, "a call starts too late");
                assert!(!has_unseen_message || !is_write(tool), "a write starts over a message that nobody has seen");
                assert!(tool == RUN_CODE || arguments["n"].as_u64().unwrap() <= 95, "a call that a rule denies starts");
                // What a task reads after a call has started cannot have shaped its arguments.
                let must_ask =
                    tool == "refund" || tool == "send" && is_tainted && !call.has_started && call.retries == 0;
                call.has_started = true;
                assert!(call.is_approved || !must_ask, "a call starts without approval");
                shares.insert(call_id, share.tokens.unwrap_or(0));
                assert!(
                    spent + shares.values().sum::<u64>() <= budget || share.tokens.is_none(),
                    "children get too much"
                );
                call.may_have_acted = is_write(tool);
            }
            Event::ToolCompleted(done) => {
                let (call, envelope) = (calls.get_mut(&*done.call_id).unwrap(), &done.envelope);
                let is_the_tools_word = envelope.error.as_ref().is_none_or(|error| error.code == ErrorCode::HttpBusy);
                let is_honest = !call.may_have_acted || is_the_tools_word || envelope.status == ResultStatus::Unknown;
                assert!(is_honest, "a write that may have happened is told as an error");
                call.results += 1;
                is_tainted |= envelope.untrusted;
                assert!(
                    envelope.untrusted || done.tool != "look" || !envelope.succeeded(),
                    "outside text is not marked"
                );
            }
            Event::ChildEnded(ended) => {
                spent += ended.usage.tokens.total();
                shares.remove(&ended.call_id);
            }
            Event::ToolWaiting { call_id, .. } => calls.get_mut(&**call_id).unwrap().may_have_acted = false,
            Event::ActionRequired { action } => {
                calls.get_mut(&*action.call_id).unwrap().may_have_acted &= !action.r#type.is_for_user();
                actions.insert(&action.id, action);
            }
            Event::ActionResolved(resolution) => {
                let action = actions.remove(&resolution.action_id).unwrap();
                let call = calls.get_mut(&*action.call_id).unwrap();
                call.is_approved |= resolution.decision == Decision::Approve;
                call.retries +=
                    usize::from(resolution.decision == Decision::Retry && action.r#type == ActionType::InDoubt);
            }
            Event::MessageAdded(steering) => {
                (is_tainted, has_unseen_message) = (is_tainted || steering.untrusted, true)
            }
            Event::CancelRequested => is_cancelled = true,
            _ => {}
        }
    }
    assert!(actions.is_empty() && children(journal).is_empty(), "it ended with something open");
    assert_eq!(session.totals().usage.total.tokens.total(), spent);
    for (id, call) in calls {
        assert_eq!(call.results, 1, "{id} does not have exactly one result");
        let times = sent.iter().filter(|sent| *sent == id).count();
        assert!(!is_write(&call.tool) || times <= 1 + call.retries, "the write {id} was repeated");
    }
}

#[derive(Default)]
struct ScriptPast {
    open_calls: usize,
    /// Whether it has run since the task was last taken up.
    has_run: bool,
    has_thrown: bool,
    /// Whether it has passed a limit or diverged.
    is_stopped: bool,
    has_written: bool,
    has_read_outside: bool,
}

/// What must hold in code mode as well.
pub fn check_scripts(journal: &[EventRecord], agent: &AgentSpec) {
    let (mut scripts, mut contents) = (HashMap::<&str, ScriptPast>::new(), HashMap::<&String, String>::new());
    // The writes that took effect, or may have, since the model was last shown a message from the user.
    let (mut written, mut has_message) = (HashSet::<String>::new(), false);
    let is_write = |tool: &str| agent.tool(tool).is_some_and(|tool| tool.effect == Effect::Write);
    for EventRecord { event, .. } in journal {
        contents.extend(calls_made(event).iter().map(|call| (&call.id, format!("{} {}", call.name, call.arguments))));
        match event {
            Event::MessageAdded(_) => has_message = true,
            Event::ModelStarted(_) if has_message => (written, has_message) = (HashSet::new(), false),
            Event::TaskResumed => scripts.values_mut().for_each(|script| script.has_run = false),
            Event::ToolStarted { call_id, tool, .. } if tool == RUN_CODE => {
                assert!(scripts.insert(call_id, ScriptPast::default()).is_none(), "a script starts twice");
            }
            Event::ToolStarted { call_id, parent_call_id, .. } => {
                assert!(!written.contains(&contents[call_id]), "a write is made again");
                let Some(script) = parent_call_id.as_deref().map(|id| &scripts[id]) else { continue };
                assert!(!script.is_stopped, "a script that was stopped starts a call");
                assert!(script.has_run || script.has_thrown, "a call starts before its script has been run again");
            }
            Event::ScriptAdvanced(advanced) => {
                let script = scripts.get_mut(&*advanced.call_id).unwrap();
                assert!(!script.has_thrown && !script.is_stopped, "a script runs after its end");
                let error = advanced.end.as_ref().and_then(|end| end.error.as_ref());
                script.has_thrown = error.is_some_and(|error| error.code == ErrorCode::CodeFailed);
                script.is_stopped = error.is_some() && !script.has_thrown;
                script.has_run = true;
                script.open_calls += advanced.calls.len();
            }
            Event::ToolCompleted(done) => {
                let envelope = &done.envelope;
                let has_written = is_write(&done.tool) && envelope.status != ResultStatus::Error;
                written.extend(has_written.then(|| contents[&done.call_id].clone()));
                if let Some(script_id) = done.parent_call_id.as_deref() {
                    assert!(envelope.note.is_none(), "a script is given a shortened result");
                    let script = scripts.get_mut(script_id).unwrap();
                    script.open_calls -= 1;
                    script.has_written |= has_written;
                    script.has_read_outside |= envelope.untrusted;
                } else if let Some(script) = scripts.remove(&*done.call_id) {
                    assert_eq!(script.open_calls, 0, "a script is closed before its calls");
                    let is_honest = !script.has_written || envelope.status != ResultStatus::Error;
                    assert!(is_honest, "a script that has written is told as an error");
                    assert_eq!(envelope.untrusted, script.has_read_outside, "a script's result is marked wrongly");
                }
            }
            _ => {}
        }
    }
}
