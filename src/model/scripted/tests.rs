use std::path::Path;

use dalsegno_core::{Input, Message, ModelError, Tokens, ToolResult};
use serde_json::{Value, json};

use super::Script;
use crate::model::tests::completed;

/// Plays to the end, giving the calls these results in turn. Returns the calls and the answer.
async fn play(script: &Script, input: &str, results: &[Value]) -> Result<(Value, String), ModelError> {
    let mut messages = vec![Message::User(Input::Text(input.into()))];
    let (mut calls, mut results) = (Vec::new(), results.iter());
    loop {
        let mut streamed = String::new();
        let reply = script.play(&messages, &mut |piece| streamed.push_str(piece)).await?;
        assert_eq!((&streamed, reply.tokens), (&reply.content, Some(Tokens::default())));
        if reply.calls.is_empty() {
            return Ok((calls.into(), reply.content));
        }
        let reply = completed(reply);
        messages.push(Message::Assistant(reply.clone().into()));
        for call in reply.tool_calls {
            let envelope = results.next().unwrap();
            let is_error = envelope.get("error").is_some();
            messages.push(Message::Tool(ToolResult {
                model_call_id: call.model_call_id,
                content: envelope.to_string().into(),
                is_error,
            }));
            calls.push(json!([call.name, call.arguments]));
        }
    }
}

fn parse(text: &str) -> Result<Script, String> {
    crate::config::parse_toml::<Script>(Path::new("s.toml"), text).map_err(|error| error.to_string())
}

#[tokio::test]
async fn the_demo_computes_what_the_request_holds_and_says_so() {
    let demo = Script::load(None).unwrap();
    for (input, expression, said) in [
        ("What is 1,234.5 * 12?", "1234.5 * 12", "1,234.5 * 12 = 1,234.50"),
        ("(2 + 3) x -4, please", "(2 + 3) * -4", "arithmetic"),
        ("请算一下12乘以（3加4）", "12*(3+4)", "不是 AI"),
        ("Convert 36.6 degrees.", "36.6 * 9 / 5 + 32", "36.6 °C = 1,234.50 °F"),
        ("-40", "-40 * 9 / 5 + 32", "-40 °C"),
        ("It is -1,200.5C", "-1200.5 * 9 / 5 + 32", "Scripted"),
        ("北京零下5度是多少华氏度", "-5 * 9 / 5 + 32", "华氏度：-5 °C"),
        ("气温-3.5度", "-3.5 * 9 / 5 + 32", "-3.5 °C"),
    ] {
        let results = [json!({ "result": "1234.5" }), json!({ "result": "1,234.50" })];
        let (calls, answer) = play(&demo, input, &results).await.unwrap();
        let format = json!(["format_value", { "value": "1234.5", "decimals": 2 }]);
        assert_eq!(calls, json!([["calculator", { "expression": expression }], format]));
        assert!(answer.contains(said), "{answer}");
    }
}

#[tokio::test]
async fn the_demo_admits_what_it_cannot_do() {
    let demo = Script::load(None).unwrap();
    for (input, label) in [("Who are you?", "[Scripted"), ("你好", "[脚本")] {
        let (_, answer) = play(&demo, input, &[]).await.unwrap();
        assert!(answer.starts_with(label) && answer.contains("DALSEGNO_MODEL"), "{answer}");
    }
    let failure = json!({ "source": "calculator", "error": { "message": "division by zero" } });
    let (_, answer) = play(&demo, "1/0", &[failure]).await.unwrap();
    assert_eq!(answer, "[Scripted demo, not an AI] I could not finish 1/0. calculator said: division by zero");
}

#[tokio::test]
async fn a_lone_expression_keeps_its_type_and_data_is_never_a_template() {
    let script = r#"
        [[scenes]]
        match = '(?<n>\d+) (.*)'
        steps = [
            { calls = [{ tool = "a", arguments = { n = "{{ captures.n | int }}", text = ["{{ captures.n }}{{ captures['2'] }}"] } }] },
            { calls = [{ tool = "b", arguments = { all = "{{ last.result }}" } }, { tool = "c" }], delay_ms = 1 },
            { answer = "{{ results[0].result.note }}" },
        ]"#;
    let results = [json!({ "result": { "note": "{{ input }}" } }), json!({}), json!({})];
    let played = play(&parse(script).unwrap(), "7 {{ 1 + 1 }}", &results).await.unwrap();
    let calls =
        json!([["a", { "n": 7, "text": ["7{{ 1 + 1 }}"] }], ["b", { "all": { "note": "{{ input }}" } }], ["c", {}]]);
    assert_eq!(played, (calls, "{{ input }}".into()));
}

#[tokio::test]
async fn a_script_that_cannot_go_on_says_why() {
    for (scene, why) in [
        ("match = 'z'\nsteps = [{ answer = 'a' }]", "no scene"),
        ("steps = [{ answer = '{{ typo }}' }]", "scene 1, step 1 of the script: undefined"),
        ("steps = [{ calls = [{ tool = 't', arguments.a = '{{ typo }}' }] }, { answer = 'a' }]", "undefined"),
        (
            "steps = [{ answer = '{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}' }]",
            "fuel",
        ),
    ] {
        let error = play(&parse(&format!("[[scenes]]\n{scene}")).unwrap(), "hi", &[]).await.unwrap_err();
        assert!(error.message.contains(why), "{error:?}");
    }
}

#[test]
fn a_mistake_in_a_script_names_its_line() {
    for (line, why) in [
        ("step = []", "unknown field `step`"),
        ("match = '('", "regex"),
        ("steps = [{ answer = '{{ a' }]", "syntax error"),
        ("steps = [{ delay_ms = 1 }]", "either"),
        ("steps = [{ calls = [{ tool = 't' }] }]", "last step"),
    ] {
        let error = parse(&format!("[[scenes]]\n\n{line}")).err().unwrap();
        assert!(error.starts_with("s.toml, line 3: ") && error.contains(why), "{error}");
    }
}
