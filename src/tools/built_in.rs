//! The tools that come with dalsegno: what a model is told of them, and how far each is trusted.

use dalsegno_core::{Approval, Effect, Schema};
use serde_json::{Value, json};

use super::{
    command::CommandTool,
    files,
    format_value::MAX_DECIMALS,
    memory, read_result, run_code,
    tool::{Kind, ToolDefaults},
    weather::Weather,
    web::{Fetcher, Searcher},
};
use crate::config::{Config, ToolConfig};

pub const NAMES: [&str; 15] = [
    "calculator",
    "current_time",
    "fetch_url",
    "forget",
    "format_value",
    "get_weather",
    "list_files",
    "query_table",
    "read_file",
    "read_result",
    "recall",
    "remember",
    "run_code",
    "update_plan",
    "write_file",
];
/// These exist only once an entry in the config has set them up.
pub const NEED_AN_ENTRY: [&str; 2] = ["run_command", "web_search"];

/// What a model is told of a tool. Every request carries these words.
pub struct ToolDefinition {
    pub description: String,
    pub required: &'static [&'static str],
    pub properties: Value,
}

impl ToolDefinition {
    pub fn new(description: impl Into<String>, required: &'static [&'static str], properties: Value) -> Self {
        Self { description: description.into(), required, properties }
    }

    /// A harmless read whose results hold no outside text.
    fn profile(self) -> ToolDefaults {
        let Self { description, required, properties } = self;
        let parameters =
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        ToolDefaults {
            effect: Effect::Read,
            trusted: true,
            ..ToolDefaults::new(Some(description), Schema::new(parameters))
        }
    }

    /// It changes only what belongs to the task, inside the server.
    fn own_write(self) -> ToolDefaults {
        ToolDefaults { effect: Effect::Idempotent, approval: Some(Approval::Never), ..self.profile() }
    }

    /// It changes what later tasks are shown, which outside text must not decide.
    fn lasting_write(self) -> ToolDefaults {
        ToolDefaults { approval: Some(Approval::IfTainted), ..self.own_write() }
    }

    fn outside(self) -> ToolDefaults {
        ToolDefaults { trusted: false, ..self.profile() }
    }
}

pub(super) fn find(name: &str, entry: &ToolConfig, config: &Config) -> Result<(Kind, ToolDefaults), String> {
    let (kind, profile, keys): (_, _, &[&str]) = match name {
        "calculator" => (Kind::Calculator, ToolDefaults { pin: true, ..calculator().profile() }, &[]),
        "current_time" => (Kind::CurrentTime, current_time().profile(), &[]),
        "format_value" => (Kind::FormatValue, format_value().profile(), &[]),
        "get_weather" => (
            Kind::Weather(Weather::new(entry)?.into()),
            get_weather().profile(),
            &["geocoding_url", "forecast_url", "cache_seconds"],
        ),
        "list_files" => (Kind::ListFiles, files::list_manual().outside(), &[]),
        "read_file" => (Kind::ReadFile, files::read_manual().outside(), &[]),
        "write_file" => (Kind::WriteFile, files::write_manual().own_write(), &[]),
        "update_plan" => (Kind::UpdatePlan, update_plan().profile(), &[]),
        "remember" => (Kind::Remember, memory::remember_manual().lasting_write(), &[]),
        "forget" => (Kind::Forget, memory::forget_manual().lasting_write(), &[]),
        "recall" => (Kind::Recall, memory::recall_manual().profile(), &[]),
        "query_table" => (Kind::QueryTable, query_table().outside(), &[]),
        "read_result" => (Kind::ReadResult, read_result::manual().profile(), &[]),
        "run_code" => (Kind::RunCode, ToolDefaults { timeout_seconds: 5, ..run_code::manual().profile() }, &[]),
        "run_command" => {
            let tool = CommandTool::new(entry)?;
            let profile = ToolDefaults { effect: Effect::Write, ..tool.manual().outside() };
            (Kind::Command(tool.into()), profile, &["programs", "env", "directory"])
        }
        // A URL can carry data out.
        "fetch_url" => {
            let profile = ToolDefaults { approval: Some(Approval::IfTainted), ..Fetcher::manual().outside() };
            (Kind::Fetch(Fetcher::new(&config.server.allow_hosts)?.into()), profile, &["cache_seconds"])
        }
        "web_search" => (
            Kind::Search(Searcher::new(entry)?.into()),
            Searcher::manual().outside(),
            &["provider", "url", "api_key", "cache_seconds"],
        ),
        _ => {
            let names = [&NAMES[..], &NEED_AN_ENTRY].concat().join(", ");
            return Err(format!("this is not a built-in tool ({names}); a tool of your own needs a `type`"));
        }
    };
    entry.allow_only(keys, "this built-in tool")?;
    Ok((kind, profile))
}

