//! A shop's API, which knows which refunds were right. One order in five is late.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::{model, server::Result};

pub const PAGE: usize = 25;

pub struct Shop {
    url: String,
    orders: Arc<Vec<Value>>,
    refunds: Arc<Mutex<Vec<Value>>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Shop {
    pub async fn start(count: usize) -> Result<Self> {
        let (orders, refunds) = (Arc::new(Vec::from_iter((0..count).map(order))), Arc::<Mutex<Vec<_>>>::default());
        let (listed, refunded) = (orders.clone(), refunds.clone());
        let list = async move |Json(request): Json<Value>| {
            let page = listed.chunks(PAGE).nth(request["page"].as_u64().unwrap_or(1).saturating_sub(1) as usize);
            Json(json!({ "orders": page.unwrap_or_default(), "pages": count.div_ceil(PAGE) }))
        };
        let refund = async move |Json(request): Json<Value>| {
            refunded.lock().unwrap_or_else(PoisonError::into_inner).push(request.clone());
            Json(json!({ "status": "refunded", "id": request["id"] }))
        };
        let routes = Router::new().route("/orders", post(list)).route("/refunds", post(refund)).route(
            "/chat/completions",
            post(async move |Json(request)| Json(model::reply(&request, count.div_ceil(PAGE)))),
        );
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let serving = TaskTracker::new().spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, orders, refunds, _serving: AbortOnDropHandle::new(serving) })
    }

    pub fn config(&self, model: Option<&str>) -> String {
        let scripted = format!("api = 'openai-chat', base_url = '{}', model = 'mock'", self.url);
        include_str!("dalsegno.toml").replace("SHOP", &self.url).replace("MODEL", model.unwrap_or(&scripted))
    }

    pub fn take_score(&self) -> String {
        let refunds = std::mem::take(&mut *self.refunds.lock().unwrap_or_else(PoisonError::into_inner));
        let late = self.orders.iter().filter(|order| is_late(order));
        let mut owed: BTreeMap<_, _> = late.map(|order| (order["id"].as_str(), order["total"].as_f64())).collect();
        let all = owed.len();
        let right = refunds.iter().filter(|it| owed.remove(&it["id"].as_str()) == Some(it["amount"].as_f64())).count();
        format!("{right} of {all} refunds made, and {} wrong ones", refunds.len() - right)
    }
}

pub fn is_late(order: &Value) -> bool {
    order["arrived"].as_str() > order["promised"].as_str()
}

fn order(number: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let (promised, delay) = (random.i32(5..25), if number % 5 == 3 { random.i32(1..4) } else { random.i32(-3..1) });
    let [promised, arrived] = [promised, promised + delay].map(|day| format!("2026-05-{day:02}"));
    let (item, city) = (["kettle", "desk lamp", "headphones"][number % 3], ["Hangzhou", "Leipzig"][number % 2]);
    json!({
        "id": format!("A{}", 1000 + number), "customer": format!("c{}@example.com", random.u32(100..999)), "item": item,
        "city": city, "total": f64::from(random.u32(900..9000)) / 100.0, "promised": promised, "arrived": arrived,
    })
}
