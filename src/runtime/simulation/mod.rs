//! Runs the real driver, queue and SQLite store through faults, crashes and interfering users.
//!
//! A seed chooses the faults. Timing is real, so a seed does not give the same run twice, and a failure prints the
//! journal that shows it. `SIMULATION_SEEDS=N` runs more seeds.

mod invariants;
mod world;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use dalsegno_core::{ActionType, Decision, Input, Resolution, Steering, TaskSpec};
use serde_json::json;

use self::world::{FaultyJournal, World};
use super::{OnBusy, Runtime, Settings, Submission};
use crate::store::{Purpose, QueueKey, Store, StoreError, Task, TaskFilter};

const TENANT: &str = "default";
const TASKS_PER_START: usize = 8;
const CRASHES: usize = 4;
const CONFIG: &str = r#"
    server.workers = 12
    models.main.api = "scripted"
    agents.main = { model = "main", tools = ["read", "put", "pay", "ask", "helper"], check_replies = false }
    agents.helper = { model = "main", description = "d", tools = ["read", "pay", "ask"], check_replies = false }
    [tools]
    read = { type = "http", url = "http://127.0.0.1:1", description = "d", effect = "read" }
    put = { type = "http", url = "http://127.0.0.1:1", description = "d", effect = "idempotent", approval = "never" }
    pay = { type = "http", url = "http://127.0.0.1:1", description = "d", approval = "never" }
    ask = { type = "http", url = "http://127.0.0.1:1", description = "d" }
    helper.type = "agent"
"#;

async fn start(database: &Path, world: &World) -> Arc<Runtime> {
    let (settings, mut registry) = Settings::load(toml::from_str(CONFIG).unwrap()).await.unwrap();
    registry.models.set_provider("main", world.clone());
    let mut tools =
        crate::tools::ToolRegistry::new(registry.config.clone(), Default::default(), crate::tools::Strictness::Refuse)
            .unwrap();
    ["read", "put", "pay", "ask"].into_iter().for_each(|name| tools.set_code(name, world.clone()));
    registry.tools = Arc::new(tools);
    let store = loop {
        // Another test may be starting a process, which holds the last server's lock for a moment.
        match Store::open(database.to_str().unwrap(), Purpose::RunTasks, Duration::ZERO).await {
            Err(StoreError::Locked { .. }) => tokio::task::yield_now().await,
            store => break Arc::new(store.unwrap()),
        }
    };
    let runtime =
        Runtime::with_journal(settings, registry, store.clone(), Arc::new(FaultyJournal(store, world.clone())), None);
    runtime.serve();
    runtime
}

async fn submit(runtime: &Arc<Runtime>) {
    let spec = TaskSpec { agent: "main".into(), input: Input::Text("go".into()), ..TaskSpec::default() };
    let (agent, spec) = runtime.prepare(TENANT, spec).await.unwrap();
    let (tenant, agent_spec, on_busy) = (TENANT.into(), agent.agent_spec, OnBusy::Enqueue);
    runtime.submit(Submission { on_busy, ..Submission::new(tenant, agent_spec, spec, None) }).await.unwrap();
}

async fn tasks(runtime: &Runtime) -> Vec<Task> {
    runtime.store.of(TENANT).tasks(&TaskFilter::default(), 1000).await.unwrap().0
}

/// Decides what is asked, and now and then cancels or steers a task. `false` once all have ended.
async fn act_as_users(runtime: &Arc<Runtime>, world: &World) -> bool {
    let unfinished: Vec<_> = tasks(runtime).await.into_iter().filter(|task| !task.status.is_ended()).collect();
    for task in &unfinished {
        for action in task.required_actions.iter().filter(|action| action.child_id.is_none()) {
            // Someone who looks into a doubtful write finds out the truth.
            let took_effect = world.state().effects.contains_key(&action.call_id);
            let (decision, result) = match action.r#type {
                _ if world.happens("denied", 20) => (Decision::Deny, None),
                ActionType::InDoubt if took_effect => (Decision::Result, Some(json!("it ran"))),
                ActionType::InDoubt => (Decision::Retry, None),
                ActionType::Question => (Decision::Result, Some(json!("yes"))),
                ActionType::Credential => (Decision::Retry, None),
                ActionType::Approval | ActionType::ClientTool => (Decision::Approve, None),
            };
            let queue = QueueKey { tenant: TENANT.into(), agent: task.agent.as_str().into() };
            let resolution = Resolution { result, ..Resolution::by_server(action, decision) };
            runtime.decide(vec![super::TaskDecision { queue, task_id: task.id.clone(), resolution }]).await.unwrap();
        }
    }
    let Some(task) = unfinished.get(world.below(unfinished.len().max(1))) else { return false };
    if world.happens("cancelled", 4) {
        runtime.cancel(TENANT.into(), vec![task.id.clone()]).await.unwrap();
    } else if task.parent_id.is_none() && world.happens("steered", 10) {
        let steering = Steering::new(Input::Text("and quickly".into()), false, None);
        runtime.steer(TENANT.into(), task.id.clone(), steering).await.unwrap();
    }
    tokio::time::sleep(Duration::from_millis(10)).await;
    true
}

/// Dropping the executor stops every worker wherever it stands, as `kill -9` would.
fn run_then_crash(work: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap().block_on(work);
}

fn simulate(seed: u64) -> World {
    let (folder, world) = (tempfile::tempdir().unwrap(), World::new(seed));
    let database = folder.path().join("simulation.db");
    for _ in 0..CRASHES {
        run_then_crash(async {
            let runtime = start(&database, &world).await;
            for _ in 0..TASKS_PER_START {
                submit(&runtime).await;
            }
            for _ in 0..world.below(20) {
                act_as_users(&runtime, &world).await;
            }
        });
    }
    run_then_crash(async {
        let runtime = start(&database, &world).await;
        // A task that is stuck fails the checks below, which print its journal.
        let all_end = async { while act_as_users(&runtime, &world).await {} };
        _ = tokio::time::timeout(Duration::from_secs(120), all_end).await;
        for task in tasks(&runtime).await {
            invariants::check(&runtime, &world, &task).await;
        }
    });
    world
}

#[test]
fn every_task_ends_and_no_write_is_repeated_or_hidden() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(3, |count| count.parse().unwrap());
    let mut counts = BTreeMap::<_, usize>::new();
    for world in (0..seeds).map(simulate) {
        world.state().counts.iter().for_each(|(what, count)| *counts.entry(*what).or_default() += count);
    }
    assert!(counts.values().all(|&count| count > 0), "a fault never happened: {counts:?}");
}
