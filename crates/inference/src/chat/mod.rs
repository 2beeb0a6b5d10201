//! A loaded chat model, which takes a request as far as the tokens of its prompt.

mod generation;

use std::{ops::ControlFlow, path::Path};

use self::generation::Generation;
use crate::{
    ChatReply, ChatRequest, GuidedThought, InferenceError, Result, check_memory,
    text::{ChatTemplate, Vocabulary, reopen_thinking},
    transformer::{GgufFile, Hyperparameters, PrefixCache, Transformer},
};

/// What the tokenizer and the working buffers take, beside the weights and the cache.
const OVERHEAD_BYTES: u64 = 256 << 20;
/// A prompt that leaves less room than this for the reply counts as too long.
const MIN_REPLY_TOKENS: usize = 64;
/// A guided thought is left out if it could leave less room than this.
const ROOM_AFTER_THOUGHT_TOKENS: usize = 512;
/// No token is longer than this on average, so a longer prompt is refused without being tokenised.
const MAX_BYTES_PER_TOKEN: usize = 64;

type OnText<'a> = dyn FnMut(&str) -> ControlFlow<()> + 'a;

pub struct ChatModel {
    transformer: Transformer,
    vocabulary: Vocabulary,
    template: ChatTemplate,
    cache: PrefixCache,
    context_tokens: usize,
}

impl ChatModel {
    /// Loads a GGUF file. The model's own context applies if it is less than `context_tokens`.
    pub fn load(path: &Path, context_tokens: usize) -> Result<Self> {
        let mut file = GgufFile::open(path)?;
        let shape = Hyperparameters::read(&file)?;
        let context_tokens = context_tokens.min(shape.context_tokens);
        check_memory(file.size() + shape.cache_size(context_tokens) + OVERHEAD_BYTES)?;
        let vocabulary = Vocabulary::read(&mut file, shape.vocabulary_size)?;
        let template = ChatTemplate::new(file.text("tokenizer.chat_template")?, &vocabulary)?;
        let transformer = Transformer::load(&file, shape)?;
        Ok(Self { transformer, vocabulary, template, cache: PrefixCache::new(context_tokens), context_tokens })
    }

    /// `on_text` is called after each piece of work with the answer's new text, which may be empty. It can cancel.
    pub fn chat(&mut self, request: &ChatRequest, on_text: &mut OnText<'_>) -> Result<ChatReply> {
        let text = self.template.render(request, &self.vocabulary)?;
        let context_tokens = self.context_tokens;
        let overflow = |prompt_tokens| Err(InferenceError::ContextOverflow { prompt_tokens, context_tokens });
        if text.len() / MAX_BYTES_PER_TOKEN > context_tokens {
            return overflow(text.len() / MAX_BYTES_PER_TOKEN);
        }
        let mut prompt = self.vocabulary.encode(&text)?;
        if prompt.len() + MIN_REPLY_TOKENS > context_tokens {
            return overflow(prompt.len());
        }
        let has_room = |it: &&GuidedThought| prompt.len() + it.max_tokens + ROOM_AFTER_THOUGHT_TOKENS <= context_tokens;
        let guided = request.thought.as_ref().filter(has_room).zip(reopen_thinking(&text));
        if let Some((thought, reopened)) = &guided {
            prompt = self.vocabulary.encode(&format!("{reopened}{}", self.vocabulary.escape(&thought.opening)))?;
        }
        let mut sequence = self.cache.take(&request.cache_scope, &prompt)?;
        let reply =
            Generation::new(self, request, &mut sequence, on_text).run(&prompt, guided.map(|(thought, _)| thought));
        // What a cancelled request has read still serves the next one.
        self.cache.put(&request.cache_scope, sequence);
        reply
    }
}
