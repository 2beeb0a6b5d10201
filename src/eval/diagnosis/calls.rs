//! Findings on the model's use of its tools.

use std::collections::HashMap;

use dalsegno_core::{
    AgentSpec, Call, ErrorCode, Event, EventRecord, Failure, json,
    trace::{CallResult, Step},
};

use super::{Culprit, Diagnosis, counted};
use crate::eval::export::spec_of;

/// Nothing but greetings, thanks and the like, which no tool could back.
static SMALL_TALK: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
    let english = "hi|hello|hey|there|good|morning|afternoon|evening|night|thanks?|thx|you|very|so|much|a lot|ok(?:ay)?|great|nice|cool|\
        perfect|got it|bye|goodbye|see|later|cheers|how are|how's it going|who are|what can you do|that's all|today|again|and";
    let chinese = "[你您]们?好|大家好|哈[喽罗]|嗨|在吗|在不在|[早晚]上好|[上中下]午好|[早晚]安|谢谢|多谢|感谢|非常|辛苦|好的?|明白|知道|收到|再见|拜拜|你是谁|\
        你[能会]做什么|[你您了啦啊呀哦嗯吗]";
    dalsegno_core::pattern(&format!(r"(?i)^(?:\b(?:{english})\b|{chinese}|[\W_])*$"))
});

fn calls(steps: &[Step]) -> impl Iterator<Item = (u32, &Call)> {
    steps.iter().flat_map(|step| step.calls().map(|(call, _)| (step.step, call)))
}

fn errors(steps: &[Step]) -> impl Iterator<Item = (u32, &CallResult, &Failure)> {
    let results = steps.iter().flat_map(|step| step.calls().filter_map(|(_, result)| Some((step.step, result?))));
    results.filter_map(|(step, result)| Some((step, result, result.envelope.error.as_ref()?)))
}

fn error_line((step, result, error): (u32, &CallResult, &Failure)) -> String {
    format!("step {step}: {} gave {}: {}", result.tool, error.code, error.message)
}

pub(super) fn no_tool_used(agent: &AgentSpec, journal: &[EventRecord], steps: &[Step]) -> Option<Diagnosis> {
    let has_answered = matches!(journal.last()?.event, Event::TaskCompleted(_));
    let names: Vec<_> = agent.tools.iter().map(|tool| tool.name.as_str()).collect();
    let is_so = has_answered && agent.workflow.is_none() && !names.is_empty() && calls(steps).next().is_none();
    let is_so = is_so && !SMALL_TALK.is_match(&spec_of(journal)?.input.text());
    Diagnosis::of(
        "no_tool_used",
        "The model answered without using a tool, so nothing in this task backs its answer.".into(),
        is_so.then(|| format!("no call in {}, though it had: {}", counted(steps.len(), "step"), names.join(", "))),
        (
            Culprit::ToolDescription,
            "If it should have looked something up, say when in that tool's description or the instructions.",
        ),
    )
}

pub(super) fn repeats(agent: &AgentSpec, steps: &[Step]) -> Option<Diagnosis> {
    let mut first_steps = HashMap::new();
    let made = steps.iter().flat_map(|step| step.model_response.tool_calls.iter().map(move |call| (step, call)));
    // A poll whose result has changed was worth making.
    let again = made.filter_map(|(Step { step, tool_results, .. }, call)| {
        agent.tool(&call.name).filter(|tool| !tool.repeatable && call.problem.is_none())?;
        let result = &tool_results.iter().find(|result| result.call_id == call.id)?.envelope.fingerprint;
        let first = *first_steps.entry((&call.name, &call.arguments, result)).or_insert(*step);
        (first < *step).then(|| format!("step {step} repeats step {first}: {} {}", call.name, call.arguments))
    });
    let stopped = errors(steps).filter(|(.., error)| error.code == ErrorCode::Loop);
    Diagnosis::of(
        "repeated_calls",
        "The model asked again for what it had already asked for.".into(),
        again.chain(stopped.map(|(step, result, _)| format!("step {step}: the loop guard stopped {}", result.tool))),
        (
            Culprit::Model,
            "Check that the result holds what was sought, or says plainly that there is none. For polling, set `repeatable`.",
        ),
    )
}

pub(super) fn refused_arguments(steps: &[Step]) -> Option<Diagnosis> {
    let refused = || errors(steps).filter(|(.., error)| error.code == ErrorCode::InvalidArguments);
    Diagnosis::of(
        "refused_arguments",
        format!("The arguments of {} were refused.", counted(refused().count(), "call")),
        refused().map(error_line),
        (
            Culprit::ToolDescription,
            "Describe those parameters with an example of a good value, or make the schema simpler.",
        ),
    )
}

pub(super) fn repaired_arguments(steps: &[Step]) -> Option<Diagnosis> {
    let repaired = || calls(steps).filter(|(_, call)| call.problem.is_none() && !call.repairs.is_empty());
    let line = |(step, call): (u32, &Call)| {
        let raw = call.raw_arguments.as_deref().unwrap_or_default();
        format!("step {step}: {} needed {}: {raw}", call.name, json::text(&call.repairs))
    };
    Diagnosis::of(
        "repaired_arguments",
        format!("The arguments of {} had to be repaired.", counted(repaired().count(), "call")),
        repaired().map(line),
        (
            Culprit::Model,
            "The calls ran all the same. If it happens often, choose a model that is trained to call tools.",
        ),
    )
}

pub(super) fn unknown_tools(steps: &[Step]) -> Option<Diagnosis> {
    Diagnosis::of(
        "unknown_tool",
        "The model called a tool that the agent does not have.".into(),
        errors(steps).filter(|(.., error)| error.code == ErrorCode::UnknownTool).map(error_line),
        (Culprit::Model, "Give the agent that tool, or take any mention of it out of the instructions."),
    )
}

pub(super) fn failing_tools(steps: &[Step]) -> Option<Diagnosis> {
    let failed = || errors(steps).filter(|(.., error)| !error.code.is_from_gate());
    Diagnosis::of(
        "failing_tool",
        format!("{} of {} failed in the tool.", failed().count(), counted(calls(steps).count(), "call")),
        failed().map(error_line),
        (
            Culprit::Tool,
            "Try its server with `dalsegno check --live`. If the model's arguments were at fault, say so in the description.",
        ),
    )
}
