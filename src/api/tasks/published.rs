//! The fields of a stored event that the API serves. One that is not named here stays in the journal.
//!
//! Whatever is named here is promised to users for ever.

use serde_json::Value;

const OF_EVERY_EVENT: &str = "task_id seq at type";

fn fields_of_event(name: &str) -> &'static str {
    match name {
        "task.created" => {
            "agent workflow agent_version input user thread_id time_zone turn parent_id parent_call webhook \
             forked_from metadata files untrusted budget output_schema instructions sampling max_output_tokens"
        }
        "permissions.tightened" => "tools",
        "model.loading" => "phase done_bytes total_bytes model",
        "model.started" => "step attempt model route input_messages_count request_hash",
        "model.retrying" => "step attempt model error delay_ms fallback",
        "model.interrupted" => "step model usage duration_ms",
        "model.completed" => "step model content thinking tool_calls finish usage duration_ms",
        "tool.started" => "step call_id tool arguments child_id budget",
        "tool.retrying" => "step call_id tool reason",
        "tool.completed" => "step call_id tool envelope duration_ms child_id",
        "child.cancel_requested" => "child_id",
        "child.ended" => {
            "stop_reason output error partial_results call_id child_id status usage running_ms unknown_calls \
             untrusted"
        }
        "stage.started" => "stage items",
        "stage.called" => "stage index attempt call",
        "stage.completed" => "stage status error",
        "result.summarised" => "model usage duration_ms error step call_id envelope",
        "context.compacted" => {
            "summary pinned step trigger dropped_messages kept_messages first_turn notice tainted summariser"
        }
        "plan.updated" => "step plan",
        "memory.recalled" => "memories notice warning",
        "message.added" => "input untrusted",
        "message.answered" => "model usage duration_ms error step content",
        "action.required" => "action",
        "action.resolved" => "action_id decision arguments result reason decided_by",
        "guard.triggered" => "step guard notice",
        "task.completed" | "task.failed" | "task.cancelled" => "stop_reason output error partial_results",
        _ => "",
    }
}

/// For an object within an event. `None` if it is served whole.
fn fields_of_part(name: &str) -> Option<&'static str> {
    Some(match name {
        "call" | "tool_calls" => "id model_call_id name arguments raw_arguments repairs problem",
        "parent_call" => "call_id depth in_fork",
        "action" => "id type call_id tool arguments reason expires_at child_id",
        "envelope" => "status source at fingerprint result error next note seen cached_at edited_arguments untrusted",
        _ => return None,
    })
}

pub fn keep_published(data: &mut Value, event: &str) {
    keep(data, &[OF_EVERY_EVENT, fields_of_event(event)]);
    for (name, part) in data.as_object_mut().into_iter().flatten() {
        fields_of_part(name).into_iter().for_each(|fields| keep(part, &[fields]));
    }
}

fn keep(value: &mut Value, lists: &[&str]) {
    match value {
        Value::Object(fields) => fields.retain(|name, _| lists.iter().any(|list| list.split(' ').any(|it| it == name))),
        Value::Array(items) => items.iter_mut().for_each(|item| keep(item, lists)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn properties(schema: &Value, all: &Value) -> serde_json::Map<String, Value> {
        if let Some(target) = schema["$ref"].as_str() {
            return properties(&all[target.rsplit('/').next().unwrap()], all);
        }
        let parts = schema["allOf"].as_array().into_iter().flatten().flat_map(|part| properties(part, all));
        parts.chain(schema["properties"].as_object().cloned().unwrap_or_default()).collect()
    }

    #[test]
    fn exactly_the_documented_fields_are_served() {
        let document: Value = yaml_serde::from_str(include_str!("../../../openapi.yaml")).unwrap();
        let all = &document["components"]["schemas"];
        let set = |fields: &str| BTreeSet::from_iter(fields.split_whitespace().map(str::to_owned));
        for event in all["Event"]["oneOf"].as_array().unwrap() {
            let mut documented = properties(event, all);
            let name = documented.remove("type").unwrap()["enum"][0].take();
            assert_eq!(set(fields_of_event(name.as_str().unwrap())), documented.keys().cloned().collect(), "{name}");
        }
        for (part, schema) in
            [("call", "Call"), ("parent_call", "ParentCall"), ("action", "Action"), ("envelope", "Envelope")]
        {
            assert_eq!(set(fields_of_part(part).unwrap()), properties(&all[schema], all).keys().cloned().collect());
        }
    }
}
