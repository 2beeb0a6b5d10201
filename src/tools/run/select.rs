//! `select`: keeps only the named fields of a result.

use dalsegno_core::json::Object;
use serde_json::{Value, json};

/// Each path is names with dots between. It passes through lists, and `*` stands for every name.
pub fn select(result: Value, paths: &[String]) -> Value {
    let paths: Vec<Vec<_>> = paths.iter().map(|path| path.split('.').collect()).collect();
    if paths.is_empty() || !result.is_object() && !result.is_array() {
        return result;
    }
    // An empty result would pass for one with nothing in it.
    let none =
        || json!({ "note": "The call succeeded, but its reply has none of the fields that the operator selects." });
    keep(result, &Vec::from_iter(paths.iter().map(Vec::as_slice))).unwrap_or_else(none)
}

/// `None` if no path leads anywhere in it.
fn keep(value: Value, paths: &[&[&str]]) -> Option<Value> {
    match value {
        _ if paths.iter().any(|path| path.is_empty()) => Some(value),
        Value::Null => Some(value),
        Value::Array(items) => {
            let kept: Vec<_> = items.into_iter().map(|item| keep(item, paths)).collect();
            let has_any = kept.is_empty() || kept.iter().any(Option::is_some);
            has_any.then(|| kept.into_iter().map(|item| item.unwrap_or_else(|| json!({}))).collect())
        }
        Value::Object(fields) => {
            let field = |(name, field): (String, Value)| {
                let rests: Vec<_> =
                    paths.iter().filter(|path| [&*name, "*"].contains(&path[0])).map(|path| &path[1..]).collect();
                Some((name, Some(field).filter(|_| !rests.is_empty()).and_then(|field| keep(field, &rests))?))
            };
            Some(fields.into_iter().filter_map(field).collect::<Object>())
                .filter(|kept| !kept.is_empty())
                .map(Value::from)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_pass_through_lists_and_a_miss_is_told() {
        let reply =
            json!({ "total": 2, "items": [{ "id": 1, "by": { "name": "a", "mail": "x" } }, { "by": null }, {}] });
        let selected =
            |paths: &[&str]| select(reply.clone(), &Vec::from_iter(paths.iter().map(|path| path.to_string())));
        let items = json!([{ "id": 1, "by": { "name": "a" } }, { "by": null }, {}]);
        assert_eq!(selected(&["total", "items.id", "items.by.name"]), json!({ "total": 2, "items": items }));
        assert_eq!(selected(&["*.id"]), json!({ "items": [{ "id": 1 }, {}, {}] }));
        assert!(selected(&["items.nothing"])["note"].is_string());
        assert_eq!(select(json!([]), &["id".into()]), json!([]));
    }
}
