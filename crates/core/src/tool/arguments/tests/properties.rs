//! What holds for any input.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::arguments::tests::*;

const PIECES: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "\"",
    "'",
    "“",
    "”",
    "｛",
    "：",
    ":",
    ",",
    " ",
    "\n",
    "\\",
    "\\u",
    "d83c",
    "//",
    "/*",
    "*/",
    "#",
    "```",
    "<think>",
    "</think>",
    "query",
    "\"tags\":",
    "arguments",
    "True",
    "null",
    "1",
    "-",
    ".",
    "e",
    "茶",
    "{}",
    r#"{"query": "tea"}"#,
];

/// Text that is thick with what the reader treats specially.
fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => select(PIECES).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    vec(piece, 0..10).prop_map(|pieces| pieces.concat())
}

fn object_of(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    vec((text(), values), 0..4).prop_map(Value::from_iter)
}

fn object() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<Option<i64>>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    object_of(leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::from), object_of(inner)]
    }))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn valid_arguments_are_unchanged(mut value in object(), query in text(), tags in vec(text(), 0..3)) {
        (value["query"], value["tags"]) = (query.into(), tags.into());
        let expected = Reading { arguments: value.as_object().unwrap().clone(), ..Reading::default() };
        for raw in [format!("{value}"), format!("{value:#}")] {
            prop_assert_eq!(&read(&raw, Some(&lookup())), &expected);
            prop_assert_eq!(received(&format!("Here:\n```json\n{raw}\n```"), &lookup()), value.clone());
        }
    }

    #[test]
    fn no_proper_prefix_is_accepted(value in object(), lead in select(&["", "Here: ", "```json\n"][..])) {
        let (raw, anything) = (value.to_string(), Schema::new(json!({})));
        for (end, _) in raw.char_indices().skip(1) {
            let prefix = format!("{lead}{}", &raw[..end]);
            prop_assert!(read(&prefix, None).problem.is_some(), "{}", prefix);
            prop_assert!(read_output(&prefix, &anything).is_err(), "{}", prefix);
        }
    }

    #[test]
    fn nothing_panics_and_what_is_accepted_is_valid(parts in vec(text(), 1..8)) {
        let tool = lookup();
        let texts = parts.iter().flat_map(|part| [part.clone(), format!(r#"{{"query": "{part}", "tags": {part}}}"#)]);
        for raw in texts.chain([parts.concat()]) {
            let arguments = received(&raw, &tool);
            prop_assert!(arguments.is_null() || tool.parameters.validate(&arguments).is_ok());
            let output = read_output(&raw, &Schema::new(json!({ "type": "array" })));
            prop_assert!(output.iter().all(Value::is_array));
        }
    }
}
