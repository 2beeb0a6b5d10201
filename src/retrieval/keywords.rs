//! Text to terms, and BM25 over them.
//!
//! Words are stemmed as English. Chinese, Japanese and Korean have no spaces to go by, so each character
//! is a term and so is each pair of neighbours, which needs no dictionary.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use icu_normalizer::ComposingNormalizerBorrowed;
use rust_stemmers::{Algorithm, Stemmer};

/// BM25's usual constants: how soon repeats stop counting, and how much a long text is held back.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// A database's index limits the length of a term.
const MAX_WORD_CHARS: usize = 64;

/// Among a few memories these are rare, so BM25 alone would take them for telling words.
const STOP_WORDS: &str = "a about am an and any are as at be been but by can d did do does for from had has have he her \
    his how i if in is it its ll m me my of on or our re s she so t that the their them there they this to ve was we \
    were what when where which who why with would you your 的 了 是 我 你 他 她 们 吗 呢 在 有 和 什 么 什么 我的 我们";

/// Each distinct term's hash, in order, with the number of times that it occurs.
pub struct Terms {
    counts: Box<[(u64, f32)]>,
    length: f32,
}

impl Terms {
    pub fn of(text: &str) -> Self {
        Self::from_split(split(text).iter().map(String::as_str))
    }

    pub fn from_split<'a>(terms: impl Iterator<Item = &'a str>) -> Self {
        let mut hashes: Vec<_> = terms.map(hash).collect();
        hashes.sort_unstable();
        let counts = hashes.chunk_by(u64::eq).map(|same| (same[0], same.len() as f32)).collect();
        Self { counts, length: hashes.len() as f32 }
    }

    /// Those of the texts written one after another.
    pub fn joined<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all: Vec<_> = parts.flat_map(|part| part.counts.iter().copied()).collect();
        all.sort_unstable_by_key(|(term, _)| *term);
        let counts = all.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|(_, count)| count).sum()));
        Self { counts: counts.collect(), length: all.iter().map(|(_, count)| count).sum() }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.counts)
    }

    /// For each term that `query` has too: its place there, and its count here.
    fn shared_with(&self, query: &Self) -> impl Iterator<Item = (usize, f32)> {
        let place = |term: &u64| query.counts.binary_search_by_key(term, |(term, _)| *term).ok();
        self.counts.iter().filter_map(move |(term, count)| Some((place(term)?, *count)))
    }
}

/// A score for each text, which is zero if it shares no term with the query.
pub fn bm25(query: &Terms, texts: &[&Terms]) -> Vec<f32> {
    let mut holders = vec![0.0_f32; query.counts.len()];
    texts.iter().flat_map(|text| text.shared_with(query)).for_each(|(place, _)| holders[place] += 1.0);
    let corpus = Corpus { texts: texts.len() as f32, terms: texts.iter().map(|text| text.length).sum() };
    let rarity: Vec<_> = holders.into_iter().map(|holders| corpus.rarity(holders)).collect();
    texts.iter().map(|text| corpus.score(query, &rarity, text)).collect()
}

/// The same for a few texts of a larger corpus. `holders` says how many of its texts have each term of the query.
pub fn bm25_in(corpus: Corpus, holders: &HashMap<String, i64>, texts: &[Terms]) -> Vec<f32> {
    let query = Terms::from_split(holders.keys().map(String::as_str));
    let holders: HashMap<_, _> = holders.iter().map(|(term, count)| (hash(term), *count as f32)).collect();
    let rarity: Vec<_> = query.counts.iter().map(|(term, _)| corpus.rarity(holders[term])).collect();
    texts.iter().map(|text| corpus.score(&query, &rarity, text)).collect()
}

/// How many texts are searched, and how many terms they have in all.
#[derive(Clone, Copy)]
pub struct Corpus {
    pub texts: f32,
    pub terms: f32,
}

impl Corpus {
    pub fn rarity(self, holders: f32) -> f32 {
        (((self.texts - holders).max(0.0) + 0.5) / (holders + 0.5)).ln_1p()
    }

    fn score(self, query: &Terms, rarity: &[f32], text: &Terms) -> f32 {
        let damping = K1 * (1.0 - B + B * text.length * self.texts / self.terms);
        text.shared_with(query).map(|(place, count)| rarity[place] * count * (K1 + 1.0) / (count + damping)).sum()
    }
}

/// Knowledge bases store these, so a change here needs a migration that splits their chunks again.
pub fn split(text: &str) -> Vec<String> {
    static IGNORED: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    split_keeping(text, |term| !IGNORED.contains(term))
}

/// The same with the commonest words too, for a search that must match every term.
pub fn split_all(text: &str) -> Vec<String> {
    split_keeping(text, |_| true)
}

fn split_keeping(text: &str, is_kept: impl Fn(&str) -> bool) -> Vec<String> {
    // Full-width letters and digits become the usual ones.
    let text: Vec<char> = ComposingNormalizerBorrowed::new_nfkc().normalize(text).to_lowercase().chars().collect();
    let mut terms: Vec<String> = Vec::new();
    for run in text.chunk_by(|a, b| (a.is_alphanumeric(), is_cjk(*a)) == (b.is_alphanumeric(), is_cjk(*b))) {
        match run {
            [first, ..] if !first.is_alphanumeric() => {}
            [first, ..] if is_cjk(*first) => terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter)),
            word => terms.push(word.iter().take(MAX_WORD_CHARS).collect()),
        }
    }
    let stemmer = Stemmer::create(Algorithm::English);
    terms.iter().filter(|term| is_kept(term)).map(|term| stemmer.stem(term).into_owned()).collect()
}

/// Kana, Han and Hangul.
fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

fn hash(term: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    term.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_stemmed_and_chinese_is_split_into_characters_and_pairs() {
        assert_eq!(split("She's Running to ORDERS #Ａ１７."), ["run", "order", "a17"]);
        assert_eq!(split("用Rust写代码。猫"), ["用", "rust", "写", "代", "码", "写代", "代码", "猫"]);
        assert_eq!(split("?! \0"), [""; 0]);
    }

    #[test]
    fn a_rare_term_and_a_short_text_score_higher() {
        let texts = ["green tea", "black coffee", "green grass", "green hills far away", "snow", ""].map(Terms::of);
        let scores = bm25(&Terms::of("green coffee"), &texts.each_ref());
        assert!(scores[1] > scores[0] && scores[0] == scores[2] && scores[2] > scores[3] && scores[3] > 0.0);
        assert_eq!(scores[4..], [0.0, 0.0]);
    }
}
