//! Text to tokens and back, for byte-level BPE tokenizers.

use std::{collections::HashMap, sync::Arc};

use candle_core::quantized::{gguf_file::Value as Metadata, tokenizer::TokenizerFromGguf};
use llguidance::{
    ParserFactory,
    toktrie::{InferenceCapabilities, TokEnv, TokRxInfo, TokTrie, TokenizerEnv},
};
use tokenizers::{
    DecoderWrapper, Tokenizer,
    pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence},
};

use super::{THINK_CLOSE, THINK_OPEN};
use crate::{InferenceError, Result, transformer::GgufFile};

/// The tokens with which the supported families end a turn. A GGUF file names only one of them.
const END_TOKENS: [&str; 5] = ["<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|endoftext|>", "<|end_of_text|>"];
/// Stands for the `<` of a control token in outside text. A prompt is tokenised in pieces that end there.
const ESCAPED_BRACKET: &str = "<⸘";

pub struct Vocabulary {
    tokens: Arc<Tokens>,
    /// Every added token, such as `<|im_start|>` or `<tool_call>`.
    control_tokens: Vec<String>,
    pub(super) parsers: ParserFactory,
    pub(super) bos_token: String,
    pub(super) eos_token: String,
}

struct Tokens {
    tokenizer: Tokenizer,
    trie: TokTrie,
}

impl TokenizerEnv for Tokens {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            let encoding = self.tokenizer.encode_fast(text, false);
            encoding.map_or_else(|_| self.trie.greedy_tokenize(text.as_bytes()), |it| it.get_ids().to_vec())
        })
    }
}

impl Vocabulary {
    pub fn read(file: &mut GgufFile, size: usize) -> Result<Self> {
        let tokenizer = match file.text("tokenizer.huggingface.json") {
            Ok(json) => Tokenizer::from_bytes(json).map_err(InferenceError::model)?,
            Err(_) => rebuild_tokenizer(file)?,
        };
        let id = |key| file.count(key).ok().and_then(|id| u32::try_from(id).ok());
        Self::new(tokenizer, size, id("tokenizer.ggml.bos_token_id"), id("tokenizer.ggml.eos_token_id"))
    }

    /// `size` is the model's, which may be padded beyond the tokenizer's.
    pub(super) fn new(mut tokenizer: Tokenizer, size: usize, bos: Option<u32>, eos: Option<u32>) -> Result<Self> {
        if !matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_))) {
            return Err(InferenceError::model("its tokenizer is not byte-level BPE, as those of Llama 3 and Qwen are"));
        }
        tokenizer.with_padding(None).with_truncation(None).map_err(InferenceError::model)?;
        let ends = eos.into_iter().chain(END_TOKENS.iter().filter_map(|token| tokenizer.token_to_id(token)));
        let ends: Vec<u32> = ends.filter(|&id| (id as usize) < size).collect();
        let end = *ends.first().ok_or_else(|| InferenceError::model("its tokenizer has no token that ends a reply"))?;
        let info = TokRxInfo::new(size as u32, end);
        let trie = TokTrie::from(&info, &token_bytes(&tokenizer, size, &ends)).with_eos_tokens(&ends);

        let name = |id: Option<u32>| id.and_then(|id| tokenizer.id_to_token(id)).unwrap_or_default();
        let (bos_token, eos_token) = (name(bos), name(Some(end)));
        let control_tokens = tokenizer.get_added_tokens_decoder().into_values().map(|token| token.content).collect();
        let tokens = Arc::new(Tokens { tokenizer, trie });
        let environment: TokEnv = tokens.clone();
        let mut parsers =
            ParserFactory::new(&environment, InferenceCapabilities::default(), &[]).map_err(InferenceError::model)?;
        parsers.quiet();
        Ok(Self { tokens, control_tokens, parsers, bos_token, eos_token })
    }

    /// Marks the control tokens in outside text, so that [`Self::encode`] reads them as ordinary characters.
    pub fn escape(&self, text: &str) -> String {
        let mut pieces = text.split('<');
        let mut escaped = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let opens = |token: &String| token.strip_prefix('<').is_some_and(|rest| piece.starts_with(rest));
            escaped.extend([if self.control_tokens.iter().any(opens) { ESCAPED_BRACKET } else { "<" }, piece]);
        }
        escaped
    }

    pub fn encode(&self, prompt: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for piece in prompt.split_inclusive(ESCAPED_BRACKET) {
            let piece = piece.strip_suffix(ESCAPED_BRACKET).map_or_else(|| piece.to_owned(), |rest| format!("{rest}<"));
            tokens.extend(self.tokens.tokenizer.encode_fast(piece, false).map_err(InferenceError::model)?.get_ids());
        }
        Ok(tokens)
    }

    /// The bytes need not be whole characters.
    pub fn decode(&self, tokens: &[u32]) -> Vec<u8> {
        self.tokens.trie.decode_ext(tokens, false)
    }

    pub fn end_token(&self) -> u32 {
        self.tokens.trie.eos_token()
    }

    pub fn is_end(&self, token: u32) -> bool {
        self.tokens.trie.eos_tokens().contains(&token)
    }

    /// Whether these tokens end in `<think>`, and perhaps a line break.
    pub fn opens_thinking(&self, tokens: &[u32]) -> bool {
        self.decode(&tokens[tokens.len().saturating_sub(2)..]).trim_ascii_end().ends_with(THINK_OPEN.as_bytes())
    }
}

