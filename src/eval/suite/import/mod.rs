//! Public benchmarks, turned into suites.

pub mod bfcl;
pub mod gsm8k;

use std::path::{Path, PathBuf};

use dalsegno_core::{ErrorCode, Failure};
use serde::de::DeserializeOwned;

/// A file of JSON Lines.
pub struct Dataset {
    pub path: PathBuf,
    pub text: String,
}

impl Dataset {
    /// Each record, with its line.
    fn records<T: DeserializeOwned>(&self, format: &str) -> Result<Vec<(usize, T)>, Failure> {
        let lines = (1..).zip(self.text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let records = lines.map(|(number, line)| match serde_json::from_str(line) {
            Ok(record) => Ok((number, record)),
            Err(error) => {
                // The parser saw one line, so its own line number misleads.
                let cause = error.to_string().replace(" at line 1 column ", " at column ");
                Err(invalid(&self.path, number, &format!("expected one {format} record on each line: {cause}")))
            }
        });
        records.collect()
    }
}

fn invalid(path: &Path, line: usize, problem: &str) -> Failure {
    Failure::new(ErrorCode::InvalidImport, format!("{}, line {line}: {problem}", path.display()))
}
