//! From what came of a call to what the model is shown.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

use super::{CallState, Calls, OpenCall};
use crate::{
    Call, Envelope, Event, Extras, LIST_TOOLS, Message, Outcome, PartialResult, Plan, RawJson, TaskSession, TaskSpec,
    Time, ToolCompleted, ToolResult,
    json::is_default,
    session::{
        citations::gives_passages,
        memory::{RECALL, recalls_untrusted},
        plan::UPDATE_PLAN,
        summary::CutText,
    },
};

const READ_RESULT: &str = "read_result";
const MAX_PARTIAL_RESULTS: usize = 16;

/// What is kept of a task's results, beside the messages that show them.
#[derive(Default)]
pub struct Results {
    /// The tool and the fingerprint of each.
    seen: HashSet<String>,
    /// The latest that succeeded, for a task that fails to hand in.
    partial: VecDeque<PartialResult>,
    /// Those that the model has yet to see, and would see only the ends of.
    cut_texts: Vec<CutText>,
    /// The positions of a dry run's recorded results that a call has had.
    used: HashSet<usize>,
    new_plan: Option<Plan>,
}

impl Results {
    pub fn apply(&mut self, event: &Event, calls: &Calls, spec: &TaskSpec) {
        match event {
            Event::ToolCompleted(done) if let Some(open) = calls.get(&done.call_id) => self.add(done, open, spec),
            Event::ResultSummarised(summarised) => self.cut_texts.retain(|cut| cut.call.id != summarised.call_id),
            Event::ModelStarted(_) => self.cut_texts.clear(),
            Event::PlanUpdated { .. } => self.new_plan = None,
            // What was dropped may fairly be fetched again.
            Event::ContextCompacted(_) => self.seen.clear(),
            _ => {}
        }
    }

    fn add(&mut self, done: &ToolCompleted, open: &OpenCall, spec: &TaskSpec) {
        let (ToolCompleted { tool, envelope, .. }, arguments) = (done, open.arguments());
        let recorded = spec.recorded.as_ref().and_then(|recorded| recorded.find(tool, arguments, &self.used));
        self.used.extend(recorded.map(|(position, _)| position));
        if envelope.succeeded() && tool != LIST_TOOLS {
            self.seen.insert(identity(envelope));
            if tool == UPDATE_PLAN {
                self.new_plan = serde_json::from_value(arguments.clone()).ok();
            }
            if self.partial.len() == MAX_PARTIAL_RESULTS {
                self.partial.pop_front();
            }
            let (arguments, result) = (arguments.clone(), envelope.result.clone());
            self.partial.push_back(PartialResult { tool: tool.clone(), arguments, result });
        }
        if done.is_cut_text {
            self.cut_texts.push(CutText { call: open.call.clone(), envelope: envelope.clone() });
        }
    }

    pub fn partial(&self) -> Vec<PartialResult> {
        self.partial.iter().cloned().collect()
    }

    /// A plan that the model has made, until `plan.updated` tells of it.
    pub fn new_plan(&self) -> Option<&Plan> {
        self.new_plan.as_ref()
    }

    pub fn first_cut_text(&self) -> Option<&CutText> {
        self.cut_texts.first()
    }

    pub fn cut_text(&self, call_id: &str) -> Option<&CutText> {
        self.cut_texts.iter().find(|cut| cut.call.id == call_id)
    }
}

