//! Runs the real session on a task's recorded replies and results, and compares what it decides.

mod divergence;
mod driver;

use std::sync::Arc;

use dalsegno_core::{AgentSpec, Event};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::divergence::{Divergence, DivergenceKind};
use self::{
    divergence::{Instead, gist},
    driver::ReplayDriver,
};
use super::TaskExport;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Replay {
    pub identical: bool,
    /// The first difference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
    /// If that is in a request: the first decision to differ, supposing that the model replied as it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub later_decision: Option<Divergence>,
}

pub(super) struct FirstDifferences {
    /// The position of the first request that differs, and the request that the replay made there.
    pub request: Option<(usize, String)>,
    pub decision: Option<Divergence>,
}

impl TaskExport {
    /// With `other`, under that agent in place of its own. `None` if the journal does not open with `task.created`.
    pub fn replay(&self, other: Option<&Arc<AgentSpec>>) -> Option<Replay> {
        let FirstDifferences { request, decision } = self.first_differences(other)?;
        let request = request.and_then(|(position, replayed)| Divergence::of_request(self, position, &replayed));
        let (divergence, later_decision) = if request.is_some() { (request, decision) } else { (decision, None) };
        Some(Replay { identical: divergence.is_none(), divergence, later_decision })
    }

    pub(super) fn first_differences(&self, other: Option<&Arc<AgentSpec>>) -> Option<FirstDifferences> {
        // A fork's copied steps are its origin's to answer for.
        let given = self.spec()?.forked_from.as_ref().map_or(1, |fork| fork.copied_seq.max(1) as usize);
        let mut driver = ReplayDriver::new(self, self.session(other.unwrap_or(&self.agent), given)?);
        let (mut request, mut previous) = (None, self.events[given - 1].at);
        for (position, record) in self.events.iter().enumerate().skip(given) {
            let mut record = record.clone();
            match (driver.redo(&record, previous), &mut record.event) {
                (Ok(None), Event::PermissionsTightened { tools }) if other.is_none() => {
                    let mut agent = AgentSpec::clone(&self.agent);
                    agent.tighten(tools.clone());
                    driver.session.set_agent(Arc::new(agent));
                }
                (Ok(None), _) => {}
                (Ok(Some(Event::ModelStarted(replayed))), Event::ModelStarted(recorded)) => {
                    let is_same = match &recorded.prompt_hash {
                        Some(_) if !self.redacted => replayed.prompt_hash == recorded.prompt_hash,
                        // With no hash to go by, only another agent can be seen to ask something else.
                        _ => other.is_none() || self.prompt_hash(position) == replayed.prompt_hash,
                    };
                    if !is_same && request.is_none() {
                        request = Some((position, std::mem::take(&mut driver.request)));
                    }
                }
                (Ok(Some(replayed)), recorded) if gist(&replayed) == gist(recorded) => {
                    // At the other agent's price, which its budget goes by.
                    if let (Event::ModelCompleted(replayed), Event::ModelCompleted(recorded)) = (replayed, recorded) {
                        recorded.usage.cost_micros = replayed.usage.cost_micros;
                    }
                }
                (Ok(Some(replayed)), _) => {
                    let decision = Some(driver.diverge(&record, Instead::Event(replayed.into())));
                    return Some(FirstDifferences { request, decision });
                }
                (Err(instead), _) => {
                    return Some(FirstDifferences { request, decision: Some(driver.diverge(&record, instead)) });
                }
            }
            driver.session.apply(&record);
            previous = record.at;
        }
        Some(FirstDifferences { request, decision: None })
    }
}
