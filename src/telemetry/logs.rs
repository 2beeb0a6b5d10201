//! Sets up the log, and says what in a journal is worth a line of it.

use std::io::IsTerminal;

use dalsegno_core::{Event, json};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

/// Lines beyond this are dropped, so that a stalled log reader cannot stall the server.
const BUFFERED_LINES: usize = 8192;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Keep the guard until the end: dropping it writes out what is buffered.
pub fn start(format: Option<Format>) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BUFFERED_LINES).finish(std::io::stderr());
    let filter = EnvFilter::try_from_env("DALSEGNO_LOG").unwrap_or_else(|_| "warn,dalsegno=info".into());
    // rmcp quotes whole messages, unscrubbed.
    let filter = "rmcp=off".parse().into_iter().fold(filter, EnvFilter::add_directive);
    let is_terminal = std::io::stderr().is_terminal();
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer).with_target(false);
    match format.unwrap_or(if is_terminal { Format::Text } else { Format::Json }) {
        Format::Text => log.with_ansi(is_terminal).init(),
        Format::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
    guard
}

/// Codes and never messages, since a provider's or a tool's message may quote the content.
pub fn event(event: &Event) {
    if let Some((status, ending)) = event.ending() {
        let error = ending.error.as_ref().map(|error| error.code.to_string());
        tracing::info!(
            status = json::name(&status),
            stop_reason = json::name(&ending.stop_reason),
            error,
            "task ended"
        );
        return;
    }
    match event {
        Event::TaskResumed => tracing::info!("task resumed"),
        Event::ModelRetrying { step, error, .. } => {
            tracing::warn!(step, error = error.code.to_string(), "model call failed")
        }
        Event::ContextCompacted(compacted) => {
            let error = compacted.summariser.as_ref().and_then(|aux| Some(aux.error.as_ref()?.code.to_string()));
            error.iter().for_each(|error| tracing::warn!(error, "messages were dropped without a summary"));
        }
        Event::ActionRequired { action } => {
            tracing::info!(
                action_id = action.id,
                kind = json::name(&action.r#type),
                tool = action.tool,
                "action required"
            );
        }
        other => tracing::debug!(event = other.name(), "event stored"),
    }
}