fn calculator() -> ToolDefinition {
    ToolDefinition::new(
        "Use for arithmetic on numbers that you already have. Returns the number.",
        &["expression"],
        json!({ "expression": {
            "type": "string",
            "description": "Digits and + - * / ^ % mod ! pi e sqrt abs \
                            round(x, n) floor ceil min max ln log10 exp sin cos tan (radians).",
        }}),
    )
}

fn current_time() -> ToolDefinition {
    ToolDefinition::new(
        "Use for the time of day, or the date in another zone. Returns the local time, weekday and zone.",
        &[],
        json!({ "time_zone": { "type": "string", "description": "IANA name, such as Asia/Shanghai. Default: the user's." }}),
    )
}

fn format_value() -> ToolDefinition {
    ToolDefinition::new(
        "Use to round a number and write it for a reader. Returns text such as 1,234.50.",
        &["value"],
        json!({
            "value": { "type": ["number", "string"], "description": "The number." },
            "decimals": { "type": "integer", "minimum": 0, "maximum": MAX_DECIMALS, "description": "Decimal places." },
            "style": {
                "type": "string",
                "enum": ["number", "percent", "currency"],
                "description": "percent writes 0.25 as 25%.",
            },
            "currency": { "type": "string", "description": "ISO code, such as USD." },
            "unit": { "type": "string", "description": "Put after the number." },
            "grouping": { "type": "boolean", "description": "Thousands separators. Default true." },
        }),
    )
}

fn get_weather() -> ToolDefinition {
    ToolDefinition::new(
        "Use for the weather in a city now and today. Returns the place found, temperature in °C, conditions \
         and today's chance of rain or snow.",
        &["city"],
        json!({ "city": { "type": "string", "description": "The city's name alone, such as Paris or 北京." }}),
    )
}

fn update_plan() -> ToolDefinition {
    let list = |description: &str| json!({ "type": "array", "items": { "type": "string", "maxLength": 300 }, "maxItems": 50, "description": description });
    ToolDefinition::new(
        "Use in a task of many steps to keep your plan, which stays in view when older messages are removed. \
         Send all of it each time, beside your other calls. Returns a confirmation.",
        &[],
        json!({
            "done": list("What is finished."),
            "doing": list("What you are working on."),
            "todo": list("What is left."),
            "facts": list("Numbers, names and ids that you will need later."),
        }),
    )
}

fn query_table() -> ToolDefinition {
    ToolDefinition::new(
        "Use to filter, count or sum a CSV, TSV or XLSX file with SQL. Returns columns and rows.",
        &["path", "sql"],
        json!({
            "path": { "type": "string", "description": "The file." },
            "sql": {
                "type": "string",
                "description": "One SQLite SELECT on the table `data`. Start with SELECT * FROM data LIMIT 3. \
                                Dates are ISO text, booleans are 1 and 0, and 7/2 is 3.5.",
            },
            "sheet": { "type": "string", "description": "XLSX sheet name. Default: the first with a table." },
        }),
    )
}
