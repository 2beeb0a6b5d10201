//! Rewrites a statement so that division keeps its fraction, and text that is no number is never calculated with.
//!
//! It works on tokens, so the statement need not be parsed. What SQLite cannot parse it refuses before this is run.

use std::sync::LazyLock;

use dalsegno_core::pattern;
use regex::Regex;

use super::dialect::{MARK, NUMBER};

pub(super) static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"[xX]?(?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^\]]*\]"#;
    let number = r"0[xX][0-9a-fA-F]+|(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?";
    pattern(&format!(r"(?s)--[^\n]*|/\*.*?(?:\*/|$)|{quoted}|{number}|[\w$[^\x00-\x7f]]+|->>?|\|\||[<>=!]+|\S"))
});

/// After these an operand begins, so `*` and `-` are not operators between two.
const KEYWORDS: [&str; 23] = [
    "select", "distinct", "all", "where", "on", "by", "having", "limit", "offset", "case", "when", "then", "else",
    "and", "or", "not", "between", "is", "in", "like", "glob", "escape", "from",
];
const NUMERIC_FUNCTIONS: [&str; 5] = ["sum", "total", "avg", "round", "abs"];
const NUMERIC_TYPES: [&str; 9] =
    ["int", "integer", "bigint", "real", "float", "double", "numeric", "decimal", "number"];

pub fn with_exact_arithmetic(sql: &str) -> String {
    let is_comment = |token: &&str| token.starts_with("--") || token.starts_with("/*");
    let tokens: Vec<_> = TOKEN.find_iter(sql).map(|found| found.as_str()).filter(|token| !is_comment(token)).collect();
    let mut written: Vec<String> = Vec::new();
    // For each open bracket, what precedes it and where its first expression starts.
    let mut brackets: Vec<(&str, usize)> = Vec::new();
    for (at, &token) in tokens.iter().enumerate() {
        let (previous, next) =
            (at.checked_sub(1).map_or("", |it| tokens[it]), tokens.get(at + 1).copied().unwrap_or_default());
        if let Some((opener, start)) = brackets.last_mut() {
            let ends_a_number = match token {
                ")" | "," => is_one_of(opener, &NUMERIC_FUNCTIONS),
                _ => is_one_of(opener, &["cast"]) && is_one_of(token, &["as"]) && is_one_of(next, &NUMERIC_TYPES),
            };
            if ends_a_number && *start < written.len() {
                written[*start].insert_str(0, &format!("{NUMBER}("));
                written.push(")".into());
                *opener = "";
            }
        }
        match token {
            "(" => brackets.push((previous, written.len() + 1 + usize::from(is_one_of(next, &["distinct", "all"])))),
            ")" => drop(brackets.pop()),
            _ => {}
        }
        written.push(match token {
            "/" => format!("-> {MARK} * 1.0 / {MARK} ->"),
            "+" | "-" | "*" | "%" if ends_operand(previous) => format!("-> {MARK} {token} {MARK} ->"),
            "-" if starts_expression(previous) && !is_literal_number(next) => format!("0 - {MARK} ->"),
            _ => token.into(),
        });
    }
    written.join(" ")
}

pub(super) fn is_one_of(token: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(token))
}

fn is_literal_number(token: &str) -> bool {
    token.trim_start_matches('.').starts_with(|it: char| it.is_ascii_digit())
}

fn ends_operand(token: &str) -> bool {
    let is_symbol = token.starts_with(|it: char| it.is_ascii_punctuation() && !"'\"`[)_".contains(it));
    (!is_symbol || is_literal_number(token)) && !token.is_empty() && !is_one_of(token, &KEYWORDS)
}

fn starts_expression(previous: &str) -> bool {
    previous.starts_with(['(', ',', '<', '>', '=', '!']) || is_one_of(previous, &KEYWORDS)
}
