//! What every test shares: a server process, a mock of the outside world, and a client.

mod client;
mod described;
pub mod embedder;
mod events;
mod folder;
mod mock;
mod network;
mod output;
mod outside;
pub mod postgres;
mod recorder;
mod script;
mod server;
pub mod single_call;
mod site;
mod strict;

use std::time::Duration;

pub use client::{Api, Response};
pub use events::{Events, Frame, assert_resumable, kinds, shown};
pub use mock::Mock;
pub use network::{listen, refusing_address, watched};
pub use outside::Service;
pub use recorder::Recorder;
pub use script::{Ask, Reply, answer, calls, errand, one_step, passing_input_to, steps};
pub use serde_json::{Value, json};
pub use server::{Server, process_ended};
pub use site::Site;

/// Nothing in a test should take this long. Waiting longer is a failure, not a hang.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// For the few states that no event announces.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    patiently(what, async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

/// A mock and a server whose config has `extra` merged over the usual one.
pub async fn start(extra: &str, model: impl Fn(&Ask) -> Reply + Send + Sync + 'static) -> (Mock, Server) {
    let mock = Mock::start(model).await;
    let server = Site::new(&mock, extra).await.serve().await;
    (mock, server)
}

/// A config with one workflow, `flow`, whose stages are these inline tables.
pub fn flow(stages: &[&str]) -> String {
    format!(
        "workflows.flow.stages = [{}]\n",
        stages.iter().map(|it| format!("{{ {it} }}")).collect::<Vec<_>>().join(", ")
    )
}

pub fn merged(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}
