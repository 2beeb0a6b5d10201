//! Tasks, steps, calls and progress, as a terminal shows them.

use dalsegno_core::{Citation, Envelope, Plan, StepUsage, json, trace};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

use crate::store::Task;

const MAX_ARGUMENT_CHARS: usize = 300;

/// Text from a model or a tool must not be able to steer the terminal.
pub fn plain(text: &str) -> String {
    text.chars().filter(|&c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

/// It is drawn on standard error, and only if that is a terminal.
pub fn progress_bar(template: &str, is_quiet: bool) -> ProgressBar {
    let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new(0) };
    bar.with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub fn call(tool: &str, arguments: &Value) -> String {
    plain(&format!("  → {tool} {}", json::excerpt(&arguments.to_string(), MAX_ARGUMENT_CHARS)))
}

pub fn result(envelope: &Envelope, duration_ms: u64) -> String {
    plain(&format!("  ← {} {} ({duration_ms} ms)", envelope.source, trace::summary(envelope)))
}

pub fn plan(Plan { done, doing, todo, .. }: &Plan) -> String {
    let lists = [("x", done), (">", doing), (" ", todo)];
    let lines =
        lists.into_iter().flat_map(|(mark, items)| items.iter().map(move |item| format!("\n    [{mark}] {item}")));
    plain(&format!("  Plan{}", lines.collect::<String>()))
}

pub fn usage(usage: &StepUsage) -> String {
    let about = if usage.estimated { "about " } else { "" };
    let tokens = format!("{about}{} tokens in, {} out", usage.tokens.prompt_tokens, usage.tokens.completion_tokens);
    match usage.cost_micros {
        Some(micros) => format!("{tokens}, cost {}.{:06}", micros / 1_000_000, micros % 1_000_000),
        None => tokens,
    }
}

pub fn totals(task: &Task) -> String {
    let reason = task.stop_reason.map(|reason| format!(" ({})", json::name(&reason))).unwrap_or_default();
    let steps = match task.usage.steps {
        _ if task.workflow.is_some() => String::new(),
        1 => "1 step, ".into(),
        steps => format!("{steps} steps, "),
    };
    let millis = task.updated_at.millis_since(task.created_at);
    format!("{}{reason}: {steps}{}, {millis} ms", json::name(&task.status), usage(&task.usage.total))
}

/// Where a passage stands.
pub fn place(name: &str, page: Option<i64>) -> String {
    page.map_or_else(|| name.into(), |page| format!("{name}, page {page}"))
}

pub fn citation(Citation { r#ref, name, page, quote, .. }: &Citation) -> String {
    format!("[{ref}] {}: {}", place(name, page.map(i64::from)), json::excerpt(&quote.replace('\n', " "), 200))
}
