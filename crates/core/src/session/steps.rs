//! The model's half of a step: when to ask, and what to make of its reply.

use std::time::Duration;

use super::calls::OpenCall;
use crate::{
    Call, Command, Effect, Event, Expected, Failure, FinishReason, Message, ModelCompleted, ModelErrorKind,
    ModelStarted, RawCall, Reply, Route, StepUsage, StopReason, TaskSession, Time, Tokens, arguments, json,
    model::estimate,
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

/// Where the model's half of the current step stands.
#[derive(Default)]
pub(crate) struct StepState {
    attempts: u32,
    /// Of the model that is being tried now.
    pub failures: u32,
    pub given_up: Vec<String>,
    /// How many requests were too long, and whether the context has yet to shrink after the last.
    pub overflows: u32,
    pub has_overflowed: bool,
    /// When the latest attempt began or, after a failure, when the next one may.
    due: Time,
    /// A reply without calls that has not been judged yet.
    pub said: Option<(String, FinishReason)>,
    pub refused_in_a_row: u32,
}

impl TaskSession {
    pub(crate) fn next_step(&self) -> Command {
        let steps = self.totals.usage.steps;
        if steps >= self.agent.max_steps + self.extra_steps {
            let error = Failure::new("max_steps", format!("the agent had not answered after {steps} steps"));
            return Command::Commit(self.failure(StopReason::MaxSteps, error));
        }
        let (model, route) = self.route();
        let request = self.check_replies_left().or_else(|| self.next_recall()).or_else(|| self.next_summary());
        if let Some(command) = request.or_else(|| self.next_compaction(self.agent.model_named(&model))) {
            return command;
        }
        Command::CallModel(ModelRequest {
            step: steps + 1,
            attempt: self.step.attempts + 1,
            model,
            route,
            not_before: self.step.due,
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
            duration_ms: at.millis_since(self.step.due),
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
            duration_ms: at.millis_since(self.step.due),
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
        let reading = arguments::read(&raw.arguments, self.agent.tool(&raw.name));
        let was_clean = reading.problem.is_none() && reading.repairs.is_empty();
        let tool = self.agent.tool(&raw.name);
        let may_act = tool.is_some_and(|tool| tool.effect != Effect::Read || tool.sub_agent.is_some());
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

    pub(crate) fn on_model_started(&mut self, started: &ModelStarted) {
        self.cut_texts.clear();
        self.step.attempts = started.attempt;
        self.step.due = self.now;
    }

    pub(crate) fn on_model_retrying(&mut self, model: &str, error: &Failure, delay_ms: u64, is_given_up: bool) {
        self.step.failures += 1;
        error.left_out.into_iter().for_each(|left_out| self.context.leave_out(left_out));
        if is_given_up {
            self.step.failures = 0;
            self.step.given_up.push(model.to_owned());
            self.failed_models.push(model.to_owned());
        } else if error.code == json::name(&ModelErrorKind::ContextOverflow) {
            self.step.overflows += 1;
            self.step.has_overflowed = true;
            self.refused_tokens = self.refused_tokens.into_iter().chain([self.prompt_tokens()]).min();
        }
        self.step.due = self.now + Duration::from_millis(delay_ms);
    }

    pub(crate) fn on_model_completed(&mut self, reply: &ModelCompleted) {
        self.totals.usage.add(&reply.usage);
        self.measured_prompt = Some((self.context.messages().len(), reply.usage.tokens.prompt_tokens));
        self.failed_models.retain(|model| *model != reply.model);
        self.went_well = false;
        self.checks.expected = Expected::Anything;
        if !reply.tool_calls.is_empty() && self.loop_detector.detect(&reply.tool_calls, &self.agent.tools).is_some() {
            self.loop_count += 1;
        }
        self.has_ignored_forced_answer = self.must_answer && !reply.tool_calls.is_empty();
        self.fruitless_resumes = 0;
        self.step = if reply.tool_calls.is_empty() {
            let said = Some((reply.content.clone(), reply.finish));
            StepState { said, refused_in_a_row: self.step.refused_in_a_row, ..StepState::default() }
        } else {
            StepState::default()
        };
        self.calls = reply.tool_calls.iter().cloned().map(OpenCall::new).collect();
        reply.tool_calls.iter().for_each(|call| self.links.learn_from_call(call, &self.agent));
        // Providers refuse an assistant message with nothing in it.
        if !reply.tool_calls.is_empty() || !reply.content.trim().is_empty() {
            self.context.add_work(Message::Assistant(Box::new(reply.clone())));
        }
    }

    /// The next request's size: the previous request's, and an estimate of only what is new.
    pub fn estimate_prompt(&self) -> u64 {
        match self.measured_prompt {
            Some((messages, tokens)) => {
                tokens + self.context.messages().iter().skip(messages).map(estimate::of_message).sum::<u64>()
            }
            None => self.prompt().estimate(),
        }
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
