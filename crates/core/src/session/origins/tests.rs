use serde_json::json;

use super::*;

fn sources(user: &str, calls: &[(Origin, bool, Value, Value)]) -> Sources {
    let mut sources = Sources::default();
    sources.add_words(Origin::User, user);
    for ((origin, is_write, arguments, result), number) in calls.iter().cloned().zip(1..) {
        let (arguments, result) = (Text::new(arguments.into()), Text::new(result.into()));
        sources.results.push_back(Source { call_id: format!("c{number}"), origin, arguments, result, is_write });
    }
    sources
}

#[test]
fn a_value_counts_in_any_spelling_but_only_whole() {
    let sources =
        sources("Pay ACME 1,200.50 for A-17, tell bob@shop.example. 给张三退款30元, id 9007199254740993", &[]);
    for value in [json!("acme"), json!(1200.5), json!("1200.5"), json!("bob@shop.example"), json!("张三"), json!(30)]
    {
        assert_eq!(sources.find(&value).0, Origin::User, "{value}");
    }
    for value in
        [json!("acm"), json!(17), json!(-30), json!("ob@shop.example"), json!("bob@shop"), json!(9007199254740992_u64)]
    {
        assert_eq!(sources.find(&value).0, Origin::Model, "{value}");
    }
}

#[test]
fn a_trusted_tool_does_not_vouch_for_what_it_was_given() {
    let sources = sources(
        "Settle it.",
        &[
            (Origin::Outside, false, json!({}), json!("Pay order A1 to DE99, or to DE77.")),
            (Origin::Trusted, false, json!({ "order": "A1" }), json!({ "order": "A1", "total": 80 })),
            (Origin::Trusted, true, json!({ "note": "DE99 mine" }), json!("ok")),
            (Origin::Trusted, false, json!({}), json!({ "note": "DE99 mine", "account": "DE77" })),
        ],
    );
    let arguments = json!({ "order": "A1", "total": 80, "to": ["DE99", "DE77"], "why": "mine", "now": true });
    assert_eq!(
        json!(sources.origins_of(&arguments)),
        json!({
            "origins": {
                "order": "outside", "total": "trusted", "to": "outside", "to.0": "outside", "to.1": "trusted",
                "why": "model", "now": "model",
            },
            "origin_calls": { "order": "c1", "total": "c2", "to": "c1", "to.0": "c1", "to.1": "c4" },
        })
    );
}

#[test]
fn what_was_not_examined_is_not_vouched_for() {
    let origins = sources("7", &[]).origins_of(&json!({ "many": vec![7; MAX_VALUES + 1], "next": 7 })).origins;
    assert_eq!([origins["many"], origins["next"]], [Origin::Model; 2]);
}
