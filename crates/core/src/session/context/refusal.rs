//! Takes what a provider has refused out of a conversation, since it would be refused again in every later request.
//!
//! Each message keeps its place, so that calls keep their results and a compaction's counts still hold.

use serde_json::{Value, json};

use super::Context;
use crate::{Input, LeftOut, Message, Part, Refused};

// No event holds these words, so they are part of the stored format.
const IMAGE_LEFT_OUT: &str = "[An image was left out here, because the model's provider refused it.]";
const TEXT_LEFT_OUT: &str = "[This was left out, because the model's provider refused it.]";

impl LeftOut {
    fn covers(self, url: &str, is_own: bool) -> bool {
        let may_expire = !url.starts_with("data:");
        match self {
            Self::EarlierImageUrls => may_expire && !is_own,
            Self::EarlierImages => !is_own,
            Self::Images => may_expire || is_own,
            Self::LatestMessages | Self::ToolImages => false,
        }
    }
}

impl Context {
    /// What the task can do without, so that its request is worth sending again.
    pub fn dispensable(&self, refused: Option<Refused>) -> Option<LeftOut> {
        // An image of its own is the likelier cause, and the answer must not be written without it.
        let has_own = self.images().any(|(_, is_own)| is_own);
        let choices = [Some(LeftOut::EarlierImageUrls), (!has_own).then_some(LeftOut::EarlierImages)];
        choices.into_iter().flatten().find(|&choice| refused == Some(Refused::Image) && self.holds(choice))
    }

    pub fn has_tool_images(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::ToolImages(_)))
    }

    /// What later turns must do without, once a refusal has ended the task. Many refusals of an image do not say so.
    pub fn suspect(&self, refused: Option<Refused>) -> Option<LeftOut> {
        match refused {
            Some(Refused::Content) => Some(LeftOut::LatestMessages),
            Some(Refused::Image) | None => self.holds(LeftOut::Images).then_some(LeftOut::Images),
        }
    }

    pub fn leave_out(&mut self, left_out: LeftOut) {
        if left_out == LeftOut::LatestMessages {
            let start = self.start_of_filtered();
            self.messages[start..].iter_mut().for_each(blank);
        }
        for (message, origin) in self.messages.iter_mut().zip(&self.origins) {
            if left_out == LeftOut::ToolImages && matches!(message, Message::ToolImages(_)) {
                blank(message);
            }
            let Message::User(Input::Parts(parts)) = message else { continue };
            for part in parts {
                if matches!(part, Part::Image { url } if left_out.covers(url, origin.turn == self.turn)) {
                    *part = Part::Text { text: IMAGE_LEFT_OUT.into() };
                }
            }
        }
        self.forget_signatures();
    }

    /// The provider accepted all that came before its last reply. If leaving out the rest has been tried
    /// and did not help, only what came before its last answer is above suspicion.
    fn start_of_filtered(&self) -> usize {
        let after_reply = |must_be_answer: bool| {
            let is_it = |message: &Message| matches!(message, Message::Assistant(reply) if !must_be_answer || reply.tool_calls.is_empty());
            self.messages.iter().rposition(is_it).map_or(0, |position| position + 1)
        };
        after_reply(self.messages[after_reply(false)..].iter().any(is_blank))
    }

    /// Each image's URL, and whether it is the current task's.
    fn images(&self) -> impl Iterator<Item = (&str, bool)> {
        let inputs = self.messages.iter().zip(&self.origins).filter_map(|(message, origin)| match message {
            Message::User(input) => Some((input, origin.turn == self.turn)),
            _ => None,
        });
        inputs.flat_map(|(input, is_own)| input.images().map(move |url| (url, is_own)))
    }

    fn holds(&self, left_out: LeftOut) -> bool {
        self.images().any(|(url, is_own)| left_out.covers(url, is_own))
    }
}

fn blank(message: &mut Message) {
    match message {
        Message::User(input) => *input = Input::Text(TEXT_LEFT_OUT.into()),
        // The status stays, so that a write that went through is not made again.
        Message::Tool(result) => {
            let envelope: Value = serde_json::from_str(&result.content).unwrap_or_default();
            let status = envelope["status"].as_str().unwrap_or(if result.is_error { "error" } else { "ok" });
            result.content = json!({ "status": status, "note": TEXT_LEFT_OUT }).to_string().into();
        }
        Message::ToolImages(_) => *message = Message::Notice(IMAGE_LEFT_OUT.into()),
        Message::Assistant(_) | Message::Notice(_) => {}
    }
}

pub(super) fn is_blank(message: &Message) -> bool {
    match message {
        Message::User(input) => input.text() == TEXT_LEFT_OUT,
        Message::Tool(result) => result.content.contains(TEXT_LEFT_OUT),
        Message::Assistant(_) | Message::ToolImages(_) | Message::Notice(_) => false,
    }
}
