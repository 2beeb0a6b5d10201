//! What every test shares: a server process, a mock of the outside world, and a client.

mod client;
mod folder;
mod mock;
mod outside;
pub mod postgres;
mod server;
mod strict;

use std::time::Duration;

pub use client::{Api, Events, Frame, Response, kinds};
pub use mock::{Ask, Mock, Reply, answer, calls};
pub use serde_json::{Value, json};
pub use server::{Server, Site};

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

/// A model that gives these replies in turn, and then answers "done".
pub fn steps<const N: usize>(replies: [Reply; N]) -> impl Fn(&Ask) -> Reply {
    move |ask| replies.get(ask.step - 1).cloned().unwrap_or_else(|| answer("done"))
}

/// A model that makes these calls in its first step, and then answers "done".
pub fn one_step(first: Reply) -> impl Fn(&Ask) -> Reply {
    steps([first])
}
