//! One call of one of a server's tools.

use std::sync::Arc;

use async_trait::async_trait;
use dalsegno_core::{Advice, CallError, Effect, ErrorCode, Schema, ToolError};
use rmcp::model::{CallToolRequestParams, CallToolResponse, RequestMetaObject};
use serde_json::Value;

use super::{
    Listing, McpServer,
    elicitation::{CALL_KEY, Exchange, Round, Turn},
    verdict::{self, Miss},
};
use crate::{
    credentials::Credential,
    tools::{
        http::headers::spelt_out,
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

/// Whichever of them the call names.
struct McpTool(Arc<McpServer>);

#[async_trait]
impl Tool for McpTool {
    /// Sends the call a second time only if it is certain that the first did not run.
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let reply = match self.attempt(call).await {
            Err(Miss::NotRun(_)) => self.attempt(call).await,
            reply => reply,
        };
        if let Err(Miss::Fault(CallError::Unauthorized(_))) = reply {
            self.0.note_refusal().await;
        }
        reply.map_err(|miss| match miss {
            Miss::NotRun(cause) => {
                CallError::Down(format!("The MCP server `{}` cannot be reached: {cause}", self.0.name))
            }
            Miss::TooLarge if call.effect == Effect::Read => {
                ToolError::new(ErrorCode::ReplyTooLarge, format!("{miss} Ask for less."), Advice::ChangeArguments)
                    .into()
            }
            // Whether it was a result or an error is in the part that was not read.
            Miss::TooLarge => CallError::Unknown(miss.to_string()),
            Miss::Fault(fault) => fault,
        })
    }

    async fn check(&self) -> Option<Result<(), String>> {
        Some(self.0.await_first_connection().await)
    }

    fn credentials(&self) -> Vec<Credential> {
        self.0.credentials()
    }

    fn addressing(&self, call: &ToolCall<'_>) -> Result<Vec<String>, ToolError> {
        Ok(spelt_out(&self.0.headers_for(call)?))
    }
}

impl McpTool {
    async fn attempt(&self, call: &ToolCall<'_>) -> Result<Value, Miss> {
        let call_id = &call.invocation.call_id;
        let awaited = call.invocation.answer.as_deref().filter(|answer| answer.asked.under_way);
        let mut exchange = match awaited.map(|answer| self.0.held.resume(call_id, answer)) {
            Some(Some(exchange)) => exchange,
            Some(None) if call.effect == Effect::Write => {
                return Err(Miss::unknown("The connection was lost while the call waited for the user's answer."));
            }
            _ => self.send(call).await?,
        };
        match exchange.next(awaited).await {
            Turn::Replied(Ok(CallToolResponse::Complete(result))) => {
                verdict::of_result(verdict::keep_files(result, call).await).map_err(|error| Miss::Fault(error.into()))
            }
            Turn::Replied(Ok(CallToolResponse::InputRequired(result))) => Err(Miss::Fault(Round::begin(result))),
            Turn::Replied(Ok(_)) => Err(Miss::unknown("The server went on with the call in the background.")),
            Turn::Replied(Err(error)) => Err(exchange.connection.clone().miss(error).await),
            Turn::Asked(question) => Err(Miss::Fault(self.0.held.hold(call_id, exchange, question))),
        }
    }

    async fn send(&self, call: &ToolCall<'_>) -> Result<Exchange, Miss> {
        let invocation = call.invocation;
        let mut request = CallToolRequestParams::new("");
        if let Some(answer) = invocation.answer.as_deref().filter(|answer| !answer.asked.under_way) {
            Round::go_on(answer, &mut request).map_err(Miss::Fault)?;
        }
        let connection = self.0.connection(call, call.timeout / 2).await.map_err(Miss::Fault)?;
        let gone = || {
            ToolError::new(
                ErrorCode::UnknownTool,
                format!("The server no longer has `{}`.", invocation.tool),
                Advice::GiveUp,
            )
        };
        let listing = connection.listing();
        request.name =
            listing.find(&invocation.tool).ok_or_else(|| Miss::Fault(gone().into()))?.remote_name.clone().into();
        request.arguments = invocation.arguments.as_object().cloned();
        request.meta.insert(RequestMetaObject::new()).insert(CALL_KEY.into(), invocation.call_id.as_str().into());
        Ok(Exchange::begin(connection, &invocation.call_id, request))
    }
}
