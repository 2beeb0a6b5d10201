//! Each check on a mistake, and on right replies that look like one.

use serde_json::{Value, json};

use super::*;
use crate::{Call, Effect, Input, Message, ModelCompleted, Schema, ToolResult};

fn tools() -> Vec<ToolSpec> {
    let schema = json!({ "properties": { "to_account": { "enum": ["a1"] }, "fee": { "default": 300 } } });
    let tool = |name: &str, about: &str| ToolSpec::harmless(name.into(), about.into(), Schema::new(schema.clone()));
    vec![
        tool("get_order", "查询订单"),
        ToolSpec { local: true, ..tool("calculator", "") },
        ToolSpec { effect: Effect::Write, ..tool("refund_order", "为订单退款") },
        ToolSpec { local: true, effect: Effect::Idempotent, ..tool("write_file", "") },
    ]
}

fn guard(request: &str, result: Value, check: impl Fn(&Review<'_>) -> Option<Withdrawal>) -> Option<Guard> {
    let is_error = result.get("next").is_some();
    let content = if is_error { result.clone() } else { json!({ "status": "ok", "result": result }) }.to_string();
    let tool_calls = vec![Call::new("1".into(), "get_order".into(), json!({ "id": "7" }))];
    let mut messages = vec![
        Message::User(Input::Text(request.into())),
        Message::Assistant(ModelCompleted { tool_calls, ..ModelCompleted::default() }.into()),
        Message::Tool(ToolResult { model_call_id: "1".into(), content: content.into(), is_error }),
    ];
    messages.truncate(if result.is_null() { 1 } else { 3 });
    let evidence = Evidence::new(["", ""], &messages);
    check(&Review { request, tools: &tools(), evidence, has_past_writes: false, checks: &Checks::default() })
        .map(|it| it.guard)
}

#[test]
fn answers() {
    use Guard::*;
    let (none, order) = (|| Value::Null, || json!({ "total": 86.4, "status": "refunded", "placed": "2026-03-14" }));
    let rows = || json!([{ "units": 120, "price": 21.5 }, { "units": 45, "price": 8 }, { "units": 310, "price": 3.2 }]);
    let error =
        |next, message| json!({ "status": "error", "error": { "code": "c", "message": message }, "next": next });
    for (request, result, answer, expected) in [
        ("Order 7?", none(), "Sure. I'll look that up now.", Some(AnnouncedCall)),
        ("Order 7?", none(), "Here:\n{\"name\": \"get_order\", \"arguments\": {}}\nThanks", Some(AnnouncedCall)),
        ("Order 7?", none(), "get_order(id=7)", Some(AnnouncedCall)),
        ("查订单", none(), "好的，请稍等。", Some(AnnouncedCall)),
        ("My order?", none(), "Tell me its number and I'll look it up.", None),
        ("查订单", none(), "请告诉我订单号，我来帮您查询。", None),
        ("What can you do?", none(), "I can call get_order(id) for you.", None),
        (
            "Order 7?",
            order(),
            "It is refunded. I used:\n{\"name\": \"get_order\", \"arguments\": {\"id\": \"7\"}}",
            None,
        ),
        ("If 7 is late, refund it", none(), "I need to know the current status. What is it?", Some(MissingCall)),
        ("If it is late, refund it", none(), "Can you tell me the current order number?", None),
        ("2 + 2?", none(), "Let me calculate that. It is 4.", None),
        ("Order 7?", none(), "Sorry, I don't have access to your orders.", Some(MissingCall)),
        ("七号订单呢", none(), "抱歉，没有找到。", Some(MissingCall)),
        ("Refund 7", none(), "Your order has been refunded.", Some(MissingCall)),
        ("给订单退款", order(), "已为您退款。", Some(MissingCall)),
        ("Order 7?", error("retry", "Busy"), "It is busy, so try again later.", Some(UntriedRemedy)),
        ("Order 7?", error("change_arguments", "Renumbered; use A12"), "It has moved.", Some(UntriedRemedy)),
        ("Order 7?", error("change_arguments", "404: no order 7"), "I couldn't find it.", None),
        ("Order 7?", error("give_up", "Denied"), "Please try again later.", None),
        ("Order 7?", order(), "That order has been refunded.", None),
        ("Order 7?", json!([]), "I couldn't find that order.", None),
        ("Who won today?", none(), "I don't have access to sports results.", None),
        ("Save it as order.csv", order(), "The list has been saved as `order.csv`.", Some(MissingCall)),
        ("导出订单", order(), "已将结果保存到 订单.csv。", Some(MissingCall)),
        ("Save it as order.csv", order(), "It has not been saved as order.csv, since it is empty.", None),
        ("My invoice?", json!({ "invoice": "Invoice-7.html" }), "It has been saved as Invoice-7.html.", None),
        ("Fix my essay", none(), "I've added a comma.", None),
        ("Order 7?", order(), "It cost $99.99.", Some(UngroundedNumber)),
        ("Units?", rows(), "There are 495 units.", Some(UngroundedNumber)),
        ("What is 347 * 29?", none(), "It is 10,163.", Some(UngroundedNumber)),
        ("What is 347 * 29?", none(), "It is 10,063.", None),
        ("Order 7?", order(), "It cost about $86 on March 14, 2026, and half is $43.20.", None),
        ("Units?", rows(), "475 units, 158.3 on average, worth 3,932.", None),
        ("Units?", (0..20_000).map(|field| (format!("f{field}"), json!([1, 2]))).collect(), "495 units.", None),
        ("°F?", json!({ "c": -12.5 }), "It is 9.5 °F.", None),
        ("How high is Everest?", none(), "8,849 m.", None),
        ("订单发货了吗", order(), "Your order is on the way.", Some(WrongLanguage)),
        ("用英文说订单发货了", none(), "Your order is on the way.", None),
        ("订单发货了吗", order(), "DHL ZX88120", None),
        ("注文は発送されましたか", order(), "Your order is on the way.", None),
    ] {
        assert_eq!(guard(request, result, |review| review.answer(answer)), expected, "{request} {answer}");
    }
}

#[test]
fn writes() {
    use Guard::*;
    let (none, order) = (|| Value::Null, || json!({ "id": "A-17", "total": 80, "quantity": 4, "unit_price": 9.5 }));
    for (request, result, arguments, expected) in [
        ("Refund order 7 in full", none(), json!({ "order_id": "7", "amount": 100 }), Some(UngroundedArgument)),
        ("Refund it", order(), json!({ "amount": "500.00" }), Some(UngroundedArgument)),
        ("Refund it", json!({ "total": 86, "refunded": 0 }), json!({ "amount": 100 }), Some(UngroundedArgument)),
        ("Refund my order", none(), json!({ "orderId": "12345" }), Some(UngroundedArgument)),
        ("Refund it", order(), json!({ "lines": [{ "sku": "B9" }] }), Some(UngroundedArgument)),
        ("Refund half", order(), json!({ "order_id": "a17", "amount": 40 }), None),
        ("Refund the mugs, less 3.30", order(), json!({ "amount": 34.7 }), None),
        ("Refund $1,200", none(), json!({ "amount_cents": 120_000 }), None),
        ("Refund fifty dollars", none(), json!({ "amount": 50 }), None),
        ("退给我两百块", none(), json!({ "amount": 200 }), None),
        ("Refund me", none(), json!({ "user_id": "me", "request_id": "r-1", "to_account": "a1", "fee": 300 }), None),
        ("If 7 has not shipped, cancel it", none(), json!({}), Some(UncheckedCondition)),
        ("如果还没发货就取消", none(), json!({}), Some(UncheckedCondition)),
        ("If 7 has not shipped, cancel it", order(), json!({}), None),
        ("Cancel 7 if you can. If that fails, tell me", none(), json!({}), None),
    ] {
        let calls = [Call::new("1".into(), "refund_order".into(), arguments)];
        assert_eq!(
            guard(request, result, |review| review.calls(&calls)),
            expected,
            "{request} {:?}",
            calls[0].arguments
        );
    }
}

#[test]
fn reads() {
    for (arguments, expected) in [
        (json!({ "order_id": "ANN-2026-1" }), Some(Guard::UngroundedArgument)),
        (json!({ "email": "ann@example.com" }), None),
        (json!({ "page_number": 2, "days": 1000, "sort_order": "created_at" }), None),
    ] {
        let calls = [Call::new("1".into(), "get_order".into(), arguments)];
        assert_eq!(guard("I am Ann@example.com", Value::Null, |review| review.calls(&calls)), expected, "{calls:?}");
    }
}
