//! What a model writes before its reply: how that is started, when it has gone far enough, and what it is about.

use super::{THINK_CLOSE, THINK_OPEN};

const DOUBTS: [&str; 4] = ["Wait", "But wait", "Hmm", "However"];
const RESOLVES: [&str; 9] =
    ["i'll ", "i will ", "i need to ", "i should ", "i must ", "i can ", "let me ", "let's ", "next step "];
const CALLS: [&str; 4] = ["call", "use ", "using ", "proceed with "];
/// Any of these puts a call off, or rules it out.
const HEDGES: [&str; 10] =
    ["if ", "once ", "then, ", "alternatively", "maybe", "no need", "not ", "n't ", "already", "json"];
/// These do so wherever in the sentence they stand.
const CONDITIONS: [&str; 3] = ["might", "only ", "until "];
const QUESTIONS: [&str; 2] = ["i need to ask", "i should ask"];

/// Where a chat template turns thinking off by writing an empty block, this opens that block again.
///
/// Rendering with thinking on would change the start of some prompts, and so lose all that is cached of them.
pub fn reopen_thinking(prompt: &str) -> Option<String> {
    let before = prompt.trim_end().strip_suffix(THINK_CLOSE)?.trim_end().strip_suffix(THINK_OPEN)?;
    Some(format!("{before}{THINK_OPEN}\n"))
}

#[derive(Default)]
pub struct Thinking(Vec<u8>);

impl Thinking {
    pub fn is_closed_by(token: &[u8]) -> bool {
        token.trim_ascii() == THINK_CLOSE.as_bytes()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    pub fn ends_sentence(&self) -> bool {
        // After a digit, the full stop may be a decimal point.
        matches!(self.0[..], [.., b'\n']) || matches!(self.0[..], [.., last, b'.'] if !last.is_ascii_digit())
    }

    /// Whether it ends with a paragraph that shows no doubt, and that does not lead in to a list.
    pub fn is_settled(&self) -> bool {
        let text = String::from_utf8_lossy(&self.0);
        let paragraph = text.strip_suffix("\n\n").and_then(|text| text.rsplit("\n\n").next());
        paragraph.is_some_and(|it| !it.trim_end().ends_with(':') && !DOUBTS.iter().any(|doubt| it.contains(doubt)))
    }

    /// `line`, after a line break unless the thought ends in one.
    pub fn on_new_line(&self, line: &str) -> String {
        if self.0.ends_with(b"\n") { line.into() } else { format!("\n{line}") }
    }

    /// Whether a sentence after its first `skipped` bytes says that the tool is to be called now.
    pub fn resolves_to_call(&self, tool: &str, skipped: usize) -> bool {
        let (text, tool) = (String::from_utf8_lossy(&self.0[skipped..]).to_lowercase(), tool.to_lowercase());
        let mut sentences = text.lines().flat_map(|line| line.split(". "));
        !QUESTIONS.iter().any(|it| text.contains(it))
            && sentences.any(|sentence| {
                let Some((before, _)) = sentence.split_once(&tool) else { return false };
                // A reason may come first: "Since it is not shipped, I will call".
                let Some(resolve) = RESOLVES.iter().filter_map(|words| before.rfind(words)).max() else { return false };
                let is_hedged = |hedge: &&str| sentence.starts_with(hedge) || before[resolve..].contains(hedge);
                CALLS.iter().any(|verb| before[resolve..].contains(verb))
                    && !HEDGES.iter().any(is_hedged)
                    && !CONDITIONS.iter().any(|it| sentence.contains(it))
            })
    }

    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        text.trim().trim_start_matches(THINK_OPEN).trim().into()
    }
}
