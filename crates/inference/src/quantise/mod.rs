//! Turns a Hugging Face model folder into one GGUF file of about 4.5 bits a weight.

mod config;

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use candle_core::{
    Device, Tensor,
    quantized::{GgmlDType, QTensor, ggml_file::qtensor_from_ggml, gguf_file},
};
use rayon::prelude::*;

use self::config::HubConfig;
use crate::{
    InferenceError, Result, check_memory,
    safetensors::{self, StoredTensor},
};

/// Hugging Face's name for each part, and GGUF's.
const PARTS: [(&str, &str); 14] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];
/// These lose the most by rounding, so they get 6 bits.
const SENSITIVE: [&str; 3] = ["token_embd.weight", "output.weight", "attn_v.weight"];

/// Says from the folder's small files whether its model can be run, so that no weights are fetched in vain.
pub fn check_supported(folder: &Path) -> Result<()> {
    HubConfig::read(folder)?.metadata(folder).map(drop)
}

/// About how large 16-bit weights of this size come out.
pub fn quantised_size(bytes: u64) -> u64 {
    bytes / 3
}

/// `on_progress` is told how many bytes have been read, and of how many.
pub fn quantise(folder: &Path, output: &File, mut on_progress: impl FnMut(u64, u64)) -> Result<()> {
    let config = HubConfig::read(folder)?;
    let (metadata, stored) = (config.metadata(folder)?, safetensors::list(folder)?);
    let (mut done, total) = (0, stored.iter().map(StoredTensor::size).sum());
    check_memory(quantised_size(total))?;

    let mut tensors = Vec::new();
    for tensor in &stored {
        on_progress(done, total);
        done += tensor.size();
        let is_tied = config.tie_word_embeddings && tensor.name == "lm_head.weight";
        if !is_tied && !tensor.name.ends_with(".inv_freq") {
            let name = gguf_name(&tensor.name)
                .ok_or_else(|| InferenceError::model(format!("its tensor `{}` is not supported", tensor.name)))?;
            tensors.push((quantise_tensor(tensor, &name, &config)?, name));
        }
    }
    if let Some(factors) = config.rope_factors()? {
        let factors = QTensor::quantize(&Tensor::new(factors, &Device::Cpu)?, GgmlDType::F32)?;
        tensors.push((factors, "rope_freqs.weight".into()));
    }
    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(tensor, name)| (name.as_str(), tensor)).collect();
    let mut writer = BufWriter::new(output);
    gguf_file::write(&mut writer, &metadata, &tensors)?;
    Ok(writer.flush()?)
}

fn gguf_name(name: &str) -> Option<String> {
    let (path, kind) = name.rsplit_once('.')?;
    let (prefix, part) = match path.strip_prefix("model.layers.").and_then(|rest| rest.split_once('.')) {
        Some((layer, part)) => (format!("blk.{layer}."), part),
        None => (String::new(), path),
    };
    PARTS.iter().find(|(theirs, _)| *theirs == part).map(|(_, ours)| format!("{prefix}{ours}.{kind}"))
}

fn quantise_tensor(tensor: &StoredTensor, name: &str, config: &HubConfig) -> Result<QTensor> {
    let (rows, columns) = tensor.rows_and_columns();
    let preferred = if SENSITIVE.iter().any(|it| name == *it || name.ends_with(&format!(".{it}"))) {
        GgmlDType::Q6K
    } else {
        GgmlDType::Q4K
    };
    let fitting = [preferred, GgmlDType::Q8_0].into_iter().find(|dtype| columns.is_multiple_of(dtype.block_size()));
    let dtype = fitting.unwrap_or(GgmlDType::F32);
    let is_rotated = name.contains(".attn_q.") || name.contains(".attn_k.");
    let (interleaves, head_size) = (is_rotated && config.architecture()?.interleaves_rope(), config.head_size());

    // One head's rows at a time, since those are what interleaving reorders.
    let pieces = (0..rows).into_par_iter().step_by(head_size).map(|start| {
        let mut piece = tensor.read_rows(start..rows.min(start + head_size))?;
        if interleaves {
            piece = piece.reshape((2, (), columns))?.transpose(0, 1)?.reshape(((), columns))?;
        }
        Ok(QTensor::quantize(&piece, dtype)?.data()?.into_owned())
    });
    let bytes = pieces.collect::<Result<Vec<_>>>()?.concat();
    Ok(qtensor_from_ggml(dtype, &bytes, tensor.shape.clone(), &Device::Cpu)?)
}
