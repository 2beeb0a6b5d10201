//! What a waiting task needs from outside, and the signals that reach it through its inbox.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{ChildEnded, Steering, Time};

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
}

impl ActionType {
    /// The decisions that a person may give.
    pub fn decisions(self) -> &'static [Decision] {
        match self {
            Self::Approval => &[Decision::Approve, Decision::Deny],
            Self::ClientTool => &[Decision::Result, Decision::Deny],
            Self::InDoubt => &[Decision::Result, Decision::Retry, Decision::Deny],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    /// Refuses an approval, reports that a client tool failed, or leaves a doubtful write as `unknown`.
    Deny,
    /// The client tool or the doubtful write ran, with this result.
    Result,
    /// The doubtful write did not take effect: send it again.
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
