//! Runs work that a model chose in a child process, where it can spin, swell or crash without harm to the server.
//!
//! The child is this same program. Its input is the job as a line of JSON, and then the payload.
//! Its output is whatever the job printed, `END_OF_PRINT`, the result as a line of JSON, and then the attachment.

mod child;
mod code_mode;
mod errors;
mod job;
mod limits;
mod live_script;
mod script;

use std::{io, process::Stdio, time::Duration};

use dalsegno_core::{CallError, ToolError, json};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

use self::errors::{crashed, exit_error, output_limit, time_limit, unavailable};
pub use self::{child::main, job::SandboxJob, live_script::LiveScript};

/// The first argument of a child. Its limits on memory and processor time follow.
pub const ARGUMENT: &str = "--confined";
const END_OF_PRINT: char = '\0';
const MIB: usize = 1 << 20;
/// A child has this much processor time beyond its time-out.
const SPARE_SECONDS: u64 = 2;
const MAX_STDERR_BYTES: u64 = 4096;

pub struct SandboxOutput {
    /// What the job printed, however it ended.
    pub printed: String,
    pub result: Result<Value, CallError>,
    pub attachment: Vec<u8>,
}

/// The child has ended by the time that this returns, so its memory is free for the next.
pub async fn run(job: SandboxJob, payload: &[u8], timeout: Duration) -> SandboxOutput {
    let mut output = Vec::new();
    let running = async {
        let mut child = spawn(&job, timeout).map_err(unavailable)?;
        let ending = tokio::time::timeout(timeout, communicate(&mut child, &job, payload, &mut output)).await;
        _ = child.kill().await;
        ending.map_err(|_| time_limit(timeout))?
    };
    let ending: Result<(), ToolError> = running.await;
    let (printed, result) = (take_until(&mut output, END_OF_PRINT), take_until(&mut output, '\n'));
    output.shrink_to_fit();
    let result = ending.map_err(CallError::from).and_then(|()| read_result(&result));
    SandboxOutput { printed, result, attachment: output }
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
async fn communicate(
    child: &mut Child,
    job: &SandboxJob,
    payload: &[u8],
    output: &mut Vec<u8>,
) -> Result<(), ToolError> {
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
    let mut stderr_text = Vec::new();
    if let Some(stderr) = child.stderr.take() {
        stderr.take(MAX_STDERR_BYTES).read_to_end(&mut stderr_text).await.map_err(unavailable)?;
    }
    match child.wait().await.map_err(unavailable)? {
        status if status.success() => Ok(()),
        status => Err(exit_error(job, status, &String::from_utf8_lossy(&stderr_text))),
    }
}

fn read_result(text: &str) -> Result<Value, CallError> {
    match serde_json::from_str(text) {
        // Never `Unknown`, which is retried: a job has no effect to be unsure of.
        Ok(Err(CallError::Unknown(reason))) => Err(crashed(reason).into()),
        Ok(result) => result,
        Err(error) => Err(crashed(error).into()),
    }
}
