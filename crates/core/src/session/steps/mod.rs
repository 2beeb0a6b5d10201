//! The model's half of a step: when to ask, and what to make of its reply.

mod outage;
mod route;
mod state;

pub use self::{route::Route, state::Steps};
use crate::{
    Call, Command, Effect, ErrorCode, Event, Failure, ModelCompleted, ModelStarted, RawCall, Reply, StepUsage,
    StopReason, TaskSession, Time, Tokens, arguments, json, model::estimate,
};

const MAX_TOOL_NAME_CHARS: usize = 64;

/// A request that is due.
#[derive(Debug, PartialEq)]
pub struct ModelRequest {
    pub step: u32,
    pub attempt: u32,
    pub model: String,
    pub route: Route,
    pub not_before: Time,
}

impl TaskSession {
    pub(crate) fn next_step(&self) -> Command {
        let steps = self.totals.usage.steps;
        if steps >= self.agent.max_steps + self.steps.extra + self.messages.interruptions() {
            let error = Failure::new(ErrorCode::MaxSteps, format!("the agent had not answered after {steps} steps"));
            return Command::Commit(self.failure(StopReason::MaxSteps, error));
        }
        let (model, route) = self.route();
        let request = self.check_replies_left().or_else(|| self.next_listing());
        let request = request.or_else(|| self.next_recall()).or_else(|| self.next_summary());
        if let Some(command) = request.or_else(|| self.next_compaction(self.agent.model_named(&model))) {
            return command;
        }
        Command::CallModel(ModelRequest {
            step: steps + 1,
            attempt: self.steps.current.attempts + 1,
            model,
            route,
            not_before: self.steps.current.due,
        })
    }

    pub fn model_started(&self, ask: &ModelRequest, request: &str) -> Event {
        Event::ModelStarted(ModelStarted {
            step: ask.step,
            attempt: ask.attempt,
            model: ask.model.clone(),
            route: ask.route,
            input_messages_count: self.prompt().message_count(),
            request_hash: json::fingerprint(request),
            prompt_hash: Some(self.prompt_hash(&ask.model)),
        })
    }

    pub fn prompt_hash(&self, model: &str) -> String {
        self.prompt().hash(&self.spec.tune(self.agent.model_named(model)))
    }

    pub fn model_replied(&self, ask: &ModelRequest, reply: Reply, at: Time) -> Box<ModelCompleted> {
        let mut tool_calls = Vec::with_capacity(reply.calls.len());
        for raw in reply.calls {
            tool_calls.push(self.read_call(ask, raw, &tool_calls));
        }
        let mut completed = Box::new(ModelCompleted {
            step: ask.step,
            model: ask.model.clone(),
            defused_content: self.defused(&reply.content),
            defused_thinking: self.defused(&reply.thinking),
            content: reply.content,
            thinking: reply.thinking,
            tool_calls,
            native: reply.native.filter(|native| !json::too_deep(native)),
            finish: reply.finish,
            usage: StepUsage::default(),
            duration_ms: at.millis_since(self.steps.current.due),
            has_lost_its_past: false,
        });
        let tokens = reply.tokens.map_or_else(|| self.estimate_step(&completed), Tokens::capped);
        completed.usage = self.agent.model_named(&ask.model).charge(tokens, reply.tokens.is_none());
        completed
    }

    pub fn model_interrupted(&self, ask: &ModelRequest, said: &str, at: Time) -> Event {
        let (prompt_tokens, completion_tokens) = (self.estimate_prompt(), estimate::of_text(said));
        let usage = self
            .agent
            .model_named(&ask.model)
            .charge(Tokens { prompt_tokens, completion_tokens, ..Tokens::default() }, true);
        Event::ModelInterrupted {
            step: ask.step,
            model: ask.model.clone(),
            usage,
            duration_ms: at.millis_since(self.steps.current.due),
        }
    }

    fn read_call(&self, ModelRequest { step, attempt, .. }: &ModelRequest, raw: RawCall, earlier: &[Call]) -> Call {
        let position = earlier.len() + 1;
        let is_taken = |id: &str| self.context.has_call(id) || earlier.iter().any(|call| call.model_call_id == id);
        let mut model_call_id = raw.id;
        if model_call_id.is_empty() || is_taken(&model_call_id) {
            model_call_id = match self.spec.turn {
                0 => format!("call_{step}_{position}"),
                turn => format!("call_{turn}_{step}_{position}"),
            };
        }
        while is_taken(&model_call_id) {
            model_call_id.push('x');
        }
        let tool = self.agent.tool(&raw.name);
        let reading = arguments::read(&raw.arguments, tool);
        let was_clean = reading.problem.is_none() && reading.repairs.is_empty();
        let may_act = tool.is_some_and(|tool| tool.effect != Effect::Read || tool.delegates());
        let id = match &self.spec.parent_call {
            // The protocols find the task of a client's call by its id.
            _ if tool.is_some_and(|tool| tool.client) => format!("{}-{step}-{position}", self.id),
            // A crash can lose a reply whose reads were sent already, and their keys must not pass to other calls.
            _ if !may_act => format!("{}-{step}-{position}-{attempt}", self.id),
            // A database that is put back asks again and starts new children, and a write must keep its key.
            parent => format!("{}-{step}-{position}", parent.as_ref().map_or(&*self.id, |parent| &parent.call_id)),
        };
        Call {
            id,
            model_call_id,
            name: raw.name.chars().take(MAX_TOOL_NAME_CHARS).collect(),
            arguments: reading.arguments.into(),
            raw_arguments: (!was_clean).then_some(raw.arguments),
            repairs: reading.repairs,
            problem: reading.problem,
            native: raw.native.filter(|native| !json::too_deep(native)),
        }
    }

    /// The next request's size.
    pub fn estimate_prompt(&self) -> u64 {
        self.size.estimate(self.prompt())
    }

    fn estimate_step(&self, reply: &ModelCompleted) -> Tokens {
        Tokens {
            prompt_tokens: self.estimate_prompt(),
            completion_tokens: estimate::of_reply(reply),
            reasoning_tokens: estimate::of_text(&reply.thinking),
            ..Tokens::default()
        }
    }
}
