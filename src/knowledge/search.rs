//! One search, over one base or several.

use super::{
    Filter, Knowledge,
    candidates::{Candidates, Probe},
    indexed_text, vector,
};
use crate::{
    retrieval::{first_chars, keywords, rank, reranker::Reranker},
    store::{Base, Embedding, Result, StoredPassage, TenantStore},
};

const MAX_QUERY_CHARS: usize = 2000;
/// Keywords have a weight of 1.
const MEANING_WEIGHT: f32 = 1.5;
/// A hit's first score has a weight of 1. A higher weight here costs accuracy on scientific English, and with equal
/// weights opposite rankings tie.
const RERANKER_WEIGHT: f32 = 1.1;
/// A document may be replaced between the ranking and the reading of its text.
const ATTEMPTS: usize = 3;

pub struct Hit {
    pub passage: StoredPassage,
    pub score: f32,
    pub trusted: bool,
}

#[derive(Default)]
pub struct Found {
    /// Best first.
    pub hits: Vec<Hit>,
    /// What it had to do without.
    pub warnings: Vec<String>,
}

impl Knowledge {
    /// A base that does not exist has nothing to find.
    pub async fn search(
        &self,
        store: TenantStore<'_>,
        names: &[String],
        query: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Found> {
        let query = first_chars(query.trim(), MAX_QUERY_CHARS);
        self.reranker.iter().for_each(Reranker::prepare);
        let (mut found, embedding) = (Found::default(), self.embedder.embed_one(query).await);
        let wanted = self.reranker.as_ref().map_or(limit, |reranker| reranker.candidates.max(limit));
        for _ in 0..ATTEMPTS {
            let is_whole;
            (found, is_whole) =
                self.rank(store, &bases(store, names).await?, query, embedding.as_ref().ok(), filter, wanted).await?;
            if is_whole {
                break;
            }
        }
        found.warnings.extend(embedding.err().map(|cause| format!("searched by keywords alone: {cause}")));
        if let Some(reranker) = &self.reranker {
            let failure = rerank(reranker, query, &mut found.hits).await.err();
            found.warnings.extend(failure.map(|cause| format!("not reranked: {cause}")));
        }
        found.hits.truncate(limit);
        Ok(found)
    }

    /// Also says whether all that it ranked was still there.
    async fn rank(
        &self,
        store: TenantStore<'_>,
        bases: &[Base],
        query: &str,
        embedding: Option<&Embedding>,
        filter: &Filter,
        limit: usize,
    ) -> Result<(Found, bool)> {
        let (terms, packed) = (keywords::split(query), embedding.map(|it| vector::pack(&it.vector)));
        let (mut all, mut lowest, mut lacking) = (Vec::new(), 1.0_f32, 0);
        for base in bases {
            let index = self.indexes.of(store, base).await?;
            let vector = packed.as_deref().filter(|_| embedding.is_some_and(|it| it.embedder == index.embedder));
            let Candidates { list, lowest_cosine, chunks_without_vector } =
                Probe { terms: &terms, vector, filter }.candidates(store, base, &index).await?;
            if let Some(embedding) = embedding.filter(|_| chunks_without_vector > 0) {
                lacking += chunks_without_vector;
                if !base.is_busy {
                    store.request_vectors(base, &embedding.embedder).await?;
                    self.wake.notify_one();
                }
            }
            lowest = lowest_cosine.map_or(lowest, |cosine| cosine.min(lowest));
            all.extend(list.into_iter().map(|candidate| (candidate, base.trusted)));
        }
        // The last stands for the chunks that are no candidates, so that the scale is that of the whole base.
        let (keywords, cosines): (Vec<_>, Vec<_>) =
            all.iter().map(|(it, _)| (it.keywords, it.cosine)).chain([(0.0, Some(lowest))]).unzip();
        let scored = rank::fuse(&keywords, &cosines, MEANING_WEIGHT).zip(all);
        let mut best: Vec<_> = scored.filter_map(|(score, it)| Some((score? / (1.0 + MEANING_WEIGHT), it))).collect();
        best.sort_by(|(a, (one, _)), (b, (other, _))| b.total_cmp(a).then(one.chunk.cmp(&other.chunk)));
        best.truncate(limit);

        let passages =
            store.passages(&Vec::from_iter(best.iter().map(|(_, (it, _))| (it.chunk, it.first_chunk)))).await?;
        let hits = best.iter().filter_map(|&(score, (ref candidate, trusted))| {
            Some(Hit { passage: passages.iter().find(|it| it.chunk == candidate.chunk)?.clone(), score, trusted })
        });
        let warning = (lacking > 0)
            .then(|| format!("{lacking} passages were searched by keywords alone: they have no vector yet"));
        Ok((Found { hits: hits.collect(), warnings: Vec::from_iter(warning) }, passages.len() == best.len()))
    }

    /// The passages before and after this one. `None` if it is gone, or the filter no longer admits it.
    pub async fn around(
        &self,
        store: TenantStore<'_>,
        names: &[String],
        chunk: i64,
        filter: &Filter,
    ) -> Result<Option<Vec<Hit>>> {
        let Some(base) = bases(store, names).await?.into_iter().find(|base| base.chunk_ids().contains(&chunk)) else {
            return Ok(None);
        };
        let index = self.indexes.of(store, &base).await?;
        let Some(document) = index.entry_of(chunk).map(|entry| &entry.document).filter(|it| filter.admits(it)) else {
            return Ok(None);
        };
        let neighbours = [chunk - 1, chunk + 1].into_iter().filter(|it| document.chunks.contains(it));
        let mut passages = store.passages(&Vec::from_iter(neighbours.map(|it| (it, document.chunks.start)))).await?;
        passages.sort_by_key(|passage| passage.chunk);
        Ok(Some(passages.into_iter().map(|passage| Hit { passage, score: 0.0, trusted: base.trusted }).collect()))
    }
}

/// Reorders the best, whose scores stay within the range that they had.
async fn rerank(reranker: &Reranker, query: &str, hits: &mut [Hit]) -> Result<(), String> {
    let count = hits.len().min(reranker.candidates);
    let best @ [_, _, ..] = &mut hits[..count] else { return Ok(()) };
    let texts = best.iter().map(|Hit { passage, .. }| indexed_text(&passage.section, &passage.text));
    let scores = reranker.scores(query, texts.collect()).await?;
    let blended = rank::blend(&Vec::from_iter(best.iter().map(|hit| hit.score)), &scores, RERANKER_WEIGHT);
    best.iter_mut().zip(blended).for_each(|(hit, score)| hit.score = score);
    best.sort_by(|one, other| other.score.total_cmp(&one.score));
    Ok(())
}

async fn bases(store: TenantStore<'_>, names: &[String]) -> Result<Vec<Base>> {
    let mut bases = Vec::new();
    for name in names {
        bases.extend(store.base(name).await?);
    }
    Ok(bases)
}
