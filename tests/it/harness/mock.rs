//! The outside world: a model that each test scripts, tools that count their runs, and a weather service.
//!
//! A reply or a tool can be held at a named gate until the test opens it. A tool obeys its arguments:
//! `hold` names a gate, `status` sets the HTTP status, and `reply` sets the body, as does `reply_hex` for
//! one that must not stand in the arguments. `page` asks for 4 kB of text, half of it Chinese.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, Path, Query, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{patiently, strict};

/// One request to the model.
#[derive(Clone, Debug)]
pub struct Ask {
    pub body: Value,
    pub input: String,
    /// One more than the number of assistant messages.
    pub step: usize,
    /// The envelopes so far.
    pub results: Vec<Value>,
    /// How many requests came before this one.
    pub serial: usize,
}

impl Ask {
    fn new(body: Value, serial: usize) -> Self {
        let messages = body["messages"].as_array().unwrap();
        let by = |role: &'static str| messages.iter().filter(move |message| message["role"] == role);
        let results = by("tool").map(|it| serde_json::from_str(it["content"].as_str().unwrap()).unwrap()).collect();
        let input = messages[1]["content"].as_str().unwrap_or_default().to_owned();
        Self { input, step: by("assistant").count() + 1, results, serial, body }
    }

    /// The text of each message in this role.
    pub fn said_by(&self, role: &str) -> Vec<&str> {
        let messages = self.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.filter_map(|message| message["content"].as_str()).collect()
    }

    /// Whether it asks for a summary.
    pub fn is_aside(&self) -> bool {
        self.body.get("tools").is_none()
    }

    /// The `result` of the latest envelope.
    pub fn last(&self) -> &Value {
        &self.results.last().unwrap()["result"]
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pieces: Vec<Piece>,
}

#[derive(Clone)]
enum Piece {
    Bytes(Bytes),
    Gate(String),
    Pause,
}

/// Streams the text word by word.
pub fn answer(text: &str) -> Reply {
    Reply::streamed(text.split_inclusive(' ').map(|word| json!({ "content": word })), "stop")
}

/// Arguments that are a JSON string are sent as that text.
pub fn calls<const N: usize>(calls: [(&str, Value); N]) -> Reply {
    let deltas = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        let id = format!("mock_{}", fastrand::u64(..));
        json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}}]})
    });
    Reply::streamed(deltas, "tool_calls")
}

impl Reply {
    pub fn streamed(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Self {
        let usage =
            json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 40}});
        let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}));
        let end = [
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}),
            json!({"choices": [], "usage": usage}),
        ];
        let lines = chunks.chain(end).map(|chunk| chunk.to_string()).chain(["[DONE]".into()]);
        Self::raw(200, "text/event-stream", lines.map(|data| format!("data: {data}\n\n").into()))
    }

    pub fn raw(status: u16, content_type: &str, pieces: impl IntoIterator<Item = Bytes>) -> Self {
        Self {
            status,
            headers: vec![("content-type", content_type.into())],
            pieces: pieces.into_iter().map(Piece::Bytes).collect(),
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::raw(status, "application/json", [json!({"error": {"message": message}}).to_string().into()])
    }

    pub fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.push((header, value.into()));
        self
    }

    /// Stops after this many chunks until the gate opens.
    pub fn held_after(mut self, chunks: usize, gate: &str) -> Self {
        self.pieces.insert(chunks, Piece::Gate(gate.into()));
        self
    }

    /// Ten chunks a second.
    pub fn dripping(self) -> Self {
        Self { pieces: self.pieces.into_iter().flat_map(|piece| [piece, Piece::Pause]).collect(), ..self }
    }

    pub fn held(self, gate: &str) -> Self {
        self.held_after(0, gate)
    }
}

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
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, world }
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
