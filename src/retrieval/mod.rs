//! Hybrid search over texts: keywords, vectors, and the ranking that joins them. It reads and writes no table.

pub mod embedder;
pub mod keywords;
#[cfg(feature = "local-embeddings")]
pub mod local_model;
pub mod rank;
pub mod reranker;

pub fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}
