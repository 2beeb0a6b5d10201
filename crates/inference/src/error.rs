//! Why a model cannot be loaded, or cannot answer.

pub type Result<T, E = InferenceError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum InferenceError {
    /// The model's files are damaged, or are of a kind that cannot be run.
    #[error("{0}")]
    InvalidModel(String),
    /// The model cannot take this request, and would refuse it again.
    #[error("{0}")]
    InvalidRequest(String),
    #[error("the prompt has {prompt_tokens} tokens, which leaves no room in a context of {context_tokens}")]
    ContextOverflow { prompt_tokens: usize, context_tokens: usize },
    #[error("it needs {} MiB of memory, and {} MiB are free", needed >> 20, available >> 20)]
    OutOfMemory { needed: u64, available: u64 },
    #[error("it was cancelled")]
    Cancelled,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl InferenceError {
    pub(crate) fn model(cause: impl ToString) -> Self {
        Self::InvalidModel(cause.to_string())
    }
}

impl From<candle_core::Error> for InferenceError {
    fn from(error: candle_core::Error) -> Self {
        match error {
            candle_core::Error::WithBacktrace { inner, .. } => (*inner).into(),
            error => Self::model(error),
        }
    }
}
