//! An action as an interrupt, and the answer to that as a decision.

use dalsegno_core::{Action, ActionType, Decision};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{ApiError, tasks::actions::DecideAction};

pub fn interrupt(action: &Action) -> Value {
    let (details, about_call) = (&action.details, format!("{}: {}", action.tool, action.reason));
    let (reason, message, properties) = match action.r#type {
        // A front end offers to edit only if the schema has `editedArgs`.
        ActionType::Approval => {
            ("tool_call", about_call, json!({ "approved": { "type": "boolean" }, "editedArgs": { "type": "object" } }))
        }
        ActionType::InDoubt | ActionType::ClientTool => {
            ("tool_call", about_call, json!({ "decision": { "enum": action.r#type.decisions() }, "result": {} }))
        }
        ActionType::Question => {
            let answer = details
                .schema
                .as_ref()
                .map_or_else(|| json!({ "type": "string", "examples": details.options }), |it| json!(it));
            ("input_required", details.question.clone().unwrap_or(about_call), json!({ "answer": answer }))
        }
        ActionType::Credential => match &details.url {
            Some(url) => (
                "input_required",
                format!("{about_call}: {url}"),
                json!({ "decision": { "enum": action.r#type.decisions() } }),
            ),
            None => ("input_required", about_call, json!({ "secret": { "type": "string", "writeOnly": true } })),
        },
    };
    let required = Vec::from_iter(properties.as_object().and_then(|fields| fields.keys().next()));
    json!({
        "id": action.id, "reason": reason, "message": message, "toolCallId": action.call_id, "expiresAt": action.expires_at,
        "responseSchema": { "type": "object", "properties": properties, "required": required },
        "metadata": { "dalsegno": { "type": action.r#type } },
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resume {
    interrupt_id: String,
    status: String,
    #[serde(default)]
    payload: Value,
}

impl Resume {
    pub fn decision(self) -> Result<(String, DecideAction), ApiError> {
        let Self { interrupt_id, status, payload } = self;
        let read = |decision: Value| {
            let needs = "its payload needs `approved`, `answer`, `secret` or `decision`";
            serde_json::from_value(decision).map_err(|error| ApiError::invalid("resume", format!("{needs}: {error}")))
        };
        let decision = match (status.as_str(), payload["approved"].as_bool()) {
            ("cancelled", _) | ("resolved", Some(false)) => DecideAction::plain(Decision::Deny),
            ("resolved", Some(true)) => {
                let edited = ["editedArgs", "arguments"].map(|name| &payload[name]);
                DecideAction::approval(edited.into_iter().find(|arguments| !arguments.is_null()).cloned())
            }
            _ if let Some(answer) = payload.get("answer") => DecideAction::result(answer.clone()),
            _ if let Some(secret) = payload["secret"].as_str() => {
                read(json!({ "decision": "retry", "value": secret }))?
            }
            _ => read(payload)?,
        };
        Ok((interrupt_id, decision))
    }
}
