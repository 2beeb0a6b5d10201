//! Reading an answer as a person would: whatever its letter case, character width or digit grouping.

use std::sync::LazyLock;

use icu_normalizer::ComposingNormalizerBorrowed;
use regex::Regex;
use rust_decimal::Decimal;

/// A hyphen after a letter or a digit, as in a date or a range, is no minus.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    dalsegno_core::pattern(r"(?:(?-u:\B)(-)[$¥€£]?)?((?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?-u:\b)|[0-9]+)(?:\.[0-9]+)?)")
});

pub fn folded(text: &str) -> String {
    let lower = ComposingNormalizerBorrowed::new_nfkc().normalize(text).to_lowercase();
    lower.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn numbers(text: &str) -> Vec<Decimal> {
    // A Chinese comma parts two numbers, and would group digits once it was folded.
    let text = folded(&text.replace('，', " ").replace('−', "-"));
    let found = NUMBER.captures_iter(&text).filter_map(|parts| {
        let size: Decimal = parts[2].replace(',', "").parse().ok()?;
        Some(if parts.get(1).is_some() { -size } else { size })
    });
    found.collect()
}