impl TaskSession {
    pub(super) fn completed(&self, open: &OpenCall, outcome: Outcome, at: Time) -> Event {
        let Call { id, name, .. } = &open.call;
        let outcome = match gives_passages(name) {
            true => self.passages.number(outcome, |result| self.result_limit(&RawJson::of(result))),
            false => outcome,
        };
        let mut extras = if let Outcome::Extended(_, extras) = &outcome { Some(extras.clone()) } else { None };
        if let Some(Extras { tools, .. }) = extras.as_deref_mut() {
            let found = std::mem::take(tools).into_iter().map(|tool| self.agent.declared(tool));
            *tools = found.filter(|tool| !self.discovery.tools.contains(tool)).collect();
        }
        let mut envelope = Envelope::new(name, at, outcome);
        let sources = extras.as_ref().map_or(&[][..], |extras| &extras.sources);
        let is_from_trusted_bases = !sources.is_empty() && sources.iter().all(|source| source.trusted);
        let is_outside = self.agent.tool(name).is_some_and(|tool| !tool.trusted) && !is_from_trusted_bases
            || open.report.as_ref().is_some_and(|report| report.untrusted)
            || self.scripts.get(id).is_some_and(|script| script.has_read_outside)
            || name == READ_RESULT && self.trust.is_tainted()
            || name == RECALL && recalls_untrusted(&envelope.result.parse());
        envelope.edited_arguments.clone_from(&open.edited);
        envelope.untrusted = is_outside && (open.is_sent() || self.recorded_result(name, open.arguments()).is_some());
        envelope.seen = envelope.succeeded() && self.results.seen.contains(&identity(&envelope));
        // Templates and scripts need all of a result.
        let is_for_model = self.agent.workflow.is_none() && open.parent.is_none();
        let limit = is_for_model.then(|| self.result_limit(&envelope.result));
        let whole = limit.and_then(|limit| envelope.shorten(limit, self.can_read_results()));
        Event::ToolCompleted(Box::new(ToolCompleted {
            step: self.totals.usage.steps,
            call_id: id.clone(),
            parent_call_id: open.parent_id(),
            tool: name.clone(),
            view: envelope.view(),
            envelope,
            extras: extras.filter(|extras| !is_default(&**extras)),
            duration_ms: if let CallState::Running(since) = open.state { at.millis_since(since) } else { 0 },
            child_id: open.report.as_ref().map(|report| report.child_id.clone()),
            is_cut_text: whole.as_ref().is_some_and(|whole| whole.is_text),
            whole: whole.map(|whole| whole.text),
        }))
    }

    pub(crate) fn can_read_results(&self) -> bool {
        self.agent.tool(READ_RESULT).is_some()
    }

    pub(super) fn recorded_result(&self, tool: &str, arguments: &Value) -> Option<Outcome> {
        Some(self.spec.recorded.as_ref()?.find(tool, arguments, &self.results.used)?.1.outcome())
    }

    /// Once every call has its result.
    pub(crate) fn close_step(&mut self) {
        let calls = self.calls.take();
        match self.checks.on_step_closed() {
            Some(notice) => self.context.add_work(Message::Notice(notice)),
            None => self.show_results(&calls),
        }
        self.show_messages();
    }

    fn show_results(&mut self, calls: &[OpenCall]) {
        let done = calls.iter().filter_map(|open| match &open.state {
            CallState::Done(envelope, view, _) => Some(((&open.call, &**envelope), *view)),
            _ => None,
        });
        let (done, views): (Vec<_>, Vec<_>) = done.unzip();
        let notice = self.loop_guard.on_results_shown(&done, &self.agent.tools);
        self.steps.set_went_well(done.iter().all(|(_, envelope)| envelope.succeeded()));
        for ((call, envelope), view) in done.into_iter().zip(views) {
            let (model_call_id, is_error) = (call.model_call_id.clone(), !envelope.succeeded());
            let content = envelope.text(view).into();
            self.context.add_work(Message::Tool(ToolResult { model_call_id, content, is_error }));
        }
        let images =
            calls.iter().flat_map(|open| if let CallState::Done(.., urls) = &open.state { &urls[..] } else { &[] });
        let images: Vec<_> = images.cloned().collect();
        if !images.is_empty() {
            self.context.add_work(Message::ToolImages(images));
        }
        if let Some(notice) = notice {
            self.context.add_work(Message::Notice(notice));
        }
    }
}

/// Two tools may well both say "ok" without either repeating the other.
fn identity(envelope: &Envelope) -> String {
    format!("{} {}", envelope.source, envelope.fingerprint)
}
