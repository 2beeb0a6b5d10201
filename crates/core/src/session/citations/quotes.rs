//! Finds in a passage the words that an answer quotes, or the sentence that it rests on.

use std::collections::HashSet;

/// Shorter words say little of what a sentence is about, and longer ones differ in their endings.
const STEM_LETTERS: std::ops::RangeInclusive<usize> = 4..=5;
/// A claim with fewer is no evidence of where it comes from.
const FEWEST_TERMS: usize = 4;

/// The passage's own spelling of `quote`. Case, spacing and punctuation may differ, and `…` may stand for a gap.
pub fn find<'a>(quote: &str, passage: &'a str) -> Option<&'a str> {
    // For each byte of `letters`, where its letter stands in the passage.
    let (mut letters, mut places) = (String::new(), Vec::new());
    for (place, letter) in significant(passage) {
        letters.push(letter);
        places.resize(letters.len(), place);
    }
    let (mut first, mut end) = (None, 0);
    for piece in quote.replace("...", "…").split('…') {
        let piece: String = significant(piece).map(|(_, letter)| letter).collect();
        let start = end + letters[end..].find(&piece)?;
        first = first.or((!piece.is_empty()).then_some(start));
        end = start + piece.len();
    }
    Some(&passage[places[first?]..passage.ceil_char_boundary(places[end - 1] + 1)])
}

/// Letters and digits in lower case, and the marks that change a number, each with its place.
fn significant(text: &str) -> impl Iterator<Item = (usize, char)> {
    let is_in_number = |place: usize, mark: char| match mark {
        '%' => true,
        '.' => {
            text[..place].ends_with(|it: char| it.is_ascii_digit())
                && text[place + 1..].starts_with(|it: char| it.is_ascii_digit())
        }
        _ => false,
    };
    let kept = text.char_indices().filter(move |&(place, it)| it.is_alphanumeric() || is_in_number(place, it));
    kept.flat_map(|(place, letter)| letter.to_lowercase().map(move |lower| (place, lower)))
}

/// The passage's sentence that has the most of the claim's terms, and their share. `None` if it has none.
pub fn closest<'a>(claim: &str, passage: &'a str) -> Option<(&'a str, f32)> {
    let wanted = terms(claim);
    let counted = sentences(passage).map(|sentence| (sentence, terms(sentence).intersection(&wanted).count()));
    let (sentence, count) =
        counted.min_by_key(|(_, count)| std::cmp::Reverse(*count)).filter(|(_, count)| *count > 0)?;
    Some((sentence, count as f32 / wanted.len().max(FEWEST_TERMS) as f32))
}

/// A line is one too, since lists and tables have no full stops.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    let ends = move |it: char| {
        let follows_stop = ".!?".contains(std::mem::replace(&mut previous, it));
        "。！？\n".contains(it) || it == ' ' && follows_stop
    };
    text.split_inclusive(ends).map(str::trim).filter(|sentence| sentence.contains(char::is_alphanumeric))
}

/// Numbers, the beginnings of words, and pairs of Chinese characters.
fn terms(text: &str) -> HashSet<String> {
    let letters: Vec<_> = text.to_lowercase().chars().collect();
    let kind = |it: &char| (it.is_alphabetic(), it.is_numeric(), it.len_utf8() >= 3);
    let of_run = |run: &[char]| match kind(&run[0]) {
        (true, _, true) => run.windows(2).map(String::from_iter).collect(),
        (true, ..) if run.len() >= *STEM_LETTERS.start() => vec![run.iter().take(*STEM_LETTERS.end()).collect()],
        (_, true, _) => vec![String::from_iter(run)],
        _ => Vec::new(),
    };
    letters.chunk_by(|one, next| kind(one) == kind(next)).flat_map(of_run).collect()
}
