//! A vector in a quarter of its size: a scale, and then a signed byte for each dimension.

const SCALE_BYTES: usize = size_of::<f32>();

pub fn pack(vector: &[f32]) -> Vec<u8> {
    let scale = vector.iter().fold(f32::MIN_POSITIVE, |largest, it| it.abs().max(largest)) / 127.0;
    scale
        .to_le_bytes()
        .into_iter()
        .chain(vector.iter().map(|it| ((it / scale).round() as i8).cast_unsigned()))
        .collect()
}

/// Of two packed vectors. `None` if one is all zeros, which stands for a chunk that has none.
pub fn cosine(one: &[u8], other: &[u8]) -> Option<f32> {
    let ((scale, one), (other_scale, other)) = (one.split_first_chunk::<SCALE_BYTES>()?, other.split_first_chunk()?);
    let scale = f32::from_le_bytes(*scale) * f32::from_le_bytes(*other_scale);
    (scale > 0.0).then(|| dot(one, other) as f32 * scale)
}

/// In blocks of a fixed size, which the compiler does side by side even where it optimises for size.
fn dot(one: &[u8], other: &[u8]) -> i32 {
    let product = |(a, b): (&u8, &u8)| i32::from(a.cast_signed()) * i32::from(b.cast_signed());
    let ((blocks, rest), (other_blocks, other_rest)) = (one.as_chunks::<128>(), other.as_chunks::<128>());
    let of_block = |(a, b): (&[u8; 128], &[u8; 128])| (0..128).map(|at| product((&a[at], &b[at]))).sum::<i32>();
    blocks.iter().zip(other_blocks).map(of_block).chain(rest.iter().zip(other_rest).map(product)).sum()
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
