//! `dalsegno check`: validates the config, lints its tools and, if asked, tries its servers.

use std::{collections::BTreeMap, process::ExitCode};

use clap::Args;
use dalsegno_core::{Input, Message, ModelSpec, Prompt};
use futures_util::future::join_all;
use serde::Serialize;

use crate::{
    cli::{CliError, Options, render, say},
    config::{Config, DEFAULT_TENANT, why_unset},
    registry::{Agent, Registry},
    runtime::Settings,
    tools::{Strictness, lint},
};

#[derive(Args)]
pub struct Check {
    /// Also send each model a short request with its agents' tools, and connect to each tool's server
    #[arg(long)]
    live: bool,
    /// Fail on a warning about a tool's name, description or parameters, or the number of tools
    #[arg(long)]
    strict: bool,
}

#[derive(Serialize)]
struct Finding {
    subject: String,
    ok: bool,
    /// Advice, which is `ok` unless the check is strict.
    warning: bool,
    message: String,
}

impl Finding {
    fn new(subject: String, outcome: Result<String, String>) -> Self {
        Self { subject, ok: outcome.is_ok(), warning: false, message: outcome.unwrap_or_else(|message| message) }
    }

    fn warning(subject: String, message: String) -> Self {
        Self { subject, ok: true, warning: true, message }
    }

    fn label(&self) -> &'static str {
        match self {
            Self { ok: false, .. } => "FAIL",
            Self { warning: true, .. } => "warn",
            _ => "ok",
        }
    }
}

impl Check {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let load = if self.live { Config::load } else { Config::load_without_secrets };
        let (settings, registry) = Settings::load(load(options.config.as_deref())?).await?;
        let config = registry.config.clone();
        registry.tools.groups.require_servers(&config).await?;
        let registry = if registry.tools.is_outdated() { registry.relisted(Strictness::Refuse)? } else { registry };
        let mut findings: Vec<_> = summaries(&registry).collect();
        findings.extend(lints(&config, &registry).map(|lint| Finding { ok: !self.strict, ..lint }));
        findings.extend(remarks(&config, &registry));
        if self.live {
            findings.extend(join_all(registry.agents.models(None).map(|spec| try_model(&registry, spec))).await);
            findings.extend(try_tools(&registry).await);
            findings.extend(try_embeddings(&config, &settings).await);
            findings.extend(try_reranker(&config, &settings).await);
        }

