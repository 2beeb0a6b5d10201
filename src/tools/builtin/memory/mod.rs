//! The memory tools. Whose memories they reach is the task's to say, never the model's.

mod forget;
mod recall;
mod remember;

use dalsegno_core::{Advice, Approval, Effect, ErrorCode, RecalledMemory, ResultOrigin, ToolError};

pub use self::{forget::Forget, recall::Recall, remember::Remember};
use super::{Properties, Reach, ToolCall};
use crate::store::Memory;

const READ: Properties = Properties { reach: Reach::Fixed, result_origin: ResultOrigin::Model, ..Properties::HARMLESS };
/// It changes what later tasks are shown, which outside text must not decide.
const LASTING_WRITE: Properties =
    Properties { effect: Effect::Idempotent, approval: Some(Approval::IfTainted), ..READ };

fn user<'a>(call: &ToolCall<'a>) -> Result<&'a str, ToolError> {
    let missing =
        || ToolError::new(ErrorCode::MissingUser, "This task names no user, so it has no notes.", Advice::GiveUp);
    call.caller.user.as_deref().ok_or_else(missing)
}

impl From<Memory> for RecalledMemory {
    fn from(memory: Memory) -> Self {
        Self { id: memory.id, text: memory.text, day: memory.updated_at.day().to_string(), untrusted: memory.untrusted }
    }
}
