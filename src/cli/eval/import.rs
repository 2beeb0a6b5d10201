//! `dalsegno eval import`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, ValueEnum};
use dalsegno_core::ErrorCode;
use serde_json::json;

use crate::{
    cli::{
        CliError, Options,
        files::{folder_of, read_text, unwritable, write_suite},
        say,
    },
    eval::suite::{
        Suite,
        import::{Dataset, bfcl, gsm8k},
    },
};

#[derive(Args)]
pub struct Import {
    format: Format,
    /// Files of JSON Lines. BFCL's answers are found in `possible_answer` beside its questions, or can be listed too.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The suite to write, which must not exist
    #[arg(long, value_name = "SUITE")]
    out: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Bfcl,
    Gsm8k,
}

impl Import {
    pub fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        if self.out.exists() {
            return Err(unwritable(&self.out, "it exists already"));
        }
        let text = match self.format {
            Format::Bfcl => {
                // Those that were listed come last, and so win.
                let beside = self.files.iter().filter_map(|path| answers_beside(path));
                bfcl::suite(&read(beside.chain(self.files.iter().cloned()))?)?
            }
            Format::Gsm8k => gsm8k::suite(&read(self.files.iter().cloned())?)?,
        };
        let count = Suite::parse(&self.out, &text)?.cases.len();
        if count == 0 {
            return Err(CliError::new(ErrorCode::InvalidImport, "the files hold no question"));
        }
        write_suite(&self.out, &text)?;
        let suite = self.out.display().to_string();
        if options.json {
            say!("{}", json!({ "suite": suite, "cases": count }))?;
        } else {
            say!("Wrote {count} cases. Score an agent with: dalsegno eval {suite} --agent NAME")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn answers_beside(questions: &Path) -> Option<PathBuf> {
    Some(folder_of(questions).join("possible_answer").join(questions.file_name()?)).filter(|path| path.is_file())
}

fn read(paths: impl Iterator<Item = PathBuf>) -> Result<Vec<Dataset>, CliError> {
    paths.map(|path| Ok(Dataset { text: read_text(&path)?, path })).collect()
}
