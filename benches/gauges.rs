//! What a server has used so far.

use std::path::Path;

use crate::server::{Result, Server};

/// Of its threads that are alive.
pub fn cpu_ms(server: &Server) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in std::fs::read_dir(format!("/proc/{}/task", server.child.id()))? {
        let times = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += times.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(nanoseconds / 1e6)
}

pub fn stored_bytes(folder: &Path) -> Result<f64> {
    let size = "SELECT 1.0 * page_count * page_size FROM pragma_page_count, pragma_page_size";
    Ok(rusqlite::Connection::open(folder.join("dalsegno.db"))?.query_row(size, [], |row| row.get(0))?)
}

pub fn memory_mib(server: &Server, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id()))?;
    let line = status.lines().find(|line| line.starts_with(field)).ok_or("the field is missing")?;
    Ok(line.split_whitespace().nth(1).unwrap_or_default().parse::<f64>()? / 1024.0)
}
