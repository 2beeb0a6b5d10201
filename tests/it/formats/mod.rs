//! What earlier releases stored must open whole, replay, and go on.
//!
//! Each folder of `tests/formats` was written by `keep.rs`, and is never edited.

mod keep;
mod rows;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::harness::*;

const FORMATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");

/// What a user knew of the database beside it.
#[derive(Serialize, Deserialize)]
struct Known {
    key: String,
    /// The answer at each path.
    shown: serde_json::Map<String, Value>,
    /// A task that was killed during a write.
    killed: String,
    /// The next task of its thread.
    queued: String,
}

#[tokio::test]
async fn every_kept_format_opens_whole_replays_and_goes_on() {
    for folder in entries(Path::new(FORMATS)) {
        check(&folder).await;
    }
}

#[tokio::test]
async fn todays_format_can_be_kept() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = std::env::var("KEEP_FORMAT").map_or(scratch.path().join("today"), |name| {
        assert!(postgres::server_url().is_some(), "a format is kept for PostgreSQL too");
        Path::new(FORMATS).join(name)
    });
    keep::write(&folder).await;
    check(&folder).await;
}

async fn check(folder: &Path) {
    let mock = Mock::start(keep::model).await;
    let site = Site::new(&mock, "").await;
    fs::copy(folder.join("dalsegno.toml"), site.path("dalsegno.toml")).unwrap();
    match site.postgres_url() {
        Some(url) => rows::load(url, &read(&folder.join("postgres.json"))).await,
        None => _ = fs::copy(folder.join("dalsegno.sqlite"), site.path("dalsegno.db")).unwrap(),
    }
    for export in entries(&folder.join("exports")) {
        let replayed = site.run(&["replay", export.to_str().unwrap()]).await;
        assert_eq!(replayed.code, Some(0), "{export:?}: {replayed:?}");
    }

    let known: Known = read(&folder.join("known.json"));
    let server = site.serve().await;
    let api = server.with_key(&known.key);
    for (path, then) in &known.shown {
        assert_holds(&api.get(path).await.expect(200), then, path);
    }

    let action = api.action(&known.killed).await;
    assert_eq!(action["type"], "in_doubt");
    api.decide(&known.killed, &action, json!({ "decision": "result", "result": "paid" })).await;
    assert_eq!(api.ended(&known.queued).await["status"], "completed");
    assert_eq!((mock.asks().pop().unwrap().last(), mock.tools_run().len()), (&json!("paid"), 0));

    api.delete("/v1/users/张伟").await.expect(204);
    eventually("the user's tasks and name to go", async || !site.holds("张伟").await && !site.holds("A-7731").await)
        .await;
}

/// A later release may add fields, and nothing else.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (name, then) in then {
                let place = format!("{place}.{name}");
                assert_holds(now.get(name).unwrap_or_else(|| panic!("{place} is gone")), then, &place);
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!entries.is_empty(), "{folder:?} is empty");
    entries
}

fn read<T: serde::de::DeserializeOwned>(file: &Path) -> T {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}
