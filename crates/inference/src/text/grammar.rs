//! Holds a reply to the request: a call names an offered tool and fits its schema, and an answer fits `output_schema`.

use llguidance::{Matcher, api::TopLevelGrammar};
use serde_json::{Value, json};

use super::{CALL_CLOSE, CALL_OPEN, CallFormat, Vocabulary};
use crate::{ChatRequest, InferenceError, Result, ToolChoice};

pub struct Grammar(Matcher);

impl Grammar {
    pub fn new(request: &ChatRequest, format: Option<CallFormat>, vocabulary: &Vocabulary) -> Result<Self> {
        let compile = |lark: String| vocabulary.parsers.create_parser(TopLevelGrammar::from_lark(lark));
        // A schema that the library cannot express allows any JSON of its type, and the caller checks the rest.
        let or_looser = |schema: &Value| match compile(format!("start: {}", json_rule(schema))) {
            Ok(_) => json_rule(schema),
            Err(_) if schema["type"] == "object" => json_rule(&json!({ "type": "object" })),
            Err(_) => json_rule(&json!({})),
        };
        let parser = compile(lark(request, format, &json_rule)).or_else(|_| compile(lark(request, format, &or_looser)));
        Ok(Self(Matcher::new(Ok(parser.map_err(refusal)?))))
    }

    /// Takes the model's choice if the grammar allows it, and else the one that `resample` makes among those allowed.
    ///
    /// Checking one token is far cheaper than listing all that are allowed, and the first choice is nearly always right.
    pub fn accept(&mut self, choice: u32, resample: impl FnOnce(&dyn Fn(u32) -> bool) -> Option<u32>) -> Result<u32> {
        if !self.0.is_stopped() && self.0.try_consume_tokens(&[choice]).map_err(refusal)? == 1 {
            return Ok(choice);
        }
        let allowed = self.0.compute_mask_or_eos().map_err(refusal)?;
        let token = resample(&|token| allowed.is_allowed(token)).ok_or_else(|| refusal("no token is allowed"))?;
        if !self.0.is_stopped() {
            self.0.consume_token(token).map_err(refusal)?;
        }
        Ok(token)
    }

    /// The tokens that must come next.
    pub fn take_forced(&mut self) -> Vec<u32> {
        if self.0.is_stopped() { Vec::new() } else { self.0.consume_ff_tokens() }
    }
}

fn refusal(cause: impl ToString) -> InferenceError {
    let cause = cause.to_string();
    let first_line = cause.lines().next().unwrap_or_default();
    InferenceError::InvalidRequest(format!("the reply cannot be held to its schemas: {first_line}"))
}

fn lark(request: &ChatRequest, format: Option<CallFormat>, rule: &dyn Fn(&Value) -> String) -> String {
    let literal = |text: &str| Value::from(text).to_string();
    let (open, close) = (literal(CALL_OPEN), literal(CALL_CLOSE));
    let format = format.filter(|_| request.callable().next().is_some());
    if let (Some(CallFormat::Bare), Some(output)) = (format, &request.output_schema) {
        // An answer and a call both begin with a brace, and only within one schema can they be told apart.
        let call = |tool: &Value| {
            let properties = json!({ "name": { "const": tool["name"] }, "parameters": closed(&tool["parameters"]) });
            closed(&json!({ "properties": properties, "required": ["name", "parameters"] }))
        };
        let choices: Vec<_> = [output.clone()].into_iter().chain(request.callable().map(call)).collect();
        return format!("start: {}", rule(&json!({ "anyOf": choices })));
    }
    let allows_text = request.output_schema.is_none() && request.tool_choice != ToolChoice::Required;
    let calls = format.map(|format| match (format, allows_text) {
        (CallFormat::Tagged, true) => "lead_in first more",
        (CallFormat::Tagged, false) => "BLANK? OPEN first more",
        (CallFormat::Bare, _) => "call",
    });
    let answer = if request.output_schema.is_some() { "BLANK? output" } else { r"/\s{0,2}\S(.|\n)*/" };
    let answer = (calls.is_none() || request.tool_choice != ToolChoice::Required).then_some(answer);
    let mut rules = vec![
        format!("start: {}", answer.into_iter().chain(calls).collect::<Vec<_>>().join(" | ")),
        r"TEXT: /(.|\n)*/".into(),
        r"BLANK: /\n{1,2}/".into(),
    ];
    rules.extend(request.output_schema.iter().map(|schema| format!("output: {}", rule(schema))));
    if calls.is_some() {
        let key = if format == Some(CallFormat::Bare) { "parameters" } else { "arguments" };
        let (mut choices, mut callable) = (Vec::new(), Vec::new());
        for (position, tool) in request.tools.iter().map(|tool| &tool["function"]).enumerate() {
            let head = literal(&format!(r#"{{"name": {}, "{key}": "#, tool["name"]));
            let choice = format!(r#"head_{position} arguments_{position} "}}""#);
            callable.extend(request.may_call(tool).then(|| choice.clone()));
            choices.push(choice);
            // A lazy rule wins over free text as soon as it has matched.
            rules.push(format!("head_{position}[lazy]: {head}"));
            rules.push(format!("arguments_{position}: {}", rule(&closed(&tool["parameters"]))));
        }
        rules.extend([
            format!("call: {}", callable.join(" | ")),
            format!("OPEN: {open}"),
            "lead_in[lazy]: TEXT OPEN".into(),
            format!(r#"first: "\n" call "\n" {close}"#),
            // A model that wants a barred tool next would be driven to call another. So it may name it, which ends the reply.
            format!(r#"more: (BLANK? OPEN "\n" ({}) "\n" {close})* BLANK?"#, choices.join(" | ")),
        ]);
    }
    rules.join("\n")
}

/// Properties are written in their order, so a model that wants one too late would otherwise make up a name like it.
fn closed(parameters: &Value) -> Value {
    let mut schema = parameters.as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert("object".into());
    if parameters["properties"].as_object().is_some_and(|properties| !properties.is_empty()) {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    schema.into()
}

fn json_rule(schema: &Value) -> String {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    // Free white space would let a model pad its reply without end.
    let options = json!({
        "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ",
        "lenient": true, "coerce_one_of": true,
    });
    schema.insert("x-guidance".into(), options);
    format!("%json {}", Value::from(schema))
}
