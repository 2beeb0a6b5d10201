//! The parameters that both of OpenAI's APIs have. One that we cannot honour is refused, unless it changes no result.

use dalsegno_core::{Api, Input, Part, Schema, TaskSpec, json::Object};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::api::{
    ApiError,
    protocols::{client::ProtocolClient, transcript},
    tasks::create::functions::Function,
};

/// They concern OpenAI's own storage, caches and billing, or ask for extras that we never have.
const WITHOUT_EFFECT: [&str; 11] = [
    "include",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "store",
    "stream_options",
    "truncation",
    "parallel_tool_calls",
];
/// Every provider's API has these. They are kept from a model that is known to refuse them.
const COMMON_SAMPLING: [(&str, f64); 2] = [("temperature", 2.0), ("top_p", 1.0)];
const CHAT_SAMPLING: [&str; 5] = ["frequency_penalty", "presence_penalty", "reasoning_effort", "seed", "stop"];

/// What is left of a request.
pub struct Params(Object);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of text parts and images given by URL")]
pub enum Content {
    Text(String),
    Parts(Vec<ContentPart>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ContentPart {
    #[serde(alias = "input_text", alias = "output_text", alias = "refusal")]
    Text {
        #[serde(alias = "refusal")]
        text: String,
    },
    ImageUrl {
        image_url: ImageUrl,
    },
    InputImage {
        image_url: String,
    },
}

#[derive(Deserialize)]
pub struct ImageUrl {
    url: String,
}

impl Content {
    pub fn into_input(self) -> Input {
        let part = |part| match part {
            ContentPart::Text { text } => Part::Text { text },
            ContentPart::ImageUrl { image_url: ImageUrl { url } } | ContentPart::InputImage { image_url: url } => {
                Part::Image { url }
            }
        };
        match self {
            Self::Text(text) => Input::Text(text),
            Self::Parts(parts) => transcript::input(parts.into_iter().map(part).collect()),
        }
    }

    pub fn into_text(self) -> String {
        self.into_input().text().into_owned()
    }
}

impl Params {
    pub fn new(mut fields: Object) -> Self {
        fields.retain(|name, value| !value.is_null() && !is_neutral(name, value));
        Self(fields)
    }

    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, ApiError> {
        self.0.shift_remove(name).map(|value| parse(name, value)).transpose()
    }

    pub fn require<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, ApiError> {
        self.take(name)?.ok_or_else(|| ApiError::invalid(name, "is missing"))
    }

    /// Takes all that is left, and gives a spec without its conversation. `format` is in either API's form.
    pub async fn finish(
        mut self,
        client: &ProtocolClient,
        format: Option<Value>,
    ) -> Result<(TaskSpec, Vec<Function>), ApiError> {
        let agent: String = self.require("model")?;
        let agent_spec = client.find(&agent).await?.agent_spec;
        if agent_spec.workflow.is_some() {
            return Err(ApiError::invalid("model", format!("`{agent}` is a workflow; start it with POST /v1/tasks")));
        }
        let mut spec = TaskSpec {
            agent,
            user: client.user().or(self.take("user")?),
            metadata: self.take("metadata")?.unwrap_or_default(),
            ..TaskSpec::default().with_output_schema(format.map(output_schema).transpose()?.flatten())
        };
        for name in ["max_tokens", "max_completion_tokens", "max_output_tokens"] {
            spec.max_output_tokens = self.take(name)?.or(spec.max_output_tokens);
        }
        for (name, most) in COMMON_SAMPLING {
            match self.take::<f64>(name)? {
                Some(value) if (0.0..=most).contains(&value) => _ = spec.sampling.insert(name.into(), value.into()),
                Some(_) => return Err(ApiError::invalid(name, format!("must be from 0 to {most}"))),
                None => {}
            }
        }
        if agent_spec.models().all(|model| matches!(model.api, Api::OpenaiChat | Api::Scripted)) {
            spec.sampling.extend(CHAT_SAMPLING.into_iter().filter_map(|name| self.0.shift_remove_entry(name)));
        }
        let functions;
        (functions, spec.required_calls) = self.functions(agent_spec.tools.iter().any(|tool| tool.client))?;
        match self.0.keys().find(|name| !WITHOUT_EFFECT.contains(&name.as_str())) {
            Some(name) => Err(unsupported(name)),
            None => Ok((spec, functions)),
        }
    }

    /// With the names of those of which one must be called.
    fn functions(&mut self, has_client_tools: bool) -> Result<(Vec<Function>, Vec<String>), ApiError> {
        let function = |mut tool: Object| match tool.get("type").and_then(Value::as_str) {
            Some("function") => parse("tools", tool.remove("function").unwrap_or(tool.into())),
            _ => {
                Err(ApiError::invalid("tools", "only the type `function` is supported; an agent brings its own tools"))
            }
        };
        let tools: Vec<Object> = self.take("tools")?.unwrap_or_default();
        let choice = self.take::<Value>("tool_choice")?;
        if choice.as_ref().is_some_and(|choice| choice == "none") && !has_client_tools {
            return Ok(Default::default());
        }
        // With one function to call, the only choice left is how often.
        if !tools.is_empty()
            && self.0.contains_key("parallel_tool_calls")
            && !choice.as_ref().is_some_and(Value::is_object)
        {
            return Err(unsupported("parallel_tool_calls"));
        }
        let mut functions: Vec<Function> = tools.into_iter().map(function).collect::<Result<_, _>>()?;
        match choice {
            None => return Ok((functions, Vec::new())),
            Some(choice) if choice == "required" => {}
            Some(choice) if choice["type"] == "function" => {
                functions.retain(|it| choice.get("function").unwrap_or(&choice)["name"] == *it.name);
            }
            Some(_) => return Err(unsupported("tool_choice")),
        }
        if functions.is_empty() {
            return Err(ApiError::invalid("tool_choice", "can force only a call to one of the request's `tools`"));
        }
        let names = functions.iter().map(|function| function.name.clone()).collect();
        Ok((functions, names))
    }
}

pub fn parse<T: DeserializeOwned>(name: &str, value: Value) -> Result<T, ApiError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let place = error.path().to_string();
        ApiError::invalid(
            &format!("{name}{}", if place.starts_with('[') { &place } else { "" }),
            error.inner().to_string(),
        )
    })
}

