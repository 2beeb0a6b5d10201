//! From what came of a call to what the model is shown.

use super::{OpenCall, Stage, find};
use crate::{
    Call, Envelope, Event, Message, Outcome, PartialResult, ResultStatus, TaskSession, Time, ToolCompleted, ToolResult,
    UnknownCall,
    session::{
        memory::{RECALL, recalls_untrusted},
        plan::UPDATE_PLAN,
        summary::CutText,
    },
};

const READ_RESULT: &str = "read_result";
const MAX_PARTIAL_RESULTS: usize = 16;

impl TaskSession {
    pub(super) fn completed(&self, open: &OpenCall, outcome: Outcome, at: Time) -> Event {
        let Call { id, name, .. } = &open.call;
        let mut envelope = Envelope::new(name, at, outcome);
        let is_outside = self.agent.tool(name).is_some_and(|tool| !tool.trusted)
            || open.report.as_ref().is_some_and(|report| report.untrusted)
            || name == READ_RESULT && self.tainted
            || name == RECALL && recalls_untrusted(&envelope.result);
        envelope.edited_arguments.clone_from(&open.edited);
        envelope.untrusted = is_outside && (open.sent || self.recorded_result(name, open.arguments()).is_some());
        envelope.seen = envelope.succeeded() && self.seen.contains(&identity(&envelope));
        // A workflow's results go to templates, which need all of them.
        let limit = self.agent.workflow.is_none().then(|| self.result_limit(&envelope.result));
        let whole = limit.and_then(|limit| envelope.shorten(limit, self.can_read_results()));
        Event::ToolCompleted(Box::new(ToolCompleted {
            step: self.totals.usage.steps,
            call_id: id.clone(),
            tool: name.clone(),
            view: envelope.view(),
            envelope,
            duration_ms: if let Stage::Running(since) = open.stage { at.millis_since(since) } else { 0 },
            child_id: open.report.as_ref().map(|report| report.child_id.clone()),
            is_cut_text: whole.as_ref().is_some_and(|whole| whole.is_text),
            whole: whole.map(|whole| whole.text),
        }))
    }

    pub(crate) fn can_read_results(&self) -> bool {
        self.agent.tool(READ_RESULT).is_some()
    }

    pub(crate) fn on_tool_completed(&mut self, done: &ToolCompleted) {
        let ToolCompleted { call_id, tool, envelope, .. } = done;
        let open = self.calls.iter().find(|open| open.call.id == *call_id);
        let used = open.and_then(|open| self.recorded_result(tool, open.arguments()));
        let amounts = open.filter(|_| envelope.status != ResultStatus::Error).map(|open| self.unasked_amounts(open));
        // A child's text has been defused, but a misled child could have written any link into its data.
        let is_defused = open.and_then(|open| self.sub_agent(open)).is_some_and(|it| it.output_schema.is_none());
        let has_given_links = done.child_id.is_none() || !envelope.untrusted || is_defused && envelope.succeeded();
        self.used_results.extend(used.map(|(position, _)| position));
        amounts.iter().for_each(|amounts| self.count_unasked(amounts));
        let Some(open) = find(&mut self.calls, call_id) else { return };
        open.stage = Stage::Done(Box::new(envelope.clone()), done.view);
        self.fruitless_resumes = 0;
        self.totals.calls += 1;
        self.totals.failed_calls += u32::from(!envelope.succeeded());
        self.tainted |= envelope.untrusted;
        if has_given_links {
            self.links.learn_from_result(envelope, &self.agent);
        }
        if envelope.status == ResultStatus::Unknown {
            self.totals.unknown_calls.push(UnknownCall { call_id: call_id.clone(), tool: tool.clone() });
        }
        if envelope.succeeded() {
            self.seen.insert(identity(envelope));
            if tool == UPDATE_PLAN {
                self.new_plan = serde_json::from_value(open.arguments().clone()).ok();
            }
            if self.partial_results.len() == MAX_PARTIAL_RESULTS {
                self.partial_results.pop_front();
            }
            let (arguments, result) = (open.arguments().clone(), envelope.result.clone());
            self.partial_results.push_back(PartialResult { tool: tool.clone(), arguments, result });
        }
        if done.is_cut_text {
            self.cut_texts.push(CutText { call: open.call.clone(), envelope: envelope.clone() });
        }
        if self.agent.workflow.is_some() {
            self.progress.on_tool_completed(done);
            self.calls.retain(|open| !open.is_done());
        } else if self.calls.iter().all(OpenCall::is_done) {
            self.close_step();
        }
    }

    fn close_step(&mut self) {
        let calls = std::mem::take(&mut self.calls);
        match self.checks.pending_notice.take() {
            Some(notice) => self.context.add_work(Message::Notice(notice)),
            None => self.show_results(&calls),
        }
        self.interruption = None;
        self.show_inputs();
    }

    fn show_results(&mut self, calls: &[OpenCall]) {
        let done = calls.iter().filter_map(|open| match &open.stage {
            Stage::Done(envelope, view) => Some(((&open.call, &**envelope), *view)),
            _ => None,
        });
        let (done, views): (Vec<_>, Vec<_>) = done.unzip();
        self.loop_detector.push(&done, &self.agent.tools);
        self.checks.doubted_calls.clear();
        self.went_well = done.iter().all(|(_, envelope)| envelope.succeeded());
        for ((call, envelope), view) in done.into_iter().zip(views) {
            let (model_call_id, is_error) = (call.model_call_id.clone(), !envelope.succeeded());
            self.context.add_work(Message::Tool(ToolResult { model_call_id, content: envelope.text(view), is_error }));
        }
        if let Some(notice) = self.pending_notice.take() {
            self.context.add_work(Message::Notice(notice));
        }
    }
}

/// Two tools may well both say "ok" without either repeating the other.
fn identity(envelope: &Envelope) -> String {
    format!("{} {}", envelope.source, envelope.fingerprint)
}
