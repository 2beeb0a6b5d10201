//! The layers of BERT and of XLM-RoBERTa, which differ only in where positions start.

use super::{
    matrix::Matrix,
    numbers::{LayerNorm, add, gelu, softmax},
    weights::{Linear, Table, Weights},
};
use crate::Result;

pub struct Encoder {
    pub width: usize,
    pub max_tokens: usize,
    heads: usize,
    first_position: usize,
    words: Table,
    positions: Table,
    segments: Table,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: LayerNorm,
    up: Linear,
    down: Linear,
    norm: LayerNorm,
}

/// The tokens whose states the caller needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    All,
    First,
}

impl Encoder {
    pub fn load(weights: &mut Weights) -> Result<Self> {
        let config = weights.config.clone();
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let layer = |number| {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            Ok(Layer {
                query: weights.linear(&name("attention.self.query"), width, width)?,
                key: weights.linear(&name("attention.self.key"), width, width)?,
                value: weights.linear(&name("attention.self.value"), width, width)?,
                attended: weights.linear(&name("attention.output.dense"), width, width)?,
                attended_norm: weights.norm(&name("attention.output.LayerNorm"))?,
                up: weights.linear(&name("intermediate.dense"), inner, width)?,
                down: weights.linear(&name("output.dense"), width, inner)?,
                norm: weights.norm(&name("output.LayerNorm"))?,
            })
        };
        Ok(Self {
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            width,
            max_tokens: config.max_position_embeddings - config.first_position(),
            heads: config.num_attention_heads,
            first_position: config.first_position(),
            words: weights.table("embeddings.word_embeddings")?,
            positions: weights.table("embeddings.position_embeddings")?,
            segments: weights.table("embeddings.token_type_embeddings")?,
            norm: weights.norm("embeddings.LayerNorm")?,
        })
    }

    /// One row for each wanted token. A token's segment says which text of a pair it belongs to.
    pub fn states(&self, tokens: &[u32], segments: &[u32], wanted: Wanted) -> Result<Vec<f32>> {
        let mut states = self.positions.rows(self.first_position, tokens.len())?;
        add(&mut states, &self.words.look_up(tokens)?);
        add(&mut states, &self.segments.look_up(segments)?);
        states = self.norm.apply(states);
        for (number, layer) in (1..).zip(&self.layers) {
            let needs_only_first = wanted == Wanted::First && number == self.layers.len();
            states = layer.forward(if needs_only_first { &states[..self.width] } else { &states }, &states, self.heads);
        }
        Ok(states)
    }
}

impl Layer {
    /// The next states of the tokens in `own`, which attend to those in `all`.
    fn forward(&self, own: &[f32], all: &[f32], heads: usize) -> Vec<f32> {
        let mut states = self.attended.apply(&self.attend(own, all, heads));
        add(&mut states, own);
        let states = self.attended_norm.apply(states);
        let mut inner = self.up.apply(&states);
        gelu(&mut inner);
        let mut output = self.down.apply(&inner);
        add(&mut output, &states);
        self.norm.apply(output)
    }

    fn attend(&self, own: &[f32], all: &[f32], heads: usize) -> Vec<f32> {
        let (queries, keys, values) = (self.query.apply(own), self.key.apply(all), self.value.apply(all));
        let width = self.query.width();
        let (size, tokens, mut output) = (width / heads, all.len() / width, vec![0.0; own.len()]);
        for start in (0..width).step_by(size) {
            let of_head = |rows: &[f32]| Vec::from_iter(rows.chunks(width).map(|row| &row[start..][..size])).concat();
            let mut shares = Matrix::new(&of_head(&keys), size).multiply(&of_head(&queries));
            softmax(&mut shares, tokens, (size as f32).sqrt().recip());
            let columns: Vec<_> =
                (start..start + size).flat_map(|at| values[at..].iter().step_by(width)).copied().collect();
            let mixed = Matrix::new(&columns, tokens).multiply(&shares);
            for (row, mixed) in output.chunks_mut(width).zip(mixed.chunks(size)) {
                row[start..][..size].copy_from_slice(mixed);
            }
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device, Tensor};
    use candle_nn::{VarBuilder, VarMap};
    use candle_transformers::models::bert::BertModel;

    use super::*;

    #[test]
    fn its_states_are_those_of_candles_own_bert() {
        let config = serde_json::json!({
            "vocab_size": 50, "hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 40,
            "hidden_act": "gelu", "hidden_dropout_prob": 0.0, "max_position_embeddings": 32, "type_vocab_size": 2,
            "initializer_range": 0.02, "layer_norm_eps": 1e-12, "pad_token_id": 0,
        });
        let (folder, variables, mut random) =
            (tempfile::tempdir().unwrap(), VarMap::new(), fastrand::Rng::with_seed(1));
        let builder = VarBuilder::from_varmap(&variables, DType::F32, &Device::Cpu);
        let reference = BertModel::load(builder, &serde_json::from_value(config.clone()).unwrap()).unwrap();
        let mut named = Vec::from_iter(variables.data().lock().unwrap().clone());
        named.sort_by(|one, other| one.0.cmp(&other.0));
        for (_, variable) in named {
            let numbers = Vec::from_iter((0..variable.elem_count()).map(|_| random.f32() - 0.5));
            variable.set(&Tensor::from_vec(numbers, variable.shape(), &Device::Cpu).unwrap()).unwrap();
        }
        variables.save(folder.path().join("model.safetensors")).unwrap();
        std::fs::write(folder.path().join("config.json"), config.to_string()).unwrap();

        let (tokens, segments) = ([1, 7, 7, 49, 3, 20, 2], [0, 0, 0, 0, 1, 1, 1]);
        let batch = |ids: [u32; 7]| Tensor::new(&[ids], &Device::Cpu).unwrap();
        let exact = reference.forward(&batch(tokens), &batch(segments), None).unwrap();
        let exact: Vec<f32> = exact.flatten_all().unwrap().to_vec1().unwrap();
        let encoder = Encoder::load(&mut Weights::open(folder.path()).unwrap()).unwrap();
        for (wanted, count) in [(Wanted::All, exact.len()), (Wanted::First, 24)] {
            let states = encoder.states(&tokens, &segments, wanted).unwrap();
            assert_eq!(states.len(), count);
            assert!(states.iter().zip(&exact).all(|(own, exact)| (own - exact).abs() < 0.005), "{states:?} {exact:?}");
        }
        assert!(encoder.states(&[50], &[0], Wanted::All).is_err());
    }
}
