//! What a task has made: its answer, its citations and its files.

use a2a::{Artifact, Part};
use dalsegno_core::{Citation, TaskStatus};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::card::origin;
use crate::{
    api::protocols::client::ProtocolClient,
    store::{self, Task},
};

/// Of one task's files together. The others are given by their URL.
pub const INLINE_BYTES: u64 = 1 << 20;

fn artifact(id: &str, part: Part) -> Artifact {
    Artifact {
        artifact_id: id.into(),
        name: None,
        description: None,
        parts: vec![part],
        metadata: None,
        extensions: None,
    }
}

pub fn answer(output: &Value) -> Artifact {
    artifact("answer", output.as_str().map_or_else(|| Part::data(output.clone()), Part::text))
}

pub fn sources(citations: &[Citation]) -> Option<Artifact> {
    (!citations.is_empty()).then(|| artifact("citations", Part::data(json!({ "citations": citations }))))
}

pub async fn files(client: &ProtocolClient, task_id: &str, mut inline_bytes: u64) -> store::Result<Vec<Artifact>> {
    let (store, mut artifacts) = (client.app.runtime.store.of(&client.principal.tenant), Vec::new());
    for file in store.own_files(task_id).await? {
        let part = match inline_bytes.checked_sub(file.bytes as u64) {
            Some(left) => {
                inline_bytes = left;
                Part::raw(store.file_content(&file.id).await?.unwrap_or_default())
            }
            None => Part::url(format!(
                "{}/v1/tasks/{task_id}/files/{}",
                origin(client),
                utf8_percent_encode(&file.name, NON_ALPHANUMERIC)
            )),
        };
        let media_type = mime_guess::from_path(&file.name).first_or_octet_stream();
        let part = part.with_filename(&file.name).with_media_type(media_type.essence_str());
        artifacts.push(Artifact { name: Some(file.name), ..artifact(&file.id, part) });
    }
    Ok(artifacts)
}

/// `None` until it has completed.
pub async fn of_task(client: &ProtocolClient, task: &Task, inline_bytes: u64) -> store::Result<Option<Vec<Artifact>>> {
    if task.status != TaskStatus::Completed {
        return Ok(None);
    }
    let files = files(client, &task.id, inline_bytes).await?;
    Ok(Some([answer(&task.output.parse())].into_iter().chain(sources(&task.citations)).chain(files).collect()))
}
