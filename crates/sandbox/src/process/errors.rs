//! The ways in which a job can fail, worded for a model.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

use dalsegno_core::{Advice, ErrorCode, ToolError};
use rustix::process::Signal;

use super::SandboxJob;

/// Rust aborts when it runs out of memory or stack, and only its message tells which.
pub fn exit_error(job: &SandboxJob, status: ExitStatus, stderr_text: &str) -> ToolError {
    if stderr_text.contains("memory allocation of") {
        memory_limit(job.memory_mib())
    } else if stderr_text.contains("overflowed its stack") {
        stack_limit()
    } else if status.signal() == Some(Signal::XCPU.as_raw()) {
        limit(ErrorCode::TimeLimit, "It used up its processor time. Do less work.")
    } else {
        tracing::warn!(%status, "a confined child crashed");
        crashed(status)
    }
}

pub fn limit(code: ErrorCode, message: impl Into<String>) -> ToolError {
    ToolError::new(code, message, Advice::ChangeArguments)
}

pub fn time_limit(timeout: Duration) -> ToolError {
    limit(ErrorCode::TimeLimit, format!("It was stopped after {} s. Do less work.", timeout.as_secs()))
}

pub fn output_limit(job: &SandboxJob) -> ToolError {
    limit(ErrorCode::OutputLimit, format!("The output is over {} MiB. Ask for less.", job.output_mib()))
}

pub fn memory_limit(mib: usize) -> ToolError {
    limit(ErrorCode::MemoryLimit, format!("It needs more than {mib} MiB of memory. Work on less data."))
}

pub fn stack_limit() -> ToolError {
    limit(ErrorCode::StackLimit, "Calls or data are nested too deeply.")
}

pub fn crashed(reason: impl std::fmt::Display) -> ToolError {
    ToolError::new(ErrorCode::Crashed, format!("The process ended without a result: {reason}"), Advice::ChangeArguments)
}

pub fn unavailable(reason: impl std::fmt::Display) -> ToolError {
    ToolError::new(
        ErrorCode::SandboxUnavailable,
        format!("The confined process could not run: {reason}"),
        Advice::GiveUp,
    )
}
