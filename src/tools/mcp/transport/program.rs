//! A server that is a child process, spoken to over its stdin and stdout.

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use rmcp::{RoleClient, transport::async_rw::AsyncRwTransport};
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::watch,
};
use tokio_util::{
    codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead},
    io::StreamReader,
    task::{AbortOnDropHandle, TaskTracker},
};

use super::{MAX_REPLY_BYTES, parsable};
use crate::config::{Expanded, Scrubber};

const INHERITED: [&str; 9] = ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];
/// rmcp skips a line over `MAX_REPLY_BYTES` and fails its call when the line ends. This is for one that does not end.
const MAX_LINE_BYTES: usize = 8 * MAX_REPLY_BYTES;
/// Far more than is shown, so that no secret in the shown part was cut before it could be recognised.
const KEPT_STDERR_BYTES: usize = 16 << 10;
const SHOWN_STDERR_BYTES: usize = 1000;
const STDERR_WAIT: Duration = Duration::from_millis(500);

type Lines = StreamReader<BoxStream<'static, io::Result<Bytes>>, Bytes>;
pub type Pipes = AsyncRwTransport<RoleClient, Lines, ChildStdin>;

pub struct Program {
    name: String,
    arguments: Vec<String>,
    env: BTreeMap<String, Expanded>,
    directory: Option<PathBuf>,
}

impl Program {
    pub fn new(
        name: &str,
        arguments: &[String],
        env: &BTreeMap<String, Expanded>,
        directory: Option<&PathBuf>,
    ) -> Result<Self, String> {
        if let Some(directory) = directory.filter(|directory| !directory.is_dir()) {
            return Err(format!("`directory`: {} is not a folder", directory.display()));
        }
        let (env, directory) = (env.clone(), directory.cloned());
        Ok(Self { name: name.to_owned(), arguments: arguments.to_vec(), env, directory })
    }

    pub fn start(&self) -> Result<(Process, Pipes), String> {
        let mut command = Command::new(&self.name);
        command.args(&self.arguments).env_clear().kill_on_drop(true);
        command.envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(self.env.iter().map(|(name, value)| (name, value.expose())));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        let mut child = command.spawn().map_err(|error| format!("cannot start `{}`: {error}", self.name))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(format!("`{}` has no pipes", self.name));
        };
        let (tail, stderr_tail) = watch::channel(Vec::new());
        let reader = AbortOnDropHandle::new(TaskTracker::new().spawn(keep_tail(stderr, tail)));
        let has_endless_line = Arc::<AtomicBool>::default();
        let lines = lines(stdout, has_endless_line.clone());
        let process = Process { stderr_tail, has_endless_line, _child: child, _reader: reader };
        Ok((process, AsyncRwTransport::new(lines, stdin).with_max_line_length(MAX_REPLY_BYTES)))
    }
}

/// Killed when dropped.
pub struct Process {
    stderr_tail: watch::Receiver<Vec<u8>>,
    has_endless_line: Arc<AtomicBool>,
    _child: Child,
    _reader: AbortOnDropHandle<()>,
}

impl Process {
    /// Why we stopped listening to it, if we did.
    pub fn protocol_violation(&self) -> Option<String> {
        self.has_endless_line.load(Ordering::Relaxed).then(|| format!("it wrote a line of over {MAX_LINE_BYTES} bytes"))
    }

    /// The end of its stderr, after a short wait for that to close.
    pub async fn stderr_end(&self, scrubber: &Scrubber) -> String {
        let mut tail = self.stderr_tail.clone();
        _ = tokio::time::timeout(STDERR_WAIT, tail.wait_for(|_| false)).await;
        let mut text = String::from_utf8_lossy(&tail.borrow()).into_owned();
        scrubber.text(&mut text);
        text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_STDERR_BYTES))..].trim().to_owned()
    }
}

async fn keep_tail(mut stderr: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut chunk = vec![0; KEPT_STDERR_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(&chunk[..length]);
            tail.drain(..tail.len().saturating_sub(KEPT_STDERR_BYTES));
        });
    }
}

/// A child's stdout, with half characters replaced. It fails once a line is too long.
fn lines(stdout: ChildStdout, has_endless_line: Arc<AtomicBool>) -> Lines {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LINE_BYTES);
    let lines = FramedRead::new(stdout, codec).map(move |line| match line {
        Ok(line) => Ok((parsable(&line) + "\n").into()),
        Err(AnyDelimiterCodecError::Io(error)) => Err(error),
        Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
            has_endless_line.store(true, Ordering::Relaxed);
            Err(io::ErrorKind::InvalidData.into())
        }
    });
    StreamReader::new(lines.boxed())
}
