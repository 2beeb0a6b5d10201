//! Writes one reply token by token: first any thinking, and then the answer or the calls.

use super::{ChatModel, OnText};
use crate::{
    ChatReply, ChatRequest, GuidedThought, InferenceError, Result, StopCause, ToolChoice,
    sampler::Sampler,
    text::{Grammar, Interruption, ReplyText, THINK_CLOSE, Thinking},
    transformer::{BATCH_TOKENS, Sequence},
};

/// The most that a thought may take to finish a sentence.
const SENTENCE_TOKENS: usize = 32;

pub struct Generation<'a> {
    model: &'a mut ChatModel,
    request: &'a ChatRequest,
    sequence: &'a mut Sequence,
    on_text: &'a mut OnText<'a>,
    sampler: Sampler,
    /// The scores of the next token.
    logits: Vec<f32>,
    thinking: Thinking,
    reply: ChatReply,
    /// The most that `reply.completion_tokens` may reach.
    max_tokens: usize,
}

impl<'a> Generation<'a> {
    pub fn new(
        model: &'a mut ChatModel,
        request: &'a ChatRequest,
        sequence: &'a mut Sequence,
        on_text: &'a mut OnText<'a>,
    ) -> Self {
        let reply = ChatReply { cached_tokens: sequence.len(), ..ChatReply::default() };
        let (sampler, max_tokens) = (Sampler::new(request), request.max_tokens.unwrap_or(usize::MAX));
        let (logits, thinking) = Default::default();
        Self { model, request, sequence, on_text, sampler, logits, thinking, reply, max_tokens }
    }

    /// `thought` is given if the prompt ends in its opening.
    pub fn run(mut self, prompt: &[u32], thought: Option<&GuidedThought>) -> Result<ChatReply> {
        self.reply.prompt_tokens = prompt.len();
        self.read(&prompt[self.sequence.len()..])?;
        let mut request = self.request.clone();
        if let Some(thought) = thought {
            self.think_as_guided(thought, &mut request)?;
        } else if self.starts_thinking(prompt) {
            self.think(|_, _| false)?;
            self.end_thinking("")?;
        }
        if !self.is_cut_short() {
            self.answer(&request)?;
        }
        Ok(self.reply)
    }

    fn starts_thinking(&self, prompt: &[u32]) -> bool {
        let vocabulary = &self.model.vocabulary;
        vocabulary.opens_thinking(prompt) || vocabulary.opens_thinking(Sampler::likeliest(&self.logits).as_slice())
    }

    /// Holds the request to what the model resolves. Left free, it often does the opposite of what it has just thought.
    fn think_as_guided(&mut self, thought: &GuidedThought, request: &mut ChatRequest) -> Result<()> {
        let max_tokens = std::mem::replace(&mut self.max_tokens, usize::MAX);
        self.thinking.push(thought.opening.as_bytes());
        self.think(|thinking, tokens| {
            tokens >= thought.min_tokens && thinking.is_settled()
                || tokens >= thought.max_tokens && thinking.ends_sentence()
                || tokens >= thought.max_tokens + SENTENCE_TOKENS
        })?;
        let names = self.request.callable().filter_map(|tool| tool["name"].as_str());
        let unwanted = names.filter(|name| !self.thinking.resolves_to_call(name, thought.opening.len()));
        request.barred_tools.extend(unwanted.map(String::from).chain(thought.spent_tools.clone()));
        let calls = request.callable().next().is_some();
        request.tool_choice = if calls { ToolChoice::Required } else { ToolChoice::None };
        self.end_thinking(if calls { "" } else { &thought.before_answer })?;
        self.max_tokens = max_tokens.saturating_add(self.reply.completion_tokens);
        Ok(())
    }

    /// Lets the model write until it would stop, or until `is_enough`, which is given the count of new tokens.
    fn think(&mut self, is_enough: impl Fn(&Thinking, usize) -> bool) -> Result<()> {
        for tokens in 0.. {
            let token = self.sampler.sample(&self.logits, |_| true).unwrap_or_default();
            let bytes = self.model.vocabulary.decode(&[token]);
            let would_stop = self.model.vocabulary.is_end(token) || Thinking::is_closed_by(&bytes);
            if would_stop || is_enough(&self.thinking, tokens) || self.is_cut_short() {
                break;
            }
            self.thinking.push(&bytes);
            self.reply.completion_tokens += 1;
            self.read(&[token])?;
        }
        Ok(())
    }

