//! Models that run in this process, on candle: a chat model and a sentence encoder.
//!
//! Everything here blocks, and nothing uses the network. The caller brings the files and a thread.

mod bert;
mod chat;
mod error;
mod memory;
mod quantise;
mod request;
mod sampler;
mod text;
mod transformer;

pub use self::{
    bert::Bert,
    chat::ChatModel,
    error::{InferenceError, Result},
    memory::check_memory,
    quantise::{check_supported, quantise, quantised_size},
    request::{ChatReply, ChatRequest, GeneratedCall, GuidedThought, StopCause, ToolChoice},
};
