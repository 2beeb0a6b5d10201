//! Calls that their tool cannot carry out yet: it needs a credential or an answer, or its server is down.

use std::time::Duration;

use super::OpenCall;
use crate::{Action, ActionDetails, ActionType, Event, Need, Outcome, TaskSession, Time};

/// A program that answers each request with the same bad token must not keep a task going for ever.
const MAX_ASKS_PER_CALL: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl TaskSession {
    /// The event that has the call wait. `None` if the outcome is a final one, or the task can wait no longer.
    pub(super) fn wait_for(&self, open: &OpenCall, outcome: &Outcome, at: Time) -> Option<Event> {
        match outcome {
            // A dry run asks nobody.
            _ if self.spec.recorded.is_some() => None,
            Outcome::Needs(need) if open.times_asked < MAX_ASKS_PER_CALL => Some(self.ask_for(open, need, at)),
            Outcome::Down(reason) => {
                let first = (at + Duration::from_secs(self.outage_seconds().into()), 0);
                let (until, tries) = Some(open.outage.unwrap_or(first)).filter(|(until, _)| at < *until)?;
                Some(Event::ToolWaiting {
                    step: self.totals.usage.steps,
                    call_id: open.call.id.clone(),
                    tool: open.call.name.clone(),
                    reason: reason.clone(),
                    retry_at: until
                        .min(at + FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(tries)).min(LONGEST_PAUSE)),
                    until,
                })
            }
            _ => None,
        }
    }

    /// A question reaches the user as an answer does, so its links are defused likewise.
    fn ask_for(&self, open: &OpenCall, Need { kind, reason, details }: &Need, at: Time) -> Event {
        let defuse = |text: &String| self.defused(text).unwrap_or_else(|| text.clone());
        let (question, options) = (details.question.as_ref().map(defuse), details.options.iter().map(defuse).collect());
        let action = self.action(open, *kind, question.as_ref().unwrap_or(reason), at);
        Event::ActionRequired {
            action: Action { details: ActionDetails { question, options, ..details.clone() }.into(), ..action },
        }
    }

    /// Its own open requests for a credential.
    pub fn credential_actions(&self) -> impl Iterator<Item = &Action> {
        self.calls.open_actions().filter(|action| action.r#type == ActionType::Credential)
    }
}
