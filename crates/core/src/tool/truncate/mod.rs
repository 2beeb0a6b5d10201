//! Brings an oversized result under a limit, in the way that loses least for its kind.

mod delimited;
mod shares;
mod statistics;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod tree;

use serde_json::Value;

pub(crate) use self::text::head_and_tail;
use self::tree::Pruner;

const TEXT: &str = "Only its head and tail are shown.";
const JSON: &str = "Long strings, lists and objects are cut where `…` stands.";
const TABLE: &str = "A table is shown as its columns, statistics over all its rows, and its first rows.";

/// What is shown in place of a result that is too long.
pub(crate) struct Shortened {
    pub result: Value,
    /// What was done, for the model, in a sentence.
    pub how: &'static str,
    /// Whether it was plain text, which a model could summarise instead.
    pub is_text: bool,
}

/// `None` if the result has at most `limit` characters, as `json::plain` writes it. Otherwise what comes back has.
pub(crate) fn shorten(result: &Value, limit: usize) -> Option<Shortened> {
    let Value::String(text) = result else {
        return (tree::width(result, limit) > limit).then(|| pruned(result, limit));
    };
    let cut = head_and_tail(text, limit)?;
    Some(match (limit >= table::MIN_ROOM).then(|| delimited::read(text)).flatten() {
        Some(table) => Shortened { result: Pruner::default().cut(&table, limit), how: TABLE, is_text: false },
        None => Shortened { result: cut.into(), how: TEXT, is_text: true },
    })
}

fn pruned(value: &Value, limit: usize) -> Shortened {
    let mut pruner = Pruner::default();
    let result = pruner.cut(value, limit);
    Shortened { result, how: if pruner.met_table { TABLE } else { JSON }, is_text: false }
}
