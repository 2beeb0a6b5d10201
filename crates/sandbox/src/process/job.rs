//! The jobs that a child does, and how much memory and output each may have.

use dalsegno_core::script::Program;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::script;

#[derive(Serialize, Deserialize)]
pub enum SandboxJob {
    Script(String),
    /// In place of a payload come requests, one on each line, and a result answers each that asks for a report.
    CodeMode(Program),
    /// The payload is a file, and the attachment its table.
    LoadTable {
        sheet: Option<String>,
    },
    /// The payload is such a table.
    QueryTable {
        sql: String,
    },
    /// The payload is a file, the result its summary, and the attachment its rows.
    ReadRows {
        sheet: Option<String>,
        template: Value,
        as_text: bool,
    },
    /// The payload is a file, and the attachment its text.
    ReadDocument,
    /// The payload is a file. The result lists what could not be read, and the attachment has its chunks as JSON.
    SplitDocument,
}

impl SandboxJob {
    pub(super) fn memory_mib(&self) -> usize {
        match self {
            Self::Script(_) | Self::CodeMode(_) => script::HEAP_MIB,
            Self::LoadTable { .. } | Self::QueryTable { .. } | Self::ReadRows { .. } => 1024,
            Self::ReadDocument | Self::SplitDocument => 1024,
        }
    }

    pub(super) fn output_mib(&self) -> usize {
        match self {
            Self::Script(_) | Self::CodeMode(_) => 1,
            Self::LoadTable { .. } | Self::ReadRows { .. } => 256,
            Self::QueryTable { .. } => 16,
            Self::ReadDocument | Self::SplitDocument => 64,
        }
    }
}
