//! Findings on tokens, time and limits.

use dalsegno_core::{Event, EventRecord, StopReason, trace::Step};

use super::{Culprit, Diagnosis, counted};

/// A prompt has grown too much once it has tripled, and by this many tokens.
const NOTABLE_GROWTH: u64 = 4000;

pub(super) fn limit_reached(journal: &[EventRecord]) -> Option<Diagnosis> {
    let (_, ending) = journal.last()?.event.ending()?;
    let error =
        ending.error.as_ref().filter(|_| matches!(ending.stop_reason, StopReason::MaxSteps | StopReason::Budget));
    Diagnosis::of(
        "limit_reached",
        "The task was stopped by a limit.".into(),
        error.map(|error| error.message.clone()),
        (
            Culprit::LoopSettings,
            "If its steps were all of use, raise the limit. If not, the other findings say where they went.",
        ),
    )
}

pub(super) fn model_trouble(journal: &[EventRecord]) -> Option<Diagnosis> {
    let line = |record: &EventRecord| match &record.event {
        Event::ModelRetrying { step, error, .. } | Event::ModelWaiting { step, error, .. } => {
            Some(format!("step {step}: {}", error.message))
        }
        Event::GuardTriggered { step, guard, notice } if guard.asks_again() => {
            Some(format!("step {step}: the reply was refused: {notice}"))
        }
        Event::TaskFailed(ending) if ending.stop_reason == StopReason::ModelError => {
            Some(ending.error.clone()?.message)
        }
        _ => None,
    };
    Diagnosis::of(
        "model_trouble",
        "Requests to the model failed, or its replies could not be used.".into(),
        journal.iter().filter_map(line),
        (
            Culprit::Model,
            "Give the model `limits`, or the agent `fallback_models`. For replies that are cut off, raise `max_output_tokens`.",
        ),
    )
}

pub(super) fn context_growth(journal: &[EventRecord], steps: &[Step]) -> Option<Diagnosis> {
    let tokens = |step: &&Step| step.usage.tokens.prompt_tokens;
    let (first, largest) = (steps.first()?, steps.iter().max_by_key(tokens)?);
    let compactions = journal.iter().filter(|record| matches!(record.event, Event::ContextCompacted(_))).count();
    let (from, to) = (tokens(&first), tokens(&largest));
    if compactions == 0 && to < (3 * from).max(from + NOTABLE_GROWTH) {
        return None;
    }
    let results = steps.iter().flat_map(|step| step.tool_results.iter().map(|result| (step.step, result)));
    let mut sizes: Vec<_> =
        results.map(|(step, it)| (it.envelope.result.plain().chars().count(), step, &it.tool)).collect();
    sizes.sort_by_key(|(chars, ..)| std::cmp::Reverse(*chars));
    let results = sizes.into_iter().map(|(chars, step, tool)| format!("step {step}: {tool} added {chars} characters"));
    Diagnosis::of(
        "context_growth",
        format!("The prompt grew from {from} tokens to {to} in step {}.", largest.step),
        (compactions > 0)
            .then(|| format!("it was compacted {}", counted(compactions, "time")))
            .into_iter()
            .chain(results),
        (Culprit::LoopSettings, "Have those tools return less, or lower `max_result_chars` or `context.max_tokens`."),
    )
}

pub(super) fn tokens(journal: &[EventRecord], steps: &[Step]) -> Option<Diagnosis> {
    let spending = |event: &Event| match event {
        Event::ChildEnded(ended) => Some(ended.usage.tokens),
        _ => event.spending().map(|(_, usage, _)| usage.tokens),
    };
    let spent = || journal.iter().filter_map(|record| Some((&record.event, spending(&record.event)?)));
    let sum = |of: fn(&Event) -> bool| spent().filter(|(event, _)| of(event)).map(|(_, it)| it.total()).sum::<u64>();
    let (total, by_children) = (sum(|_| true), sum(|event| matches!(event, Event::ChildEnded(_))));
    let beside = total - by_children - sum(|event| matches!(event, Event::ModelCompleted(_)));
    let (output, cached): (u64, u64) =
        (spent().map(|(_, it)| it.completion_tokens).sum(), spent().map(|(_, it)| it.cached_tokens).sum());
    let costliest = steps.iter().max_by_key(|step| step.usage.tokens.total()).filter(|_| total > 0)?;
    let evidence = [
        Some(format!("{} input, of which {cached} from the provider's cache; {output} output", total - output)),
        Some(format!("step {} took most: {}", costliest.step, costliest.usage.tokens.total())),
        (by_children > 0).then(|| format!("{by_children} went on the tasks that it started")),
        (beside > 0).then(|| format!("{beside} went on summaries and broken-off calls")),
    ];
    let advice = if output * 2 > total {
        (Culprit::Model, "Most of them were output, so ask for shorter answers or less reasoning.")
    } else {
        (
            Culprit::LoopSettings,
            "Each step sends the whole prompt again, so fewer steps, tools and instructions save most.",
        )
    };
    let finding =
        Diagnosis::of("tokens", format!("The task used {total} tokens."), evidence.into_iter().flatten(), advice)?;
    Some(Diagnosis { is_problem: false, ..finding })
}

pub(super) fn time(journal: &[EventRecord]) -> Option<Diagnosis> {
    let mut shares = [
        (0, "the model", (Culprit::Model, "A faster `routine_model`, or fewer steps, would save most.")),
        (0, "tools", (Culprit::Tool, "Speed the slow tools up, or give them `cache_seconds`.")),
        (
            0,
            "waiting",
            (Culprit::LoopSettings, "It waited for a person, a child, a worker, its thread or a model's `limits`."),
        ),
    ];
    // The steps that a fork copied are from before it began, and took none of its time.
    let began = journal.first()?.at;
    let own: Vec<_> = journal.iter().filter(|record| record.at >= began).collect();
    // Each stretch belongs to what ends it, so calls that run side by side count once.
    for pair in own.windows(2) {
        let share = match &pair[1].event {
            Event::ModelStarted(started) if started.attempt > 1 => 0,
            Event::ModelRetrying { .. }
            | Event::ContextCompacted(_)
            | Event::ResultSummarised(_)
            | Event::MessageAnswered(_) => 0,
            Event::ModelCompleted(_) | Event::ModelInterrupted { .. } | Event::TaskFailed(_) => 0,
            Event::ToolCompleted(_)
            | Event::ScriptAdvanced(_)
            | Event::ToolRetrying { .. }
            | Event::ActionRequired { .. }
            | Event::MemoryRecalled(_) => 1,
            _ => 2,
        };
        shares[share].0 += pair[1].at.millis_since(pair[0].at);
    }
    shares.sort_by_key(|(millis, ..)| std::cmp::Reverse(*millis));
    let (total, (_, most, advice)) = (shares.iter().map(|(millis, ..)| millis).sum::<u64>(), shares[0]);
    let evidence =
        shares.iter().filter(|(millis, ..)| *millis > 0).map(|(millis, what, _)| format!("{millis} ms on {what}"));
    let finding = Diagnosis::of("time", format!("The task took {total} ms, most of it on {most}."), evidence, advice)?;
    Some(Diagnosis { is_problem: false, ..finding })
}
