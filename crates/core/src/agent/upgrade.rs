//! The stored form of an [`AgentSpec`]. Databases and exports are both read here, so each upgrade is written once.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::{AgentSpec, ResultOrigin};

const FORMAT: u32 = 2;

#[derive(Serialize)]
struct Written<'a> {
    format: u32,
    #[serde(flatten, with = "AgentSpec")]
    spec: &'a AgentSpec,
}

#[derive(Deserialize)]
struct Read {
    /// The first format did not name itself.
    format: Option<u32>,
    #[serde(flatten, with = "AgentSpec")]
    spec: AgentSpec,
}

impl Serialize for AgentSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Written { format: FORMAT, spec: self }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for AgentSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Read { format, spec } = Read::deserialize(deserializer)?;
        match format.unwrap_or(1) {
            1 => Ok(from_format_1(spec)),
            FORMAT => Ok(spec),
            later => Err(D::Error::custom(format!("the agent's format, {later}, is from a later release of dalsegno"))),
        }
    }
}

/// Tools had no `result_origin`, and were told apart by name.
fn from_format_1(mut spec: AgentSpec) -> AgentSpec {
    for tool in &mut spec.tools {
        tool.result_origin = match tool.name.as_str() {
            "forget" | "format_value" | "query_table" | "recall" | "remember" => ResultOrigin::Model,
            "run_code" | "run_command" | "update_plan" | "write_file" => ResultOrigin::Model,
            "list_files" | "read_file" | "read_result" => ResultOrigin::Task,
            _ => ResultOrigin::Outside,
        };
    }
    spec
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn stored(format: Option<u32>) -> Value {
        let tool = |name| json!({ "name": name, "description": "d", "parameters": {}, "effect": "read", "approval": "never", "trusted": true });
        json!({
            "format": format, "agent": "a", "system_prompt": "", "model": crate::ModelSpec::none(), "fallback_models": [],
            "tools": [tool("run_code"), tool("read_file"), tool("orders")], "max_steps": 1, "max_result_chars": 1,
            "summarise_results": false, "action_timeout_seconds": 1, "budget": {},
            "context": crate::ContextPolicy::default(), "loop_threshold": 1,
        })
    }

    fn origins(stored: Value) -> Vec<ResultOrigin> {
        serde_json::from_value::<AgentSpec>(stored).unwrap().tools.iter().map(|tool| tool.result_origin).collect()
    }

    #[test]
    fn only_the_first_format_goes_by_names_and_a_later_one_is_refused() {
        let expected = [ResultOrigin::Model, ResultOrigin::Task, ResultOrigin::Outside];
        assert_eq!(origins(stored(None)), expected);
        assert_eq!(origins(json!(serde_json::from_value::<AgentSpec>(stored(None)).unwrap())), expected);
        assert_eq!(origins(stored(Some(2))), [ResultOrigin::Outside; 3]);
        let refusal = serde_json::from_value::<AgentSpec>(stored(Some(3))).unwrap_err();
        assert!(refusal.to_string().contains("later release"));
    }
}
