//! Models that run in this process: a chat model, a sentence encoder and a reranker.
//!
//! Everything here blocks, and nothing uses the network. The caller brings the files and a thread.

mod bert;
mod chat;
mod error;
mod memory;
mod quantise;
mod request;
mod safetensors;
mod sampler;
mod text;
mod transformer;

pub use self::{
    bert::{Bert, CrossEncoder},
    chat::ChatModel,
    error::{InferenceError, Result},
    memory::check_memory,
    quantise::{check_supported, quantise, quantised_size},
    request::{ChatReply, ChatRequest, GeneratedCall, GuidedThought, StopCause, ToolChoice},
};
