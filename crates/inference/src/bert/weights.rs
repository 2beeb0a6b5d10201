//! Reads an encoder's config and tensors, and checks that they fit each other.

use std::path::Path;

use candle_core::DType;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    matrix::Matrix,
    numbers::{LayerNorm, add},
};
use crate::{
    InferenceError, Result,
    safetensors::{self, StoredTensor},
};

/// Room for a few words between a pair's marks.
const MIN_TOKENS: usize = 8;

#[derive(Clone, Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    #[serde(default)]
    pub model_type: String,
    hidden_act: String,
    layer_norm_eps: f32,
}

impl Config {
    pub fn first_position(&self) -> usize {
        if self.model_type.ends_with("roberta") { 2 } else { 0 }
    }
}

pub fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let failed = |cause: &dyn std::fmt::Display| InferenceError::model(format!("{name}: {cause}"));
    let bytes = std::fs::read(folder.join(name)).map_err(|error| failed(&error))?;
    serde_json::from_slice(&bytes).map_err(|error| failed(&error))
}

pub struct Weights {
    pub config: Config,
    tensors: Vec<StoredTensor>,
}

impl Weights {
    pub fn open(folder: &Path) -> Result<Self> {
        let config: Config = read_json(folder, "config.json")?;
        let is_known =
            ["", "bert", "roberta", "xlm-roberta"].contains(&&*config.model_type) && config.hidden_act == "gelu";
        let is_sound = config.hidden_size.checked_rem(config.num_attention_heads) == Some(0)
            && config.num_hidden_layers > 0
            && config.max_position_embeddings >= config.first_position() + MIN_TOKENS;
        if !is_known || !is_sound {
            return Err(InferenceError::model("config.json is not that of a BERT or RoBERTa model with GELU"));
        }
        Ok(Self { config, tensors: safetensors::list(folder)? })
    }

    /// A model with a head has the encoder's names under `bert.` or `roberta.`.
    fn take(&mut self, name: &str, fits: impl Fn((usize, usize)) -> bool) -> Result<Table> {
        let is_it = |it: &StoredTensor| {
            it.name.strip_suffix(name).is_some_and(|rest| ["", "bert.", "roberta."].contains(&rest))
        };
        let position = self.tensors.iter().position(|it| is_it(it) && fits(it.rows_and_columns()));
        let missing = || InferenceError::model(format!("it has no tensor `{name}` of the size that config.json gives"));
        Ok(Table(self.tensors.swap_remove(position.ok_or_else(missing)?)))
    }

    fn numbers(&mut self, name: &str, rows: usize, columns: usize) -> Result<Vec<f32>> {
        self.take(name, |shape| shape == (rows, columns))?.rows(0, rows)
    }

    pub fn table(&mut self, name: &str) -> Result<Table> {
        let width = self.config.hidden_size;
        self.take(&format!("{name}.weight"), |(_, columns)| columns == width)
    }

    pub fn linear(&mut self, name: &str, outputs: usize, inputs: usize) -> Result<Linear> {
        let matrix = Matrix::new(&self.numbers(&format!("{name}.weight"), outputs, inputs)?, inputs);
        Ok(Linear { matrix, bias: self.numbers(&format!("{name}.bias"), outputs, 1)? })
    }

    pub fn norm(&mut self, name: &str) -> Result<LayerNorm> {
        let Config { hidden_size, layer_norm_eps: epsilon, .. } = self.config;
        let mut part = |part: &str| self.numbers(&format!("{name}.{part}"), hidden_size, 1);
        Ok(LayerNorm { weight: part("weight")?, bias: part("bias")?, epsilon })
    }
}

/// It stays in its file. A multilingual model's table of words is nine tenths of it, and a text needs few of them.
pub struct Table(StoredTensor);

impl Table {
    pub fn rows(&self, first: usize, count: usize) -> Result<Vec<f32>> {
        if first + count > self.0.rows_and_columns().0 {
            return Err(InferenceError::model(format!("`{}` has no row {}", self.0.name, first + count - 1)));
        }
        Ok(self.0.read_rows(first..first + count)?.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?)
    }

    pub fn look_up(&self, ids: &[u32]) -> Result<Vec<f32>> {
        let runs = ids.chunk_by(u32::eq).map(|run| Ok(self.rows(run[0] as usize, 1)?.repeat(run.len())));
        Ok(runs.collect::<Result<Vec<_>>>()?.concat())
    }
}

pub struct Linear {
    matrix: Matrix,
    bias: Vec<f32>,
}

impl Linear {
    pub fn width(&self) -> usize {
        self.matrix.rows
    }

    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        let mut output = self.matrix.multiply(input);
        add(&mut output, &self.bias);
        output
    }
}
