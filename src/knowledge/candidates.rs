//! Narrows all the chunks of one base down to the few hundred that are worth scoring in full.
//!
//! Vectors are all compared, since that is exact under any filter and takes a few milliseconds for each 100,000.
//! Keywords are looked up rarest first, since the common ones have the longest lists and the least weight.

use std::collections::HashMap;

use super::{Filter, index::Index, vector};
use crate::{
    cost,
    retrieval::keywords::{self, Corpus, Terms},
    store::{Base, Chunks, Result, TenantStore},
};

const BY_KEYWORDS: usize = 150;
const BY_MEANING: usize = 100;
const MAX_LOOKED_UP_TERMS: usize = 64;
/// Once it has enough chunks, no further term is looked up whose list would take the total past this.
const MAX_LISTED_CHUNKS: i64 = 30_000;
/// What it costs to look at a document or a chunk, as against a payload's bytes.
const WORK_PER_ENTRY: usize = 64;

pub struct Candidate {
    pub chunk: i64,
    /// The first chunk of its document.
    pub first_chunk: i64,
    pub keywords: f32,
    pub cosine: Option<f32>,
}

#[derive(Default)]
pub struct Candidates {
    pub list: Vec<Candidate>,
    /// The lowest among all the chunks that the filter admits.
    pub lowest_cosine: Option<f32>,
    pub chunks_without_vector: i64,
}

/// A query as one base is asked it.
pub struct Probe<'a> {
    pub terms: &'a [String],
    /// It is packed, and `None` unless the index has vectors of the same embedder.
    pub vector: Option<&'a [u8]>,
    pub filter: &'a Filter,
}

impl Probe<'_> {
    pub async fn candidates(&self, store: TenantStore<'_>, base: &Base, index: &Index) -> Result<Candidates> {
        let counts = store.term_counts(base, self.terms).await?;
        cost::offload_if_large(base.chunks as usize * WORK_PER_ENTRY).await;
        let (admitted, mut nearest, mut found) = self.scan(index);
        let documents = || index.entries.values().map(|entry| &entry.document);
        let corpus = Corpus {
            texts: documents().map(|it| it.chunks.end - it.chunks.start).sum::<i64>() as f32,
            terms: documents().map(|it| it.terms).sum::<i64>() as f32,
        };
        found.lowest_cosine = nearest.iter().map(|(_, cosine)| *cosine).reduce(f32::min);
        keep_best(&mut nearest, BY_MEANING);
        let mut chunks = by_keywords(store, base, &counts, corpus, &admitted).await?;
        chunks.extend(nearest.iter().map(|(chunk, _)| *chunk));

        let stored = store.chunk_terms(&chunks).await?;
        cost::offload_if_large(stored.iter().map(|(_, terms)| terms.len()).sum()).await;
        let terms: Vec<_> = stored.iter().map(|(_, terms)| Terms::from_split(terms.split_terminator(' '))).collect();
        let scores = keywords::bm25_in(corpus, &counts, &terms);
        let candidate = |(&(chunk, _), keywords): (&(i64, String), f32)| {
            let entry = index.entry_of(chunk)?;
            let first_chunk = entry.document.chunks.start;
            let cosine = self.vector.and_then(|query| {
                vector::cosine(query, entry.vectors.as_ref()?.chunks(query.len()).nth((chunk - first_chunk) as usize)?)
            });
            Some(Candidate { chunk, first_chunk, keywords, cosine })
        };
        found.list = stored.iter().zip(scores).filter_map(candidate).collect();
        Ok(found)
    }

    /// The chunks that the filter admits, in order, and the cosine of each of those that has one.
    fn scan(&self, index: &Index) -> (Vec<Chunks>, Vec<(i64, f32)>, Candidates) {
        let (mut admitted, mut cosines, mut found) = (Vec::new(), Vec::new(), Candidates::default());
        for entry in index.entries.values().filter(|entry| self.filter.admits(&entry.document)) {
            let chunks = entry.document.chunks.clone();
            match self.vector.zip(entry.vectors.as_ref()) {
                Some((query, vectors)) => {
                    let own = chunks.clone().zip(vectors.chunks(query.len()));
                    cosines.extend(own.filter_map(|(chunk, own)| Some((chunk, vector::cosine(query, own)?))));
                }
                None => found.chunks_without_vector += chunks.end - chunks.start,
            }
            admitted.push(chunks);
        }
        (admitted, cosines, found)
    }
}

/// The admitted chunks whose terms in common with the query weigh most.
async fn by_keywords(
    store: TenantStore<'_>,
    base: &Base,
    counts: &HashMap<String, i64>,
    corpus: Corpus,
    admitted: &[Chunks],
) -> Result<Vec<i64>> {
    let admitted_count: i64 = admitted.iter().map(|chunks| chunks.end - chunks.start).sum();
    if admitted_count <= BY_KEYWORDS as i64 {
        return Ok(admitted.iter().cloned().flatten().collect());
    }
    let is_admitted = |chunk: &i64| {
        admitted.get(admitted.partition_point(|it| it.end <= *chunk)).is_some_and(|it| it.start <= *chunk)
    };
    let mut rarest: Vec<_> = counts.iter().map(|(term, count)| (*count, term)).collect();
    rarest.sort();
    let (mut weights, mut listed) = (HashMap::<_, f32>::new(), 0);
    for (count, term) in rarest.into_iter().take(MAX_LOOKED_UP_TERMS) {
        listed += count;
        if listed > MAX_LISTED_CHUNKS && weights.len() >= BY_KEYWORDS {
            break;
        }
        let (chunks, weight) = (store.chunks_with(base, term).await?, corpus.rarity(count as f32));
        cost::offload_if_large(count as usize * WORK_PER_ENTRY / 8).await;
        chunks.filter(is_admitted).for_each(|chunk| *weights.entry(chunk).or_default() += weight);
    }
    let mut weights = Vec::from_iter(weights);
    keep_best(&mut weights, BY_KEYWORDS);
    Ok(weights.into_iter().map(|(chunk, _)| chunk).collect())
}

fn keep_best(scored: &mut Vec<(i64, f32)>, count: usize) {
    if scored.len() > count {
        scored.select_nth_unstable_by(count, |one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
        scored.truncate(count);
    }
}
