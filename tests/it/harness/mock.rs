//! The outside world: a model that each test scripts, tools that count their runs, and a weather service.
//!
//! A reply or a tool can be held at a named gate until the test opens it. A tool obeys its arguments:
//! `hold` names a gate, `status` sets the HTTP status, and `reply` sets the body, as does `reply_hex` for
//! one that must not stand in the arguments. `page` asks for 4 kB of text, half of it Chinese, or with `coloured`
//! for a terminal's output.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
};

use axum::{
    Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, Path, Query, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Ask, Reply, listen, patiently, script::Piece, strict};

#[derive(Clone, Debug)]
pub struct ToolRun {
    pub tool: String,
    pub arguments: Value,
    pub key: String,
}

#[derive(Default)]
struct Seen {
    asks: Vec<Ask>,
    runs: Vec<ToolRun>,
    arrivals: HashMap<String, usize>,
    open: HashSet<String>,
    violations: Vec<String>,
}

struct World {
    model: Box<dyn Fn(&Ask) -> Reply + Send + Sync>,
    seen: watch::Sender<Seen>,
}

impl World {
    async fn pass(&self, gate: &str) {
        self.seen.send_modify(|seen| *seen.arrivals.entry(gate.into()).or_default() += 1);
        self.seen.subscribe().wait_for(|seen| seen.open.contains(gate)).await.unwrap();
    }
}

pub struct Mock {
    pub url: String,
    world: Arc<World>,
}

impl Mock {
    pub async fn start(model: impl Fn(&Ask) -> Reply + Send + Sync + 'static) -> Self {
        let world = Arc::new(World { model: Box::new(model), seen: watch::Sender::default() });
        let routes = Router::new()
            .route("/v1/chat/completions", post(chat))
            .route("/tools/{name}", post(tool))
            .route("/v1/search", get(geocode))
            .route("/v1/forecast", get(forecast))
            .layer(DefaultBodyLimit::disable())
            .with_state(world.clone());
        Self { url: listen(routes).await, world }
    }

    pub fn asks(&self) -> Vec<Ask> {
        self.world.seen.borrow().asks.clone()
    }

    pub fn runs(&self, tool: &str) -> Vec<ToolRun> {
        self.world.seen.borrow().runs.iter().filter(|run| run.tool == tool).cloned().collect()
    }

    /// Every tool that ran, in order.
    pub fn tools_run(&self) -> Vec<String> {
        self.world.seen.borrow().runs.iter().map(|run| run.tool.clone()).collect()
    }

    pub fn open(&self, gate: &str) {
        self.world.seen.send_modify(|seen| _ = seen.open.insert(gate.into()));
    }

    pub async fn arrived(&self, gate: &str, count: usize) {
        let mut seen = self.world.seen.subscribe();
        let enough = seen.wait_for(|seen| seen.arrivals.get(gate).is_some_and(|&arrived| arrived >= count));
        patiently(&format!("{count} to reach the gate `{gate}`"), enough).await.unwrap();
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.world.seen.borrow().violations, [""; 0], "the model was sent malformed requests");
        }
    }
}

async fn chat(State(world): State<Arc<World>>, Json(body): Json<Value>) -> Response {
    if let Err(violation) = strict::check(&body) {
        world.seen.send_modify(|seen| seen.violations.push(violation));
        return StatusCode::BAD_REQUEST.into_response();
    }
    let mut ask = Ask::new(body, 0);
    world.seen.send_modify(|seen| {
        ask.serial = seen.asks.len();
        seen.asks.push(ask.clone());
    });
    let Reply { status, headers, pieces } = (world.model)(&ask);
    let body = stream::iter(pieces).filter_map(move |piece| {
        let world = world.clone();
        async move {
            match piece {
                Piece::Bytes(bytes) => return Some(Ok::<_, Infallible>(bytes)),
                Piece::Pause => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
                Piece::Gate(gate) => world.pass(&gate).await,
            }
            None
        }
    });
    let headers = axum::response::AppendHeaders(headers);
    let mut response = (StatusCode::from_u16(status).unwrap(), headers).into_response();
    *response.body_mut() = Body::from_stream(body);
    response
}

async fn tool(
    State(world): State<Arc<World>>,
    Path(tool): Path<String>,
    headers: HeaderMap,
    Json(arguments): Json<Value>,
) -> Response {
    let key = headers["idempotency-key"].to_str().unwrap().to_owned();
    world.seen.send_modify(|seen| seen.runs.push(ToolRun { tool, arguments: arguments.clone(), key }));
    if let Some(gate) = arguments["hold"].as_str() {
        world.pass(gate).await;
    }
    let status = StatusCode::from_u16(arguments["status"].as_u64().unwrap_or(200) as u16).unwrap();
    if let Some(text) = arguments["reply_hex"].as_str() {
        return (status, hex::decode(text).unwrap()).into_response();
    }
    if let Some(page) = arguments["page"].as_u64() {
        if arguments["coloured"] == true {
            return "\x1b[32mok\x1b[0m\n".repeat(300).into_response();
        }
        return format!("page {page} {}{}", "word ".repeat(400), "页".repeat(666)).into_response();
    }
    (status, Json(arguments.get("reply").unwrap_or(&arguments).clone())).into_response()
}

async fn geocode(Query(query): Query<HashMap<String, String>>) -> Json<Value> {
    let beijing =
        json!({"id": 1816670, "name": "北京", "latitude": 39.9075, "longitude": 116.39723, "country": "中国"});
    Json(if query["name"] == "北京" { json!({ "results": [beijing] }) } else { json!({ "generationtime_ms": 0.4 }) })
}

async fn forecast(Query(query): Query<HashMap<String, String>>) -> Json<Value> {
    assert_eq!((&*query["latitude"], &*query["longitude"]), ("39.9075", "116.39723"));
    Json(json!({
        "timezone": "Asia/Shanghai",
        "current": {
            "time": "2026-07-01T14:00", "temperature_2m": 26.0, "apparent_temperature": 28.1, "relative_humidity_2m": 81,
            "precipitation": 0.4, "weather_code": 61, "wind_speed_10m": 9.0,
        },
        "daily": {
            "time": ["2026-07-01"], "temperature_2m_max": [29.0], "temperature_2m_min": [21.5], "weather_code": [63],
            "precipitation_sum": [6.2], "precipitation_probability_max": [85],
        },
    }))
}
