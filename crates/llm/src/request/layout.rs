//! The order of a reply's reasoning, text and calls, for APIs that want it back as it came.
//!
//! It is stored as the reply's `native`. Text that equals the reply's content or thinking is left out of it,
//! so that the journal holds that text once.

use std::borrow::Cow;

use dalsegno_core::{
    Call, ModelCompleted, Reply,
    json::{Object, is_default},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Where each API's reasoning holds its text.
const THINKING_AT: [&str; 3] = ["/thinking", "/summary/0/text", "/content/0/text"];

/// One block as it is stored. `fields` are the provider's own, such as an id.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    Reasoning(Value),
    Text {
        /// `None` stands for the whole content.
        #[serde(default, skip_serializing_if = "is_default")]
        text: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        fields: Object,
    },
    /// The reply's next call.
    Call {
        #[serde(default, skip_serializing_if = "is_default")]
        fields: Object,
    },
}

/// One block as it is sent.
pub enum Piece<'a> {
    Reasoning(Value),
    Text(Cow<'a, str>, Object),
    Call(&'a Call, Object),
}

/// `None` if the content and the calls say it all.
pub fn store(mut slots: Vec<Slot>, reply: &Reply) -> Option<Value> {
    let is_plain = |slot: &Slot| matches!(slot, Slot::Text { fields, .. } | Slot::Call { fields } if fields.is_empty());
    if slots.iter().all(is_plain) {
        return None;
    }
    let mut texts = Vec::new();
    for slot in &mut slots {
        match slot {
            Slot::Reasoning(block) if !reply.thinking.is_empty() => {
                swap(block, &(*reply.thinking).into(), &true.into())
            }
            Slot::Text { text, .. } => texts.push(text),
            Slot::Reasoning(_) | Slot::Call { .. } => {}
        }
    }
    // Blocks are kept apart unless tags were cut out of them, as a leaked call must not be sent twice.
    let letters = |text: &str| text.split_whitespace().collect::<String>();
    let joined: String = texts.iter().filter_map(|text| text.as_deref()).collect();
    if texts.len() == 1 || letters(&joined) != letters(&reply.content) {
        texts.into_iter().enumerate().for_each(|(position, text)| *text = (position > 0).then(String::new));
    }
    serde_json::to_value(slots).ok()
}

/// The blocks of a past reply. Without `with_native` they are its content and then its calls.
pub fn restore(reply: &ModelCompleted, with_native: bool) -> Vec<Piece<'_>> {
    let stored = reply.native.as_ref().filter(|_| with_native).and_then(|native| Vec::deserialize(native).ok());
    let slots = stored.unwrap_or_else(|| vec![Slot::Text { text: None, fields: Object::new() }]);
    let mut calls = reply.tool_calls.iter();
    let fill = |slot| match slot {
        Slot::Reasoning(mut block) => {
            swap(&mut block, &true.into(), &(*reply.thinking).into());
            Some(Piece::Reasoning(block))
        }
        Slot::Text { text, fields } => {
            let text = text.map_or(Cow::from(&reply.content), Cow::from);
            (!text.trim().is_empty()).then_some(Piece::Text(text, fields))
        }
        Slot::Call { fields } => calls.next().map(|call| Piece::Call(call, fields)),
    };
    let mut pieces: Vec<_> = slots.into_iter().filter_map(fill).collect();
    pieces.extend(calls.map(|call| Piece::Call(call, Object::new())));
    // Both APIs refuse reasoning that leads to nothing, as when the output limit cut the reply short.
    while pieces.pop_if(|piece| matches!(piece, Piece::Reasoning(_))).is_some() {}
    pieces
}

fn swap(block: &mut Value, from: &Value, to: &Value) {
    for pointer in THINKING_AT {
        if let Some(text) = block.pointer_mut(pointer).filter(|text| *text == from) {
            text.clone_from(to);
        }
    }
}

/// Joins the texts of several blocks as paragraphs.
pub fn paragraphs<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
