//! What the kernel is asked to deny a child. None of it can be undone.

use std::io;

use rlimit::Resource;

const NICENESS: i32 = 5;

/// Binds the calling thread and those that it starts, so there must be no other yet.
pub fn apply(memory_bytes: u64, processor_seconds: u64) -> io::Result<()> {
    // A lower priority only helps the server, so the job goes on without it.
    _ = rustix::process::nice(NICENESS);
    #[cfg(target_os = "linux")]
    deny_access().map_err(io::Error::other)?;
    // Elsewhere this limit does not cover mapped memory, and may be refused.
    if cfg!(target_os = "linux") {
        lower(Resource::DATA, memory_bytes)?;
    }
    // The soft limit sends a signal that names the cause; the hard one just kills.
    lower(Resource::CPU, processor_seconds + 1)?;
    Resource::CPU.set(processor_seconds.min(Resource::CPU.get_hard()?), Resource::CPU.get_hard()?)?;
    lower(Resource::CORE, 0)?;
    // No new descriptor means no file and no socket of any kind, with or without Landlock.
    lower(Resource::NOFILE, 0)
}

/// Threads count too, so this comes after the last one has started.
pub fn forbid_processes() -> io::Result<()> {
    lower(Resource::NPROC, 0)
}

fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = limit.min(resource.get_hard()?);
    resource.set(limit, limit)
}

/// A ruleset without rules denies all that it handles. An older kernel enforces the part that it knows, or nothing.
#[cfg(target_os = "linux")]
fn deny_access() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetStatus, Scope};

    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V6))?
        .handle_access(AccessNet::from_all(ABI::V6))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .restrict_self()?;
    if status.ruleset != RulesetStatus::NotEnforced && std::fs::read_dir("/").is_ok() {
        return Err("Landlock is on, yet files can still be read".into());
    }
    Ok(())
}
