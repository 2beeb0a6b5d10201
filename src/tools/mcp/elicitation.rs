//! Questions that a server asks the user during a call. Each becomes a `question` action.
//!
//! From revision 2026-07-28 the call ends with its questions, and is made again with the answers. Before that the
//! server waits, so the call is held in memory until the answer comes.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use dalsegno_core::{ActionDetails, Advice, Answer, CallError, ErrorCode, Need, ToolError, json};
use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    ErrorData, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, ElicitRequestParams, ElicitResult, ElicitationAction,
        InputRequiredResult,
    },
    service::RequestContext,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::connection::Connection;
use crate::tools::schema;

/// In the `_meta` of a call, and of a question that came on that call's own stream.
pub(super) const CALL_KEY: &str = "dalsegno/idempotency-key";
const MAX_HELD: usize = 128;
const HOLD_TIME: Duration = Duration::from_secs(3600);
const MAX_QUESTION_CHARS: usize = 4000;

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Question {
    message: String,
    schema: Value,
}

impl Question {
    /// `None` unless it asks for a form.
    fn of(params: &Value) -> Option<Self> {
        let (message, schema) = (params["message"].as_str()?, params.get("requestedSchema")?);
        Some(Self {
            message: json::excerpt(message, MAX_QUESTION_CHARS),
            schema: schema::cleaned(schema, schema).into(),
        })
    }

    fn need(&self, state: String, under_way: bool) -> CallError {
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
    pub fn go_on(Answer { asked, value }: &Answer, request: &mut CallToolRequestParams) -> Result<(), CallError> {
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

fn accepted(answer: &Value) -> ElicitResult {
    ElicitResult::new(ElicitationAction::Accept).with_content(answer.clone())
}

type Asked = (Question, oneshot::Sender<Value>);

/// The calls that are under way on one connection, by id.
#[derive(Default)]
pub(super) struct OpenCalls(Mutex<HashMap<String, mpsc::Sender<Asked>>>);

impl OpenCalls {
    fn open(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Asked>>> {
        let mut calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        calls.retain(|_, questions| !questions.is_closed());
        calls
    }

    /// A program does not say which call a question belongs to, and one user must never be shown another's.
    pub async fn ask(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let params = json!(request);
        let question =
            Question::of(&params).ok_or_else(|| ErrorData::invalid_params("only forms can be shown", None))?;
        let call = {
            let calls = self.open();
            match context.meta.get(CALL_KEY).unwrap_or(&params["_meta"][CALL_KEY]).as_str() {
                Some(call_id) => calls.get(call_id).cloned(),
                None => calls.values().next().filter(|_| calls.len() == 1).cloned(),
            }
        };
        let call =
            call.ok_or_else(|| ErrorData::invalid_request("it is not clear which user this question is for", None))?;
        let (reply, answer) = oneshot::channel();
        _ = call.try_send((question, reply));
        let answer = context.ct.run_until_cancelled(answer).await.and_then(Result::ok);
        Ok(answer.map_or_else(|| ElicitResult::new(ElicitationAction::Cancel), |answer| accepted(&answer)))
    }
}

/// A call that has been sent. If it is dropped, rmcp tells the server that it is cancelled.
pub(super) struct Exchange {
    pub connection: Arc<Connection>,
    reply: BoxFuture<'static, Result<CallToolResponse, ServiceError>>,
    questions: mpsc::Receiver<Asked>,
    /// Whether the server owes it a reply.
    is_awaited: bool,
}

pub(super) enum Turn {
    Replied(Result<CallToolResponse, ServiceError>),
    Asked(Asked),
}

impl Exchange {
    pub fn begin(connection: Arc<Connection>, call_id: &str, request: CallToolRequestParams) -> Self {
        let (sender, questions) = mpsc::channel(4);
        connection.open_calls().open().insert(call_id.into(), sender);
        let peer = connection.peer().clone();
        Self {
            connection,
            reply: async move { peer.call_tool_once(request).await }.boxed(),
            questions,
            is_awaited: false,
        }
    }

    /// `earlier` answers a question that was asked when the call was first made.
    pub async fn next(&mut self, earlier: Option<&Answer>) -> Turn {
        self.is_awaited = true;
        let turn = loop {
            tokio::select! {
                reply = &mut self.reply => break Turn::Replied(reply),
                Some((question, reply)) = self.questions.recv() => {
                    match earlier.filter(|it| it.asked.state == Some(json::request_hash(&question))) {
                        Some(answer) => _ = reply.send(answer.value.clone()),
                        None => break Turn::Asked((question, reply)),
                    }
                }
            }
        };
        self.is_awaited = false;
        self.connection.note_answer();
        turn
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.is_awaited {
            self.connection.note_silence();
        }
    }
}

/// The calls that wait at one server for an answer, by id.
#[derive(Default)]
pub struct HeldCalls(Mutex<HashMap<String, Held>>);

struct Held {
    exchange: Exchange,
    reply: oneshot::Sender<Value>,
    since: Instant,
}

impl HeldCalls {
    fn calls(&self) -> MutexGuard<'_, HashMap<String, Held>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the fault that has the question asked. A call that there is no room for is as if it had been lost.
    pub(super) fn hold(&self, call_id: &str, exchange: Exchange, (question, reply): Asked) -> CallError {
        let mut calls = self.calls();
        if calls.len() < MAX_HELD {
            calls.insert(call_id.into(), Held { exchange, reply, since: Instant::now() });
        }
        question.need(json::request_hash(&question), true)
    }

    /// `None` if this node does not have the call.
    pub(super) fn resume(&self, call_id: &str, answer: &Answer) -> Option<Exchange> {
        let Held { exchange, reply, .. } = self.calls().remove(call_id)?;
        _ = reply.send(answer.value.clone());
        Some(exchange)
    }

    pub fn release(&self, call_id: &str) {
        self.calls().remove(call_id);
    }

    pub(super) fn drop_expired(&self) {
        self.calls().retain(|_, held| held.since.elapsed() < HOLD_TIME);
    }
}
