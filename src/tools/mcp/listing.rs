//! From a server's list of tools to the names, descriptions and schemas that a model is shown.

use dalsegno_core::{Schema, json::excerpt};
use rmcp::model::Tool;
use serde_json::Value;

use crate::{
    config::Scrubber,
    tools::import::{names::legal_names, schema},
};

const MAX_DESCRIPTION_CHARS: usize = 8000;

#[derive(Default, PartialEq)]
pub struct Listing {
    pub tools: Vec<Listed>,
    /// A sentence for each tool that cannot be used.
    pub left_out: Vec<String>,
}

#[derive(PartialEq)]
pub struct Listed {
    /// `SERVER_TOOL`, made fit for `dalsegno_core::check_name`.
    pub name: String,
    pub remote_name: String,
    pub description: String,
    pub parameters: Schema,
}

impl Listing {
    /// One bad tool does not take the server's others with it.
    pub(super) fn new(server: &str, tools: &[Tool], scrubber: &Scrubber) -> Self {
        let names = legal_names(server, &Vec::from_iter(tools.iter().map(|tool| (&*tool.name, &*tool.name))));
        let mut listing = Self::default();
        for (tool, name) in tools.iter().zip(names) {
            let is_repeated = listing.find(&name).is_some();
            match if is_repeated { Err("it is listed twice".into()) } else { parameters(tool, scrubber) } {
                Ok(parameters) => {
                    let description = description(server, tool, scrubber);
                    listing.tools.push(Listed { name, remote_name: tool.name.to_string(), description, parameters });
                }
                Err(reason) => listing.left_out.push(format!("`{name}` is left out: {reason}")),
            }
        }
        // Some servers list theirs in another order each time.
        listing.tools.sort_by(|one, other| one.name.cmp(&other.name));
        listing
    }

    pub fn find(&self, name: &str) -> Option<&Listed> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

fn description(server: &str, tool: &Tool, scrubber: &Scrubber) -> String {
    let given = [tool.description.as_deref(), tool.title.as_deref()].into_iter().flatten();
    let mut text = match given.map(str::trim).find(|text| !text.is_empty()) {
        Some(text) if tool.name.is_ascii() => text.to_owned(),
        // The name that the model calls it by has only Latin letters.
        Some(text) => format!("{}: {text}", tool.name),
        None => format!("The tool `{}` of the server `{server}`.", tool.name),
    };
    scrubber.text(&mut text);
    excerpt(&text, MAX_DESCRIPTION_CHARS)
}

fn parameters(tool: &Tool, scrubber: &Scrubber) -> Result<Schema, String> {
    let mut json = Value::from((*tool.input_schema).clone());
    scrubber.value(&mut json);
    of_object(json.clone()).or_else(|_| of_object(schema::cleaned(&json, &json).into()))
}

fn of_object(mut json: Value) -> Result<Schema, String> {
    if json["type"].is_null() || json["type"].as_array().is_some_and(|types| types.contains(&"object".into())) {
        json["type"] = "object".into();
    }
    if json["type"] != "object" {
        return Err("its schema is not that of an object".into());
    }
    let schema = Schema::new(json);
    schema.compile().map_err(|error| format!("its schema does not compile: {}", excerpt(&error, 300)))?;
    Ok(schema)
}
