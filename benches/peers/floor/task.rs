//! The loop. It does not wait for commits, which is safe only because a calculator changes nothing.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{App, calculator::calculate, store::Row};
use crate::Result;

/// A server-sent event, and the commit that it must wait for.
type Frame = (String, Option<oneshot::Receiver<()>>);

pub struct Task {
    pub app: Arc<App>,
    pub id: Arc<str>,
    pub seq: u32,
    pub client: mpsc::UnboundedSender<Frame>,
}

impl Task {
    pub fn store(&mut self, name: &str, mut data: Value, input: Option<String>) -> Frame {
        self.seq += 1;
        data["type"] = name.into();
        let (seq, body) = (self.seq, data.to_string());
        let frame = format!("id: {seq}\nevent: {name}\ndata: {body}\n\n");
        let (done, commit) = oneshot::channel();
        _ = self.app.writer.send(Row { task: self.id.clone(), seq, body, input, done });
        (frame, Some(commit))
    }

    pub fn emit(&mut self, name: &str, data: Value) {
        let frame = self.store(name, data, None);
        _ = self.client.send(frame);
    }

    pub async fn run(&mut self, input: String) -> Result<String> {
        let system = json!({"role": "system", "content": "Use the calculator for arithmetic."});
        let mut messages = vec![system, json!({"role": "user", "content": input})];
        for step in 1..=8 {
            self.emit("model.started", json!({"step": step}));
            let (text, calls, usage) = self.ask(&messages).await?;
            let message = json!({"role": "assistant", "content": text, "tool_calls": calls});
            self.emit("model.completed", json!({"step": step, "message": message, "usage": usage}));
            if calls.is_empty() {
                return Ok(text);
            }
            messages.push(message);
            for call in calls {
                let arguments: Value =
                    serde_json::from_str(call["function"]["arguments"].as_str().ok_or("no arguments")?)?;
                self.emit("tool.started", json!({"call": call["id"], "name": "calculator", "arguments": arguments}));
                let result = arguments["expression"].as_str().and_then(calculate).ok_or("bad expression")?;
                let content = json!({"result": result}).to_string();
                self.emit("tool.completed", json!({"call": call["id"], "content": content}));
                messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": content}));
            }
        }
        Err("too many steps".into())
    }

    /// Forwards the text as it comes, and returns it with the calls and the usage.
    async fn ask(&self, messages: &[Value]) -> Result<(String, Vec<Value>, Option<Value>)> {
        #[derive(Deserialize)]
        struct Chunk {
            choices: Vec<Choice>,
            usage: Option<Value>,
        }
        #[derive(Deserialize)]
        struct Choice {
            delta: Delta,
        }
        #[derive(Deserialize)]
        struct Delta {
            content: Option<String>,
            tool_calls: Option<Vec<Value>>,
        }

        let App { http, model, tools, .. } = &*self.app;
        let request = http
            .post(model.clone())
            .json(&json!({"model": "bench", "stream": true, "messages": messages, "tools": tools}));
        let mut response = request.send().await?.error_for_status()?;
        let (mut text, mut calls, mut usage, mut unread) = (String::new(), Vec::new(), None, Vec::new());
        while let Some(bytes) = response.chunk().await? {
            unread.extend_from_slice(&bytes);
            let end = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            let lines = str::from_utf8(&unread[..end])?.lines();
            for data in lines.filter_map(|line| line.strip_prefix("data: ")).filter(|&data| data != "[DONE]") {
                let chunk: Chunk = serde_json::from_str(data)?;
                usage = chunk.usage.or(usage);
                for Choice { delta } in chunk.choices {
                    // This model sends each call whole.
                    calls.extend(delta.tool_calls.into_iter().flatten());
                    if let Some(piece) = delta.content {
                        text += &piece;
                        let frame = format!("event: delta\ndata: {{\"text\":{}}}\n\n", serde_json::to_string(&piece)?);
                        _ = self.client.send((frame, None));
                    }
                }
            }
            unread.drain(..end);
        }
        Ok((text, calls, usage))
    }
}
