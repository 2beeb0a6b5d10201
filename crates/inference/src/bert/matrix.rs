//! Matrix products in 16-bit integers, of which a CPU does twice as many a cycle as of floats.
//!
//! Each row of either side has a scale of its own. That keeps about three decimal digits, as many as most models are
//! stored with.

use super::numbers::{largest, vectorised};

/// The outputs that are worked out together, for as many tokens as the registers hold.
const PANEL: usize = 16;
const TOKENS: usize = 6;
const LARGEST_WEIGHT: f32 = 1023.0;

/// Two neighbouring columns of each of a panel's rows.
type Pairs = [[i16; 2]; PANEL];
type Sums = [[i32; PANEL]; TOKENS];

pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    panels: Vec<Pairs>,
    scales: Vec<[f32; PANEL]>,
    /// With inputs up to this, no sum can overflow.
    largest_input: f32,
}

impl Matrix {
    pub fn new(numbers: &[f32], columns: usize) -> Self {
        let (rows, pairs) = (numbers.len() / columns, columns.div_ceil(2));
        let mut panels = vec![Pairs::default(); rows.div_ceil(PANEL) * pairs];
        let mut scales = vec![[0.0; PANEL]; rows.div_ceil(PANEL)];
        let (mut rounded, mut heaviest) = (vec![[0; 2]; pairs], 1);
        for (index, row) in numbers.chunks_exact(columns).enumerate() {
            scales[index / PANEL][index % PANEL] = round(row, LARGEST_WEIGHT, rounded.as_flattened_mut());
            heaviest = heaviest.max(rounded.as_flattened().iter().map(|&it| i32::from(it).abs()).sum());
            for (slot, pair) in panels[index / PANEL * pairs..].iter_mut().zip(&rounded) {
                slot[index % PANEL] = *pair;
            }
        }
        Self { rows, columns, panels, scales, largest_input: (i32::MAX / heaviest).min(i16::MAX.into()) as f32 }
    }

    /// Takes `(tokens, columns)` and returns `(tokens, rows)`.
    pub fn multiply(&self, input: &[f32]) -> Vec<f32> {
        let (tokens, pairs) = (input.len() / self.columns, self.columns.div_ceil(2));
        let mut rounded = vec![[0; 2]; tokens.next_multiple_of(TOKENS) * pairs];
        let rows = input.chunks_exact(self.columns).zip(rounded.chunks_exact_mut(pairs));
        let scales: Vec<_> = rows.map(|(row, into)| round(row, self.largest_input, into.as_flattened_mut())).collect();
        // A row's last panel is written whole and runs into the next row, so the panels go from last to first.
        let mut output = vec![0.0; tokens * self.rows + PANEL];
        vectorised(
            #[inline(always)]
            || {
                for (group, (inputs, scales)) in rounded.chunks(TOKENS * pairs).zip(scales.chunks(TOKENS)).enumerate() {
                    for (panel, (weights, own)) in self.panels.chunks(pairs).zip(&self.scales).enumerate().rev() {
                        for (token, (sums, scale)) in sums(weights, inputs).iter().zip(scales).enumerate() {
                            let products: [f32; PANEL] = std::array::from_fn(|at| sums[at] as f32 * own[at] * scale);
                            let start = (group * TOKENS + token) * self.rows + panel * PANEL;
                            output[start..start + PANEL].copy_from_slice(&products);
                        }
                    }
                }
            },
        );
        output.truncate(tokens * self.rows);
        output
    }
}

/// Scales the numbers so that the largest is `bound`, and returns what undoes that.
fn round(numbers: &[f32], bound: f32, into: &mut [i16]) -> f32 {
    /// Adding it leaves a number's nearest integer in the low bits, which is much quicker than a cast.
    const SHIFT: f32 = 1.5 * (1 << 23) as f32;
    vectorised(
        #[inline(always)]
        || {
            let scale = largest(numbers, f32::abs).max(1e-20) / bound;
            let inverse = scale.recip();
            into.iter_mut().zip(numbers).for_each(|(whole, it)| *whole = (it * inverse + SHIFT).to_bits() as i16);
            scale
        },
    )
}

#[inline(always)]
fn sums(weights: &[Pairs], inputs: &[[i16; 2]]) -> Sums {
    let inputs = std::array::from_fn(|token| &inputs[token * weights.len()..][..weights.len()]);
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return sums_with_avx2(simd, weights, inputs);
    }
    portable_sums(weights, inputs)
}

fn portable_sums(weights: &[Pairs], inputs: [&[[i16; 2]]; TOKENS]) -> Sums {
    inputs.map(|input| {
        weights.iter().zip(input).fold([0; PANEL], |sums, (pairs, pair)| {
            let product = |at: usize, side: usize| i32::from(pairs[at][side]) * i32::from(pair[side]);
            std::array::from_fn(|at| sums[at] + product(at, 0) + product(at, 1))
        })
    })
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn sums_with_avx2(simd: pulp::x86::V3, weights: &[Pairs], inputs: [&[[i16; 2]]; TOKENS]) -> Sums {
    use bytemuck::cast;

    let mut sums = [[simd.avx._mm256_setzero_si256(); 2]; TOKENS];
    for (position, pairs) in weights.iter().enumerate() {
        let halves: [_; 2] = cast(*pairs);
        for (sums, input) in sums.iter_mut().zip(inputs) {
            let pair = simd.avx._mm256_set1_epi32(cast(input[position]));
            for (sum, half) in sums.iter_mut().zip(halves) {
                *sum = simd.avx2._mm256_add_epi32(*sum, simd.avx2._mm256_madd_epi16(half, pair));
            }
        }
    }
    cast(sums)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_are_those_of_floats_in_any_shape_and_never_overflow() {
        let mut random = fastrand::Rng::with_seed(1);
        for (tokens, rows, columns, spread) in [(1, 1, 1, 1.0), (7, 3, 5, 1.0), (13, 37, 384, 1.0), (6, 16, 4096, 0.0)]
        {
            let mut numbers = |count| Vec::from_iter((0..count * columns).map(|_| 0.4 - spread * random.f32()));
            let (weights, input) = (numbers(rows), numbers(tokens));
            let matrix = Matrix::new(&weights, columns);
            let products = matrix.multiply(&input);
            assert_eq!(products.len(), tokens * rows);
            for (at, product) in products.into_iter().enumerate() {
                let pairs = input[at / rows * columns..].iter().zip(&weights[at % rows * columns..][..columns]);
                let exact: f32 = pairs.map(|(a, b)| a * b).sum();
                assert!((product - exact).abs() < 0.005 + exact.abs() / 1000.0, "{product} for {exact}");
            }
            let (panel, input) = (&matrix.panels[..columns / 2], vec![[3, -2]; TOKENS * columns]);
            assert_eq!(sums(panel, &input), portable_sums(panel, [&input; TOKENS]));
        }
    }
}
