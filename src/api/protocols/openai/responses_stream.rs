//! A response as numbered events.
//!
//! Deltas are not stored, and yet a client may resume at any number. So text is cut at places that depend on the text
//! alone, and the stream gets the same numbers whether it is read live or later.

use axum::response::{Response, sse};
use dalsegno_core::{Action, Event, TaskStatus};
use serde_json::{Value, json};

use super::responses::{answer, function_call, message, message_id, object, text_part};
use crate::api::protocols::run::{RunEnd, RunEvent, TaskRun};

const MAX_PIECE_BYTES: usize = 24;
/// More events than any one reply can have.
const JUMP: u64 = 100_000_000;

#[derive(Default)]
struct Numbering {
    next: u64,
    starting_after: Option<u64>,
    frames: Vec<sse::Event>,
    /// Of the one message, once it has been opened.
    said: Option<String>,
    unsent: String,
    /// Goes before the next piece, if that begins a further reply.
    gap: &'static str,
}

pub fn stream(run: TaskRun, starting_after: Option<u64>) -> Response {
    let mut events = Numbering { starting_after, ..Numbering::default() };
    let mut response = object(&run, &RunEnd::Unfinished);
    response["status"] = "in_progress".into();
    events.emit("response.created", json!({ "response": response }));
    events.emit("response.in_progress", json!({ "response": response }));
    run.stream_with(std::mem::take(&mut events.frames), move |run, event| {
        match event {
            RunEvent::Text { text, is_first } => events.say(run, &text, is_first),
            RunEvent::Event(record) => events.pass(run, &record.event),
            RunEvent::Stop(stop) => events.close(run, &stop),
        }
        std::mem::take(&mut events.frames)
    })
}

impl Numbering {
    fn emit(&mut self, kind: &str, mut data: Value) {
        (data["type"], data["sequence_number"]) = (kind.into(), self.next.into());
        if self.starting_after.is_none_or(|seen| self.next > seen) {
            self.frames.push(sse::Event::default().event(kind).data(data.to_string()));
        }
        self.next += 1;
    }

    fn emit_in_message(&mut self, run: &TaskRun, kind: &str, mut data: Value) {
        (data["item_id"], data["output_index"], data["content_index"]) = (message_id(run).into(), 0.into(), 0.into());
        self.emit(kind, data);
    }

    fn open(&mut self, run: &TaskRun) {
        if self.said.is_none() {
            self.said = Some(String::new());
            let item = message(run, "in_progress", None);
            self.emit("response.output_item.added", json!({ "output_index": 0, "item": item }));
            self.emit_in_message(run, "response.content_part.added", json!({ "part": text_part("", None) }));
        }
    }

    fn say(&mut self, run: &TaskRun, text: &str, is_first: bool) {
        self.open(run);
        if is_first && self.said.as_ref().is_some_and(|said| !said.is_empty()) {
            self.gap = "\n\n";
        }
        for character in text.chars() {
            self.unsent.push(character);
            if character.is_whitespace() || !character.is_ascii() || self.unsent.len() >= MAX_PIECE_BYTES {
                self.flush(run);
            }
        }
    }

    fn flush(&mut self, run: &TaskRun) {
        if !self.unsent.is_empty() {
            let delta = std::mem::take(&mut self.gap).to_owned() + &std::mem::take(&mut self.unsent);
            self.said.get_or_insert_default().push_str(&delta);
            self.emit_in_message(run, "response.output_text.delta", json!({ "delta": delta, "logprobs": [] }));
        }
    }

    fn pass(&mut self, run: &TaskRun, event: &Event) {
        // A live reader has had events that the journal knows nothing of: those of a failed reply, or of a wait's notice.
        let may_differ = match event {
            Event::ModelStarted(started) => started.attempt > 1,
            Event::ActionResolved(resolution) => resolution.result.is_none(),
            _ => false,
        };
        if may_differ {
            self.open(run);
            (self.next, self.unsent) = ((self.next / JUMP + 1) * JUMP, String::new());
        } else if let Event::ModelCompleted(_) = event {
            self.flush(run);
        }
    }

    fn close(&mut self, run: &TaskRun, stop: &RunEnd) {
        let (mut response, answer) = (object(run, stop), answer(run, stop));
        let kind = match stop {
            // The client may resume.
            RunEnd::Unfinished => {
                let error = super::final_error(&run.error(stop));
                let frame =
                    json!({ "code": error["code"], "message": error["message"], "param": null, "error": error });
                return self.emit("error", frame);
            }
            RunEnd::Ended(TaskStatus::Completed, _) | RunEnd::Calls(_) => "response.completed",
            RunEnd::Ended(TaskStatus::Failed, _) => {
                // Of OpenAI's codes, Vercel's SDK takes only such a one as no reason to run the task again.
                response["error"]["code"] = "invalid_prompt".into();
                response["error"]["type"] = "invalid_request_error".into();
                "response.failed"
            }
            RunEnd::Ended(..) | RunEnd::Waiting(_) => "response.incomplete",
        };
        if let (RunEnd::Waiting(_), Some(notice)) = (stop, &answer) {
            self.say(run, notice, true);
        }
        self.flush(run);
        let mut output = Vec::new();
        if let Some(said) = self.said.take() {
            let text = answer.unwrap_or(said);
            self.emit_in_message(run, "response.output_text.done", json!({ "text": text, "logprobs": [] }));
            self.emit_in_message(run, "response.content_part.done", json!({ "part": text_part(&text, Some(stop)) }));
            output.push(message(run, "completed", Some(text_part(&text, Some(stop)))));
            self.emit("response.output_item.done", json!({ "output_index": 0, "item": output[0] }));
        }
        if let RunEnd::Calls(calls) = stop {
            calls.iter().for_each(|call| output.push(self.call(call, output.len())));
        }
        response["output"] = output.into();
        self.emit(kind, json!({ "response": response }));
        self.frames.push(sse::Event::default().data("[DONE]"));
    }

    fn call(&mut self, action: &Action, output_index: usize) -> Value {
        let (item, mut begun) = (function_call(action), function_call(action));
        (begun["arguments"], begun["status"]) = ("".into(), "in_progress".into());
        let (item_id, arguments) = (&item["id"], &item["arguments"]);
        self.emit("response.output_item.added", json!({ "output_index": output_index, "item": begun }));
        let delta = json!({ "item_id": item_id, "output_index": output_index, "delta": arguments });
        self.emit("response.function_call_arguments.delta", delta);
        let done =
            json!({ "item_id": item_id, "output_index": output_index, "name": action.tool, "arguments": arguments });
        self.emit("response.function_call_arguments.done", done);
        self.emit("response.output_item.done", json!({ "output_index": output_index, "item": item }));
        item
    }
}
