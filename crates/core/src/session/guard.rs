//! The times that the loop steps in: to ask again, to demand an answer, or to stop.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Command, Ending, ErrorCode, Event, Failure, FinishReason, SEARCH_KNOWLEDGE, StopReason, TaskSession, arguments,
};

/// A model that fails this often in a row will not get it right.
const MAX_REFUSED_REPLIES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Guard {
    /// The reply held neither a whole answer nor a call.
    UnusableReply,
    /// The answer did not match `output_schema`.
    InvalidOutput,
    /// A write of the previous step, or its reads when they have stopped bringing anything new.
    Repeat,
    /// A round of calls that has stopped bringing anything new.
    Cycle,
    /// The same search in other words, when that has stopped bringing anything new.
    Rephrasing,
    /// The reply announced or printed a call, and made none.
    AnnouncedCall,
    /// The reply gave up, or reported an action, with no call made.
    MissingCall,
    /// The reply gave up after an error that says how to mend it.
    UntriedRemedy,
    /// A call's id, or a write's amount, stands nowhere in the conversation.
    UngroundedArgument,
    /// The request sets a condition, and a write was to run before anything had been looked up.
    UncheckedCondition,
    /// A figure in the answer neither stands in the conversation nor follows from it.
    UngroundedNumber,
    /// A request in Chinese was answered in English.
    WrongLanguage,
    /// The answer cites a passage that was not shown, or quotes words that a passage lacks.
    FalseCitation,
    Budget,
    SpendLimit,
}

impl Guard {
    /// Whether it is one of the checks, which take the reply back.
    pub fn withdraws_reply(self) -> bool {
        use Guard::*;
        matches!(
            self,
            AnnouncedCall
                | MissingCall
                | UntriedRemedy
                | UngroundedArgument
                | UncheckedCondition
                | UngroundedNumber
                | WrongLanguage
                | FalseCitation
        )
    }

    pub(crate) fn is_loop(self) -> bool {
        matches!(self, Self::Repeat | Self::Cycle | Self::Rephrasing)
    }

    /// Whether the model is simply asked for another reply.
    pub fn asks_again(self) -> bool {
        self.withdraws_reply() || matches!(self, Self::UnusableReply | Self::InvalidOutput)
    }
}

impl TaskSession {
    pub fn guard(&self, guard: Guard, notice: String) -> Event {
        Event::GuardTriggered { step: self.totals.usage.steps, guard, notice }
    }

    /// A reply without calls is the answer, unless it is not a whole or a fitting one.
    pub(crate) fn judge_answer(&self, content: &str, finish: FinishReason) -> Command {
        let unusable = |notice: &str| Err((Guard::UnusableReply, notice.to_owned()));
        let output = match (finish, &self.spec.output_schema) {
            (FinishReason::Length, _) => {
                unusable("Your reply was cut off by the output limit. Reply again, more briefly.")
            }
            (FinishReason::BrokenCall, _) => {
                unusable("Your reply held a tool call that could not be read. Make it again, as a tool call.")
            }
            _ if let Some(demand) = self.spec.demand_for_call() => unusable(&demand),
            _ if content.trim().is_empty() => unusable("Your reply was empty. Call a tool or give your answer."),
            (FinishReason::Complete, None) if let Some(command) = self.check_answer(content) => return command,
            (FinishReason::Complete, None) => Ok(content.into()),
            (FinishReason::Complete, Some(schema)) => {
                arguments::read_output(content, schema).map_err(|why| (Guard::InvalidOutput, why))
            }
        };
        match output {
            Ok(output) => self.complete_with(output),
            Err((guard, notice)) if self.steps.refused_in_a_row() + 1 < MAX_REFUSED_REPLIES => {
                Command::Record(self.guard(guard, notice))
            }
            Err((guard, notice)) => {
                let (reason, code) = match guard {
                    Guard::InvalidOutput => (StopReason::InvalidOutput, ErrorCode::InvalidOutput),
                    _ => (StopReason::ModelError, ErrorCode::UnusableReply),
                };
                let message = format!("{MAX_REFUSED_REPLIES} replies in a row were refused. Of the last: {notice}");
                Command::Commit(self.failure(reason, Failure::new(code, message)))
            }
        }
    }

    /// Ends the task with this answer, unless it must be sent back for what it cites.
    fn complete_with(&self, mut output: Value) -> Command {
        let stop_reason = if self.loop_guard.must_answer() { StopReason::Loop } else { StopReason::Answered };
        let (mut ending, is_text) = (Ending::new(stop_reason), self.spec.output_schema.is_none());
        if self.agent.tool(SEARCH_KNOWLEDGE).is_some() {
            let cited = self.passages.cite(&texts(&output).join("\n"));
            if let Some(command) = self.check_citations(&cited) {
                return command;
            }
            (ending.citations, ending.dropped_citations) = (cited.citations, cited.dropped);
            output = if is_text { cited.text.into() } else { output };
        }
        let defused = output.as_str().filter(|_| is_text).and_then(|text| self.defused(text));
        Command::Commit(Event::TaskCompleted(Ending { output: defused.map_or(output, Value::from).into(), ..ending }))
    }
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields.values().flat_map(texts).collect(),
        other => other.as_str().into_iter().collect(),
    }
}
