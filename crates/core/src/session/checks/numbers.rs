//! The numbers in a text, and those that a few steps of arithmetic make of them.

use std::sync::LazyLock;

use regex::Regex;

/// With more numbers than this to choose from, nearly any other can be made of them.
const MAX_OPERANDS: usize = 48;
/// The most numbers whose every subset is added up.
const MAX_TERMS: usize = 14;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    // Dates, times and codes are matched whole, so that their parts are not taken for amounts.
    let others = r"[0-9]+(?:[-/:][0-9]+){2,}|[0-9]+:[0-9]{2}|[0-9]+ ?[年月日号]|[A-Za-z][A-Za-z_-]*[0-9][0-9A-Za-z_-]*";
    crate::pattern(&format!(r"{others}|([0-9]{{1,3}}(?:,[0-9]{{3}})+|[0-9]+)(\.[0-9]+)?"))
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub value: f64,
    /// As it was written, which says how far it may have been rounded.
    pub decimals: usize,
}

pub fn find(text: &str) -> impl Iterator<Item = Figure> {
    NUMBER.captures_iter(text).filter_map(|found| {
        let fraction = found.get(2).map_or("", |it| it.as_str());
        let value = (found.get(1)?.as_str().replace(',', "") + fraction).parse().ok()?;
        Some(Figure { value, decimals: fraction.len().saturating_sub(1) })
    })
}

impl Figure {
    /// Whether it could be `exact` rounded. Signs are words as often as symbols, so they do not count.
    pub fn stands_for(self, exact: f64) -> bool {
        (self.value - exact.abs()).abs() <= 0.5001 / 10f64.powi(self.decimals.min(9) as i32)
    }

    /// Like 100, 50 or 2000, which is what a model makes up.
    pub fn is_round(self) -> bool {
        self.value.to_string().trim_matches(['0', '.']).len() <= 1
    }

    /// Whether one or two of `operands` give it by a usual operation or change of unit.
    pub fn follows_from(self, operands: &[f64]) -> bool {
        let of_one = |a: f64| {
            let temperatures = [a * 1.8 + 32.0, 32.0 - a * 1.8, (a - 32.0) / 1.8, a * 1.8];
            let scales = [100.0, 1e3, 1e4, 1e6, 1e8, 60.0, 24.0, 12.0, 7.0, 2.0, 3.0, 4.0, 1.609_344, 2.204_62];
            let scaled = scales.into_iter().filter(move |_| a != 1.0).flat_map(move |scale| [a * scale, a / scale]);
            temperatures.into_iter().chain(scaled).chain([a * a, a.sqrt()])
        };
        let of_two = |a: f64, b: f64| {
            let percent = b / 100.0;
            [a + b, a - b, a * b, a / b, a * percent, a * (1.0 + percent), a * (1.0 - percent), a * b / 10.0]
                .into_iter()
                .chain([a / b * 100.0, (a - b) / b * 100.0, a / (a + b) * 100.0, (a + b) / 2.0])
        };
        let pairs =
            operands.iter().flat_map(|&a| operands.iter().filter(move |&&b| b != a).flat_map(move |&b| of_two(a, b)));
        operands.len() > MAX_OPERANDS
            || operands.iter().flat_map(|&a| of_one(a)).chain(pairs).any(|it| self.stands_for(it))
    }

    /// Whether it is the sum or the mean of some of these.
    pub fn totals(self, terms: &[f64]) -> bool {
        terms.len() > MAX_TERMS
            || (1..1u32 << terms.len()).any(|chosen| {
                let sum: f64 =
                    terms.iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1).map(|(_, term)| term).sum();
                self.stands_for(sum) || self.stands_for(sum / f64::from(chosen.count_ones()))
            })
    }
}
