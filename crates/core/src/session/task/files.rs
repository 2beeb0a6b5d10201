//! What a task's files are called.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::json;

pub const WRITE_FILE: &str = "write_file";
pub const MAX_PER_TASK: usize = 256;
const MAX_PATH_CHARS: usize = 255;

/// An upload, or a file of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct File {
    pub id: String,
    pub name: String,
    pub bytes: i64,
}

/// The one spelling of a path, or the rule that it breaks. It is safe to save a download under.
pub fn clean_path(path: &str) -> Result<String, String> {
    let names: Vec<_> = path.split(['/', '\\']).filter(|name| !["", "."].contains(name)).collect();
    let first = names.first().copied().unwrap_or_default();
    let has_drive = first.get(1..2) == Some(":") && first.starts_with(|c: char| c.is_ascii_alphabetic());
    if path.starts_with(['/', '\\']) || has_drive || names.contains(&"..") {
        Err("must be relative, with no `..`".into())
    } else if names.is_empty() || path.chars().count() > MAX_PATH_CHARS || path.contains(char::is_control) {
        Err(format!("must have 1 to {MAX_PATH_CHARS} characters, and no control character"))
    } else {
        Ok(names.join("/"))
    }
}

/// Follows the input of a task that has files.
pub fn notice(files: &[File]) -> Option<String> {
    let lines: String =
        files.iter().map(|file| format!("\n- {} ({} bytes)", json::text(&file.name), file.bytes)).collect();
    (!files.is_empty()).then(|| format!("These files are attached:{lines}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_relative_also_once_it_is_cleaned() {
        assert_eq!(clean_path(r"./a//b\c.txt").as_deref(), Ok("a/b/c.txt"));
        for path in ["/a", "a/../b", "C:/a", "./C:/a", "."] {
            assert!(clean_path(path).is_err(), "{path}");
        }
    }
}
