//! OTLP spans in OpenTelemetry's GenAI conventions (v1.41), whose names are all in this file.
//!
//! A task's spans are made from its journal when it ends. So a task that crossed restarts and nodes
//! is still one whole trace, and a running task carries nothing for it.

use std::{collections::HashMap, time::SystemTime};

use dalsegno_core::{AgentSpec, Api, ErrorCode, Event, EventRecord, ModelSpec, TaskSpec, Time, Tokens};
use opentelemetry::{
    Context, KeyValue,
    propagation::TextMapPropagator,
    trace::{Span, SpanBuilder, SpanKind, Status, TraceContextExt, TracerProvider},
};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};

pub struct Spans {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Spans {
    /// `None` unless the standard variables ask for traces. The SDK reads the rest of them itself.
    pub fn from_environment() -> Result<Option<Self>, String> {
        let variable = |name| std::env::var(name).unwrap_or_default().to_ascii_lowercase();
        let has_endpoint =
            ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"].map(variable) != ["", ""];
        let exporters = variable("OTEL_TRACES_EXPORTER");
        let is_wanted = if exporters.is_empty() { has_endpoint } else { exporters.contains("otlp") };
        if !is_wanted || variable("OTEL_SDK_DISABLED") == "true" {
            return Ok(None);
        }
        let protocols = ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"].map(variable);
        // Left alone, the exporter would default to JSON, which the standard does not.
        let protocol = match protocols.iter().map(String::as_str).find(|protocol| !protocol.is_empty()) {
            None | Some("http/protobuf") => Protocol::HttpBinary,
            Some("http/json") => Protocol::HttpJson,
            Some(other) => {
                return Err(format!("OTLP over `{other}` is not supported; use http/protobuf, usually on port 4318"));
            }
        };
        let exporter =
            SpanExporter::builder().with_http().with_protocol(protocol).build().map_err(|error| error.to_string())?;
        let is_named =
            !variable("OTEL_SERVICE_NAME").is_empty() || variable("OTEL_RESOURCE_ATTRIBUTES").contains("service.name=");
        let resource = if is_named { Resource::builder() } else { Resource::builder().with_service_name("dalsegno") };
        let provider =
            SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build();
        Ok(Some(Self { tracer: provider.tracer("dalsegno"), provider }))
    }

    /// The caller's W3C trace context, cut down to what is valid.
    pub fn context_of(headers: &HashMap<String, String>) -> HashMap<String, String> {
        let (propagator, mut valid) = (TraceContextPropagator::new(), HashMap::new());
        propagator.inject_context(&propagator.extract(headers), &mut valid);
        valid.retain(|_, value| !value.is_empty());
        valid
    }

    pub fn export(&self, task_id: &str, spec: &TaskSpec, agent_spec: &AgentSpec, journal: &[EventRecord]) {
        let (Some(first), Some(last)) = (journal.first(), journal.last()) else { return };
        let attributes = vec![
            KeyValue::new("gen_ai.agent.name", spec.agent.clone()),
            KeyValue::new("gen_ai.agent.version", spec.agent_version.clone()),
            KeyValue::new("dalsegno.task.id", task_id.to_owned()),
        ];
        let (name, own) = match &spec.workflow {
            Some(name) => ("invoke_workflow", vec![KeyValue::new("gen_ai.workflow.name", name.clone())]),
            None => ("invoke_agent", of_model(&agent_spec.model)),
        };
        let root = operation(name, &spec.agent, first.at, [attributes, own].concat());
        let caller = TraceContextPropagator::new().extract(&spec.trace_context);
        let mut root = root.start_with_context(&self.tracer, &caller);
        let parent = Context::new().with_remote_span_context(root.span_context().clone());

        // Open spans, by call id; the model's is under the empty one.
        let mut open = HashMap::new();
        for EventRecord { at, event, .. } in journal {
            let (key, begun, error) = match event {
                Event::ModelStarted(started) => {
                    let model = agent_spec.model_named(&started.model);
                    (
                        "",
                        Some(operation("chat", &model.model, *at, of_model(model)).with_kind(SpanKind::Client)),
                        Some(&ErrorCode::Interrupted),
                    )
                }
                Event::ModelRetrying { error, .. } => ("", None, Some(&error.code)),
                Event::ModelCompleted(reply) => {
                    open.get_mut("")
                        .into_iter()
                        .for_each(|span: &mut _| Span::set_attributes(span, of_tokens(&reply.usage.tokens)));
                    ("", None, None)
                }
                Event::ToolStarted { call_id, tool, .. } => {
                    let attributes = vec![
                        KeyValue::new("gen_ai.tool.name", tool.clone()),
                        KeyValue::new("gen_ai.tool.call.id", call_id.clone()),
                    ];
                    (&**call_id, Some(operation("execute_tool", tool, *at, attributes)), Some(&ErrorCode::Interrupted))
                }
                Event::ToolRetrying { call_id, .. } => (&**call_id, None, Some(&ErrorCode::OutcomeUnknown)),
                Event::ActionRequired { action } => (&*action.call_id, None, Some(&ErrorCode::OutcomeUnknown)),
                Event::ToolCompleted(done) => {
                    (&*done.call_id, None, done.envelope.error.as_ref().map(|error| &error.code))
                }
                _ => continue,
            };
            if let Some(span) = open.remove(key) {
                end(span, *at, error);
            }
            open.extend(begun.map(|span| (key, span.start_with_context(&self.tracer, &parent))));
        }
        let error = last.event.ending().and_then(|(_, ending)| ending.error.as_ref()).map(|error| &error.code);
        open.into_values().for_each(|span| end(span, last.at, error.or(Some(&ErrorCode::Cancelled))));
        root.set_attribute(KeyValue::new("dalsegno.task.ending", last.event.name()));
        end(root, last.at, error);
    }

    /// Blocks until what is buffered has been sent, or given up.
    pub fn shut_down(&self) {
        if let Err(error) = self.provider.shutdown() {
            tracing::warn!(%error, "some spans were not exported");
        }
    }
}

fn operation(name: &'static str, subject: &str, start: Time, mut attributes: Vec<KeyValue>) -> SpanBuilder {
    attributes.push(KeyValue::new("gen_ai.operation.name", name));
    SpanBuilder::from_name(format!("{name} {subject}")).with_start_time(system_time(start)).with_attributes(attributes)
}

fn of_model(model: &ModelSpec) -> Vec<KeyValue> {
    let provider = match model.api {
        Api::OpenaiChat | Api::OpenaiResponses => "openai",
        Api::Anthropic => "anthropic",
        Api::Local => "local",
        Api::Scripted => "scripted",
    };
    vec![KeyValue::new("gen_ai.provider.name", provider), KeyValue::new("gen_ai.request.model", model.model.clone())]
}

fn of_tokens(tokens: &Tokens) -> [KeyValue; 3] {
    [
        KeyValue::new("gen_ai.usage.input_tokens", tokens.prompt_tokens as i64),
        KeyValue::new("gen_ai.usage.output_tokens", tokens.completion_tokens as i64),
        KeyValue::new("gen_ai.usage.cache_read.input_tokens", tokens.cached_tokens as i64),
    ]
}

fn end(mut span: impl Span, at: Time, error: Option<&ErrorCode>) {
    if let Some(code) = error {
        span.set_attribute(KeyValue::new("error.type", code.to_string()));
        span.set_status(Status::error(code.to_string()));
    }
    span.end_with_timestamp(system_time(at));
}

fn system_time(time: Time) -> SystemTime {
    SystemTime::UNIX_EPOCH + time.since(Time(0))
}
