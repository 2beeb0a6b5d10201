//! Coercion, and final answers.

use crate::arguments::tests::*;

/// What a tool receives for a parameter `x` with this schema, or `None` if the call is refused.
fn coerced(schema: &Value, written: &str) -> Option<Value> {
    let definitions = json!({
        "count": { "type": "integer" },
        "tree": { "type": "object", "properties": { "n": { "$ref": "#/$defs/count" }, "next": { "$ref": "#/$defs/tree" } } },
        "lists": { "type": "array", "items": { "$ref": "#/$defs/lists" } },
    });
    let tool =
        tool(json!({ "type": "object", "properties": { "x": schema }, "required": ["x"], "$defs": definitions }));
    received(&format!(r#"{{"x": {written}}}"#), &tool).get("x").cloned()
}

#[test]
fn a_value_takes_the_type_that_is_asked_for_or_is_refused() {
    let of = |name: &str| json!({ "type": name });
    let list = |name: &str| json!({ "type": "array", "items": of(name) });
    let tagged = |tag: &str, name: &str| json!({ "properties": { "kind": { "const": tag }, "v": of(name) } });
    /// A schema, pairs of what is written and what is received, and then what is refused.
    type Row<'a> = (Value, &'a [(&'a str, &'a str)], &'a [&'a str]);
    let table: &[Row] = &[
        (
            of("integer"),
            &[
                ("' -3 '", "-3"),
                ("'3.0'", "3"),
                ("1e2", "100"),
                ("['3']", "3"),
                ("'9007199254740993'", "9007199254740993"),
            ],
            &["'007'", "'1,000'", "'3 cups'", "''", "'2.5'", "true", "'NaN'", "'99999999999999999999999'", "[1, 2]"],
        ),
        (of("number"), &[("'2.5'", "2.5"), ("3.0", "3.0"), ("0.10000000000000001", "0.1")], &["'50%'", "'1e999'"]),
        (of("string"), &[("42", r#""42""#), ("['tea']", r#""tea""#), ("'null'", r#""null""#)], &["1.10", "true", "{}"]),
        (of("boolean"), &[("'True'", "true"), ("'FALSE'", "false"), ("'yes'", "true")], &["'maybe'", "2", "''"]),
        (
            list("string"),
            &[("'green tea'", r#"["green tea"]"#), ("'1.10'", r#"["1.10"]"#), (r#""['a', 1]""#, r#"["a", "1"]"#)],
            &["'hot, green'", "'热、绿'", r#"'["hot"'"#, "''", "['a', null]"],
        ),
        (list("integer"), &[("'3'", "[3]"), ("['1', 2.0]", "[1, 2]")], &["'1 2'"]),
        (json!({ "prefixItems": [of("string")], "items": of("integer") }), &[("[1, '2', '3']", r#"["1", 2, 3]"#)], &[]),
        (json!({ "type": ["integer", "null"] }), &[("'null'", "null"), ("null", "null"), ("'3'", "3")], &[]),
        (json!({ "type": ["integer", "string"] }), &[("'3'", r#""3""#), ("3", "3")], &[]),
        (json!({ "anyOf": [{ "$ref": "#/$defs/count" }, of("null")] }), &[("'3'", "3"), ("'None'", "null")], &[]),
        (json!({ "allOf": [of("integer"), { "minimum": 5 }] }), &[("'7'", "7")], &["'3'"]),
        (
            json!({ "enum": ["celsius", "mb", "Mb"] }),
            &[("'Celsius'", r#""celsius""#), ("'Mb'", r#""Mb""#)],
            &["'MB'", "'c'"],
        ),
        (json!({ "enum": [1, 2] }), &[("'2'", "2")], &["'3'"]),
        (json!({ "additionalProperties": of("integer") }), &[("{a: '1'}", r#"{"a": 1}"#)], &[]),
        (
            json!({ "$ref": "#/$defs/tree" }),
            &[(r#"'{"n": "1", "next": {"n": 2.0, "next": null}}'"#, r#"{"n": 1, "next": {"n": 2}}"#)],
            &[r#"'{"n": 1'"#],
        ),
        (json!({ "$ref": "#/$defs/lists" }), &[], &["1"]),
        (
            json!({ "oneOf": [tagged("a", "integer"), tagged("b", "string")] }),
            &[("{kind: 'a', v: '1'}", r#"{"kind": "a", "v": 1}"#), ("{kind: 'B', v: 1}", r#"{"kind": "b", "v": "1"}"#)],
            &[],
        ),
    ];
    for (schema, accepted, refused) in table {
        for (written, meant) in *accepted {
            assert_eq!(coerced(schema, written), Some(serde_json::from_str(meant).unwrap()), "{written} as {schema}");
        }
        for written in *refused {
            assert_eq!(coerced(schema, written), None, "{written} as {schema}");
        }
    }
}

#[test]
fn a_parameter_called_arguments_is_not_a_wrapper() {
    let tool = tool(json!({ "type": "object", "required": ["query"], "properties": {
        "query": { "type": "string" }, "arguments": { "type": "object" },
    }}));
    let valid = json!({ "query": "run", "arguments": { "query": "tea" } });
    assert_eq!(received(&valid.to_string(), &tool), valid);
    assert_eq!(received(r#"{"arguments": {"query": "tea"}}"#, &tool), Value::Null);
}

#[test]
fn an_answer_may_be_of_any_type() {
    let numbers = json!({ "type": "array", "items": { "type": "integer" } });
    let person = json!({ "type": "object", "properties": { "age": { "type": "integer" } }, "required": ["age"] });
    let (integer, string) = (json!({ "type": "integer" }), json!({ "type": "string" }));
    let mood = json!({ "enum": ["good", "bad"] });
    for (schema, text, expected) in [
        (&person, "As [1] says:\n```json\n{'age': '30',}\n```", Ok(json!({ "age": 30 }))),
        (&person, r#""{\"age\": 30}""#, Ok(json!({ "age": 30 }))),
        (&person, "{}", Err("\"age\" is a required property")),
        (&person, "", Err("no JSON")),
        (&numbers, "From [7], they are: [1, 2].\n[7] Smith", Ok(json!([1, 2]))),
        (&numbers, "```json\n[]\n```", Ok(json!([]))),
        (&numbers, "According to [1], there are none.", Err("no JSON")),
        (&numbers, "[1, 2", Err("cut off")),
        (&numbers, "[[1, 2], [3", Err("cut off")),
        (&numbers, "[1]\n[2]", Err("two different")),
        (&integer, "<think>6 * 7</think>\n```json\n42\n```", Ok(json!(42))),
        (&integer, "42 or 43", Err("no JSON")),
        (&string, r#""a {\"b\": 1}""#, Ok(json!(r#"a {"b": 1}"#))),
        (&string, "I do not know.", Err("no JSON")),
        (&mood, "Good\n", Ok(json!("good"))),
        (&mood, "not good", Err("no JSON")),
    ] {
        match (read_output(text, &Schema::new(schema.clone())), expected) {
            (Err(problem), Err(why)) => assert!(problem.contains(why) && problem.contains("JSON only"), "{problem}"),
            (output, expected) => assert_eq!(output, expected.map_err(String::from), "{text}"),
        }
    }
}
