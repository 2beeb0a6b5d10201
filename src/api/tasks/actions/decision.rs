//! One decision as a caller gives it, and whether it suits its action.

use dalsegno_core::{
    Action, ActionType, Decision, Resolution, Schema, ToolSpec, json,
    request::{MAX_LABEL_CHARS, check_label},
};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::{
    ApiError,
    http::{
        auth::Principal,
        extract::{SecretText, even_if_null},
    },
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideAction {
    /// For an approval, `approve` or `deny`. For a client tool or a question, `result` or `deny`. For a doubtful write,
    /// `result`, `retry` or `deny`. For a credential, `retry` or `deny`.
    pub(super) decision: Decision,
    /// With `approve`, arguments to run with instead of the model's.
    #[schema(value_type = Option<Object>)]
    pub(super) arguments: Option<Value>,
    /// With `result`, the answer to the question, or what the call returned, which may be `null`.
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<Value>,
    /// With `deny`, the model is told this.
    reason: Option<String>,
    /// With `retry` on a credential, the secret. It is kept for this task alone, and no route returns it.
    #[schema(value_type = Option<String>, write_only)]
    pub(super) value: Option<SecretText>,
    /// The person who decided, to be recorded. The default is the key's name.
    pub(super) by: Option<String>,
    #[serde(skip)]
    pub key: Option<String>,
}

impl DecideAction {
    pub fn plain(decision: Decision) -> Self {
        Self { decision, arguments: None, result: None, reason: None, value: None, by: None, key: None }
    }

    pub fn approval(arguments: Option<Value>) -> Self {
        Self { arguments, ..Self::plain(Decision::Approve) }
    }

    pub fn result(result: Value) -> Self {
        Self { result: Some(result), ..Self::plain(Decision::Result) }
    }

    pub fn repeats(&self, made: &Resolution) -> bool {
        (self.decision, &self.arguments, self.content()) == (made.decision, &made.arguments, made.result.as_ref())
    }

    pub(super) fn resolve(self, action_id: String, principal: &Principal) -> Resolution {
        let result = self.content().cloned();
        let Self { decision, arguments, reason, key, by, .. } = self;
        let decided_by_name = principal.user_id().map(String::from).or(by).or_else(|| principal.key_name.clone());
        let decided_by = Some(principal.key_id.clone());
        Resolution { action_id, decision, arguments, result, reason, key, decided_by, decided_by_name }
    }

    /// The result as the journal keeps it, which is without a `null`.
    fn content(&self) -> Option<&Value> {
        self.result.as_ref().filter(|result| !result.is_null())
    }

    /// A decision is final, so one that cannot work is refused before it uses the action up.
    pub(super) fn check(&self, action: &Action, tool: Option<&ToolSpec>) -> Result<(), ApiError> {
        let allowed = action.r#type.decisions();
        if !allowed.contains(&self.decision) {
            let message =
                format!("an action of type {} takes one of {}", json::text(&action.r#type), json::text(&allowed));
            return Err(ApiError::invalid("decision", message));
        }
        let is_fitting =
            if self.decision == Decision::Result { self.result.is_some() } else { self.content().is_none() };
        if !is_fitting {
            return Err(ApiError::invalid("result", "must be given with the decision `result`, and only with it"));
        }
        self.by.iter().try_for_each(|name| check_label("by", name, MAX_LABEL_CHARS))?;
        let takes_value =
            self.decision == Decision::Retry && action.details.secret.is_some() && action.details.url.is_none();
        if self.value.is_some() && !takes_value {
            return Err(ApiError::invalid(
                "value",
                "can be given only with `retry`, for a credential that has no `url`",
            ));
        }
        if let (ActionType::Question, Some(answer)) = (action.r#type, &self.result) {
            let schema = action.details.schema.clone().unwrap_or_else(|| json!({ "type": "string", "minLength": 1 }));
            Schema::new(schema).validate(answer).map_err(|problem| ApiError::invalid("result", problem))?;
        }
        match (&self.arguments, tool) {
            (Some(_), _) if self.decision != Decision::Approve => {
                Err(ApiError::invalid("arguments", "can be given only with the decision `approve`"))
            }
            (Some(arguments), Some(tool)) => {
                tool.parameters.validate(arguments).map_err(|problem| ApiError::invalid("arguments", problem))?;
                let denied = |why| Err(ApiError::invalid("arguments", format!("a deny rule refuses them: {why}")));
                tool.denial(arguments).map_or(Ok(()), denied)
            }
            _ => Ok(()),
        }
    }
}
