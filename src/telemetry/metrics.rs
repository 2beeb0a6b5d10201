//! Prometheus metrics. Labels hold names from the config, or else only the first few hundred names, so their number is bounded.

use std::{sync::atomic::AtomicU64, time::Duration};

use dalsegno_core::{ErrorCode, Event, EventRecord, Time, json};
use dashmap::DashSet;
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::store::QueueKey;

pub type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Timings = Family<Labels, Histogram, fn() -> Histogram>;

/// This many pairs of tenant and agent get labels of their own. Later pairs share the label [`OTHER`].
const MAX_NAMED_AGENTS: usize = 500;
const OTHER: &str = "(other)";

pub struct Metrics {
    registry: Registry,
    tools: DashSet<String>,
    named_agents: DashSet<QueueKey>,
    agent_tasks: Counters,
    agent_seconds: Family<Labels, Counter<f64, AtomicU64>>,
    agent_tokens: Counters,
    agent_cost: Counters,
    task_seconds: Timings,
    model_seconds: Timings,
    tool_seconds: Timings,
    request_seconds: Timings,
    tokens: Counters,
    cost: Counters,
    model_retries: Counters,
    tool_errors: Counters,
    guard_triggers: Counters,
    actions: Counters,
}

impl Metrics {
    pub fn new(tools: DashSet<String>) -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        // From a millisecond to an hour and a quarter.
        let timings = || Timings::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 3.0, 15)));
        let mut registry = Registry::with_prefix("dalsegno");
        let all = &mut registry;
        Self {
            named_agents: DashSet::new(),
            agent_tasks: add(all, "agent_tasks", "Tasks that have ended", Family::default()),
            agent_seconds: add(
                all,
                "agent_task_seconds",
                "Their time from arrival to end, added up",
                Family::default(),
            ),
            agent_tokens: add(all, "agent_tokens", "Tokens; `cached` is a part of `prompt`", Family::default()),
            agent_cost: add(all, "agent_cost_micros", "Cost in millionths of the currency unit", Family::default()),
            task_seconds: add(all, "task_duration_seconds", "From a task's arrival to its end", timings()),
            model_seconds: add(all, "model_duration_seconds", "Model calls that succeeded", timings()),
            tool_seconds: add(all, "tool_duration_seconds", "Tool calls", timings()),
            request_seconds: add(all, "http_request_duration_seconds", "Until a response begins", timings()),
            tokens: add(all, "tokens", "Tokens; `cached` is a part of `prompt`", Family::default()),
            cost: add(all, "cost_micros", "Cost in millionths of the currency unit", Family::default()),
            model_retries: add(all, "model_retries", "Model calls that failed and were made again", Family::default()),
            tool_errors: add(
                all,
                "tool_errors",
                "Calls that failed, were refused or stayed unknown",
                Family::default(),
            ),
            guard_triggers: add(all, "guard_triggers", "Times that the loop stepped in", Family::default()),
            actions: add(all, "actions", "Approvals and doubts raised", Family::default()),
            tools,
            registry,
        }
    }

    fn agent_labels(&self, queue: &QueueKey) -> Labels {
        let is_named = self.named_agents.contains(queue)
            || self.named_agents.len() < MAX_NAMED_AGENTS && self.named_agents.insert(queue.clone());
        let (tenant, agent) = if is_named { (&*queue.tenant, &*queue.agent) } else { (OTHER, OTHER) };
        vec![("tenant", tenant.into()), ("agent", agent.into())]
    }

    pub fn count_event(&self, queue: &QueueKey, task_created: Time, EventRecord { at, event, .. }: &EventRecord) {
        let count = |counters: &Counters, labels: Labels, amount| _ = counters.get_or_create(&labels).inc_by(amount);
        let time = |timings: &Timings, labels: Labels, millis: u64| {
            timings.get_or_create(&labels).observe(millis as f64 / 1e3)
        };
        if let Some((status, ending)) = event.ending() {
            let labels = vec![("status", json::name(&status)), ("stop_reason", json::name(&ending.stop_reason))];
            let (agent, millis) = (self.agent_labels(queue), at.millis_since(task_created));
            time(&self.task_seconds, labels, millis);
            self.agent_seconds.get_or_create(&agent).inc_by(millis as f64 / 1e3);
            count(&self.agent_tasks, [agent, vec![("status", json::name(&status))]].concat(), 1);
        }
        if let Some((model, usage, duration_ms)) = event.spending() {
            let (model, agent, tokens) = (("model", model.to_owned()), self.agent_labels(queue), usage.tokens);
            let kinds = [
                ("prompt", tokens.prompt_tokens),
                ("completion", tokens.completion_tokens),
                ("cached", tokens.cached_tokens),
            ];
            for (kind, amount) in kinds {
                count(&self.tokens, vec![model.clone(), ("kind", kind.into())], amount);
                count(&self.agent_tokens, [&agent[..], &[("kind", kind.into())]].concat(), amount);
            }
            count(&self.agent_cost, agent, usage.cost_micros.unwrap_or(0));
            count(&self.cost, vec![model.clone()], usage.cost_micros.unwrap_or(0));
            time(&self.model_seconds, vec![model], duration_ms);
        }
        match event {
            Event::ModelRetrying { model, error, .. } => {
                count(&self.model_retries, vec![("model", model.clone()), code_label(&error.code)], 1)
            }
            Event::ToolCompleted(done) => {
                // A model can invent any number of names.
                let tool = ("tool", if self.tools.contains(&done.tool) { &done.tool } else { "(unknown)" }.to_owned());
                if let Some(error) = &done.envelope.error {
                    count(&self.tool_errors, vec![tool.clone(), code_label(&error.code)], 1);
                }
                time(&self.tool_seconds, vec![tool, ("status", json::name(&done.envelope.status))], done.duration_ms);
            }
            Event::GuardTriggered { guard, .. } => count(&self.guard_triggers, vec![("guard", json::name(guard))], 1),
            Event::ActionRequired { action } if action.child_id.is_none() => {
                count(&self.actions, vec![("type", json::name(&action.r#type))], 1)
            }
            _ => {}
        }
    }

    pub fn add_tools(&self, names: impl Iterator<Item = String>) {
        names.for_each(|name| _ = self.tools.insert(name));
    }

    pub fn count_request(&self, method: &str, route: &str, status: u16, duration: Duration) {
        let labels = vec![("method", method.to_owned()), ("route", route.to_owned()), ("status", status.to_string())];
        self.request_seconds.get_or_create(&labels).observe(duration.as_secs_f64());
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self, now: &Gauges) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        text::encode_registry(&mut text, &now.0)?;
        text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

/// A dry run's author can make up any number of codes.
fn code_label(code: &ErrorCode) -> (&'static str, String) {
    ("code", if matches!(code, ErrorCode::Other(_)) { OTHER.into() } else { code.to_string() })
}

/// What is measured at the moment of a scrape. It is made anew for each, so a label that no longer applies goes away.
pub struct Gauges(Registry);

impl Default for Gauges {
    fn default() -> Self {
        Self(Registry::with_prefix("dalsegno"))
    }
}

impl Gauges {
    pub fn add(&mut self, name: &str, help: &str, value: i64) {
        self.0.register(name, help, ConstGauge::new(value));
    }

    pub fn add_counts(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, i64)>) {
        let family = Family::<Labels, Gauge>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
        self.0.register(name, help, family);
    }

    pub fn add_shares(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
        self.0.register(name, help, family);
    }
}