/// What each token adds to a reply. Tokens that are no text get llguidance's mark, so that no grammar allows them.
fn token_bytes(tokenizer: &Tokenizer, size: usize, ends: &[u32]) -> Vec<Vec<u8>> {
    // Byte-level BPE writes a printable byte as itself, and numbers the others from U+0100.
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    let alphabet: HashMap<u32, u8> =
        printable.into_iter().map(|byte| (byte.into(), byte)).chain((256..).zip(others)).collect();
    let added = tokenizer.get_added_tokens_decoder();
    let is_markup = |name: &str| [super::CALL_OPEN, super::CALL_CLOSE, THINK_OPEN, THINK_CLOSE].contains(&name);
    let bytes = |id: u32| match added.get(&id) {
        _ if ends.contains(&id) => None,
        Some(token) => (!token.special || is_markup(&token.content)).then(|| token.content.clone().into_bytes()),
        None => tokenizer.id_to_token(id)?.chars().map(|letter| alphabet.get(&letter.into()).copied()).collect(),
    };
    let marked = |id: u32| [&[TokTrie::SPECIAL_TOKEN_MARKER], format!("<[{id}]>").as_bytes()].concat();
    (0..size as u32).map(|id| bytes(id).unwrap_or_else(|| marked(id))).collect()
}

/// From the token lists in llama.cpp's files. candle would split words wrongly for a family that it does not know.
fn rebuild_tokenizer(file: &mut GgufFile) -> Result<Tokenizer> {
    const FAMILY: &str = "tokenizer.ggml.pre";
    let family = match file.text(FAMILY).unwrap_or_default() {
        "llama3" | "llama-bpe" | "llama-v3" | "smaug-bpe" => "llama3",
        "qwen2" | "deepseek-r1-qwen" => "qwen2",
        "smollm" => "smollm",
        other => return Err(InferenceError::model(format!("its tokenizer, `{other}`, is not supported"))),
    };
    file.content.metadata.insert(FAMILY.into(), Metadata::String(family.into()));
    file.content.metadata.insert("tokenizer.ggml.ignore_merges".into(), Metadata::Bool(family == "llama3"));
    let mut tokenizer = Tokenizer::from_gguf(&file.content)?;
    if family == "smollm" {
        let steps = vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()];
        tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
    }
    Ok(tokenizer)
}
