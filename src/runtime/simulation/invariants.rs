//! What must hold of every task, whatever went wrong on the way.

use dalsegno_core::{Decision, Event, EventRecord, ResultStatus, json};

use super::{TENANT, world::World};
use crate::{eval::TaskExport, runtime::Runtime, store::Task};

pub async fn check(runtime: &Runtime, world: &World, task: &Task) {
    let export = TaskExport::load(runtime, TENANT, &task.id).await.unwrap().unwrap();
    let journal = &export.events;
    let shown = journal.iter().map(json::text).collect::<Vec<_>>().join("\n");
    let require = |holds: bool, rule: &str| assert!(holds, "{rule}\n{shown}");
    let events = || journal.iter().map(|record| &record.event);

    require(journal.iter().map(|record| record.seq).eq(1..=journal.len() as i64), "events are numbered without a gap");
    let end = events().position(|event| event.ending().is_some());
    require(end == Some(journal.len() - 1), "the task ends once, with its last event");
    let session = export.session(&export.agent, journal.len()).unwrap();
    require(session.totals().usage == task.usage, "the task's row agrees with its journal");
    require(export.replay(None).unwrap().identical, "a replay decides the same");

    let calls = events().flat_map(|event| if let Event::ModelCompleted(it) = event { &it.tool_calls[..] } else { &[] });
    for call in calls {
        let results: Vec<_> = events()
            .filter_map(|event| if let Event::ToolCompleted(done) = event { Some(done) } else { None })
            .filter(|done| done.call_id == call.id)
            .collect();
        require(results.len() == 1, "each call has one result");
        let world = world.state();
        let (effects, status) = (world.effects.get(&call.id).copied().unwrap_or(0), results[0].envelope.status);
        require(!world.unannounced.contains(&call.id), "a write is sent only once its start is durable");
        require(effects <= 1, "a write takes effect at most once");
        require(effects == 0 || status != ResultStatus::Error, "a write that took effect is not reported as failed");
        let is_write = ["pay", "ask"].contains(&&*call.name);
        require(
            !is_write || effects == 1 || status != ResultStatus::Ok,
            "a write that is reported as done took effect",
        );
        require(call.name != "ask" || effects == 0 || is_approved(journal, &call.id), "a write waits for its approval");
    }
}

fn is_approved(journal: &[EventRecord], call_id: &str) -> bool {
    let is_about_call = |id: &str| {
        journal.iter().any(
            |it| matches!(&it.event, Event::ActionRequired { action } if action.id == id && action.call_id == call_id),
        )
    };
    journal.iter().any(|record| {
        matches!(&record.event, Event::ActionResolved(it) if it.decision == Decision::Approve && is_about_call(&it.action_id))
    })
}
