//! The ways in which the text itself goes wrong.

use crate::arguments::tests::*;

#[test]
fn what_surrounds_the_object_is_cut_away() {
    for raw in [
        r#"I'll fill in {query} as in [1]: {"query": "tea"}"#,
        r#"<think>Maybe {"query": "rice"}, or {"query": </think>{"query": "tea"}"#,
        r#"Maybe {"query": "rice"}? No.</think>{"query": "tea"}"#,
        r#"[TOOL_CALLS]lookup[ARGS]{"query": "tea"}</s>"#,
        r#"<tool_call>{"name": "lookup", "arguments": {"query": "tea"}}</tool_call>"#,
        r#"lookup({"query": "tea"});"#,
        r#"好的，参数如下：{"query": "tea"}。"#,
        r#"{"query": "tea"}, and then I'll answer."#,
        r#"{"query": "tea"}]}"#,
        r#"{"query": "tea"}{}{'query': 'tea'}"#,
        r#"{"query": "tea", "query": "tea"}"#,
        r#"[{"query": "tea"}]"#,
        r#"{{"query": "tea"}}"#,
        r#"{\"query\": \"tea\"}"#,
        r#"{\n  "query": "tea"\n}"#,
        r#"'{"query": "tea"}'"#,
        "\u{feff}{\u{3000}\"query\":\u{a0}\"tea\"}",
        "{/* a } here */ 'query': 'tea', # why not\n 'limit': None}",
        r#"{"lookup": {"query": "tea"}}"#,
        r#"{"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": "{\"query\": \"tea\"}"}}"#,
    ] {
        assert_eq!(received(raw, &lookup()), json!({ "query": "tea" }), "{raw}");
    }
}

