//! nDCG@5 of tool search, before and after it has learnt.
//!
//! Tasks teach it with four queries in five, through a model that calls the right tool only if the search has found
//! it. The fifth are held out.

use std::path::Path;

use serde_json::{Value, json};

use crate::{
    Result,
    model::Mock,
    retrieval::{Query, TestSet, Text},
    server::Server,
};

pub async fn measure(data: &Path) -> Result<()> {
    let TestSet { corpus: tools, mut queries } = TestSet::read(data)?;
    queries.iter_mut().flat_map(|query| &mut query.relevant).for_each(|id| *id = format!("api_{}", name(id)));
    let operation = |tool: &Text| json!({ "get": { "operationId": name(&tool.id), "summary": tool.text } });
    let paths: Value = tools.iter().zip(1..).map(|(tool, number)| (format!("/{number}"), operation(tool))).collect();
    let (held_out, taught): (Vec<_>, Vec<_>) = queries.iter().zip(0..).partition(|(_, number)| number % 5 == 0);
    let held_out: Vec<_> = held_out.into_iter().map(|(query, _)| query).collect();
    println!("{} tools, {} queries", tools.len(), queries.len());

    for (way, embeddings) in [("keywords alone", "keywords_only = true"), ("keywords and vectors", "")] {
        let (mock, folder) = (Mock::start().await?, tempfile::tempdir()?);
        let document = folder.path().join("api.json");
        std::fs::write(&document, json!({ "openapi": "3.1.0", "paths": paths }).to_string())?;
        let server = mock.serve(folder.path(), &document, embeddings)?;
        if embeddings.is_empty() {
            server.await_vectors().await?;
        }
        let (all, before) = (ndcg(&server, &Vec::from_iter(&queries)).await?, ndcg(&server, &held_out).await?);
        for (query, _) in &taught {
            server.run(&query.query, &query.relevant[0]).await?;
        }
        let after = ndcg(&server, &held_out).await?;
        println!(
            "{way}: {all:.3}; on the {} held out, {before:.3} before learning and {after:.3} after",
            held_out.len()
        );
    }
    Ok(())
}

async fn ndcg(server: &Server, queries: &[&Query]) -> Result<f64> {
    let mut sum = 0.0;
    for query in queries {
        sum += query.ndcg(&server.search(&query.query).await?.0, 5);
    }
    Ok(sum / queries.len() as f64)
}

fn name(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
