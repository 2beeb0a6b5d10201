//! A retrieval test set, and the score of a ranking on it.

use std::{fs::File, io::Read, path::Path};

use serde::{Deserialize, de::DeserializeOwned};

use crate::Result;

pub struct TestSet {
    pub corpus: Vec<Text>,
    pub queries: Vec<Query>,
}

#[derive(Deserialize)]
pub struct Text {
    pub id: String,
    pub title: String,
    pub text: String,
}

#[derive(Deserialize)]
pub struct Query {
    pub query: String,
    pub relevant: Vec<String>,
}

impl TestSet {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(Self { corpus: lines(folder, "corpus.jsonl")?, queries: lines(folder, "queries.jsonl")? })
    }
}

impl Query {
    /// Of the first `depth` ids.
    pub fn ndcg(&self, ranked: &[String], depth: usize) -> f64 {
        let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
        let found = (0..ranked.len().min(depth)).filter(|&rank| self.relevant.contains(&ranked[rank]));
        found.map(gain).sum::<f64>() / (0..self.relevant.len().min(depth)).map(gain).sum::<f64>()
    }
}

fn lines<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Vec<T>> {
    let reader: Box<dyn Read> = match File::open(folder.join(format!("{name}.gz"))) {
        Ok(file) => Box::new(flate2::read::GzDecoder::new(file)),
        Err(_) => Box::new(File::open(folder.join(name)).map_err(|error| format!("{name}: {error}"))?),
    };
    let text = std::io::read_to_string(reader)?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<serde_json::Result<_>>()?)
}
