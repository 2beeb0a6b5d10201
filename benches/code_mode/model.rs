//! A scripted model that does the job well in either way. It reports no usage, so the server estimates the tokens.

use serde_json::{Value, json};

use crate::shop::is_late;

const SAMPLE: &str =
    "const { orders, pages } = await tools.list_orders({ page: 1 });\nreturn { first: orders[0], pages };";
const SCRIPT: &str = "const orders = [];
for (let page = 1, pages = 1; page <= pages; page++) {
  const listed = await tools.list_orders({ page });
  orders.push(...listed.orders);
  pages = listed.pages;
}
const late = orders.filter((order) => order.arrived > order.promised);
await Promise.all(late.map((order) => tools.refund_order({ id: order.id, amount: order.total })));
return { refunded: late.length };";

/// Without code mode it is given the best case: it knows how many pages there are, and makes each step's calls together.
pub fn reply(request: &Value, pages: usize) -> Value {
    let messages =
        |role: &'static str| request["messages"].as_array().into_iter().flatten().filter(move |it| it["role"] == role);
    let orders = messages("tool").flat_map(|message| {
        let envelope: Value = serde_json::from_str(message["content"].as_str().unwrap_or_default()).unwrap_or_default();
        envelope["result"]["orders"].as_array().cloned().unwrap_or_default()
    });
    let step = messages("assistant").count();
    let calls: Vec<_> = match (request["tools"][0]["function"]["name"] == "run_code", step) {
        (true, 0 | 1) => vec![("run_code", json!({ "code": ([SAMPLE, SCRIPT][step]) }))],
        (false, 0) => (1..=pages).map(|page| ("list_orders", json!({ "page": page }))).collect(),
        (false, 1) => orders
            .filter(is_late)
            .map(|it| ("refund_order", json!({ "id": it["id"], "amount": it["total"] })))
            .collect(),
        _ => {
            return json!({ "choices": [{ "message": { "content": "All late orders are refunded." }, "finish_reason": "stop" }] });
        }
    };
    let call = |(index, (name, arguments)): (usize, (&str, Value))| json!({ "id": format!("c{step}-{index}"), "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
    let calls: Value = calls.into_iter().enumerate().map(call).collect();
    json!({ "choices": [{ "message": { "tool_calls": calls }, "finish_reason": "tool_calls" }] })
}
