//! The child's side: confines itself, does one job and writes the result.

use std::{
    io::{self, BufRead, Read, Write},
    process::ExitCode,
    thread,
};

use dalsegno_core::{CallError, json};
use serde_json::{Value, json};

use super::{
    END_OF_PRINT, MIB, SandboxJob, code_mode,
    errors::{crashed, unavailable},
    limits, script,
};
use crate::{
    document::{self, Document},
    table,
};

const STACK_MIB: usize = 16;
/// For the stack, the program's own data, and copies of a result on its way out.
const OVERHEAD_MIB: usize = STACK_MIB + 112;

/// The result, with the attachment.
type Answer = Result<(Value, Vec<u8>), CallError>;

pub fn main() -> ExitCode {
    let (result, attachment) = match confine_and_work().unwrap_or_else(|error| Err(unavailable(error).into())) {
        Ok((value, attachment)) => (Ok(value), attachment),
        Err(error) => (Err(error), Vec::new()),
    };
    let mut stdout = io::stdout();
    let written = write_result(&result).and_then(|()| stdout.write_all(&attachment)).and_then(|()| stdout.flush());
    if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn write_result(result: &Result<Value, CallError>) -> io::Result<()> {
    writeln!(io::stdout(), "{END_OF_PRINT}{}", json::text(result))
}

fn confine_and_work() -> io::Result<Answer> {
    let number = |position| {
        let number = std::env::args_os().nth(position).and_then(|text| text.to_str()?.parse::<u32>().ok());
        number.ok_or_else(|| io::Error::other("its limits are missing"))
    };
    let memory_bytes = (u64::from(number(2)?) + OVERHEAD_MIB as u64) * MIB as u64;
    limits::apply(memory_bytes, number(3)?.into())?;
    // The size of the main thread's stack is the operator's to set, so it cannot be counted on.
    let worker = thread::Builder::new().stack_size(STACK_MIB * MIB).spawn(work)?;
    worker.join().unwrap_or_else(|_| Ok(Err(crashed("it met a bug").into())))
}

fn work() -> io::Result<Answer> {
    let (mut stdin, mut job, mut payload) = (io::stdin().lock(), String::new(), Vec::new());
    stdin.read_line(&mut job)?;
    let job = serde_json::from_str(&job)?;
    if !matches!(job, SandboxJob::CodeMode(_)) {
        stdin.read_to_end(&mut payload)?;
    }
    // The reader of Office files starts a thread of its own. No program can be started in any case.
    if !matches!(job, SandboxJob::ReadDocument | SandboxJob::SplitDocument) {
        limits::forbid_processes()?;
    }
    Ok(match job {
        SandboxJob::Script(code) => script::run(&code, print).map(|value| (value, Vec::new())).map_err(CallError::from),
        SandboxJob::CodeMode(program) => {
            let last = code_mode::run(&program, stdin.lines(), print, |reply| _ = write_result(&Ok(json!(reply))));
            last.map(|reply| (json!(reply), Vec::new())).map_err(CallError::from)
        }
        SandboxJob::LoadTable { sheet } => table::load(&payload, sheet.as_deref()).map(|table| (Value::Null, table)),
        SandboxJob::QueryTable { sql } => table::query(&payload, &sql).map(|value| (value, Vec::new())),
        SandboxJob::ReadRows { sheet, template, as_text } => {
            let rows = table::rows::read(&payload, sheet.as_deref(), &template, as_text);
            rows.map(|(summary, lines)| (json!(summary), lines)).map_err(CallError::from)
        }
        SandboxJob::ReadDocument => {
            document::read(payload).map(|it| (Value::Null, it.into_text().into())).map_err(CallError::from)
        }
        SandboxJob::SplitDocument => {
            let split = |Document { pages, problems }| (problems.into(), json::text(&document::split(&pages)).into());
            document::read(payload).map(split).map_err(CallError::from)
        }
    })
}

/// A line leaves at once, so that it outlives a kill.
fn print(line: String) {
    _ = writeln!(io::stdout(), "{}", line.replace(END_OF_PRINT, "␀"));
}
