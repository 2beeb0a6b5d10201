//! Prometheus metrics. Labels hold only names from the config, so their number is bounded and no
//! tenant shows in them.

use std::time::Duration;

use dalsegno_core::{Event, EventRecord, TaskStatus, Time, json};
use dashmap::DashSet;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Timings = Family<Labels, Histogram, fn() -> Histogram>;

/// What is measured at the moment of a scrape.
pub struct Gauges {
    /// Over all nodes.
    pub unfinished_tasks: Vec<(TaskStatus, i64)>,
    pub workers: usize,
    pub busy_workers: usize,
}

pub struct Metrics {
    registry: Registry,
    tools: DashSet<String>,
    tasks: Family<Labels, Gauge>,
    queue_depth: Gauge,
    workers: Family<Labels, Gauge>,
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
            tasks: add(all, "tasks", "Unfinished tasks on all nodes, by status", Family::default()),
            queue_depth: add(all, "queue_depth", "Tasks that wait for a worker, on all nodes", Gauge::default()),
            workers: add(all, "workers", "This node's workers, by state", Family::default()),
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

    pub fn count_event(&self, task_created: Time, EventRecord { at, event, .. }: &EventRecord) {
        let count = |counters: &Counters, labels: Labels, amount| _ = counters.get_or_create(&labels).inc_by(amount);
        let time = |timings: &Timings, labels: Labels, millis: u64| {
            timings.get_or_create(&labels).observe(millis as f64 / 1e3)
        };
        if let Some((status, ending)) = event.ending() {
            let labels = vec![("status", json::name(&status)), ("stop_reason", json::name(&ending.stop_reason))];
            time(&self.task_seconds, labels, at.millis_since(task_created));
        }
        if let Some((model, usage, duration_ms)) = event.spending() {
            let (model, tokens) = (("model", model.to_owned()), usage.tokens);
            let kinds = [
                ("prompt", tokens.prompt_tokens),
                ("completion", tokens.completion_tokens),
                ("cached", tokens.cached_tokens),
            ];
            for (kind, amount) in kinds {
                count(&self.tokens, vec![model.clone(), ("kind", kind.into())], amount);
            }
            count(&self.cost, vec![model.clone()], usage.cost_micros.unwrap_or(0));
            time(&self.model_seconds, vec![model], duration_ms);
        }
        match event {
            Event::ModelRetrying { model, error, .. } => {
                count(&self.model_retries, vec![("model", model.clone()), ("code", error.code.to_string())], 1)
            }
            Event::ToolCompleted(done) => {
                // A model can invent any number of names.
                let tool = ("tool", if self.tools.contains(&done.tool) { &done.tool } else { "(unknown)" }.to_owned());
                if let Some(error) = &done.envelope.error {
                    count(&self.tool_errors, vec![tool.clone(), ("code", error.code.to_string())], 1);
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
        let count =
            |wanted| now.unfinished_tasks.iter().find(|(status, _)| *status == wanted).map_or(0, |(_, count)| *count);
        for status in TaskStatus::UNFINISHED {
            self.tasks.get_or_create(&vec![("status", json::name(&status))]).set(count(status));
        }
        self.queue_depth.set(count(TaskStatus::Queued));
        for (state, workers) in [("busy", now.busy_workers), ("free", now.workers - now.busy_workers)] {
            self.workers.get_or_create(&vec![("state", state.into())]).set(workers as i64);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
