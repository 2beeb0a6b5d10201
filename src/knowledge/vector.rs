//! A vector in a quarter of its size: a scale, and then a signed byte for each dimension.

use bytemuck::cast_slice;
use simsimd::SpatialSimilarity;

const SCALE_BYTES: usize = size_of::<f32>();

pub fn pack(vector: &[f32]) -> Vec<u8> {
    let scale = vector.iter().fold(f32::MIN_POSITIVE, |largest, it| it.abs().max(largest)) / 127.0;
    scale
        .to_le_bytes()
        .into_iter()
        .chain(vector.iter().map(|it| ((it / scale).round() as i8).cast_unsigned()))
        .collect()
}

/// Compares two packed vectors. `None` if one is all zeros, which stands for a chunk that has none.
pub fn cosine(one: &[u8], other: &[u8]) -> Option<f32> {
    let ((scale, one), (other_scale, other)) = (one.split_first_chunk::<SCALE_BYTES>()?, other.split_first_chunk()?);
    let scale = f32::from_le_bytes(*scale) * f32::from_le_bytes(*other_scale);
    // A loop of our own would get no vector instructions, since this crate is optimised for size.
    let dot = i8::dot(cast_slice(one), cast_slice(other))?;
    (scale > 0.0).then_some(dot as f32 * scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_a_cosine_to_two_places() {
        let mut random = fastrand::Rng::with_seed(1);
        for dimensions in [3, 128, 400] {
            let [a, b] = [(); 2]
                .map(|()| Vec::from_iter((0..dimensions).map(|_| (random.f32() - 0.3) / (dimensions as f32).sqrt())));
            let exact = crate::retrieval::rank::dot(&a, &b);
            assert!((cosine(&pack(&a), &pack(&b)).unwrap() - exact).abs() < 0.005);
            assert_eq!(cosine(&pack(&a), &vec![0; dimensions + SCALE_BYTES]), None);
        }
    }
}