pub fn unsupported(name: &str) -> ApiError {
    ApiError::invalid(name, "this agent cannot honour it, and to ignore it would change the result")
}

/// Values that clients send unasked, and that say the same as leaving the parameter out.
fn is_neutral(name: &str, value: &Value) -> bool {
    match name {
        "n" => value == 1,
        "frequency_penalty" | "presence_penalty" | "top_logprobs" => value.as_f64() == Some(0.0),
        "logprobs" => value == false,
        "parallel_tool_calls" => value == true,
        "tool_choice" => value == "auto",
        "verbosity" => value == "medium",
        "user" => value == "",
        "modalities" => *value == json!(["text"]),
        "stop" => *value == json!([]),
        "logit_bias" | "reasoning" => value.as_object().is_some_and(|fields| fields.values().all(Value::is_null)),
        _ => false,
    }
}

fn output_schema(format: Value) -> Result<Option<Schema>, ApiError> {
    let schema = match format["type"].as_str() {
        Some("text") => return Ok(None),
        Some("json_object") => json!({ "type": "object" }),
        Some("json_schema") => format.get("json_schema").unwrap_or(&format)["schema"].clone(),
        _ => Value::Null,
    };
    let problem = "must have the type `text`, `json_object`, or `json_schema` with a `schema`";
    schema.is_object().then(|| Some(Schema::new(schema))).ok_or_else(|| ApiError::invalid("response_format", problem))
}
