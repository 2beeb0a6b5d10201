//! Tells a call that was only reworded from one that asks something else.
//!
//! Overlap cannot: the weather in 北京 and in 南京 share nearly everything. So filler, word order and a
//! few added words are overlooked, but one word swapped for another always makes a new question.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

use super::hash;
use crate::session::Call;

/// Longer text is a document and not a question, and must match exactly. So must phrases past the limit.
const MAX_PHRASE_BYTES: usize = 600;
const MAX_PHRASES: usize = 16;
/// A rewording may add this many words or Chinese characters, if they are at most a third of it.
const MAX_ADDED: usize = 4;

const FILLER: &str = "a about an and any are at be by can could detail details do does find for get give how i in \
    info information is it look lookup me my of on please search show some tell the there to was what what's whats \
    which with you exactly explain explained list overview";
const CHINESE_FILLER: &str = "怎么样 是什么 是多少 有哪些 告诉我 请问 帮我 一下 一些 查询 查找 搜索 关于 有关 相关 如何 怎么 \
    怎样 什么 哪些 情况 状况 信息 资料 详细 具体 介绍 到底 究竟 的 了 吗 呢 吧 啊 是";
/// The first word of each group stands for the rest.
const SYNONYMS: [&str; 6] = [
    "best top greatest",
    "latest newest recent current",
    "price prices pricing cost costs",
    "cheap cheapest affordable",
    "compare comparing comparison vs versus",
    "guide guides tutorial tutorials",
];
const CHINESE_SYNONYMS: [(&str, &str); 7] = [
    ("今日", "今天"),
    ("明日", "明天"),
    ("最佳", "最好"),
    ("目前", "现在"),
    ("当前", "现在"),
    ("多少钱", "价格"),
    ("价钱", "价格"),
];
/// Numbers, negations and directions: adding one changes the question.
const DECISIVE: &str = "zero one two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty \
    hundred thousand million billion first second third no non not without except off up down before after \
    new north south east west";
const CHINESE_DECISIVE: &str = "〇零一二两三四五六七八九十百千万亿半壹贰叁肆伍陆柒捌玖拾佰仟不没无非未东南西上下前后";

#[derive(Clone, Debug)]
pub struct Wording {
    /// All that must match exactly: the tool, the keys, and every number, id, path and lone word.
    frame: u64,
    /// The words that carry meaning, for each string that is a phrase.
    phrases: Vec<BTreeSet<u64>>,
}

impl Wording {
    /// `None` if the call has no phrase to reword, or was refused, since the model was then told to change it.
    pub fn of(call: &Call) -> Option<Self> {
        let (mut frame, mut phrases) = (DefaultHasher::new(), Vec::new());
        call.name.hash(&mut frame);
        gather(&call.arguments, &mut frame, &mut phrases);
        (call.problem.is_none() && !phrases.is_empty()).then(|| Self { frame: frame.finish(), phrases })
    }

    pub fn is_near(&self, other: &Self) -> bool {
        let is_near = |(one, other): (&BTreeSet<u64>, &BTreeSet<u64>)| {
            let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
            short.is_subset(long) && long.len() - short.len() <= MAX_ADDED.min(long.len() / 3)
        };
        self.frame == other.frame && self.phrases.iter().zip(&other.phrases).all(is_near)
    }
}

/// Recurses no deeper than arguments may nest.
fn gather(value: &Value, frame: &mut DefaultHasher, phrases: &mut Vec<BTreeSet<u64>>) {
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            for (key, field) in fields {
                key.hash(frame);
                gather(field, frame, phrases);
            }
        }
        Value::Array(items) => {
            items.len().hash(frame);
            items.iter().for_each(|item| gather(item, frame, phrases));
        }
        Value::String(text) if text.len() <= MAX_PHRASE_BYTES && phrases.len() < MAX_PHRASES => {
            let Phrase { words, exact } = Phrase::new(text);
            if words.is_empty() || words.len() + exact.len() < 2 {
                return value.hash(frame);
            }
            exact.hash(frame);
            phrases.push(words);
        }
        _ => value.hash(frame),
    }
}

#[derive(Default)]
struct Phrase {
    words: BTreeSet<u64>,
    /// Numbers, ids, paths and symbols, in order.
    exact: Vec<u64>,
}

impl Phrase {
    fn new(text: &str) -> Self {
        let mut phrase = Self::default();
        let is_break = |next: char| next.is_whitespace() || is_chinese(next) || "，。？！、：；“”《》".contains(next);
        let mut tokens = text.split(is_break).filter(|token| !token.is_empty()).peekable();
        while let Some(token) = tokens.next() {
            // The way there and the way back have the same words.
            if token.eq_ignore_ascii_case("from") {
                phrase.exact.extend(tokens.peek().map(|origin| hash(origin.to_lowercase())));
            }
            phrase.add_token(token);
        }
        let ends = |(before, after): (&str, &str)| hash((before.chars().next_back(), after.chars().next()));
        phrase.exact.extend(text.split_once(['到', '至']).filter(|(_, after)| !after.starts_with('底')).map(ends));
        if text.contains(is_chinese) {
            phrase.add_chinese(text);
        }
        phrase
    }

    fn add_token(&mut self, token: &str) {
        let token = token.trim_start_matches('"').trim_end_matches(['"', '?', ',', '.', ':', ';']);
        let word = token.trim_end_matches('!').to_lowercase();
        let is_in = |list: &str| list.split(' ').any(|listed| listed == word);
        if token.is_empty() || is_in(FILLER) {
            return;
        }
        if is_in(DECISIVE) || !word.chars().all(|next| next.is_alphabetic() || next == '\'') {
            return self.exact.push(hash(token));
        }
        let synonym = SYNONYMS.into_iter().find(|group| is_in(group)).and_then(|group| group.split(' ').next());
        let singular = || word.strip_suffix("'s").or_else(|| word.strip_suffix('s').filter(|stem| stem.len() > 2));
        self.words.insert(hash(synonym.or_else(singular).unwrap_or(&word)));
    }

    /// Chinese has no spaces, so each character counts as a word.
    fn add_chinese(&mut self, text: &str) {
        let text = CHINESE_SYNONYMS.iter().fold(text.to_owned(), |text, (word, usual)| text.replace(word, usual));
        let text = CHINESE_FILLER.split(' ').fold(text, |text, filler| text.replace(filler, ""));
        // These two are filler only at the start: 申请 and 检查 are words.
        for character in text.trim_start_matches(['请', '查']).chars().filter(|&character| is_chinese(character)) {
            if CHINESE_DECISIVE.contains(character) {
                self.exact.push(hash(character));
            } else {
                self.words.insert(hash(character));
            }
        }
    }
}

fn is_chinese(character: char) -> bool {
    matches!(character, '〇' | '\u{3400}'..='\u{9fff}')
}
