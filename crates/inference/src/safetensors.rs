//! Reads safetensors files a few rows at a time, so that a model never has to fit in memory at full precision.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use candle_core::{DType, Device, Tensor};
use serde::Deserialize;
use serde_json::Value;

use crate::{InferenceError, Result};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub struct StoredTensor {
    pub name: String,
    pub shape: Vec<usize>,
    dtype: DType,
    file: Arc<File>,
    bytes: Range<u64>,
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

/// The tensors of every safetensors file in the folder.
pub fn list(folder: &Path) -> Result<Vec<StoredTensor>> {
    let mut tensors = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("model") && name.ends_with(".safetensors") {
            tensors.extend(list_file(&path).map_err(|error| InferenceError::model(format!("{name}: {error}")))?);
        }
    }
    if tensors.is_empty() {
        return Err(InferenceError::model("it has no model.safetensors"));
    }
    tensors.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(tensors)
}

fn list_file(path: &Path) -> Result<Vec<StoredTensor>> {
    let (file, mut length) = (Arc::new(File::open(path)?), [0; 8]);
    file.read_exact_at(&mut length, 0)?;
    let mut header = vec![0; u64::from_le_bytes(length).min(MAX_HEADER_BYTES) as usize];
    file.read_exact_at(&mut header, 8)?;
    let (data_start, file_size) = (8 + header.len() as u64, file.metadata()?.len());
    let mut entries: BTreeMap<String, Value> = serde_json::from_slice(&header).map_err(InferenceError::model)?;
    entries.remove("__metadata__");
    let tensor = |(name, entry): (String, Value)| {
        let Entry { dtype, shape, data_offsets } = Entry::deserialize(entry).map_err(InferenceError::model)?;
        let dtype: DType = dtype.to_lowercase().parse().map_err(InferenceError::model)?;
        let [start, end] = data_offsets.map(|offset| offset.saturating_add(data_start));
        let size = shape.iter().fold(dtype.size_in_bytes() as u64, |size, &length| size.saturating_mul(length as u64));
        if size == 0 || end > file_size || start.saturating_add(size) != end {
            return Err(InferenceError::model(format!("the tensor `{name}` is damaged or cut short")));
        }
        Ok(StoredTensor { name, shape, dtype, file: file.clone(), bytes: start..end })
    };
    entries.into_iter().map(tensor).collect()
}

impl StoredTensor {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// A vector counts as one column.
    pub fn rows_and_columns(&self) -> (usize, usize) {
        (self.shape.first().copied().unwrap_or(1), self.shape.iter().skip(1).product())
    }

    pub fn read_rows(&self, rows: Range<usize>) -> Result<Tensor> {
        let (_, columns) = self.rows_and_columns();
        let row_size = columns * self.dtype.size_in_bytes();
        let mut bytes = vec![0; rows.len() * row_size];
        self.file.read_exact_at(&mut bytes, self.bytes.start + (rows.start * row_size) as u64)?;
        Ok(Tensor::from_raw_buffer(&bytes, self.dtype, &[rows.len(), columns], &Device::Cpu)?)
    }
}
