//! The work between the matrix products, written so that the compiler can do it eight numbers at a time.

const LANES: usize = 16;

/// Runs `work` with the widest instructions that this CPU has. They reach only the code that is inlined into it.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// The compiler may not reorder one running total of floats, but it keeps several side by side.
#[inline(always)]
fn reduce(numbers: &[f32], start: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let ((blocks, rest), mut totals) = (numbers.as_chunks::<LANES>(), [start; LANES]);
    for block in blocks {
        totals.iter_mut().zip(block).for_each(|(total, &number)| *total = join(*total, term(number)));
    }
    rest.iter().map(|&number| term(number)).chain(totals).fold(start, join)
}

#[inline(always)]
pub fn largest(numbers: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(numbers, f32::MIN, term, |a, b| if a > b { a } else { b })
}

#[inline(always)]
fn sum(numbers: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(numbers, 0.0, term, |a, b| a + b)
}

/// For a power that is not positive, to six digits: a whole power of two, times a series for the rest.
#[inline(always)]
fn exp(power: f32) -> f32 {
    const SHIFT: f32 = 1.5 * (1 << 23) as f32;
    let power = if power > -80.0 { power } else { -80.0 };
    let shifted = power * std::f32::consts::LOG2_E + SHIFT;
    let rest = power - (shifted - SHIFT) * std::f32::consts::LN_2;
    let series = [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0 / 120.0, |sum, term| sum * rest + term);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// Of each row, after multiplying it by `scale`.
pub fn softmax(rows: &mut [f32], width: usize, scale: f32) {
    vectorised(
        #[inline(always)]
        || {
            for row in rows.chunks_exact_mut(width) {
                let top = largest(row, |it| it);
                row.iter_mut().for_each(|it| *it = exp((*it - top) * scale));
                let share = sum(row, |it| it).recip();
                row.iter_mut().for_each(|it| *it *= share);
            }
        },
    );
}

/// With formula 7.1.26 of Abramowitz and Stegun for the error function.
pub fn gelu(numbers: &mut [f32]) {
    const TERMS: [f32; 5] = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    vectorised(
        #[inline(always)]
        || {
            for number in numbers {
                let size = number.abs() * std::f32::consts::FRAC_1_SQRT_2;
                let t = (1.0 + 0.327_591_1 * size).recip();
                let erf = 1.0 - TERMS.iter().fold(0.0, |sum, term| (sum + term) * t) * exp(-size * size);
                *number = 0.5 * (*number + number.abs() * erf);
            }
        },
    );
}

/// Adds `addend` to each stretch of its length.
pub fn add(numbers: &mut [f32], addend: &[f32]) {
    for stretch in numbers.chunks_mut(addend.len()) {
        stretch.iter_mut().zip(addend).for_each(|(number, more)| *number += more);
    }
}

pub struct LayerNorm {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
    pub epsilon: f32,
}

impl LayerNorm {
    pub fn apply(&self, mut rows: Vec<f32>) -> Vec<f32> {
        for row in rows.chunks_exact_mut(self.weight.len()) {
            let mean = sum(row, |it| it) / row.len() as f32;
            let scale = (sum(row, |it| (it - mean) * (it - mean)) / row.len() as f32 + self.epsilon).sqrt().recip();
            for ((number, weight), bias) in row.iter_mut().zip(&self.weight).zip(&self.bias) {
                *number = (*number - mean) * scale * weight + bias;
            }
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_approximations_agree_with_known_values() {
        for power in (0..800).map(|tenths| tenths as f32 / -10.0) {
            assert!((exp(power) / power.exp() - 1.0).abs() < 2e-5, "{power}");
        }
        let mut numbers = [-1.0, 0.0, 1.0, 2.0, 30.0];
        gelu(&mut numbers);
        for (number, exact) in numbers.into_iter().zip([-0.158_655, 0.0, 0.841_345, 1.954_5, 30.0]) {
            assert!((number - exact).abs() < 1e-5, "{number} for {exact}");
        }
    }
}
