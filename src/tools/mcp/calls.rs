//! The calls that a server has yet to answer, among them those that wait there for the user's answer to a question.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use dalsegno_core::{Answer, CallError, json};
use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    ErrorData, RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResponse, ElicitRequestParams, ElicitResult, ElicitationAction},
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{
    CALL_KEY,
    connection::Connection,
    elicitation::{Question, accepted},
};

const MAX_HELD: usize = 128;
/// A program may ignore a cancel, and ask about that call later.
const ABANDONED_CALL_LASTS: Duration = Duration::from_secs(600);
const HOLD_TIME: Duration = Duration::from_secs(3600);

type Asked = (Question, oneshot::Sender<Value>);

/// The calls that are under way on one connection.
#[derive(Default)]
pub(super) struct OpenCalls {
    by_id: Mutex<HashMap<String, mpsc::Sender<Asked>>>,
    last_abandoned: Mutex<Option<Instant>>,
}

impl OpenCalls {
    fn open(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Asked>>> {
        let mut calls = self.by_id.lock().unwrap_or_else(PoisonError::into_inner);
        calls.retain(|_, questions| !questions.is_closed());
        calls
    }

    fn last_abandoned(&self) -> MutexGuard<'_, Option<Instant>> {
        self.last_abandoned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The call that a question without an id must be about. `None` if it could be about another.
    fn only_call(&self) -> Option<mpsc::Sender<Asked>> {
        let may_have_abandoned = self.last_abandoned().is_some_and(|at| at.elapsed() < ABANDONED_CALL_LASTS);
        let calls = self.open();
        calls.values().next().filter(|_| calls.len() == 1 && !may_have_abandoned).cloned()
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
        let call = match context.meta.get(CALL_KEY).unwrap_or(&params["_meta"][CALL_KEY]).as_str() {
            Some(call_id) => self.open().get(call_id).cloned(),
            None => self.only_call(),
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
pub(super) struct SentCall {
    pub connection: Arc<Connection>,
    reply: BoxFuture<'static, Result<CallToolResponse, ServiceError>>,
    questions: mpsc::Receiver<Asked>,
    /// Whether the server owes it a reply.
    is_awaited: bool,
}

pub(super) enum Progress {
    Replied(Result<CallToolResponse, ServiceError>),
    Asked(Asked),
}

impl SentCall {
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
    pub async fn next(&mut self, earlier: Option<&Answer>) -> Progress {
        self.is_awaited = true;
        let progress = loop {
            tokio::select! {
                reply = &mut self.reply => break Progress::Replied(reply),
                Some((question, reply)) = self.questions.recv() => {
                    match earlier.filter(|it| it.asked.state == Some(json::request_hash(&question))) {
                        Some(answer) => _ = reply.send(answer.value.clone()),
                        None => break Progress::Asked((question, reply)),
                    }
                }
            }
        };
        self.is_awaited = false;
        self.connection.note_answer();
        progress
    }
}

impl Drop for SentCall {
    fn drop(&mut self) {
        if self.is_awaited {
            *self.connection.open_calls().last_abandoned() = Some(Instant::now());
            self.connection.note_no_answer();
        }
    }
}

/// The calls that wait at one server for an answer, by id.
#[derive(Default)]
pub struct HeldCalls(Mutex<HashMap<String, Held>>);

struct Held {
    sent: SentCall,
    reply: oneshot::Sender<Value>,
    since: Instant,
}

impl HeldCalls {
    fn calls(&self) -> MutexGuard<'_, HashMap<String, Held>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the fault that has the question asked. A call that there is no room for is as if it had been lost.
    pub(super) fn hold(&self, call_id: &str, sent: SentCall, (question, reply): Asked) -> CallError {
        let mut calls = self.calls();
        if calls.len() < MAX_HELD {
            calls.insert(call_id.into(), Held { sent, reply, since: Instant::now() });
        }
        question.need(json::request_hash(&question), true)
    }

    /// `None` if this node does not have the call.
    pub(super) fn resume(&self, call_id: &str, answer: &Answer) -> Option<SentCall> {
        let Held { sent, reply, .. } = self.calls().remove(call_id)?;
        _ = reply.send(answer.value.clone());
        Some(sent)
    }

    pub fn release(&self, call_id: &str) {
        self.calls().remove(call_id);
    }

    pub(super) fn drop_expired(&self) {
        self.calls().retain(|_, held| held.since.elapsed() < HOLD_TIME);
    }
}
