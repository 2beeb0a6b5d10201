//! Images and other files that a tool returns. They become the task's files, and a model is shown the images.

use base64::{Engine, prelude::BASE64_STANDARD};
use dalsegno_core::{files, json};
use serde_json::{Value, json};

use super::ToolCall;

/// Those that every provider takes.
const IMAGE_TYPES: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/webp"];
const MAX_SHOWN_IMAGES: usize = 4;
/// In base64, this is just under the strictest provider's limit.
const MAX_SHOWN_IMAGE_BYTES: usize = 3500 << 10;

impl ToolCall<'_> {
    /// Returns what stands for it in the result. It never fails, since the call that brought it has succeeded.
    pub(super) async fn keep_file(&self, media_type: &str, bytes: &[u8]) -> Value {
        let known = mime_guess::get_mime_extensions_str(media_type).unwrap_or_default();
        let is_usual =
            |extension: &&&str| media_type.ends_with(**extension) || ["bin", "mp3", "txt"].contains(extension);
        let extension = known.iter().find(is_usual).or(known.first()).unwrap_or(&"bin");
        // By content, so that a repeat of the call makes no second file.
        let name = format!("{}-{:.8}.{extension}", self.invocation.tool, json::fingerprint(bytes));
        if let Err(reason) = self.save(&name, bytes).await {
            return json!({ "omitted": reason, "media_type": media_type, "bytes": bytes.len() });
        }
        let mut gathered = self.gathered();
        gathered.has_files = true;
        let images = &mut gathered.extras.images;
        if IMAGE_TYPES.contains(&media_type) && bytes.len() <= MAX_SHOWN_IMAGE_BYTES && images.len() < MAX_SHOWN_IMAGES
        {
            images.push(format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes)));
        }
        json!({ "file": name, "media_type": media_type, "bytes": bytes.len() })
    }

    async fn save(&self, name: &str, bytes: &[u8]) -> Result<(), &'static str> {
        let (store, task_id, unstored) = (self.tenant_store(), &self.caller.task_id, |_| "it could not be stored");
        if self.scrubber.is_in(&String::from_utf8_lossy(bytes)) {
            return Err("it holds a secret");
        }
        if bytes.len() > self.max_file_bytes
            || store.task_files(task_id).await.map_err(unstored)?.len() >= files::MAX_PER_TASK
        {
            return Err("the task has no room for it");
        }
        store.write_file(task_id, name, bytes).await.map_err(unstored)
    }
}
