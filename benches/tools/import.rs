//! What a large document costs.

use std::{path::Path, time::Instant};

use crate::{Result, gauges::memory_mib, model::Mock};

pub async fn measure(document: &Path) -> Result<()> {
    let (mock, folder, started) = (Mock::start().await?, tempfile::tempdir()?, Instant::now());
    let server = mock.serve(folder.path(), document, "")?;
    let (peak, now) = (memory_mib(&server, "VmHWM")?, memory_mib(&server, "VmRSS")?);
    println!("serving after {:.2?}, with a peak of {peak:.0} MiB and {now:.0} MiB now", started.elapsed());
    println!("every tool had its vector after {:.1?}", server.await_vectors().await?);

    let started = Instant::now();
    server.search("add a comment to an issue").await?;
    println!("a search took {:.1?}", started.elapsed());
    server.run("add a comment to an issue", "").await?;
    println!("the first request to the model had {} bytes", mock.first_request.get().map_or(0, String::len));
    Ok(())
}