    fn end_thinking(&mut self, last_words: &str) -> Result<()> {
        if !self.is_cut_short() {
            let ending = self.thinking.on_new_line(format!("{last_words}\n{THINK_CLOSE}\n").trim_start());
            let tokens = self.model.vocabulary.encode(&ending)?;
            self.reply.completion_tokens += tokens.len();
            self.read(&tokens)?;
        }
        (self.reply.thinking, self.reply.thinking_tokens) = (self.thinking.text(), self.reply.completion_tokens);
        Ok(())
    }

    fn answer(&mut self, request: &ChatRequest) -> Result<()> {
        let (start, format) = (self.sequence.len(), self.model.template.call_format(request));
        let mut grammar = Grammar::new(request, format, &self.model.vocabulary)?;
        let (mut text, first_logits) = (ReplyText::new(request, format), self.logits.clone());
        loop {
            let vocabulary = &self.model.vocabulary;
            let choice = self.sampler.sample(&self.logits, |_| true).unwrap_or_default();
            // A model that wants to talk after its calls would otherwise be driven to make more and more of them.
            let token = grammar.accept(choice, |is_allowed| match vocabulary.end_token() {
                end if is_allowed(end) && text.has_call() => Some(end),
                _ => self.sampler.sample(&self.logits, is_allowed),
            })?;
            self.reply.completion_tokens += 1;
            if vocabulary.is_end(token) {
                break;
            }
            // What the grammar leaves no choice about is read in one batch, which is quicker than writing it.
            let tokens = [vec![token], grammar.take_forced()].concat();
            self.reply.completion_tokens += tokens.len() - 1;
            let new_text = text.push(&vocabulary.decode(&tokens));
            self.notify(&new_text)?;
            match text.interruption {
                Some(Interruption::UntaggedCall) => {
                    self.sequence.truncate(start);
                    self.logits = first_logits;
                    return self.call_after(text.into_lead_in(), request);
                }
                Some(Interruption::StopText | Interruption::EarlyCall) => break,
                None if self.is_cut_short() => break,
                None => self.read(&tokens)?,
            }
        }
        let rest = text.finish(&mut self.reply);
        self.notify(&rest)
    }

    /// Goes on from the text that has been handed out, with a call.
    fn call_after(&mut self, lead_in: String, request: &ChatRequest) -> Result<()> {
        if !lead_in.is_empty() {
            self.read(&self.model.vocabulary.encode(&lead_in)?)?;
        }
        self.answer(&ChatRequest { tool_choice: ToolChoice::Required, ..request.clone() })?;
        self.reply.content = lead_in;
        Ok(())
    }

    /// Whether `max_tokens` or the context is used up, which is then noted in the reply.
    fn is_cut_short(&mut self) -> bool {
        let room = self.model.context_tokens.saturating_sub(self.reply.prompt_tokens);
        if self.reply.completion_tokens >= self.max_tokens.min(room) {
            self.reply.finish = StopCause::Length;
        }
        self.reply.finish == StopCause::Length
    }

    /// Adds these tokens to the sequence.
    fn read(&mut self, tokens: &[u32]) -> Result<()> {
        self.model.cache.make_room(self.sequence.len() + tokens.len());
        let mut hidden = None;
        for batch in tokens.chunks(BATCH_TOKENS) {
            self.notify("")?;
            hidden = Some(self.model.transformer.forward(batch, self.sequence)?);
        }
        let hidden = hidden.ok_or_else(|| InferenceError::model("its template wrote an empty prompt"))?;
        self.logits = self.model.transformer.logits(&hidden)?;
        Ok(())
    }

    fn notify(&mut self, text: &str) -> Result<()> {
        (self.on_text)(text).continue_value().ok_or(InferenceError::Cancelled)
    }
}
