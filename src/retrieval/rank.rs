//! Fuses keywords with vectors: each score is scaled to run from 0 to 1 over the texts searched, and the two are added.

/// One score for each text, or `None` if it has neither a vector nor a term in common with the query.
pub fn fuse(keywords: &[f32], cosines: &[Option<f32>], meaning_weight: f32) -> impl Iterator<Item = Option<f32>> {
    let best_keywords = keywords.iter().copied().fold(0.0, f32::max);
    let known = || cosines.iter().flatten().copied();
    let (lowest, highest) = (known().fold(1.0, f32::min), known().fold(-1.0, f32::max));
    keywords.iter().zip(cosines).map(move |(&keywords, cosine)| {
        let meaning = cosine.map_or(0.0, |cosine| scale(cosine, lowest, highest));
        (keywords > 0.0 || cosine.is_some()).then(|| meaning_weight * meaning + scale(keywords, 0.0, best_keywords))
    })
}

/// A weighted mean of two scores for each text, on the scale of the first.
pub fn blend(first: &[f32], second: &[f32], second_weight: f32) -> Vec<f32> {
    let range =
        |scores: &[f32]| scores.iter().fold((f32::MAX, f32::MIN), |(low, high), it| (low.min(*it), high.max(*it)));
    let ((lowest, highest), (lowest_second, highest_second)) = (range(first), range(second));
    // Texts that tie at first must still be told apart.
    let spread = (highest - lowest).max(0.001);
    let mean = |(first, &second): (&f32, &f32)| {
        (first + second_weight * (lowest + spread * scale(second, lowest_second, highest_second)))
            / (1.0 + second_weight)
    };
    first.iter().zip(second).map(mean).collect()
}

fn scale(value: f32, lowest: f32, highest: f32) -> f32 {
    if highest > lowest { (value - lowest) / (highest - lowest) } else { 0.0 }
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    // The compiler may not reorder one running sum of floats, but it does these side by side.
    let mut sums = [0.0; 16];
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
