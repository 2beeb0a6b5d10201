//! Models of BERT's family, on the CPU: one that embeds a text, and one that judges how well a text answers a query.
//!
//! A text runs on the caller's thread alone. Several at once use more cores, and need no padding to a common length.

mod encoder;
mod matrix;
mod numbers;
mod weights;

use std::{fs::File, io::Read, path::Path};

use rayon::{ThreadPoolBuilder, prelude::*};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokenizers::{Tokenizer, TruncationParams};

use self::{
    encoder::{Encoder, Wanted},
    weights::{Linear, Weights, read_json},
};
use crate::{InferenceError, Result};

/// The rest of a longer text is not read.
const MAX_TOKENS: usize = 512;
/// For a model that does not say how long its training texts were.
const DEFAULT_WINDOW: usize = 128;

pub struct Bert {
    /// From the content of its files, so it changes exactly when the model does.
    pub name: String,
    tokenizer: Tokenizer,
    encoder: Encoder,
    pooled: Wanted,
    /// A text that is longer than those it was trained on is read in parts of this length.
    window: usize,
}

impl Bert {
    pub fn load(folder: &Path) -> Result<Self> {
        let encoder = Encoder::load(&mut Weights::open(folder)?)?;
        let setting =
            |file: &str, key: &str| read_json::<Value>(folder, file).map(|it| it[key].clone()).unwrap_or_default();
        let takes_first = setting("1_Pooling/config.json", "pooling_mode_cls_token") == true;
        let window =
            setting("sentence_bert_config.json", "max_seq_length").as_u64().map_or(DEFAULT_WINDOW, |it| it as usize);
        Ok(Self {
            name: format!("bert{}@{}", if takes_first { "-cls" } else { "" }, digest(folder)?),
            tokenizer: tokenizer(folder, None)?,
            pooled: if takes_first { Wanted::First } else { Wanted::All },
            window: window.clamp(3, encoder.max_tokens.min(MAX_TOKENS)),
            encoder,
        })
    }

    /// The sum over the pooled tokens, which points the same way as their mean.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        // The tokenizer's own truncation stops early, so its overflow does not hold the rest.
        let encoding = self.tokenizer.encode_fast(text, true).map_err(InferenceError::model)?;
        let [opening, words @ .., closing] = encoding.get_ids() else {
            return Err(InferenceError::model("a text has no marks around it"));
        };
        let mut sum = vec![0.0; self.encoder.width];
        for window in words.chunks(self.window - 2).take(MAX_TOKENS / self.window) {
            let tokens = [&[*opening], window, &[*closing]].concat();
            let states = self.encoder.states(&tokens, &vec![0; tokens.len()], self.pooled)?;
            states.chunks(sum.len()).for_each(|state| numbers::add(&mut sum, state));
        }
        Ok(sum)
    }

    /// On every core, in threads of its own that each call `on_start` first.
    pub fn embed_all(&self, texts: &[String], on_start: fn()) -> Result<Vec<Result<Vec<f32>>>> {
        let threads =
            ThreadPoolBuilder::new().start_handler(move |_| on_start()).build().map_err(std::io::Error::other)?;
        Ok(threads.install(|| texts.par_iter().with_max_len(1).map(|text| self.embed(text)).collect()))
    }
}

pub struct CrossEncoder {
    tokenizer: Tokenizer,
    encoder: Encoder,
    pooler: Linear,
    classifier: Linear,
}

impl CrossEncoder {
    pub fn load(folder: &Path) -> Result<Self> {
        let mut weights = Weights::open(folder)?;
        let encoder = Encoder::load(&mut weights)?;
        let (pooler, classifier) = match weights.config.model_type.ends_with("roberta") {
            true => ("classifier.dense", "classifier.out_proj"),
            false => ("pooler.dense", "classifier"),
        };
        Ok(Self {
            tokenizer: tokenizer(folder, Some(encoder.max_tokens.min(MAX_TOKENS)))?,
            pooler: weights.linear(pooler, encoder.width, encoder.width)?,
            classifier: weights.linear(classifier, 1, encoder.width)?,
            encoder,
        })
    }

    /// Higher for a better answer.
    pub fn score(&self, query: &str, text: &str) -> Result<f32> {
        let pair = self.tokenizer.encode_fast((query, text), true).map_err(InferenceError::model)?;
        let state = self.encoder.states(pair.get_ids(), pair.get_type_ids(), Wanted::First)?;
        Ok(self.classifier.apply(&Vec::from_iter(self.pooler.apply(&state).into_iter().map(f32::tanh)))[0])
    }
}

fn tokenizer(folder: &Path, max_tokens: Option<usize>) -> Result<Tokenizer> {
    let failed = |error| InferenceError::model(format!("tokenizer.json: {error}"));
    let mut tokenizer = Tokenizer::from_file(folder.join("tokenizer.json")).map_err(failed)?;
    let truncation = max_tokens.map(|max_length| TruncationParams { max_length, ..TruncationParams::default() });
    tokenizer.with_padding(None).with_truncation(truncation).map_err(failed)?;
    Ok(tokenizer)
}

fn digest(folder: &Path) -> Result<String> {
    let (mut digest, mut block) = (Sha256::new(), vec![0; 1 << 20]);
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        let mut file =
            File::open(folder.join(name)).map_err(|error| InferenceError::model(format!("{name}: {error}")))?;
        while let length @ 1.. = file.read(&mut block)? {
            digest.update(&block[..length]);
        }
    }
    Ok(hex::encode(&digest.finalize()[..8]))
}
