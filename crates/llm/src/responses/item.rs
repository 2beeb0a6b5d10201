//! One output item of a response: built up from pieces, and then corrected by any whole copy of it.

use dalsegno_core::{
    ModelError, RawCall,
    json::{self, Object},
};
use serde_json::Value;

use crate::{
    reply::draft::Draft,
    request::layout::{self, Slot},
};

#[derive(Clone, Copy, PartialEq)]
pub enum OutputKind {
    Message,
    Reasoning,
    Call,
}

impl OutputKind {
    /// `None` for items such as a tool that the provider runs itself.
    pub fn of(item: &Value) -> Option<Self> {
        match item["type"].as_str()? {
            "message" => Some(Self::Message),
            "reasoning" => Some(Self::Reasoning),
            "function_call" => Some(Self::Call),
            _ => None,
        }
    }
}

pub struct OutputItem {
    pub kind: OutputKind,
    pub is_done: bool,
    index: String,
    /// The latest copy that the provider sent.
    fields: Object,
    /// The text, the thinking or the arguments.
    text: String,
    /// Whether the text has gone into the reply's content.
    pub is_shown: bool,
    bytes: usize,
}

impl OutputItem {
    pub fn new(kind: OutputKind, index: &str) -> Self {
        let (fields, text) = Default::default();
        Self { kind, is_done: false, index: index.to_owned(), fields, text, is_shown: false, bytes: 0 }
    }

    fn field(&self, key: &str) -> &str {
        self.fields.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// How well an event's keys agree with this item. Relays leave out, repeat or change either.
    pub fn likeness(&self, id: &str, index: &str) -> (bool, bool) {
        (
            !id.is_empty() && [self.field("id"), self.field("call_id")].contains(&id),
            !index.is_empty() && self.index == index,
        )
    }

    /// Whether `copy` has another name or another `call_id`, and so must be a different call.
    pub fn contradicts(&self, copy: &Value, index: &str) -> bool {
        let differs = |ours: &str, theirs: &str| !ours.is_empty() && !theirs.is_empty() && ours != theirs;
        let differs_in = |key| differs(self.field(key), copy[key].as_str().unwrap_or_default());
        differs_in("name") || differs_in("call_id") && (index.is_empty() || self.index != index)
    }

    pub fn is_repeated_by(&self, copy: &Value, index: &str) -> bool {
        self.index == index && copy.as_object() == Some(&self.fields)
    }

    /// Commentary is the model talking as it works, and no part of its answer.
    fn is_answer(&self) -> bool {
        self.kind == OutputKind::Message && (self.is_shown || self.field("phase") != "commentary")
    }

    /// `follows_text` says that an earlier item has put text into the content.
    pub fn extend(&mut self, draft: &mut Draft<'_>, piece: &str, follows_text: bool) -> Result<(), ModelError> {
        self.weigh(draft, self.text.len() + piece.len())?;
        self.text.push_str(piece);
        if self.is_answer() && !piece.is_empty() {
            if !self.is_shown && follows_text {
                draft.text.push("\n\n");
            }
            self.is_shown = true;
            draft.text.push(piece);
        }
        Ok(())
    }

    /// Takes a whole copy, without losing what the copy leaves empty.
    pub fn update(&mut self, draft: &mut Draft<'_>, copy: &Value, follows_text: bool) -> Result<(), ModelError> {
        self.weigh(draft, json::text(copy).len())?;
        // The encryption in the closing event may differ from the item's own, which is the one to send back.
        if self.is_done && !self.field("encrypted_content").is_empty() {
            return Ok(());
        }
        for (key, value) in copy.as_object().into_iter().flatten() {
            if !self.fields.contains_key(key) || !(value.is_null() || value == "") {
                self.fields.insert(key.clone(), value.clone());
            }
        }
        if copy["status"] == "incomplete" {
            draft.stop("incomplete")?;
        }
        let whole = match self.kind {
            OutputKind::Message => texts(&copy["content"]).collect(),
            OutputKind::Reasoning => layout::paragraphs(texts(&copy["summary"]).chain(texts(&copy["content"]))),
            OutputKind::Call if copy["arguments"].is_null() => String::new(),
            OutputKind::Call => json::plain(&copy["arguments"]).into_owned(),
        };
        match whole.strip_prefix(&self.text) {
            Some(rest) => self.extend(draft, rest, follows_text)?,
            // What was shown cannot be taken back.
            None if self.is_shown || matches!(whole.as_str(), "" | "{}") => {}
            None => self.text = whole,
        }
        Ok(())
    }

    /// Some relays open every call with `{}`, and stream the real arguments after it.
    pub fn forget_placeholder(&mut self) {
        if self.kind == OutputKind::Call && self.text == "{}" {
            self.text.clear();
        }
    }

    /// An item comes up to three times, and counts once.
    fn weigh(&mut self, draft: &mut Draft<'_>, bytes: usize) -> Result<(), ModelError> {
        let more = bytes.saturating_sub(self.bytes);
        self.bytes += more;
        draft.grow(more)
    }

    pub fn thinking(&self) -> Option<&str> {
        (self.kind != OutputKind::Call && !self.is_answer()).then_some(&self.text)
    }

    pub fn call(&self) -> Option<RawCall> {
        let id = [self.field("call_id"), self.field("id")].into_iter().find(|id| !id.is_empty()).unwrap_or_default();
        let call = || RawCall {
            id: id.into(),
            name: self.field("name").trim().into(),
            arguments: self.text.clone(),
            native: None,
        };
        (self.kind == OutputKind::Call).then(call)
    }

    /// The provider stores nothing, so reasoning can go back only if the item itself holds it.
    pub fn holds_reasoning(&self) -> bool {
        let is_plain = self.fields.get("content").is_some_and(|content| texts(content).next().is_some());
        self.kind == OutputKind::Reasoning && (is_plain || !self.field("encrypted_content").is_empty())
    }

    /// An item's id ties it to the reasoning before it, so it is refused without that reasoning.
    pub fn into_slot(mut self, with_id: bool) -> Option<Slot> {
        let is_kept = |key: &&str| !self.field(key).is_empty() && (with_id || *key != "id");
        let mut fields: Object =
            ["id", "phase"].into_iter().filter(is_kept).map(|key| (key.into(), self.field(key).into())).collect();
        match self.kind {
            OutputKind::Call => Some(Slot::Call { fields }),
            OutputKind::Message if self.is_answer() => Some(Slot::Text { text: Some(self.text), fields }),
            OutputKind::Message => {
                fields.extend(super::request::said(&self.text));
                Some(Slot::Reasoning(fields.into()))
            }
            OutputKind::Reasoning if self.holds_reasoning() => {
                self.fields.retain(|key, value| key != "status" && !value.is_null());
                self.fields.entry("summary").or_insert(Value::Array(Vec::new()));
                Some(Slot::Reasoning(self.fields.into()))
            }
            OutputKind::Reasoning => None,
        }
    }
}

/// The texts of a list of parts, or the one text that stands in its place.
fn texts(parts: &Value) -> impl Iterator<Item = &str> {
    let listed =
        parts.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
    listed.chain(parts.as_str())
}
