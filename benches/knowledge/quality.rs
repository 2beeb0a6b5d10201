//! nDCG@10, where a document ranks as its best passage does.

use indexmap::IndexSet;

use crate::{
    api::percentiles,
    gauges::memory_mib,
    retrieval::TestSet,
    server::{Log, Result, Server},
};

/// Enough passages to have ten documents.
const PASSAGES: usize = 20;

pub async fn measure(set: &TestSet, database: &str, config: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let server = Server::start(folder.path(), database, config, Log::Brief)?;
    let took =
        server.fill(set.corpus.iter().map(|it| (it.id.clone(), format!("# {}\n\n{}", it.title, it.text)))).await?;
    println!(
        "{} documents were indexed in {took:.0?}, {:.1} a second",
        set.corpus.len(),
        set.corpus.len() as f64 / took.as_secs_f64()
    );
    let (mut sum, mut times) = (0.0, Vec::new());
    for query in &set.queries {
        let (names, took) = server.search(&query.query, PASSAGES).await?;
        sum += query.ndcg(&Vec::from_iter(IndexSet::<_>::from_iter(names)), 10);
        times.push(took);
    }
    let (count, peak) = (set.queries.len(), memory_mib(&server, "VmHWM")?);
    println!("nDCG@10 {:.3} over {count} queries; {}; peak {peak:.0} MiB", sum / count as f64, percentiles(times));
    Ok(())
}
