//! The single-turn categories of the Berkeley Function Calling Leaderboard.

use std::collections::HashMap;

use dalsegno_core::{Failure, json::Object};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Dataset, invalid};
use crate::eval::suite::literal::case_text;

/// A question or an answer. They come in separate files, and share an id.
#[derive(Deserialize)]
struct Record {
    id: String,
    question: Option<Vec<Vec<Message>>>,
    #[serde(default)]
    function: Vec<Function>,
    ground_truth: Option<Vec<Object>>,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    content: String,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    description: String,
    parameters: Value,
}

/// The text of a suite, from files of questions and of answers in any order.
pub fn suite(sources: &[Dataset]) -> Result<String, Failure> {
    let (mut questions, mut answers) = (Vec::new(), HashMap::new());
    for source in sources {
        for (line, mut record) in source.records::<Record>("BFCL")? {
            let answer = record.ground_truth.take();
            if record.question.is_none() && answer.is_none() {
                return Err(invalid(&source.path, line, "it has neither `question` nor `ground_truth`"));
            }
            answers.extend(answer.map(|answer| (record.id.clone(), answer)));
            questions.extend(record.question.is_some().then_some((source, line, record)));
        }
    }
    let mut text = String::from("# Imported from BFCL (UC Berkeley, Apache-2.0 licence).\n");
    for (source, line, record) in questions {
        let answer = answers.get(&record.id).map(Vec::as_slice);
        text += &case_text(&case(record, answer).map_err(|problem| invalid(&source.path, line, &problem))?);
    }
    Ok(text)
}

fn case(Record { id, question, function, .. }: Record, answer: Option<&[Object]>) -> Result<Value, String> {
    let turns = question.unwrap_or_default();
    let ([messages], false) = (&turns[..], function.is_empty()) else {
        return Err(format!("`{id}` is not one turn with a list of functions, which is all that can be imported"));
    };
    let (system, mut said): (Vec<_>, Vec<_>) = messages.iter().partition(|message| message.role == "system");
    let last = said.pop().filter(|it| it.role == "user").ok_or_else(|| format!("`{id}` does not end with the user"))?;
    // The agent has the system prompt, so the question's own goes before the goal.
    let goal: Vec<_> = system.into_iter().chain([last]).map(|message| message.content.as_str()).collect();
    let history: Vec<_> = said.iter().map(|it| json!({ "role": it.role, "content": it.content })).collect();

    let answer = answer.or(id.contains("irrelevance").then_some(&[]));
    let answer = answer.ok_or_else(|| format!("`{id}` has no answer; give its file from `possible_answer` too"))?;
    let calls = answer.iter().flatten().map(|(name, accepts)| json!({ "tool": wire_name(name), "accepts": accepts }));
    let tools = function.into_iter().map(|Function { name, description, mut parameters }| {
        to_json_schema(&mut parameters);
        json!({ "name": wire_name(&name), "description": description, "parameters": parameters })
    });
    Ok(json!({
        "name": id, "goal": goal.join("\n\n"), "history": history, "first_step_only": true, "tools": Value::from_iter(tools),
        "path.order": "any_order", "path.only": true, "path.calls": Value::from_iter(calls),
    }))
}

/// Providers refuse a dot.
fn wire_name(name: &str) -> String {
    name.replace('.', "_")
}

/// Follows only the keywords that hold schemas, since a property may itself be called `type` or `optional`.
fn to_json_schema(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.shift_remove("optional");
    for (keyword, value) in keywords {
        match (keyword.as_str(), value.as_str()) {
            ("type", Some("dict")) => *value = "object".into(),
            ("type", Some("float")) => *value = "number".into(),
            ("type", Some("tuple")) => *value = "array".into(),
            ("type", Some("any")) => *value = "string".into(),
            ("items" | "additionalProperties", _) => to_json_schema(value),
            ("properties", _) => {
                value.as_object_mut().into_iter().flat_map(Object::values_mut).for_each(to_json_schema)
            }
            _ => {}
        }
    }
}
