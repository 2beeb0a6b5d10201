//! Questions that a server asks the user during a call. Each becomes a `question` action.
//!
//! From revision 2026-07-28 the call ends with its questions, and is made again with the answers. Before that the
//! server waits, so [`super::calls`] holds the call in memory until the answer comes.

use std::collections::{BTreeMap, VecDeque};

use dalsegno_core::{ActionDetails, Advice, Answer, CallError, ErrorCode, Need, ToolError, json};
use rmcp::model::{CallToolRequestParams, ElicitResult, ElicitationAction, InputRequiredResult};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tools::import::schema;

const MAX_QUESTION_CHARS: usize = 4000;

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Question {
    message: String,
    schema: Value,
}

impl Question {
    /// `None` unless it asks for a form.
    pub fn of(params: &Value) -> Option<Self> {
        let (message, schema) = (params["message"].as_str()?, params.get("requestedSchema")?);
        Some(Self {
            message: json::excerpt(message, MAX_QUESTION_CHARS),
            schema: schema::cleaned(schema, schema).into(),
        })
    }

    pub fn need(&self, state: String, under_way: bool) -> CallError {
        let details = ActionDetails {
            schema: Some(self.schema.clone()),
            state: Some(state),
            under_way,
            ..ActionDetails::default()
        };
        Need::question(self.message.clone(), details).into()
    }
}

/// The questions with which a call has ended, and the answers so far.
#[derive(Serialize, Deserialize)]
pub(super) struct Round {
    request_state: Option<String>,
    open: VecDeque<(String, Question)>,
    answers: BTreeMap<String, Value>,
}

impl Round {
    /// The fault that has its first question asked.
    pub fn begin(result: InputRequiredResult) -> CallError {
        let question = |(key, request)| Some((key, Question::of(&json!(request)["params"])?));
        let open = result.input_requests.unwrap_or_default().into_iter().map(question).collect::<Option<_>>();
        let round = open.map(|open| Self { request_state: result.request_state, open, answers: BTreeMap::new() });
        let message = "The tool asked for something other than a form to fill in, which dalsegno cannot give.";
        round
            .and_then(|round| round.next_need())
            .unwrap_or_else(|| ToolError::new(ErrorCode::InputRequired, message, Advice::GiveUp).into())
    }

    /// Adds the answers to the request once it has them all.
    pub fn resume(Answer { asked, value }: &Answer, request: &mut CallToolRequestParams) -> Result<(), CallError> {
        let Some(mut round) = asked.state.as_ref().and_then(|state| serde_json::from_str::<Self>(state).ok()) else {
            return Ok(());
        };
        round.answers.extend(round.open.pop_front().map(|(key, _)| (key, json!(accepted(value)))));
        round.next_need().map_or(Ok(()), Err)?;
        (request.input_responses, request.request_state) = (Some(round.answers), round.request_state);
        Ok(())
    }

    fn next_need(&self) -> Option<CallError> {
        Some(self.open.front()?.1.need(json::text(self), false))
    }
}

pub(super) fn accepted(answer: &Value) -> ElicitResult {
    ElicitResult::new(ElicitationAction::Accept).with_content(answer.clone())
}
