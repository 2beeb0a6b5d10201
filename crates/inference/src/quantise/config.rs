//! A Hugging Face model's JSON files, as GGUF metadata.

use std::{f32::consts::TAU, fs, path::Path};

use candle_core::quantized::gguf_file::Value as Metadata;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    InferenceError, Result,
    transformer::{Architecture, rope_frequencies},
};

#[derive(Deserialize)]
pub struct HubConfig {
    model_type: String,
    num_hidden_layers: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    vocab_size: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    #[serde(alias = "rope_parameters")]
    rope_scaling: Option<RopeScaling>,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    bos_token_id: Option<u32>,
    /// One id or a list of them.
    #[serde(default)]
    eos_token_id: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RopeScaling {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f32>,
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

impl HubConfig {
    pub fn read(folder: &Path) -> Result<Self> {
        let invalid = |error| InferenceError::model(format!("config.json: {error}"));
        let json: Value = serde_json::from_str(&read(folder, "config.json")?).map_err(invalid)?;
        Architecture::named(json["model_type"].as_str().unwrap_or_default())?;
        if json.get("quantization_config").is_some() {
            return Err(InferenceError::model("it is quantised already; name the original model or a GGUF file"));
        }
        let config = Self::deserialize(json).map_err(invalid)?;
        config.rope_factors()?;
        Ok(config)
    }

    pub fn architecture(&self) -> Result<Architecture> {
        Architecture::named(&self.model_type)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1)).max(2) as usize
    }

    fn rope_base(&self) -> f32 {
        self.rope_theta.or_else(|| self.rope_scaling.as_ref()?.rope_theta).unwrap_or(10_000.0)
    }

    /// What Llama 3.1 and later divide each frequency by: slow ones are stretched, and fast ones are kept.
    pub fn rope_factors(&self) -> Result<Option<Vec<f32>>> {
        let Some(scaling) = &self.rope_scaling else { return Ok(None) };
        match scaling.rope_type.as_deref().or(scaling.r#type.as_deref()).unwrap_or("default") {
            "default" => return Ok(None),
            "llama3" => {}
            other => return Err(InferenceError::model(format!("its RoPE scaling, `{other}`, is not supported"))),
        }
        let factor = |frequency: f32| {
            let turns = scaling.original_max_position_embeddings * frequency / TAU;
            let kept = (turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor);
            let kept = kept.clamp(0.0, 1.0);
            1.0 / ((1.0 - kept) / scaling.factor + kept)
        };
        Ok(Some(rope_frequencies(self.rope_base(), self.head_size()).into_iter().map(factor).collect()))
    }

    pub fn metadata(&self, folder: &Path) -> Result<Vec<(String, Metadata)>> {
        let head_size = Metadata::U32(self.head_size() as u32);
        let sizes = [
            ("block_count", Metadata::U32(self.num_hidden_layers)),
            ("context_length", Metadata::U32(self.max_position_embeddings)),
            ("embedding_length", Metadata::U32(self.hidden_size)),
            ("feed_forward_length", Metadata::U32(self.intermediate_size)),
            ("vocab_size", Metadata::U32(self.vocab_size)),
            ("attention.head_count", Metadata::U32(self.num_attention_heads)),
            ("attention.head_count_kv", Metadata::U32(self.num_key_value_heads.unwrap_or(self.num_attention_heads))),
            ("attention.key_length", head_size.clone()),
            ("attention.value_length", head_size),
            ("attention.layer_norm_rms_epsilon", Metadata::F32(self.rms_norm_eps)),
            ("rope.freq_base", Metadata::F32(self.rope_base())),
        ];
        // The tokenizer is kept whole. Without token lists llama.cpp can still time the file, though not chat with it.
        let texts = [
            ("general.architecture", self.model_type.clone()),
            ("tokenizer.ggml.model", "none".into()),
            ("tokenizer.huggingface.json", read(folder, "tokenizer.json")?),
            ("tokenizer.chat_template", chat_template(folder)?),
        ];
        let eos = self.eos_token_id.as_u64().or_else(|| self.eos_token_id[0].as_u64());
        let ids = [("bos", self.bos_token_id), ("eos", eos.and_then(|id| id.try_into().ok()))];

        let mut metadata = Vec::from(texts.map(|(key, text)| (key.to_owned(), Metadata::String(text))));
        metadata.extend(sizes.map(|(key, value)| (format!("{}.{key}", self.model_type), value)));
        let id =
            |(name, id): (&str, Option<u32>)| Some((format!("tokenizer.ggml.{name}_token_id"), Metadata::U32(id?)));
        metadata.extend(ids.into_iter().filter_map(id));
        Ok(metadata)
    }
}

fn chat_template(folder: &Path) -> Result<String> {
    read(folder, "chat_template.jinja").or_else(|_| {
        let settings: Value = serde_json::from_str(&read(folder, "tokenizer_config.json")?).unwrap_or_default();
        let template = settings["chat_template"].as_str().map(str::to_owned);
        template.ok_or_else(|| InferenceError::model("it has no chat template; name a model that was trained to chat"))
    })
}

fn read(folder: &Path, name: &str) -> Result<String> {
    fs::read_to_string(folder.join(name)).map_err(|error| InferenceError::model(format!("{name}: {error}")))
}
