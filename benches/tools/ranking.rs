//! nDCG@5 of tool search, before and after it has learnt.
//!
//! Tasks teach it with four queries in five, through a model that calls the right tool only if the search has found
//! it. The fifth are held out.

use std::path::Path;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Result, model::Mock, server::Server};

#[derive(Deserialize)]
struct Tool {
    id: String,
    text: String,
}

#[derive(Deserialize)]
struct Query {
    query: String,
    relevant: Vec<String>,
}

pub async fn measure(data: &Path) -> Result<()> {
    let (tools, queries): (Vec<Tool>, Vec<Query>) = (lines(data, "corpus.jsonl")?, lines(data, "queries.jsonl")?);
    let operation = |tool: &Tool| json!({ "get": { "operationId": name(&tool.id), "summary": tool.text } });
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
            server.run(&query.query, &format!("api_{}", name(&query.relevant[0]))).await?;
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
    let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
    let mut sum = 0.0;
    for Query { query, relevant } in queries {
        let (found, _) = server.search(query).await?;
        let is_relevant = |rank: &usize| relevant.iter().any(|id| found[*rank] == format!("api_{}", name(id)));
        sum += (0..found.len()).filter(is_relevant).map(gain).sum::<f64>()
            / (0..relevant.len().min(5)).map(gain).sum::<f64>();
    }
    Ok(sum / queries.len() as f64)
}

fn name(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn lines<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Vec<T>> {
    let text = std::fs::read_to_string(folder.join(name)).map_err(|error| format!("{name}: {error}"))?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<serde_json::Result<_>>()?)
}
