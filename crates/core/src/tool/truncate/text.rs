//! Cuts the middle out of a text.

use crate::json;

/// At most `limit` characters, the marker included. `None` if the text already fits.
pub(crate) fn head_and_tail(text: &str, limit: usize) -> Option<String> {
    (text.len() > limit && text.chars().count() > limit).then(|| cut(text, limit, '\n', |_| 1))
}

/// For a string that takes more than `room` characters as JSON, with its quotes and escapes.
pub(super) fn cut_quoted(text: &str, room: usize) -> String {
    cut(text, room.saturating_sub(2), ' ', json::escaped_width)
}

fn cut(text: &str, room: usize, gap: char, width: fn(char) -> usize) -> String {
    let marker = |dropped: usize| format!("{gap}[… {dropped} characters left out …]{gap}");
    let bytes_within = |characters: &mut dyn Iterator<Item = char>, room: usize| -> usize {
        let mut used = 0;
        let fits = |character: &char| {
            used += width(*character);
            used <= room
        };
        characters.take_while(fits).map(char::len_utf8).sum()
    };
    let Some(room) = room.checked_sub(marker(text.chars().count()).chars().count()) else {
        return text[..bytes_within(&mut text.chars(), room)].to_owned();
    };
    let (head, rest) = text.split_at(bytes_within(&mut text.chars(), room - room / 4));
    let (middle, tail) = rest.split_at(rest.len() - bytes_within(&mut rest.chars().rev(), room / 4));
    format!("{head}{}{tail}", marker(middle.chars().count()))
}
