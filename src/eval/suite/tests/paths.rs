use dalsegno_core::Call;
use serde_json::{Value, json};

use super::{case, parse};
use crate::eval::suite::{
    Case,
    import::{Dataset, bfcl},
    path::ActualCall,
};

fn call(name: &str, arguments: Value) -> Call {
    serde_json::from_value(json!({ "id": "", "model_call_id": "", "name": name, "arguments": arguments })).unwrap()
}

fn score(case: &Case, calls: &[Call]) -> (f64, Vec<String>) {
    let made: Vec<_> = calls.iter().map(ActualCall::repaired).collect();
    let (share, faults) = case.path.as_ref().unwrap().score(&made, &case.tools);
    assert_eq!(share == 1.0, faults.is_empty(), "{share} with {faults:?}");
    (share, faults)
}

#[test]
fn each_order_gives_its_own_credit() {
    let runs = [("ab", [1.0, 1.0, 1.0]), ("ba", [0.5, 0.5, 1.0]), ("xaxb", [0.5, 1.0, 1.0]), ("aa", [0.5, 0.5, 0.5])];
    for (tools, expected) in runs.into_iter().chain([("", [0.0; 3]), ("abz", [0.0; 3])]) {
        let calls: Vec<_> = tools.chars().map(|tool| call(&tool.to_string(), json!({}))).collect();
        let scores = ["exact", "in_order", "any_order"].map(|order| {
            score(&case(&format!("path = {{ order = '{order}', calls = ['a', 'b'], forbid = ['z'] }}")), &calls).0
        });
        assert_eq!(scores, expected, "{tools}");
    }
}

#[test]
fn a_loose_expectation_leaves_a_strict_one_its_call() {
    let case = case("path = { order = 'any_order', calls = ['a', { tool = 'a', arguments.id = 1 }] }");
    assert_eq!(score(&case, &[call("a", json!({ "id": 1.0 })), call("a", json!({ "id": 2 }))]).0, 1.0);
}

#[test]
fn a_fault_names_the_argument() {
    let case = case("path.calls = [{ tool = 'a', arguments.id = '1', checks.body.contains = 'hi' }]");
    let fault = |call| score(&case, &[call]).1.remove(0);
    assert_eq!(fault(call("a", json!({ "id": 1 }))), r#"a {"id":1}: `id` is not "1""#);
    assert!(fault(call("a", json!({ "id": "1", "body": "bye" }))).ends_with("`body` lacks `hi`"));
    let refused = Call { problem: Some("no".into()), ..call("a", json!({ "id": "1", "body": "hi" })) };
    assert!(fault(refused).ends_with("it was refused"));
}

#[test]
fn imported_calls_are_matched_by_bfcls_rules() {
    let properties = json!({
        "city": { "type": "string" }, "nights": { "type": "integer" }, "type": { "type": "float", "optional": true },
        "spot": { "type": "tuple", "items": { "type": "float" } }, "guest": { "type": "dict" },
        "rate": { "type": "integer" }, "note": { "type": "any" },
    });
    let function = json!({ "name": "inn.book", "description": "Books.",
        "parameters": { "type": "dict", "properties": properties, "required": ["city"] } });
    let question = json!({ "id": "q", "question": [[{ "role": "user", "content": "Book." }]], "function": [function] });
    let answer = json!({ "id": "q", "ground_truth": [{ "inn.book": {
        "city": ["St. Ives", ""], "nights": [2], "type": ["", 3.0], "spot": ["", [1.0, 2.5]],
        "guest": ["", { "name": ["Ann"], "age": ["", 30] }], "rate": ["", "best_rate", null],
    } }] });
    let suite = bfcl::suite(&[Dataset { path: "q.json".into(), text: format!("{answer}\n{question}") }]).unwrap();
    let case = parse(&suite).unwrap().cases.remove(0);
    assert_eq!(case.tools[0].parameters.0["properties"]["type"], json!({ "type": "number" }));

    let passes = |arguments: &Value| score(&case, &[call("inn_book", arguments.clone())]).0 == 1.0;
    let with = |name: &str, value: Value| {
        let mut arguments = json!({ "city": "st ives", "nights": 2 });
        arguments[name] = value;
        arguments
    };
    let right = [
        with("type", json!(3)),
        with("spot", json!([1.0, 2.5])),
        with("guest", json!({ "name": "ANN" })),
        with("rate", json!("best_rate")),
    ];
    let wrong = [
        json!({ "nights": 2 }),
        json!({ "city": "St. Ives" }),
        with("city", json!("Ives")),
        with("nights", json!("2")),
        with("nights", json!(2.0)),
        with("spot", json!([2.5, 1.0])),
        with("spot", json!([1, 2.5])),
        with("guest", json!({ "age": 30 })),
        with("guest", json!({ "name": "Ann", "pet": "cat" })),
        with("rate", json!("Best Rate")),
        with("note", json!("in the schema, and not in the answer")),
        with("pool", json!(true)),
    ];
    right.iter().for_each(|arguments| assert!(passes(arguments), "{arguments}"));
    wrong.iter().for_each(|arguments| assert!(!passes(arguments), "{arguments}"));
    assert_eq!(score(&case, &[call("inn_book", right[0].clone()), call("inn_book", right[0].clone())]).0, 0.5);
}
