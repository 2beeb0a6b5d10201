//! When the context must shrink, and by how much.
//!
//! It happens only between steps, and only when a limit is passed, so that providers' caches hit in between.

use serde::{Deserialize, Serialize};

use utoipa::ToSchema;

use super::Digest;
use crate::{
    AuxCall, AuxReply, AuxRequest, Command, Event, ModelSpec, RawJson, TaskSession, json,
    model::{auxiliary::ASSUMED_CONTEXT_TOKENS, estimate},
    session::calls::Sums,
};

/// For the reply of a model that has no `max_output_tokens`: an eighth of its window, up to this.
const MAX_ASSUMED_OUTPUT_TOKENS: u64 = 8192;
const MIN_RESULT_CHARS: usize = 200;
/// The fields around a result, with the note that it was shortened.
const ENVELOPE_TOKENS: u64 = 80;
const MAX_SUMMARY_TOKENS: u64 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CompactionTrigger)]
pub enum Trigger {
    Tokens,
    Messages,
    /// The provider refused the request as too long.
    Overflow,
}

/// A compaction that is due.
#[derive(Debug, PartialEq)]
pub struct Compaction {
    trigger: Trigger,
    cut: usize,
    /// In tokens, for the summary and again for the pinned results.
    allowance: u64,
}

/// It stands alone: nothing before the kept messages is needed to go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContextCompacted {
    pub step: u32,
    pub trigger: Trigger,
    pub dropped_messages: usize,
    /// The latest ones, which stay as they were. So does the goal.
    pub kept_messages: usize,
    /// The oldest task of the thread that any of those belongs to.
    pub first_turn: u32,
    #[serde(flatten)]
    pub digest: Digest,
    /// What the model is shown in place of the dropped messages.
    pub notice: String,
    pub tainted: bool,
    /// What the thread has run unasked, since its older tasks will no longer be read.
    #[serde(default, skip_serializing_if = "json::is_default")]
    pub unasked: Sums,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summariser: Option<AuxCall>,
}

/// The tokens that a request to this model may have.
fn room(model: &ModelSpec) -> u64 {
    let window = u64::from(model.context_tokens.unwrap_or(ASSUMED_CONTEXT_TOKENS));
    let output = model.max_output_tokens.map_or((window / 8).min(MAX_ASSUMED_OUTPUT_TOKENS), u64::from);
    window - output.min(window * 3 / 4)
}

impl TaskSession {
    pub(crate) fn next_compaction(&self, model: &ModelSpec) -> Option<Command> {
        let compaction = self.due_compaction(model, self.steps.has_overflowed())?;
        Some(if self.agent.context.summarise {
            Command::Compact(compaction)
        } else {
            Command::Record(self.compacted(&compaction, None))
        })
    }

    pub(crate) fn can_shrink(&self, model: &ModelSpec) -> bool {
        self.due_compaction(model, true).is_some()
    }

    /// In characters. A step's results must fit a small window together, or they would be dropped unseen.
    pub(crate) fn result_limit(&self, result: &RawJson) -> usize {
        let (most, agent) = (self.agent.max_result_chars, &self.agent);
        let readers = [&agent.model].into_iter().chain(&agent.routine_model);
        let room = readers.filter(|model| model.context_tokens.is_some()).map(room).min();
        let Some(share) = room.map(|room| room * 3 / 5 / self.calls.len().max(1) as u64) else { return most };
        let (escaped, share) = (result.as_str(), share.saturating_sub(ENVELOPE_TOKENS));
        if estimate::of_text(escaped) <= share {
            return most;
        }
        // The limit counts a text's characters, and the model is shown each of them escaped.
        let fitting = estimate::fitting_chars(escaped, share) * result.plain().chars().count();
        (fitting / escaped.chars().count()).max(MIN_RESULT_CHARS).min(most)
    }

    fn due_compaction(&self, model: &ModelSpec, has_overflowed: bool) -> Option<Compaction> {
        let (policy, messages) = (&self.agent.context, self.context.messages());
        let own_limit = policy.max_tokens.map(u64::from);
        // A tenth is left for what the estimate misses.
        let models_limit = (model.context_tokens.is_some() || own_limit.is_none()).then(|| room(model) * 9 / 10);
        let refused = self.size.refused_tokens().map(|tokens| tokens * 3 / 4);
        let limit = [own_limit, models_limit, refused].into_iter().flatten().min()?;
        let tokens = self.size.at_least(self.prompt());
        let trigger = if has_overflowed {
            Trigger::Overflow
        } else if tokens > limit {
            Trigger::Tokens
        } else if messages.len() > policy.max_messages {
            Trigger::Messages
        } else {
            return None;
        };

        let (allowance, estimated) = (limit / 8, self.prompt().estimate());
        let tokens_after = |cut: usize| {
            let dropped: u64 = self.context.before(cut).map(estimate::of_message).sum();
            let summary = if policy.summarise { allowance.min(MAX_SUMMARY_TOKENS) } else { 0 };
            let digest = Digest { summary: None, pinned: self.pinned(cut, allowance) };
            let added = summary + estimate::of_text(&digest.notice(self.totals.plan.as_ref()));
            (estimated - dropped + added).saturating_sub(self.context.digest.tokens()) * tokens / estimated
        };
        // Well under the limits, so that the next step does not pass them again.
        let fits =
            |&cut: &usize| tokens_after(cut) <= limit * 4 / 5 && messages.len() - cut <= policy.max_messages * 3 / 4;
        let cuts = || (1..=policy.keep_steps).rev().filter_map(|steps| self.context.cut_keeping(steps));
        let cut = cuts().find(fits).or_else(|| {
            let last_step = self.context.cut_keeping(1);
            let least = last_step.map_or(tokens, tokens_after);
            // The latest results have not been seen yet, so they go only if nothing else can make the request fit.
            let is_forced = |&cut: &usize| {
                has_overflowed && last_step.is_none()
                    || self.totals.usage.steps == 0 && least > limit
                    || model.context_tokens.is_some() && least > room(model) && tokens_after(cut) <= room(model)
            };
            self.context.cut_keeping(0).filter(is_forced).or(last_step)
        })?;
        Some(Compaction { trigger, cut, allowance })
    }

    pub fn compaction_request(&self, &Compaction { cut, allowance, .. }: &Compaction) -> AuxRequest {
        self.digest_request(cut, allowance.min(MAX_SUMMARY_TOKENS))
    }

    /// Without an answer, the earlier summary stays and the dropped messages are simply gone.
    pub fn compacted(&self, &Compaction { trigger, cut, allowance }: &Compaction, answered: Option<AuxReply>) -> Event {
        let (text, summariser) = answered.map_or((None, None), |AuxReply { text, aux, .. }| (text, Some(aux)));
        let summary = text.or_else(|| self.context.digest.summary.clone());
        let summary = summary.map(|text| estimate::head(&text, allowance.min(MAX_SUMMARY_TOKENS)).to_owned());
        let digest = Digest { summary, pinned: self.pinned(cut, allowance) };
        Event::ContextCompacted(Box::new(ContextCompacted {
            step: self.totals.usage.steps,
            trigger,
            dropped_messages: self.context.before(cut).count(),
            kept_messages: self.context.messages.len() - cut,
            first_turn: self.context.origins.get(cut).map_or(self.context.turn, |origin| origin.turn),
            notice: digest.notice(self.totals.plan.as_ref()),
            digest,
            tainted: self.trust.is_tainted(),
            unasked: self.unasked.total().clone(),
            summariser,
        }))
    }
}
