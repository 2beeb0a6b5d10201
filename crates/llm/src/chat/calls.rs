//! Joins fragments into calls. Ids and indexes may be missing, repeated or shifting, so neither is
//! trusted alone: the name, and whether the arguments so far are whole, settle where a call ends.

use dalsegno_core::{ModelError, RawCall, ToolSpec};
use serde::de::IgnoredAny;
use serde_json::json;

use super::chunk::CallFragment;
use crate::reply::draft::check_calls;

pub struct CallFragments<'a> {
    tools: &'a [ToolSpec],
    drafts: Vec<DraftCall>,
}

#[derive(Default)]
struct DraftCall {
    call: RawCall,
    index: String,
    /// The earlier call under the same index and name, which this one may merely repeat.
    follows: Option<usize>,
    /// Where the latest piece of the arguments begins.
    latest_at: usize,
    /// Set once a piece does not begin with the one before it, as a agent spec would.
    is_incremental: bool,
}

struct Piece<'a> {
    index: &'a str,
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
}

impl<'a> CallFragments<'a> {
    pub fn new(tools: &'a [ToolSpec]) -> Self {
        Self { tools, drafts: Vec::new() }
    }

    /// `is_whole` says that the fragment is a call by itself, as in a reply that was not streamed.
    pub fn add(&mut self, fragment: CallFragment<'_>, is_whole: bool) -> Result<(), ModelError> {
        let function = fragment.function.unwrap_or_default();
        let piece = Piece {
            index: &fragment.index,
            id: &fragment.id,
            name: function.name.trim(),
            arguments: &function.arguments,
        };
        let nearest = self.nearest(&piece).filter(|_| !is_whole);
        let position = nearest.filter(|&at| self.drafts[at].goes_on_with(&piece, self.tools)).unwrap_or_else(|| {
            let follows =
                nearest.filter(|&at| self.drafts[at].index == piece.index && self.drafts[at].call.name == piece.name);
            self.drafts.push(DraftCall { index: piece.index.to_owned(), follows, ..DraftCall::default() });
            self.drafts.len() - 1
        });
        check_calls(self.drafts.len())?;
        let draft = &mut self.drafts[position];
        draft.add(&piece);
        if let Some(extra) = fragment.extra_content.json() {
            draft.call.native = Some(json!({ "extra_content": extra }));
        }
        Ok(())
    }

    /// The latest of the calls that agree best with the piece, by id and then by index.
    fn nearest(&self, piece: &Piece<'_>) -> Option<usize> {
        let agree = |ours: &str, theirs: &str| !theirs.is_empty() && ours == theirs;
        let score = |draft: &DraftCall| (agree(&draft.call.id, piece.id), agree(&draft.index, piece.index));
        (0..self.drafts.len()).max_by_key(|&at| score(&self.drafts[at]))
    }

    pub fn finish(mut self) -> Vec<RawCall> {
        self.drafts.iter_mut().for_each(DraftCall::settle);
        let is_real = |draft: &&DraftCall| {
            let is_blank = draft.call.name.is_empty() && draft.call.arguments.is_empty();
            !is_blank && !draft.follows.is_some_and(|at| draft.repeats(&self.drafts[at].call))
        };
        self.drafts.iter().filter(is_real).map(|draft| draft.call.clone()).collect()
    }
}

impl DraftCall {
    fn goes_on_with(&self, piece: &Piece<'_>, tools: &[ToolSpec]) -> bool {
        let RawCall { id, name, arguments, .. } = &self.call;
        let differs = |ours: &str, theirs: &str| !ours.is_empty() && !theirs.is_empty() && ours != theirs;
        let (new_index, new_id) = (differs(&self.index, piece.index), differs(id, piece.id));
        let opens = piece.arguments.trim_start().starts_with('{');
        let is_middle = !piece.arguments.is_empty() && !opens;
        if piece.name.is_empty() {
            // A call's name may come after its id, or after its arguments.
            let begins_another =
                new_index && if piece.arguments.is_empty() { new_id } else { opens && is_whole(arguments) };
            !begins_another
        } else if name.is_empty() {
            !new_index
        } else if name != piece.name {
            // The rest of a name that came in pieces.
            !new_index && !new_id && arguments.is_empty() && tools.iter().all(|tool| tool.name != *name)
        } else if new_index {
            is_middle && !is_whole(arguments)
        } else if new_id {
            !is_whole(arguments) && (is_middle || opens && (arguments.is_empty() || awaits_value(arguments)))
        } else {
            is_middle || arguments == "{}" || !is_whole(arguments)
        }
    }

    fn add(&mut self, piece: &Piece<'_>) {
        let RawCall { id, name, arguments, .. } = &mut self.call;
        if id.is_empty() {
            id.push_str(piece.id);
        }
        if name != piece.name {
            name.push_str(piece.name);
        }
        // Some relays open every call with `{}`, and send the real arguments after it.
        if arguments == "{}" && piece.arguments.starts_with('{') {
            arguments.clear();
            self.latest_at = 0;
        }
        if !piece.arguments.is_empty() {
            self.is_incremental |= !piece.arguments.starts_with(&arguments[self.latest_at..]);
            self.latest_at = arguments.len();
            arguments.push_str(piece.arguments);
        }
    }

    /// Keeps only the last of a series of snapshots.
    fn settle(&mut self) {
        let arguments = &mut self.call.arguments;
        // `{"a":` and then `{"a":1}` may instead be a nested object that was cut off.
        if self.latest_at > 0
            && !self.is_incremental
            && is_whole(&arguments[self.latest_at..])
            && !is_cut_off(arguments)
        {
            arguments.drain(..self.latest_at);
        }
    }

    fn repeats(&self, earlier: &RawCall) -> bool {
        let RawCall { id, arguments, .. } = &self.call;
        let is_trailer = arguments.is_empty() && !matches!(earlier.arguments.as_str(), "" | "{}");
        is_trailer || (id.is_empty() || *id == earlier.id) && (arguments.is_empty() || *arguments == earlier.arguments)
    }
}

fn is_whole(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}

/// Whether an object that came next would be nested in these arguments.
fn awaits_value(arguments: &str) -> bool {
    arguments.trim_end().ends_with([':', '[', ','])
}

fn is_cut_off(arguments: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(arguments).is_err_and(|error| error.is_eof())
}
