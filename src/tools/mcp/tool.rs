//! One call of one of a server's tools.

use std::sync::Arc;

use async_trait::async_trait;
use dalsegno_core::{Advice, CallError, Effect, ErrorCode, Schema, ToolError};
use rmcp::model::{CallToolRequestParams, CallToolResponse, RequestMetaObject};
use serde_json::Value;

use super::{
    CALL_KEY, Listing, McpServer,
    calls::{Progress, SentCall},
    elicitation::Round,
    error::RequestError,
    result,
};
use crate::{
    credentials::Credential,
    tools::{
        http::headers::as_lines,
        registered::ToolDefinition,
        tool::{Tool, ToolCall},
    },
};

impl McpServer {
    pub(in crate::tools) fn definitions(
        self: &Arc<Self>,
        listing: &Listing,
    ) -> impl Iterator<Item = (String, ToolDefinition)> {
        listing
            .tools
            .iter()
            .map(|tool| (tool.name.clone(), self.definition(tool.description.clone(), tool.parameters.clone())))
    }

    /// What a server says of its tools' effects is not believed.
    pub(super) fn definition(self: &Arc<Self>, description: String, parameters: Schema) -> ToolDefinition {
        ToolDefinition::of_code(McpTool(self.clone()), description, parameters, Effect::Write)
    }
}

/// Runs whichever of the server's tools the call names.
struct McpTool(Arc<McpServer>);

#[async_trait]
impl Tool for McpTool {
    /// Sends the call a second time only if it is certain that the first did not run.
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let reply = match self.attempt(call).await {
            Err(RequestError::NotRun(_)) => self.attempt(call).await,
            reply => reply,
        };
        if let Err(RequestError::Fault(CallError::Unauthorized(_))) = reply {
            self.0.note_refusal().await;
        }
        reply.map_err(|failure| match failure {
            RequestError::NotRun(cause) => {
                CallError::Down(format!("The MCP server `{}` cannot be reached: {cause}", self.0.name))
            }
            RequestError::TooLarge if call.effect == Effect::Read => {
                ToolError::new(ErrorCode::ReplyTooLarge, format!("{failure} Ask for less."), Advice::ChangeArguments)
                    .into()
            }
            // Whether it was a result or an error is in the part that was not read.
            RequestError::TooLarge => CallError::Unknown(failure.to_string()),
            RequestError::Fault(fault) => fault,
        })
    }

    async fn check(&self) -> Option<Result<(), String>> {
        Some(self.0.await_first_connection().await)
    }

    fn credentials(&self) -> Vec<Credential> {
        self.0.credentials()
    }

    fn cache_key_parts(&self, call: &ToolCall<'_>) -> Result<Vec<String>, ToolError> {
        Ok(as_lines(&self.0.headers_for(call)?))
    }
}

impl McpTool {
    async fn attempt(&self, call: &ToolCall<'_>) -> Result<Value, RequestError> {
        let call_id = &call.invocation.call_id;
        let awaited = call.invocation.answer.as_deref().filter(|answer| answer.asked.under_way);
        let mut sent = match awaited.map(|answer| self.0.held.resume(call_id, answer)) {
            Some(Some(sent)) => sent,
            Some(None) if call.effect == Effect::Write => {
                return Err(RequestError::unknown(
                    "The connection was lost while the call waited for the user's answer.",
                ));
            }
            _ => self.send(call).await?,
        };
        match sent.next(awaited).await {
            Progress::Replied(Ok(CallToolResponse::Complete(result))) => {
                result::read(result::keep_files(result, call).await).map_err(|error| RequestError::Fault(error.into()))
            }
            Progress::Replied(Ok(CallToolResponse::InputRequired(result))) => {
                Err(RequestError::Fault(Round::begin(result)))
            }
            Progress::Replied(Ok(_)) => {
                Err(RequestError::unknown("The server went on with the call in the background."))
            }
            Progress::Replied(Err(error)) => Err(sent.connection.clone().explain(error).await),
            Progress::Asked(question) => Err(RequestError::Fault(self.0.held.hold(call_id, sent, question))),
        }
    }

    async fn send(&self, call: &ToolCall<'_>) -> Result<SentCall, RequestError> {
        let invocation = call.invocation;
        let mut request = CallToolRequestParams::new("");
        if let Some(answer) = invocation.answer.as_deref().filter(|answer| !answer.asked.under_way) {
            Round::resume(answer, &mut request).map_err(RequestError::Fault)?;
        }
        let connection = self.0.connection(call, call.timeout / 2).await.map_err(RequestError::Fault)?;
        let listing = connection.listing();
        let Some(listed) = listing.find(&invocation.tool) else {
            let message = format!("The server no longer has `{}`.", invocation.tool);
            return Err(RequestError::Fault(ToolError::new(ErrorCode::UnknownTool, message, Advice::GiveUp).into()));
        };
        request.name = listed.remote_name.clone().into();
        request.arguments = invocation.arguments.as_object().cloned();
        request.meta.insert(RequestMetaObject::new()).insert(CALL_KEY.into(), invocation.call_id.as_str().into());
        Ok(SentCall::begin(connection, &invocation.call_id, request))
    }
}
