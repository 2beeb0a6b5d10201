//! An embeddings endpoint that knows three topics, so that a text can be found by words that it does not hold.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};

use crate::harness::{Site, Value, json, listen};

pub const KEY: &str = "sk-test-embeddings-secret";
const TOPICS: [[&str; 2]; 3] = [["dog", "pet"], ["tea", "drink"], ["Oslo", "city"]];

#[derive(Clone, Copy, Default)]
pub enum Mood {
    #[default]
    Well,
    Down,
    Hung,
    HungOnBatches,
    /// Takes one short text at a time, and none that holds "forbidden".
    Fussy,
    /// Takes one text at a time, as queries come, and is down for more.
    NoBatches,
    Garbled,
}

type MoodAndTexts = Arc<Mutex<(Mood, Vec<String>)>>;

pub struct Embedder {
    url: String,
    state: MoodAndTexts,
}

impl Embedder {
    pub async fn start() -> Self {
        let state = MoodAndTexts::default();
        let routes = Router::new().route("/v1/embeddings", post(embed)).with_state(Arc::clone(&state));
        Self { url: format!("{}/v1", listen(routes).await), state }
    }

    pub fn config(&self, model: &str) -> String {
        format!("[embeddings]\nbase_url = '{}'\nmodel = '{model}'\napi_key = '{KEY}'", self.url)
    }

    pub fn configure(&self, site: &Site, model: &str) {
        site.write("dalsegno.toml", &self.config(model));
    }

    pub fn turn(&self, mood: Mood) {
        self.state.lock().unwrap().0 = mood;
    }

    /// The texts that it was sent since the last call.
    pub fn take_texts(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().1)
    }
}

async fn embed(State(state): State<MoodAndTexts>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
    let texts: Vec<String> = serde_json::from_value(request["input"].clone()).unwrap();
    state.lock().unwrap().1.extend(texts.clone());
    let mood = state.lock().unwrap().0;
    match mood {
        Mood::Down => return (StatusCode::SERVICE_UNAVAILABLE, format!("no room for {KEY}")).into_response(),
        Mood::NoBatches if texts.len() > 1 => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Mood::HungOnBatches if texts.len() > 1 => std::future::pending().await,
        Mood::Hung => std::future::pending().await,
        Mood::Fussy if texts.len() > 1 || texts[0].len() > 300 || texts[0].contains("forbidden") => {
            return StatusCode::BAD_REQUEST.into_response();
        }
        Mood::Garbled => return Json(json!({ "data": [{ "embedding": [] }] })).into_response(),
        _ => {}
    }
    let item = |(index, text): (usize, &String)| {
        let mut vector = vec![0.1; 20];
        for (topic, words) in TOPICS.iter().enumerate() {
            // Another model puts each topic where the first has another, so mixed vectors give wrong answers.
            let axis = if request["model"] == "first" { topic } else { (topic + 1) % TOPICS.len() };
            vector[axis * 9] += words.iter().filter(|word| text.contains(**word)).count() as f32;
        }
        json!({ "index": index, "embedding": vector })
    };
    Json(json!({ "data": texts.iter().enumerate().rev().map(item).collect::<Value>() })).into_response()
}
