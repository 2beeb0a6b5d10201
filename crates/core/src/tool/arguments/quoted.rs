//! Reads one quoted string, keeping every character that the model meant.

use crate::arguments::{Notes, Repair, flaw::Flaw};

/// The quote that ends a string begun with `open`.
pub fn closer(open: char) -> Option<char> {
    match open {
        '"' | '\'' | '＂' | '”' => Some(open),
        '“' => Some('”'),
        '‘' => Some('’'),
        '「' => Some('」'),
        _ => None,
    }
}

pub fn starts(text: &str) -> bool {
    text.chars().next().and_then(closer).is_some()
}

/// The string at the start of `text`, and what follows it.
pub fn read<'a>(text: &'a str, notes: &mut Notes) -> Result<(String, &'a str), Flaw> {
    let mut characters = text.chars();
    let (open, close) = characters.next().and_then(|open| Some((open, closer(open)?))).ok_or(Flaw::NoJson)?;
    let (body, rest) = split_at_close(characters.as_str(), open, close).ok_or(Flaw::CutOff)?;
    if open != '"' {
        notes.add(Repair::Quotes);
    }
    if body.bytes().any(|byte| byte < b' ') {
        notes.add(Repair::Escapes);
    }
    let string = if body.contains('\\') { unescape(body, close, notes)? } else { body.to_owned() };
    Ok((string, rest))
}

/// Quotes that differ at each end nest, as in `“他说“好”了”`.
fn split_at_close(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let (mut characters, mut nested) = (text.char_indices(), 0_usize);
    loop {
        match characters.next()? {
            (_, '\\') => _ = characters.next(),
            (end, character) if character == close && nested == 0 => return Some((&text[..end], characters.as_str())),
            (_, character) if character == close => nested -= 1,
            (_, character) if character == open => nested += 1,
            _ => {}
        }
    }
}

/// Decodes JSON's escapes. One that JSON lacks shows that backslashes were not being escaped.
fn unescape(body: &str, close: char, notes: &mut Notes) -> Result<String, Flaw> {
    let (mut string, mut rest) = (String::with_capacity(body.len()), body);
    while let Some((plain, escape)) = rest.split_once('\\') {
        string.push_str(plain);
        let mut characters = escape.chars();
        let decoded = match characters.next() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('b') => '\u{8}',
            Some('f') => '\u{c}',
            Some(same @ ('"' | '\\' | '/')) => same,
            Some(quote) if quote == '\'' || quote == close => {
                notes.add(Repair::Escapes);
                quote
            }
            Some('u') if let Some((_, after)) = code_unit(escape) => {
                // A model copies half an emoji from a text that was cut.
                let (decoded, after) = code_point(escape).unwrap_or_else(|| {
                    notes.add(Repair::Escapes);
                    (char::REPLACEMENT_CHARACTER, after)
                });
                characters = after.chars();
                decoded
            }
            _ => {
                notes.add(Repair::Escapes);
                return keep_backslashes(body, close).ok_or_else(|| Flaw::Backslashes(body.into()));
            }
        };
        string.push(decoded);
        rest = characters.as_str();
    }
    string.push_str(rest);
    Ok(string)
}

/// Reads a regex or a path as it stands. `None` if one of its backslashes may be an escape after all.
fn keep_backslashes(body: &str, close: char) -> Option<String> {
    // `\n` and `\t` begin a name in `C:\Users\new\table.csv`, but may well be a line break in `\d+\n`.
    let is_path = matches!(body.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\', ..] | [b'.', b'\\', ..])
        || body.starts_with("..\\");
    let (mut string, mut rest) = (String::with_capacity(body.len()), body);
    while let Some((plain, escape)) = rest.split_once('\\') {
        string.push_str(plain);
        match escape.chars().next()? {
            quote if quote == close => {}
            '\\' | '/' | '"' | '\'' => return None,
            'n' | 'r' | 't' if !is_path => return None,
            'u' if code_unit(escape).is_some() => return None,
            // Python writes some characters as `\xa0`.
            'x' if close == '\'' && !is_path => return None,
            _ => string.push('\\'),
        }
        rest = escape;
    }
    Some(string + rest)
}

/// The character of `u8336` or `ud83c\udf75`, and what follows.
fn code_point(escape: &str) -> Option<(char, &str)> {
    let (first, rest) = code_unit(escape)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, rest));
    }
    let (second, rest) = code_unit(rest.strip_prefix('\\')?)?;
    Some((char::decode_utf16([first, second]).next()?.ok()?, rest))
}

fn code_unit(escape: &str) -> Option<(u16, &str)> {
    let (digits, rest) = escape.strip_prefix('u')?.split_at_checked(4)?;
    let unit = u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    Some((unit, rest))
}
