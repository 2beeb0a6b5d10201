//! The labels that the server gives to tasks, beside a caller's own. No caller's label can hold a tab.

pub const BATCH_LABEL: &str = "batch\t";
pub const ROLLOUT_LABEL: &str = "rollout\t";
/// `good` or `bad`.
pub const FEEDBACK_LABEL: &str = "feedback\t";
/// `open` if the task had not ended when it was indexed, and else `ended`.
pub const INDEXED_LABEL: &str = "indexed\t";
/// Each of these is followed by a name, and has no value.
pub const TOOL_LABEL: &str = "tool\t";
pub const DIAGNOSIS_LABEL: &str = "diagnosis\t";
