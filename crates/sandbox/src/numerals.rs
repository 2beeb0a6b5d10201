//! Numbers as people type them: in full-width characters, and with thousands separators.

/// The ASCII character that a full-width or typographic one stands for.
pub fn to_ascii(character: char) -> char {
    match character {
        '！'..='～' => char::from_u32(u32::from(character) - 0xFEE0).unwrap_or(character),
        '×' | '✕' | '·' | '⋅' => '*',
        '÷' => '/',
        '−' | '–' => '-',
        '【' => '[',
        '】' => ']',
        _ => character,
    }
}

/// The length of the grouped whole number, such as `1,234,567`, with which `text` starts.
pub fn grouped_length(text: &str) -> Option<usize> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let first = digits(text);
    let mut end = first;
    while text[end..].strip_prefix(',').is_some_and(|group| digits(group) == 3) {
        end += 4;
    }
    // `0,125` is far more likely a decimal comma.
    ((1..=3).contains(&first) && end > first && !text.starts_with('0')).then_some(end)
}
