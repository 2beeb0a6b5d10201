//! From a server's list of tools to the names, descriptions and schemas that a model is shown.

use dalsegno_core::{Schema, json::excerpt};
use rmcp::model::Tool;
use sha2::{Digest, Sha256};

use crate::config::Scrubber;

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 8000;

pub struct Listed {
    /// `SERVER_TOOL`, made fit for `dalsegno_core::check_name`.
    pub name: String,
    pub remote_name: String,
    pub description: String,
    pub parameters: Schema,
}

/// One bad tool does not take the server's others with it.
pub(super) fn usable(server: &str, tools: &[Tool], scrubber: &Scrubber) -> Vec<Listed> {
    let plain_names: Vec<_> = tools.iter().map(|tool| plain_name(server, &tool.name)).collect();
    let mut listed: Vec<Listed> = Vec::new();
    for (tool, plain) in tools.iter().zip(&plain_names) {
        let is_shared = plain_names.iter().filter(|other| *other == plain).count() > 1;
        let is_altered = *plain != format!("{server}_{}", tool.name);
        let name = if plain.len() > MAX_NAME_CHARS || is_shared && is_altered {
            marked(plain, &tool.name)
        } else {
            plain.clone()
        };
        let is_repeated = listed.iter().any(|earlier| earlier.name == name);
        match if is_repeated { Err("it is listed twice".into()) } else { parameters(tool, scrubber) } {
            Ok(parameters) => {
                let description = description(server, tool, scrubber);
                listed.push(Listed { name, remote_name: tool.name.to_string(), description, parameters });
            }
            Err(reason) => tracing::warn!(server, tool = name, reason, "a tool of an MCP server is left out"),
        }
    }
    listed
}

fn plain_name(server: &str, tool: &str) -> String {
    format!("{server}_{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Ends in a hash and not a count, so that a name never passes to another tool when the list is reordered.
fn marked(plain: &str, remote_name: &str) -> String {
    let mark = hex::encode(&Sha256::digest(remote_name)[..4]);
    format!("{plain:.room$}_{mark}", room = MAX_NAME_CHARS - mark.len() - 1)
}

fn description(server: &str, tool: &Tool, scrubber: &Scrubber) -> String {
    let given = [tool.description.as_deref(), tool.title.as_deref()].into_iter().flatten();
    let mut text = match given.map(str::trim).find(|text| !text.is_empty()) {
        Some(text) => text.to_owned(),
        None => format!("The tool `{}` of the server `{server}`.", tool.name),
    };
    scrubber.text(&mut text);
    excerpt(&text, MAX_DESCRIPTION_CHARS)
}

fn parameters(tool: &Tool, scrubber: &Scrubber) -> Result<Schema, String> {
    let mut fields = (*tool.input_schema).clone();
    if fields.entry("type").or_insert("object".into()) != "object" {
        return Err("its schema is not that of an object".into());
    }
    let mut json = fields.into();
    scrubber.value(&mut json);
    let schema = Schema::new(json);
    schema.compile().map_err(|error| format!("its schema does not compile: {}", excerpt(&error, 300)))?;
    Ok(schema)
}
