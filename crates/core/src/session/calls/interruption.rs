//! A message that arrives while a step's calls are open. No call acts before the model has seen it.
//!
//! A write that has not started is closed, and the model may make it again. One that waits for a person would lose
//! its approval that way, so the model is first asked aside whether it still stands.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CallState, OpenCall, resolved};
use crate::{
    ActionType, Advice, AuxCall, AuxReply, AuxRequest, Command, Decision, Effect, ErrorCode, Event, Expected, Message,
    RawCall, Steering, TaskSession, ToolError, ToolResult, ToolSpec, arguments, json, pattern,
    text::language::Language,
};

const WHY: &str = "the user sent a message first, so read that and make the call again only if it still stands";

/// A model may miss a refusal. A false alarm only has the approver asked anew.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    let english =
        r"^\W*(?:no|wait)\W*$|^\W*(?:no|wait)[,.!]|\b(?:don['’]?t|do not|stop|cancel|abort|never ?mind|hold off)\b";
    let chinese =
        r"不要|不用|不必|不需要|不\p{Han}{1,2}了|取消|算了|停止|停下|撤回|撤销|(?:^|[\s，。！,.先请])别[^的人急忘]";
    pattern(&format!("(?i){english}|{chinese}"))
});
/// A question is left to the model, whatever words it has.
static QUESTION: LazyLock<Regex> = LazyLock::new(|| pattern("[?？吗]"));
/// A model may say in its own words that it takes the call back, and the user must be able to rely on that.
static WITHDRAWAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\W*withdraw|(?-i:WITHDRAW)|\bI(?: will not| won['’]t|(?: have|['’]ve)? (?:cancel+ed|withdrawn|stopped))|已(?:为.)?(?:撤回|撤销|取消)|我不会",
    )
});

fn is_refusal(text: &str) -> bool {
    REFUSAL.is_match(text) && !QUESTION.is_match(text)
}

#[derive(Clone, Copy, PartialEq)]
enum Interruption {
    /// The model has yet to see the message.
    Unseen,
    /// The model has seen it, and taken its calls back.
    Withdrawn,
}

/// The model's reply to messages that came while a call waited for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MessageAnswered {
    pub step: u32,
    /// For the user. There is none if the calls are withdrawn, since the next step answers then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(flatten)]
    pub aux: AuxCall,
}

/// The messages that have come to a task while it runs.
#[derive(Default)]
pub struct PendingMessages {
    /// They wait for the results of the open calls, with what the model has said to them.
    unshown: Vec<Message>,
    interruption: Option<Interruption>,
    interruptions: u32,
    keys: HashSet<String>,
}

impl PendingMessages {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::MessageAdded(Steering { input, key, holds_calls, .. }) => {
                self.keys.extend(key.clone());
                self.unshown.push(Message::User(input.clone()));
                if *holds_calls && self.interruption.is_none() {
                    self.interruption = Some(Interruption::Unseen);
                    self.interruptions += 1;
                }
            }
            Event::MessageAnswered(answered) => {
                self.interruption = answered.content.is_none().then_some(Interruption::Withdrawn);
                // No event holds these words, so they are part of the stored format.
                let told = |content| format!("Before those results came, you answered: {}", json::text(content));
                self.unshown.extend(answered.content.as_ref().map(told).map(Message::Notice));
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.unshown.is_empty()
    }

    pub fn is_repeat(&self, steering: &Steering) -> bool {
        steering.key.as_ref().is_some_and(|key| self.keys.contains(key))
    }

    /// Each earns the task another step, since its calls may have to be made again.
    pub fn interruptions(&self) -> u32 {
        self.interruptions
    }
}

pub(super) fn superseded() -> ToolError {
    ToolError::new(ErrorCode::Superseded, format!("It was stopped: {WHY}."), Advice::GiveUp)
}

impl OpenCall {
    /// Whether a person has been asked about it, and it has not started since.
    fn is_with_person(&self) -> bool {
        match &self.state {
            CallState::Asking(action) => action.r#type != ActionType::ClientTool && !self.is_listing,
            CallState::Cleared => self.retries == 0 && !self.is_listing,
            CallState::New | CallState::Running(_) | CallState::Paused(_) => false,
            CallState::Settled(_) | CallState::Done(..) => false,
        }
    }
}

impl TaskSession {
    /// Whether it has yet to start, and could change something outside.
    pub(super) fn is_held_back(&self, open: &OpenCall) -> bool {
        let may_act = |tool: &ToolSpec| tool.acts_outside() || tool.delegates();
        matches!(open.state, CallState::New | CallState::Paused(_))
            && self.agent.tool(&open.call.name).is_some_and(may_act)
    }

    /// Whether a message that comes now could stop something.
    pub(crate) fn has_calls_to_hold(&self) -> bool {
        // A write that is under way after a crash is about to ask whether it took effect.
        let is_sent =
            |open: &OpenCall| matches!(open.state, CallState::Running(_)) && self.effect(open) == Effect::Write;
        let may_act = |open: &OpenCall| open.is_with_person() || open.child.is_some() || self.is_held_back(open);
        self.has_scripts() || self.calls.iter().any(|open| may_act(open) || is_sent(open))
    }

