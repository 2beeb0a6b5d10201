//! The server's side of a script that calls tools. The process is only a cache: another can always take its place.

use std::time::Duration;

use dalsegno_core::{
    Advice, CallError, ErrorCode, ToolError, json,
    script::{ScriptEnd, ScriptProgress, ScriptResult, ScriptRun},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter},
    process::{Child, ChildStdin, ChildStdout},
};

use super::{
    END_OF_PRINT, MIB, SPARE_SECONDS, SandboxJob, await_exit,
    code_mode::{Reply, Request},
    errors::{crashed, limit, output_limit, time_limit, unavailable},
    spawn,
};

/// This limits all the calls that a script makes before it next waits.
const MAX_ARGUMENTS_MIB: usize = 16;

pub struct LiveScript {
    job: SandboxJob,
    child: Child,
    stdin: BufWriter<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    /// How many results it has been sent.
    results: usize,
    printed: Vec<u8>,
}

impl LiveScript {
    /// Takes the script as far as `run` asks, in `live` or else in a new process. Returns the process unless it has ended.
    pub async fn advance(
        mut live: Option<Self>,
        run: ScriptRun<'_>,
        timeout: Duration,
    ) -> (ScriptProgress, Option<Self>) {
        let (result, error) = match Self::try_advance(&mut live, run, timeout).await {
            Ok(Reply::Waiting { calls, fingerprint }) => {
                return (ScriptProgress { calls, fingerprint, end: None }, live);
            }
            Ok(Reply::Returned(value)) => (value.into(), None),
            Err(error) => (Default::default(), Some(error)),
        };
        let mut end = ScriptEnd { result, printed: String::new(), error };
        if let Some(mut live) = live {
            _ = live.child.kill().await;
            end.printed = String::from_utf8_lossy(&live.printed).into_owned();
        }
        (ScriptProgress { end: Some(end), ..ScriptProgress::default() }, None)
    }

    async fn try_advance(live: &mut Option<Self>, run: ScriptRun<'_>, timeout: Duration) -> Result<Reply, ToolError> {
        let ScriptRun { program, results, checkpoint } = run;
        if let Some(live) = live {
            return live.exchange(results, false, timeout).await;
        }
        let live = live.insert(Self::start(SandboxJob::CodeMode(program), timeout).await?);
        if let Some(checkpoint) = checkpoint {
            // It does all its work so far at once.
            let timeout = 2 * (timeout + Duration::from_secs(SPARE_SECONDS));
            match live.exchange(&results[..checkpoint.results.min(results.len())], true, timeout).await {
                Ok(Reply::Waiting { fingerprint, .. }) if fingerprint == checkpoint.fingerprint => {}
                Err(error) if error.code != ErrorCode::CodeFailed => return Err(error),
                _ => {
                    let message =
                        "When it was taken up again, the script made other calls than before. It was stopped.";
                    return Err(ToolError::new(ErrorCode::ScriptDiverged, message, Advice::GiveUp));
                }
            }
        }
        live.exchange(results, false, timeout).await
    }

    async fn start(job: SandboxJob, timeout: Duration) -> Result<Self, ToolError> {
        let mut child = spawn(&job, timeout).map_err(unavailable)?;
        let (stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(|| unavailable("it has no pipes"))?;
        let mut stdin = BufWriter::new(stdin);
        // If a write fails then the child has died, and the way it died says more.
        _ = stdin.write_all((json::text(&job) + "\n").as_bytes()).await;
        Ok(Self { job, child, stdin, stdout: BufReader::new(stdout), results: 0, printed: Vec::new() })
    }

    /// Sends those of the results that are new to it.
    async fn exchange(
        &mut self,
        results: &[ScriptResult],
        is_rerun: bool,
        timeout: Duration,
    ) -> Result<Reply, ToolError> {
        let Self { job, child, stdin, stdout, printed, .. } = self;
        let new = results.iter().skip(std::mem::replace(&mut self.results, results.len()));
        // It may print while it is being sent results, so both pipes are served at once.
        let sending = async {
            for request in new.cloned().map(Request::Settle).chain([Request::Report { is_rerun }]) {
                _ = stdin.write_all((json::text(&request) + "\n").as_bytes()).await;
            }
            _ = stdin.flush().await;
            std::future::pending().await
        };
        let receiving = async {
            tokio::select! { reply = receive(job, child, stdout, printed) => reply, never = sending => never }
        };
        tokio::time::timeout(timeout, receiving).await.map_err(|_| time_limit(timeout))?
    }
}

async fn receive(
    job: &SandboxJob,
    child: &mut Child,
    stdout: &mut BufReader<ChildStdout>,
    printed: &mut Vec<u8>,
) -> Result<Reply, ToolError> {
    let (max_output, mut line) = (job.output_mib() * MIB, Vec::new());
    let mut printing = (&mut *stdout).take((max_output + 1 - printed.len()) as u64);
    printing.read_until(END_OF_PRINT as u8, printed).await.map_err(unavailable)?;
    printed.pop_if(|last| *last == END_OF_PRINT as u8);
    if printed.len() > max_output {
        return Err(output_limit(job));
    }
    let mut replying = stdout.take((MAX_ARGUMENTS_MIB * MIB) as u64);
    if replying.read_until(b'\n', &mut line).await.map_err(unavailable)? == MAX_ARGUMENTS_MIB * MIB {
        let message = format!("Its value, or the arguments of calls made together, are over {MAX_ARGUMENTS_MIB} MiB.");
        return Err(limit(ErrorCode::OutputLimit, message));
    }
    if !line.ends_with(b"\n") {
        await_exit(child, job).await?;
    }
    match serde_json::from_slice(&line).map_err(crashed)? {
        Ok(Reply::Returned(_)) if printed.len() + line.len() > max_output => Err(output_limit(job)),
        Ok(reply) => Ok(reply),
        Err(CallError::Failed(error)) => Err(error),
        Err(_) => Err(crashed("its reply is garbled")),
    }
}
