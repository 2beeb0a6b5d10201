//! What is done about a loop: the calls are stopped, and the model is told to answer.

use std::time::Duration;

use super::{LoopDetector, LoopKind};
use crate::{Call, Command, Envelope, ErrorCode, Event, Failure, Guard, StopReason, TaskSession, ToolSpec};

#[derive(Default)]
pub struct LoopGuard {
    detector: LoopDetector,
    /// How many steps have gone round in circles.
    count: u32,
    must_answer: bool,
    has_ignored_forced_answer: bool,
    /// It follows the results of the calls that it stopped.
    pending_notice: Option<String>,
}

impl LoopGuard {
    pub fn apply(&mut self, event: &Event, tools: &[ToolSpec]) {
        match event {
            Event::ModelCompleted(reply) => {
                let has_calls = !reply.tool_calls.is_empty();
                self.count += u32::from(has_calls && self.detector.detect(&reply.tool_calls, tools).is_some());
                self.has_ignored_forced_answer = self.must_answer && has_calls;
            }
            Event::GuardTriggered { guard, notice, .. } if guard.is_loop() => {
                (self.must_answer, self.pending_notice) = (true, Some(notice.clone()));
            }
            // What it has seen stays, so that it still stops a write from being repeated.
            Event::TaskRetried { .. } => (self.must_answer, self.has_ignored_forced_answer) = (false, false),
            _ => {}
        }
    }

    /// Returns the notice that is to follow the results, if there is one.
    pub fn on_results_shown(&mut self, results: &[(&Call, &Envelope)], tools: &[ToolSpec]) -> Option<String> {
        self.detector.push(results, tools);
        self.pending_notice.take()
    }

    /// The user may well have asked for the same thing again.
    pub fn on_message_shown(&mut self) {
        (self.detector, self.must_answer) = (LoopDetector::default(), false);
    }

    pub fn must_answer(&self) -> bool {
        self.must_answer
    }

    pub fn pause(&self, call: &Call) -> Duration {
        self.detector.pause(call)
    }
}

impl TaskSession {
    /// What to do in place of the step's calls, if they are going round in circles.
    pub(crate) fn check_loop(&self) -> Option<Command> {
        if self.loop_guard.pending_notice.is_some() {
            return self.abandon_call(ErrorCode::Loop, "it would only go over the same ground");
        }
        if self.loop_guard.count < self.agent.loop_threshold {
            return None;
        }
        let (guard, what) =
            match self.loop_guard.detector.detect(self.calls.fresh(&self.context)?, &self.agent.tools)? {
                LoopKind::Repeat => (Guard::Repeat, "You asked for exactly what you had just asked for"),
                LoopKind::Cycle => (Guard::Cycle, "You are going round the same calls again"),
                LoopKind::Rephrasing => (Guard::Rephrasing, "Your searches keep bringing what you already have"),
            };
        let notice =
            format!("{what}. Call no more tools. Answer now from what you have, and say what is still unknown.");
        Some(Command::Record(self.guard(guard, notice)))
    }

    /// The end of a task whose model was told to answer, and called tools instead.
    pub(crate) fn check_forced_answer(&self) -> Option<Command> {
        let message = "the model went round in circles, and still called tools when told to answer";
        self.loop_guard
            .has_ignored_forced_answer
            .then(|| self.wind_down(StopReason::Loop, Failure::new(ErrorCode::Loop, message)))
    }
}