#[test]
fn strings_keep_their_contents() {
    for (written, meant) in [
        (r#""\d+\.csv""#, r"\d+\.csv"),
        (r#""\bfoo\w+\b""#, r"\bfoo\w+\b"),
        (r#""\frac{1}{2} \sqrt{x}""#, r"\frac{1}{2} \sqrt{x}"),
        (r#""C:\users\new\table.csv""#, r"C:\users\new\table.csv"),
        (r#""say \"\d\"""#, r#"say "\d""#),
        (r#""cook\'s\ntea""#, "cook's\ntea"),
        ("'绿茶，红茶：｛“好”｝'", "绿茶，红茶：｛“好”｝"),
        ("“他说“你好”了”", "他说“你好”了"),
        ("'True /* no */ // #1 <think> '", "True /* no */ // #1 <think> "),
        ("'</think>'", "</think>"),
    ] {
        assert_eq!(received(&format!("So: {{query: {written},}}"), &lookup()), json!({ "query": meant }), "{written}");
    }
}

#[test]
fn each_kind_of_repair_is_named() {
    use Repair::*;
    let raw = "Here: {'query'： 'a\tb' /**/ 'tags': ('x',), exact: True, exact: True, limit: '3'}";
    let reading = read(raw, Some(&lookup()));
    assert_eq!(Value::from(reading.arguments), json!({ "query": "a\tb", "tags": ["x"], "exact": true, "limit": 3 }));
    assert_eq!(
        reading.repairs,
        [Extracted, Quotes, Punctuation, Escapes, Comments, Commas, Literals, Duplicate, Coerced]
    );
    for raw in ["", " \n", "null", "[]", "\"\""] {
        assert_eq!(read(raw, None), Reading { repairs: vec![Empty], ..Reading::default() }, "{raw}");
    }
}

#[test]
fn a_refusal_says_what_was_wrong() {
    for (raw, why) in [
        (r#"{"query": "tea", "limit": 12"#, "cut off"),
        (r#"{"query": "tea"}{"query": "ri"#, "cut off"),
        (r#"{"query": "tea"}{"#, "cut off"),
        (r#"[{"query": "tea"},"#, "cut off"),
        (r#"[1, {"query": "tea"}"#, "cut off"),
        (r#"{"arguments": {"query": "tea"}"#, "cut off"),
        (r#"<think>{"query": "tea"}"#, "cut off"),
        (r#""{'query': 'tea'}"#, "cut off"),
        (r#"{"query": "tea" /* more"#, "cut off"),
        (r#"{"query": "C:\dir\"}"#, "cut off"),
        (r#"{"query": "tea"}, "limit": 3}"#, "outside its brackets"),
        (r#"{"query": "tea"}, limit: 3"#, "outside its brackets"),
        (r#"{"query": "a "} b"}"#, "outside its brackets"),
        (r#""query": "x", "filter": {"query": "tea"}"#, "outside its brackets"),
        (r#"{"query": "tea", "query": "rice"}"#, "`query` has two different values"),
        (r#"Not {"query": "tea"} but {"query": "rice"}"#, "two different JSON values"),
        (r#"[{"query": "tea"}, {"query": "rice"}]"#, "not one object"),
        (r#"{"query": "the "best" tea"}"#, r#"at `best" tea"}`"#),
        (r#"{'query': 'the cook's tea'}"#, "at `s tea'}`"),
        (r#"{"query": "tea", "limit": 100 * 3}"#, "at `* 3}`"),
        (r#"{"query": "tea", "limit": 1,000}"#, "at `000}`"),
        (r#"{"query": "tea", "limit": 010}"#, "at `010}`"),
        (r#"{"query": "tea", "limit": NaN}"#, "at `NaN}`"),
        (r#"{"query": "tea", "limit": -Infinity}"#, "at `-Infinity}`"),
        (r#"{"query": "tea", "limit": }"#, "expected a value"),
        (r#"{"query": "tea", "tags": ["a" "b"]}"#, "expected a comma"),
        (r#"{"query": "tea", "tags": ["a", ...]}"#, "expected a value"),
        (r#"{"query": green tea}"#, "expected a value"),
        (r#"{"query": "tea", "limit": 12345678901234567890123}"#, "too many digits"),
        (r#"{"query": "tea", "limit": 9007199254740993.0}"#, "too many digits"),
        (r#"{"query": "tea", "limit": 3.0000000000000001}"#, "too many digits"),
        (r#"{"query": "tea", "limit": 1e999}"#, "too large"),
        (r#"{"query": "tea", "limit": 1e-999}"#, "too many digits"),
        (r#"{"query": "costs \$5\nor less"}"#, "read in two ways"),
        (r#"{"query": "\\server\share"}"#, "read in two ways"),
        (r#"{"name": "ping", "arguments": {"query": "tea"}}"#, "another tool, `ping`"),
        (r#"{"arguments": {"query": "tea"}, "limit": 3}"#, r#""query" is a required property"#),
        (r#"{"query": "tea", "limit": "several"}"#, "/limit"),
        (r#""tea""#, "no JSON"),
    ] {
        let problem = read(raw, Some(&lookup())).problem.unwrap_or_default();
        assert!(problem.contains(why), "{raw}: {problem}");
    }
}

#[test]
fn nesting_stops_where_the_journal_does() {
    let nested = |levels: usize| format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
    assert_eq!(read(&nested(json::MAX_DEPTH), None).problem, None);
    assert!(read(&nested(json::MAX_DEPTH + 1), None).problem.unwrap().contains("nests over 64"));
}

/// Quadratic work on any of these would not end in the time that a test may take.
#[test]
fn long_runs_of_one_thing_are_read_in_one_sweep() {
    for unit in ["{", "[", "{}", "{a} ", "{ ", "<think>", "</think>", "/*", "“", "\\", "9", "[1] a\n"] {
        let text = unit.repeat((1 << 18) / unit.len());
        assert_eq!(received(&text, &lookup()), Value::Null, "{unit}");
        assert!(read_output(&text, &Schema::new(json!({ "type": "array", "minItems": 2 }))).is_err(), "{unit}");
    }
}
