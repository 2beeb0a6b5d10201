//! The tools that come with dalsegno. Each implements [`BuiltIn`], and has one line in [`add_to`].

mod ask_user;
pub(super) mod calculator;
mod current_time;
mod files;
mod find_tools;
mod format_value;
mod get_weather;
mod knowledge;
mod memory;
mod page;
mod read_result;
mod run_code;
mod run_command;
mod schema;
mod update_plan;
mod web;

use std::collections::BTreeMap;

use async_trait::async_trait;
use dalsegno_core::{CallError, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    invalid,
    registered::{Executor, RegisteredTool, ToolDefinition},
    taken_by_group,
    tool::{Properties, Reach, Tool, ToolCall},
};
use crate::config::{Config, ConfigError, ToolConfig};

/// Adds those that the config leaves in place, and returns the names of all.
pub(super) fn add_to(
    tools: &mut BTreeMap<String, RegisteredTool>,
    config: &Config,
) -> Result<Vec<&'static str>, ConfigError> {
    let mut list = BuiltIns { tools, config, names: Vec::new() };
    list.add(|_| Ok(ask_user::AskUser))?;
    list.add(|_| Ok(calculator::Calculator))?;
    list.add(|_| Ok(current_time::CurrentTime))?;
    list.add(|_| web::FetchUrl::new(&config.server.allow_hosts))?;
    list.add(|_| Ok(find_tools::FindTools))?;
    list.add(|_| Ok(memory::Forget))?;
    list.add(|_| Ok(format_value::FormatValue))?;
    list.add(get_weather::GetWeather::new)?;
    list.add(|_| Ok(files::ListFiles))?;
    list.add(|_| Ok(files::QueryTable))?;
    list.add(|_| Ok(files::ReadFile))?;
    list.add(|_| Ok(knowledge::ReadKnowledge))?;
    list.add(|_| Ok(read_result::ReadResult))?;
    list.add(|_| Ok(memory::Recall))?;
    list.add(|_| Ok(memory::Remember))?;
    list.add(|_| Ok(run_code::RunCode))?;
    list.add(|_| Ok(knowledge::SearchKnowledge))?;
    list.add(|_| Ok(update_plan::UpdatePlan))?;
    list.add(|_| Ok(files::WriteFile))?;
    list.add_if_configured(run_command::RunCommand::new)?;
    list.add_if_configured(web::WebSearch::new)?;
    Ok(list.names)
}

trait BuiltIn: Send + Sync + 'static {
    const NAME: &str;
    /// What a model is told of it. Every request carries these words.
    const DESCRIPTION: &str;
    const PROPERTIES: Properties;
    /// The keys that it takes under `[tools.NAME]`, beyond those that every tool does.
    const SETTINGS: &[&str] = &[];

    /// A model is shown its schema, with the doc comment of each field as that field's description.
    type Arguments: DeserializeOwned + JsonSchema + Send;

    fn run(
        &self,
        arguments: Self::Arguments,
        call: &ToolCall<'_>,
    ) -> impl Future<Output = Result<Value, CallError>> + Send;

    /// See [`Tool::check`].
    fn check(&self) -> impl Future<Output = Option<Result<(), String>>> + Send {
        async { None }
    }

    /// Adds to the schema what only the config can tell.
    fn refine(&self, _parameters: &mut Value) {}
}

struct Typed<T>(T);

#[async_trait]
impl<T: BuiltIn> Tool for Typed<T> {
    async fn run(&self, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let arguments = T::Arguments::deserialize(&call.invocation.arguments);
        self.0.run(arguments.map_err(|error| ToolError::invalid_arguments(error.to_string()))?, call).await
    }

    async fn check(&self) -> Option<Result<(), String>> {
        self.0.check().await
    }
}

struct BuiltIns<'a> {
    tools: &'a mut BTreeMap<String, RegisteredTool>,
    config: &'a Config,
    names: Vec<&'static str>,
}

impl BuiltIns<'_> {
    fn add<T: BuiltIn>(&mut self, new: impl FnOnce(&ToolConfig) -> Result<T, String>) -> Result<(), ConfigError> {
        self.names.push(T::NAME);
        let entry = self.config.tools.get(T::NAME).cloned().unwrap_or_default();
        // An operator's own tool of this name takes its place.
        if entry.r#type.is_some() {
            return Ok(());
        }
        let tool = new(&entry).and_then(|tool| register(tool, &entry)).map_err(|why| invalid(T::NAME, why))?;
        self.tools.insert(T::NAME.into(), tool).map_or(Ok(()), |_| Err(taken_by_group(T::NAME)))
    }

    /// For a tool that cannot work until an entry in the config has set it up.
    fn add_if_configured<T: BuiltIn>(
        &mut self,
        new: impl FnOnce(&ToolConfig) -> Result<T, String>,
    ) -> Result<(), ConfigError> {
        if self.config.tools.contains_key(T::NAME) && !self.tools.contains_key(T::NAME) {
            return self.add(new);
        }
        self.names.push(T::NAME);
        Ok(())
    }
}

fn register<T: BuiltIn>(tool: T, entry: &ToolConfig) -> Result<RegisteredTool, String> {
    entry.allow_only(T::SETTINGS, "this built-in tool")?;
    let mut parameters = schema::derive::<T::Arguments>();
    tool.refine(&mut parameters);
    let definition = ToolDefinition {
        description: Some(T::DESCRIPTION.into()),
        parameters: schema::plain(parameters),
        properties: T::PROPERTIES,
        executor: Executor::Server(Box::new(Typed(tool))),
    };
    RegisteredTool::new(T::NAME, definition, entry)
}
