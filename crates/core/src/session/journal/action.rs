//! What a waiting task needs from outside, and the signals that reach it through its inbox.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{ChildEnded, Origin, Steering, Time, json::is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Action {
    pub id: String,
    pub r#type: ActionType,
    pub call_id: String,
    pub tool: String,
    #[schema(value_type = Object)]
    pub arguments: Value,
    pub reason: String,
    pub expires_at: Time,
    /// The task that asks, if that is a child or a later descendant of this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child_id: Option<String>,
    /// The script that made the call, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_call_id: Option<String>,
    #[serde(flatten)]
    pub details: Box<ActionDetails>,
}

/// What only some types of action have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ActionDetails {
    /// For an approval or a doubtful write, where each argument stands. If its parts differ, each is here by its path too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origins: BTreeMap<String, Origin>,
    /// For those that stand in a result, the call that brought it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin_calls: BTreeMap<String, String>,
    /// For the user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub question: Option<String>,
    /// Answers to offer. Any other text is an answer too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Vec<String>,
    /// The JSON Schema that the answer must match. Without one, the answer is text.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Option<Object>)]
    pub schema: Option<Value>,
    /// The name of the secret that is needed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret: Option<String>,
    /// Where the user signs in, if OAuth gives that secret. Show it to that user alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: Option<String>,
    /// Set if the call has reached its tool and waits there, so that it may have had an effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub under_way: bool,
    /// What the tool needs in order to go on.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(ignore)]
    pub state: Option<String>,
}

/// What a tool must be given before it can carry out a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub kind: ActionType,
    pub reason: String,
    pub details: ActionDetails,
}

impl Need {
    pub fn question(question: String, details: ActionDetails) -> Self {
        let details = ActionDetails { question: Some(question.clone()), ..details };
        Self { kind: ActionType::Question, reason: question, details }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionType {
    /// May this call run?
    Approval,
    /// The caller is to run this call, and post its result.
    ClientTool,
    /// This write was sent and nobody saw it end. Did it take effect?
    InDoubt,
    /// The user is to answer this.
    Question,
    /// The call needs a secret that is missing, has expired or was refused.
    Credential,
}

impl ActionType {
    /// The decisions that a person may give.
    pub fn decisions(self) -> &'static [Decision] {
        match self {
            Self::Approval => &[Decision::Approve, Decision::Deny],
            Self::ClientTool | Self::Question => &[Decision::Result, Decision::Deny],
            Self::InDoubt => &[Decision::Result, Decision::Retry, Decision::Deny],
            Self::Credential => &[Decision::Retry, Decision::Deny],
        }
    }

    /// Whether the task's own user may decide it.
    pub fn is_for_user(self) -> bool {
        matches!(self, Self::Question | Self::Credential)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    /// Refuses an approval, reports that a client tool failed, or leaves a doubtful write as `unknown`.
    Deny,
    /// The client tool or the doubtful write ran, with this result; or this is the answer to the question.
    Result,
    /// The doubtful write did not take effect, or the credential is there now: send the call again.
    Retry,
    /// Set by the server when nobody decided in time.
    Expired,
    /// Set by the server when the task stopped first.
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub action_id: String,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The id of the key that decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    /// The person who decided, or else the name of that key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by_name: Option<String>,
    /// A hash of the message that brought it, in a protocol whose messages need not name their action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl Resolution {
    pub fn by_server(action: &Action, decision: Decision) -> Self {
        Self {
            action_id: action.id.clone(),
            decision,
            arguments: None,
            result: None,
            reason: None,
            decided_by: None,
            decided_by_name: None,
            key: None,
        }
    }
}

/// Only a task's owner writes its journal. Everyone else sends it a signal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Signal {
    Cancel,
    /// The store has been put back from a backup.
    Restored,
    Decision(Box<Resolution>),
    Message(Steering),
    ChildAsked {
        action: Box<Action>,
    },
    ChildDecided(Box<Resolution>),
    ChildEnded(Box<ChildEnded>),
}
