//! Where a local model comes from: a GGUF file, a folder or the hub.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// It calls tools, reads Chinese, and is under Apache-2.0.
pub const BUILT_IN_MODEL: &str = "HuggingFaceTB/SmolLM3-3B";

#[derive(Clone, Debug, PartialEq)]
pub enum ModelSource {
    File(PathBuf),
    Folder(PathBuf),
    Hub(HubModel),
}

/// `OWNER/NAME`, then perhaps `/FILE.gguf`, then perhaps `@REVISION`.
#[derive(Clone, Debug, PartialEq)]
pub struct HubModel {
    pub repository: String,
    pub file: Option<String>,
    pub revision: Option<String>,
}

impl ModelSource {
    /// A path is read from `folder`, and wins over a hub name that is spelt the same.
    pub fn parse(name: &str, folder: &Path) -> Result<Self, String> {
        match folder.join(name) {
            path if path.is_file() => Ok(Self::File(path)),
            path if path.is_dir() => Ok(Self::Folder(path)),
            _ => HubModel::parse(name).map(Self::Hub).ok_or_else(|| {
                format!("`{name}` is no GGUF file, no folder, and no hub name such as {BUILT_IN_MODEL}")
            }),
        }
    }
}

impl HubModel {
    fn parse(text: &str) -> Option<Self> {
        let (path, revision) = text.split_once('@').map_or((text, None), |(path, revision)| (path, Some(revision)));
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let parts: Vec<_> = path.split('/').collect();
        let file = match parts[..] {
            [_, name] if !name.ends_with(".gguf") => None,
            [_, _, file] if file.ends_with(".gguf") => Some(file.to_owned()),
            _ => return None,
        };
        let model = Self { repository: parts[..2].join("/"), file, revision: revision.map(str::to_owned) };
        parts.into_iter().chain(revision).all(is_plain).then_some(model)
    }
}

impl fmt::Display for HubModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repository)?;
        self.file.iter().try_for_each(|file| write!(f, "/{file}"))?;
        self.revision.iter().try_for_each(|revision| write!(f, "@{revision}"))
    }
}

impl fmt::Display for ModelSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) | Self::Folder(path) => path.display().fmt(f),
            Self::Hub(model) => model.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hub_name_cannot_lead_anywhere_else() {
        for name in ["Qwen/Qwen3-4B", "Qwen/Qwen3-4B@v1.0", "Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf@main"] {
            assert_eq!(HubModel::parse(name).unwrap().to_string(), name);
        }
        for name in
            ["gpt-5", "../a", "a/../b.gguf", "a/b@..", "a/b?c", "/a/b.gguf", "models/missing.gguf", "a/b/c", "a/b@"]
        {
            assert_eq!(HubModel::parse(name), None, "{name}");
        }
    }
}