        let ok = findings.iter().all(|finding| finding.ok);
        if options.json {
            say!("{}", serde_json::json!({ "ok": ok, "findings": findings }))?;
        } else {
            for finding in &findings {
                say!("{:6}{}: {}", finding.label(), finding.subject, render::plain(&finding.message))?;
            }
        }
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// What each agent and workflow is made of.
fn summaries(registry: &Registry) -> impl Iterator<Item = Finding> {
    let agents = registry.agents.agents().map(|(name, Agent { definition, catalog, .. })| {
        let mut summary = format!("model {}, tools [{}]", definition.model, definition.tools.join(", "));
        if !catalog.searchable.is_empty() {
            summary += &format!(", of which it finds {} with find_tools", catalog.searchable.len());
        }
        Finding::new(format!("agent {name}"), Ok(summary))
    });
    let workflows = registry.agents.workflows(None).map(|(name, workflow)| {
        let stages = workflow.agent_spec.workflow.iter().flat_map(|it| &it.stages).map(|stage| stage.id.as_str());
        Finding::new(format!("workflow {name}"), Ok(format!("stages [{}]", stages.collect::<Vec<_>>().join(", "))))
    });
    agents.chain(workflows)
}

/// Warnings that pass even a strict check: variables that are not set, and remarks on MCP servers and documents.
fn remarks(config: &Config, registry: &Registry) -> impl Iterator<Item = Finding> {
    let unset = config.unset_variables.iter().map(|name| format!("{}; serving will need it", why_unset(name)));
    let on_groups =
        registry.tools.groups.remarks().map(|(group, remark)| Finding::warning(format!("tool {group}"), remark));
    unset.map(|message| Finding::warning("config".into(), message)).chain(on_groups)
}

/// A tool that the operator neither defined nor gave to an agent is not theirs to mend, and nor is each operation of
/// a document.
fn lints(config: &Config, registry: &Registry) -> impl Iterator<Item = Finding> {
    let of_agents = registry
        .agents
        .agents()
        .filter_map(|(name, agent)| Some((format!("agent {name}"), lint::agent(&agent.agent_spec.tools)?)));
    let tools = registry.tools.grants().filter(|(tool, server, _)| {
        let is_from_document = server.is_some_and(|group| registry.tools.groups.is_document(group));
        is_used(registry, &tool.name) && !is_from_document
            || (server.is_none() && config.tools.contains_key(&tool.name))
    });
    let of_tools =
        tools.flat_map(|(tool, ..)| lint::tool(tool).into_iter().map(|it| (format!("tool {}", tool.name), it)));
    of_agents.chain(of_tools).map(|(subject, message)| Finding::warning(subject, message))
}

fn is_used(registry: &Registry, tool: &str) -> bool {
    registry.agents.agents().chain(registry.agents.workflows(None)).any(|(_, agent)| agent.tool(tool).is_some())
}

/// Once for each set of tools that an agent offers it, since a provider may refuse a request for its tools alone.
async fn try_model(registry: &Registry, spec: &ModelSpec) -> Finding {
    let subject = format!("model {}", spec.name);
    if registry.models.needs_download(&spec.name) {
        return Finding::new(subject, Ok(format!("not tried, since `dalsegno models pull {}` has not run", spec.name)));
    }
    let users = registry.agents.agents().filter(|(_, agent)| agent.agent_spec.models().any(|it| it.name == spec.name));
    let mut offers = BTreeMap::new();
    for (name, agent) in users.filter(|(_, agent)| !agent.agent_spec.tools.is_empty()) {
        let tools = agent.agent_spec.tools_in_code_mode().unwrap_or_else(|| agent.agent_spec.tools.clone());
        let names: Vec<_> = agent.agent_spec.tools.iter().map(|tool| &tool.name).collect();
        offers.entry(names).or_insert((format!(" (with the tools of agent {name})"), tools));
    }
    let without_tools = offers.is_empty().then(|| (String::new(), Vec::new()));
    let messages = [Message::User(Input::Text("Reply with the word OK.".into()))];
    for (which, tools) in offers.into_values().chain(without_tools) {
        let prompt =
            Prompt { system: "This is a connection test.", tools: &tools, messages: &messages, ..Prompt::default() };
        if let Err(error) = registry
            .models
            .generate(DEFAULT_TENANT, spec, prompt, dalsegno_llm::request_body(spec, prompt), &mut |_| {})
            .await
        {
            return Finding::new(subject, Err(format!("{}: {}{which}", error.kind.code(), error.message)));
        }
    }
    Finding::new(subject, Ok("it answers".into()))
}

/// Never the default model, so that a check downloads nothing.
async fn try_embeddings(config: &Config, settings: &Settings) -> Option<Finding> {
    if config.embeddings.base_url.is_none() && config.embeddings.folder.is_none() {
        return None;
    }
    let outcome = settings.memories.check().await.map(|dimensions| format!("its vectors have {dimensions} dimensions"));
    Some(Finding::new("embeddings".into(), outcome))
}

async fn try_reranker(config: &Config, settings: &Settings) -> Option<Finding> {
    let is_chosen = config.reranker.base_url.is_some() || config.reranker.folder.is_some();
    let outcome = settings.knowledge.reranker.as_ref().filter(|_| is_chosen)?.check().await;
    Some(Finding::new("reranker".into(), outcome.map(|()| "it works".into())))
}

/// Only tools that an agent or a workflow may use, so that an unused built-in one causes no outside request.
async fn try_tools(registry: &Registry) -> impl Iterator<Item = Finding> {
    let used = registry.tools.grants().filter(|(tool, ..)| is_used(registry, &tool.name));
    // One tool of an MCP server stands for all of them.
    let by_subject: BTreeMap<_, _> =
        used.map(|(tool, server, _)| (format!("tool {}", server.unwrap_or(&tool.name)), &tool.name)).collect();
    let attempts = by_subject.into_iter().map(async |(subject, tool)| {
        let outcome = registry.tools.check(tool).await?;
        Some(Finding::new(subject, outcome.map(|()| "its server can be reached".into())))
    });
    join_all(attempts).await.into_iter().flatten()
}