    /// Whether it has a message that may yet stop one of its calls.
    pub fn is_interrupted(&self) -> bool {
        self.messages.interruption.is_some() && !self.lifecycle.has_ended()
    }

    pub(crate) fn check_interruption(&self) -> Option<Command> {
        let waits = self.calls.iter().any(OpenCall::is_with_person) || !self.calls.childrens_actions.is_empty();
        let refuses = |message: &Message| matches!(message, Message::User(input) if is_refusal(&input.text()));
        let question = self.calls.open_actions().find(|action| action.r#type == ActionType::Question);
        match self.messages.interruption? {
            // The message is most likely the answer.
            _ if let Some(question) = question => Some(Command::Record(resolved(question, Decision::Cancelled))),
            Interruption::Unseen if !waits => None,
            Interruption::Unseen if !self.messages.unshown.iter().any(refuses) => Some(Command::AnswerMessages),
            Interruption::Unseen | Interruption::Withdrawn => self.abandon_call(ErrorCode::Superseded, WHY),
        }
    }

    /// The conversation so far, with each open call shown as waiting.
    pub fn messages_request(&self) -> AuxRequest {
        let results = self.calls.outermost().map(|open| {
            let (content, is_error) = match &open.state {
                CallState::Done(envelope, view, _) => (envelope.text(*view), !envelope.succeeded()),
                _ => (
                    json!({ "status": "waiting", "result": "Not done yet. It waits for approval." }).to_string(),
                    false,
                ),
            };
            Message::Tool(ToolResult {
                model_call_id: open.call.model_call_id.clone(),
                content: content.into(),
                is_error,
            })
        });
        let notice = self.language().pick(
            "Your call has not run yet: it waits for a person's approval. Call no tool now. If my next message calls \
             it off or changes it, reply with the one word WITHDRAW. Otherwise answer the message briefly.",
            "你的调用还没有执行，正在等待人工审批。现在不要调用工具。如果我的下一条消息是要取消或更改它，只回复一个词 WITHDRAW；\
             否则请简短地回答这条消息。",
        );
        let prompt = self.prompt();
        let earlier = prompt.messages.iter().cloned().chain(results).chain([Message::Notice(notice.into())]);
        AuxRequest {
            model: self.route().0,
            instructions: prompt.system.to_owned(),
            tools: prompt.tools.to_vec(),
            material: earlier.chain(self.messages.unshown.iter().cloned()).collect(),
            expected: Expected::Answer,
        }
    }

    /// The calls stand only if the model has seen the messages and wants no other write.
    pub fn messages_answered(&self, AuxReply { text, calls, mut aux }: AuxReply) -> Event {
        let still_waiting =
            || self.language().pick("That is still waiting for approval.", "这项操作仍在等待审批。").to_owned();
        let content = match text {
            _ if calls.iter().any(|call| self.is_other_write(call)) => None,
            Some(text) if WITHDRAWAL.is_match(&text) => None,
            Some(text) => Some(self.defused(&text).unwrap_or(text)),
            None => (!calls.is_empty()).then(still_waiting),
        };
        aux.error = aux.error.filter(|_| calls.is_empty());
        Event::MessageAnswered(Box::new(MessageAnswered { step: self.totals.usage.steps, content, aux }))
    }

    /// Must not be called between a call and its result.
    pub(crate) fn show_messages(&mut self) {
        self.messages.interruption = None;
        for message in std::mem::take(&mut self.messages.unshown) {
            self.context.add_goal(message);
            self.checks.on_message_shown();
            self.loop_guard.on_message_shown();
            self.scripts.on_message_shown();
            self.steps.set_went_well(false);
        }
    }

    fn is_other_write(&self, raw: &RawCall) -> bool {
        let tool = self.agent.tool(&raw.name);
        let arguments = arguments::read(&raw.arguments, tool).arguments.into();
        let is_open = |open: &OpenCall| open.call.name == raw.name && json::same(&open.call.arguments, &arguments);
        tool.is_some_and(|tool| tool.acts_outside() || tool.delegates()) && !self.calls.iter().any(is_open)
    }

    fn language(&self) -> Language {
        let mut inputs = self
            .messages
            .unshown
            .iter()
            .filter_map(|it| if let Message::User(input) = it { Some(input) } else { None });
        Language::of(&inputs.next_back().unwrap_or(&self.spec.input).text())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_refusals_are_told_from_questions() {
        for text in
            "No|no, wait|Wait, wrong account|Actually, don’t pay|Abort it.|别付了|等等，先别退款|算了|不付了".split('|')
        {
            assert!(is_refusal(text), "{text}");
        }
        for text in
            "any news? I don't see it|no news yet|Is the stop near?|要不要我催一下？|别急，特别想知道|别人批准了"
                .split('|')
        {
            assert!(!is_refusal(text), "{text}");
        }
    }

    #[test]
    fn a_withdrawal_is_told_from_a_report() {
        for text in
            ["WITHDRAW", "Withdraw — fine.", "Understood, I will not pay.", "I've cancelled it.", "好的，已撤回。"]
        {
            assert!(WITHDRAWAL.is_match(text), "{text}");
        }
        for text in
            ["It will not run until it is approved.", "Your withdrawal is waiting.", "还没有取消，仍在等待审批。"]
        {
            assert!(!WITHDRAWAL.is_match(text), "{text}");
        }
    }
}
