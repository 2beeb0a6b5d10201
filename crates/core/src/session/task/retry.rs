//! Retries: a task that has failed goes on from where it stopped. All that it did stands, so no write is repeated.

use crate::{Ending, ErrorCode, Event, StopReason, TaskSession};

const NOTICE: &str = "That did not work. Go on with the task from here, and do not redo what is done.";

impl TaskSession {
    /// The event that opens the task again after it failed in this way, or why it cannot go on.
    pub fn retry(&self, ending: &Ending) -> Result<Event, &'static str> {
        if self.spec.parent_call.is_some() {
            return Err("its parent has been told of the failure and has moved on; retry the parent, if that failed");
        }
        if ending.error.as_ref().is_some_and(|error| error.code == ErrorCode::Broken) {
            return Err("its journal may not tell all that it did");
        }
        if self.check_budget().is_some() {
            return Err("it has used its budget");
        }
        // A conversation must not end in a reply that was refused.
        let notice = self.steps.said().map(|_| NOTICE.into());
        let extra_steps = if ending.stop_reason == StopReason::MaxSteps { self.agent.max_steps } else { 0 };
        Ok(Event::TaskRetried { notice, extra_steps })
    }
}
