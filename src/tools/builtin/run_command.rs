//! `run_command`: one of the operator's programs, with a model's arguments and no shell between them.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::LazyLock,
};

use dalsegno_core::{Advice, CallError, ErrorCode, ResultOrigin, ToolError};
use rustix::process::{Pid, Signal, kill_process_group};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

use super::{BuiltIn, Properties, ToolCall};
use crate::{
    config::{Expanded, ToolConfig},
    cost::FairSemaphore,
};

/// For each of stdout and stderr.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// For a server that has no `PATH`.
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Programs that run at once: in all, and for one tenant. The wait for a turn is not part of a call's time.
static TURNS: LazyLock<FairSemaphore> = LazyLock::new(|| FairSemaphore::new(80, 64));

pub struct RunCommand {
    /// By the name that the operator listed.
    programs: BTreeMap<String, PathBuf>,
    path: OsString,
    env: BTreeMap<String, Expanded>,
    directory: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// What to run.
    program: String,
    /// One item per argument. There is no shell: no quoting, pipes or wildcards.
    #[serde(default)]
    args: Vec<String>,
    /// Text for its input.
    #[serde(default)]
    stdin: String,
}

impl BuiltIn for RunCommand {
    const NAME: &str = "run_command";
    const DESCRIPTION: &str = "Use to run a program on the server. Returns its exit code, stdout and stderr.";
    const PROPERTIES: Properties =
        Properties { result_origin: ResultOrigin::Model, keeps_own_time: true, ..Properties::CAUTIOUS };
    const SETTINGS: &[&str] = &["programs", "env", "directory"];

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let Arguments { program: name, args, stdin } = arguments;
        let unlisted = || ToolError::invalid_arguments(format!("`{name}` is not one of the programs that may run."));
        let program = self.programs.get(&name).ok_or_else(unlisted)?;
        let _turn = TURNS.acquire().await;
        let (mut child, _scratch) = self.spawn(program, &args).map_err(|error| not_started(&name, &error))?;
        let group = Group::led_by(&child);

        let (input, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut stdout, mut stderr, mut status) = (Head::default(), Head::default(), None);
        // A program is free to leave its input unread.
        let feed = async move { input?.write_all(stdin.as_bytes()).await.ok() };
        let wait = async {
            status = child.wait().await.ok();
            // Whatever it left running would hold the pipes open.
            drop(group);
        };
        _ = tokio::time::timeout(call.timeout, async { tokio::join!(feed, stdout.fill(out), stderr.fill(err), wait) })
            .await;
        let Some(status) = status else {
            return Err(CallError::Unknown(format!(
                "`{name}` was killed, still running after {} s.",
                call.timeout.as_secs()
            )));
        };

        let mut result = json!({ "exit_code": status.code() });
        for (stream, head) in [("stdout", stdout), ("stderr", stderr)] {
            result[stream] = String::from_utf8_lossy(&head.kept).into();
            if head.dropped > 0 {
                result[format!("{stream}_bytes_dropped")] = head.dropped.into();
            }
        }
        if status.success() {
            return Ok(result);
        }
        let message = format!("`{name}` failed with {status}.");
        Err(CallError::Partial(result, ToolError::new(ErrorCode::CommandFailed, message, Advice::ChangeArguments)))
    }

    fn refine(&self, parameters: &mut Value) {
        parameters["properties"]["program"]["enum"] = self.programs.keys().cloned().collect();
    }
}

impl RunCommand {
    pub fn new(entry: &ToolConfig) -> Result<Self, String> {
        if entry.programs.is_empty() {
            return Err("`programs` must list the programs that may run".into());
        }
        if let Some(folder) = entry.directory.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(format!("`directory` names {}, which is not a folder", folder.display()));
        }
        let own_path = entry.env.get("PATH").map(|path| path.expose().into());
        let path = own_path.or_else(|| std::env::var_os("PATH")).unwrap_or_else(|| USUAL_PATH.into());
        let programs = entry.programs.iter().map(|name| Ok((name.clone(), locate(name, &path)?)));
        let programs = programs.collect::<Result<_, String>>()?;
        Ok(Self { programs, path, env: entry.env.clone(), directory: entry.directory.clone() })
    }

    /// Also returns the folder made for this call, if any, which is removed when dropped.
    fn spawn(&self, program: &Path, args: &[String]) -> io::Result<(Child, Option<TempDir>)> {
        let (directory, scratch) = match &self.directory {
            Some(directory) => (directory.clone(), None),
            None => {
                let private = PermissionsExt::from_mode(0o700);
                let scratch = tempfile::Builder::new().prefix("dalsegno-").permissions(private).tempdir()?;
                (scratch.path().to_owned(), Some(scratch))
            }
        };
        let child = Command::new(program)
            .args(args)
            .current_dir(directory)
            .env_clear()
            .env("PATH", &self.path)
            .envs(self.env.iter().map(|(name, value)| (name, value.expose())))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        Ok((child, scratch))
    }
}

/// Relative paths are left out, since what they name would depend on the working directory.
fn locate(name: &str, path: &OsStr) -> Result<PathBuf, String> {
    let candidates = if name.contains('/') {
        vec![name.into()]
    } else {
        std::env::split_paths(path).map(|folder| folder.join(name)).collect()
    };
    let can_run = |file: &Path| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let found = candidates.into_iter().find(|file| file.is_absolute() && can_run(file));
    found.ok_or_else(|| format!("`programs` lists `{name}`, which is neither on PATH nor the full path of a program"))
}

fn not_started(name: &str, error: &io::Error) -> ToolError {
    let message = format!("`{name}` could not be started: {error}");
    match error.kind() {
        ErrorKind::InvalidInput | ErrorKind::ArgumentListTooLong => ToolError::invalid_arguments(message),
        _ => ToolError::new(ErrorCode::CommandNotStarted, message, Advice::GiveUp),
    }
}

/// Kills a program and all that it started, when dropped.
struct Group(Option<Pid>);

impl Group {
    fn led_by(child: &Child) -> Self {
        Self(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// The start of an output stream.
#[derive(Default)]
struct Head {
    kept: Vec<u8>,
    dropped: u64,
}

impl Head {
    /// Reads to the end, since a closed or full pipe would stop the program halfway through its work.
    async fn fill(&mut self, pipe: Option<impl AsyncRead + Unpin>) -> Option<()> {
        let mut pipe = pipe?;
        (&mut pipe).take(MAX_OUTPUT_BYTES).read_to_end(&mut self.kept).await.ok()?;
        self.dropped = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await.ok()?;
        Some(())
    }
}
