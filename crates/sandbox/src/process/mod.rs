//! Runs work that a model chose in a child process, where it can spin, swell or crash without harm to the server.
//!
//! The child is this same program. Its input is the job as a line of JSON, and then the payload.
//! Its output is whatever the job printed, `END_OF_PRINT`, the verdict as a line of JSON, and then the attachment.

mod child;
mod code_mode;
mod limits;
mod live_script;
mod script;

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError, json, script::Program};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

pub use self::{child::main, live_script::LiveScript};

/// The first argument of a child. Its limits on memory and processor time follow.
pub const ARGUMENT: &str = "--confined";
const END_OF_PRINT: char = '\0';
const MIB: usize = 1 << 20;
/// Of processor time, beyond the time-out.
const SPARE_SECONDS: u64 = 2;
const MAX_LAST_WORDS_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub enum SandboxJob {
    Script(String),
    /// In place of a payload come requests, one on each line, and a verdict answers each that asks for a report.
    CodeMode(Program),
    /// The payload is a file, and the attachment its table.
    LoadTable {
        sheet: Option<String>,
    },
    /// The payload is such a table.
    QueryTable {
        sql: String,
    },
    /// The payload is a file, the verdict its summary, and the attachment its rows.
    ReadRows {
        sheet: Option<String>,
        template: Value,
        as_text: bool,
    },
    /// The payload is a file, and the attachment its text.
    ReadDocument,
    /// The payload is a file. The verdict lists what could not be read, and the attachment has its chunks as JSON.
    SplitDocument,
}

impl SandboxJob {
    fn memory_mib(&self) -> usize {
        match self {
            Self::Script(_) | Self::CodeMode(_) => script::HEAP_MIB,
            Self::LoadTable { .. } | Self::QueryTable { .. } | Self::ReadRows { .. } => 1024,
            Self::ReadDocument | Self::SplitDocument => 1024,
        }
    }

    fn output_mib(&self) -> usize {
        match self {
            Self::Script(_) | Self::CodeMode(_) => 1,
            Self::LoadTable { .. } | Self::ReadRows { .. } => 256,
            Self::QueryTable { .. } => 16,
            Self::ReadDocument | Self::SplitDocument => 64,
        }
    }
}

pub struct SandboxOutput {
    /// What the job printed, however it ended.
    pub printed: String,
    pub verdict: Result<Value, CallError>,
    pub attachment: Vec<u8>,
}

/// The child has ended by the time that this returns, so its memory is free for the next.
pub async fn run(job: SandboxJob, payload: &[u8], timeout: Duration) -> SandboxOutput {
    let mut output = Vec::new();
    let running = async {
        let mut child = spawn(&job, timeout).map_err(unavailable)?;
        let ending = tokio::time::timeout(timeout, converse(&mut child, &job, payload, &mut output)).await;
        _ = child.kill().await;
        ending.map_err(|_| time_limit(timeout))?
    };
    let ending: Result<(), ToolError> = running.await;
    let (printed, verdict) = (take_until(&mut output, END_OF_PRINT), take_until(&mut output, '\n'));
    output.shrink_to_fit();
    let verdict = ending.map_err(CallError::from).and_then(|()| read_verdict(&verdict));
    SandboxOutput { printed, verdict, attachment: output }
}

/// Takes the text before the first `end`, or all of it.
fn take_until(output: &mut Vec<u8>, end: char) -> String {
    let length = output.iter().position(|&byte| char::from(byte) == end).unwrap_or(output.len());
    let text = String::from_utf8_lossy(&output[..length]).into_owned();
    output.drain(..output.len().min(length + 1));
    text
}

fn spawn(job: &SandboxJob, timeout: Duration) -> io::Result<Child> {
    // This link still leads to the running program after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    // It ends a child whose server was killed. Otherwise the time-out comes first.
    let processor_seconds = timeout.as_secs() + SPARE_SECONDS;
    Command::new(program)
        .args([ARGUMENT, &job.memory_mib().to_string(), &processor_seconds.to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // Ctrl-C is for the server, which lets running calls finish.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
}

/// Hands over the job, and collects `output` until the child exits.
async fn converse(child: &mut Child, job: &SandboxJob, payload: &[u8], output: &mut Vec<u8>) -> Result<(), ToolError> {
    let (mut stdin, stdout) =
        child.stdin.take().zip(child.stdout.take()).ok_or_else(|| unavailable("it has no pipes"))?;
    // If a write fails then the child has died, and the way it died says more.
    _ = stdin.write_all((json::text(job) + "\n").as_bytes()).await;
    _ = stdin.write_all(payload).await;
    drop(stdin);

    let max_bytes = job.output_mib() * MIB;
    if stdout.take(max_bytes as u64 + 1).read_to_end(output).await.map_err(unavailable)? > max_bytes {
        return Err(output_limit(job));
    }
    await_exit(child, job).await
}

async fn await_exit(child: &mut Child, job: &SandboxJob) -> Result<(), ToolError> {
    let mut last_words = Vec::new();
    if let Some(stderr) = child.stderr.take() {
        stderr.take(MAX_LAST_WORDS_BYTES).read_to_end(&mut last_words).await.map_err(unavailable)?;
    }
    match child.wait().await.map_err(unavailable)? {
        status if status.success() => Ok(()),
        status => Err(cause_of_death(job, status, &String::from_utf8_lossy(&last_words))),
    }
}

fn read_verdict(text: &str) -> Result<Value, CallError> {
    match serde_json::from_str(text) {
        // Never `Unknown`, which is retried: a job has no effect to be unsure of.
        Ok(Err(CallError::Unknown(reason))) => Err(crashed(reason).into()),
        Ok(verdict) => verdict,
        Err(error) => Err(crashed(error).into()),
    }
}

/// Rust aborts when it runs out of memory or stack, and only its message tells which.
fn cause_of_death(job: &SandboxJob, status: ExitStatus, last_words: &str) -> ToolError {
    if last_words.contains("memory allocation of") {
        memory_limit(job.memory_mib())
    } else if last_words.contains("overflowed its stack") {
        stack_limit()
    } else if status.signal() == Some(Signal::XCPU.as_raw()) {
        limit(ErrorCode::TimeLimit, "It used up its processor time. Do less work.")
    } else {
        tracing::warn!(%status, "a confined child crashed");
        crashed(status)
    }
}

fn limit(code: ErrorCode, message: impl Into<String>) -> ToolError {
    ToolError::new(code, message, Advice::ChangeArguments)
}

fn time_limit(timeout: Duration) -> ToolError {
    limit(ErrorCode::TimeLimit, format!("It was stopped after {} s. Do less work.", timeout.as_secs()))
}

fn output_limit(job: &SandboxJob) -> ToolError {
    limit(ErrorCode::OutputLimit, format!("The output is over {} MiB. Ask for less.", job.output_mib()))
}

fn memory_limit(mib: usize) -> ToolError {
    limit(ErrorCode::MemoryLimit, format!("It needs more than {mib} MiB of memory. Work on less data."))
}

fn stack_limit() -> ToolError {
    limit(ErrorCode::StackLimit, "Calls or data are nested too deeply.")
}

fn crashed(reason: impl std::fmt::Display) -> ToolError {
    ToolError::new(ErrorCode::Crashed, format!("The process ended without a result: {reason}"), Advice::ChangeArguments)
}

fn unavailable(reason: impl std::fmt::Display) -> ToolError {
    ToolError::new(
        ErrorCode::SandboxUnavailable,
        format!("The confined process could not run: {reason}"),
        Advice::GiveUp,
    )
}
