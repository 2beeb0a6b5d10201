//! What a mock model is asked, and what a test has it reply.

use axum::body::Bytes;
use serde_json::{Value, json};

/// One request to the model.
#[derive(Clone, Debug)]
pub struct Ask {
    pub sent: Value,
    /// The same, with the user's texts that went as one message set apart again.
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
    pub(super) fn new(sent: Value, serial: usize) -> Self {
        let mut body = sent.clone();
        let apart = |message: &Value| match message["content"].as_str().filter(|_| message["role"] == "user") {
            Some(text) => text.split("\n\n\n").map(|text| json!({ "role": "user", "content": text })).collect(),
            None => vec![message.clone()],
        };
        body["messages"] = body["messages"].as_array().unwrap().iter().flat_map(apart).collect();
        let messages = body["messages"].as_array().unwrap();
        let by = |role: &'static str| messages.iter().filter(move |message| message["role"] == role);
        let results = by("tool").map(|it| serde_json::from_str(it["content"].as_str().unwrap()).unwrap()).collect();
        let input = messages[1]["content"].as_str().unwrap_or_default().to_owned();
        Self { input, step: by("assistant").count() + 1, results, serial, sent, body }
    }

    /// The text of each message in this role.
    pub fn said_by(&self, role: &str) -> Vec<&str> {
        let messages = self.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.filter_map(|message| message["content"].as_str()).collect()
    }

    /// As in a request for a summary.
    pub fn has_no_tools(&self) -> bool {
        self.body.get("tools").is_none()
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<String> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// The tool of the latest call.
    pub fn last_tool(&self) -> Option<&str> {
        let calls = self.body["messages"].as_array()?.iter().rev().find_map(|message| message["tool_calls"].as_array());
        calls?.last()?["function"]["name"].as_str()
    }

    /// The system prompt, without the date that ends it.
    pub fn instructions(&self) -> &str {
        self.said_by("system")[0].rsplit_once("\nToday is ").unwrap().0
    }

    /// The `result` of the latest envelope.
    pub fn last(&self) -> &Value {
        &self.results.last().unwrap()["result"]
    }
}

#[derive(Clone)]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) pieces: Vec<Piece>,
}

#[derive(Clone)]
pub(super) enum Piece {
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

/// A model that gives these replies in turn, and then answers "done".
pub fn steps<const N: usize>(replies: [Reply; N]) -> impl Fn(&Ask) -> Reply {
    move |ask| replies.get(ask.step - 1).cloned().unwrap_or_else(|| answer("done"))
}

/// A model that makes these calls in its first step, and then answers "done".
pub fn one_step(first: Reply) -> impl Fn(&Ask) -> Reply {
    steps([first])
}

/// A model that calls this tool with the task's input as the arguments, and then answers "done".
pub fn passing_input_to(tool: &'static str) -> impl Fn(&Ask) -> Reply {
    move |ask| if ask.step == 1 { calls([(tool, ask.input.as_str().into())]) } else { answer("done") }
}

/// A model that reads, writes, reads again and answers. The input names the place where it gets stuck.
pub fn errand(ask: &Ask) -> Reply {
    let stuck_at = |place: &str| ask.input.starts_with(place).then_some("stuck");
    match ask.step {
        1 => calls([("look", json!({ "id": ask.input }))]),
        2 => calls([("pay", json!({ "id": ask.input, "hold": stuck_at("write") }))]),
        3 => calls([("put", json!({ "id": ask.input, "hold": stuck_at("put") }))]),
        _ if stuck_at("model").is_some() => answer(&format!("did {}", ask.input)).held_after(1, "stuck"),
        _ => answer(&format!("did {}", ask.input)),
    }
}
