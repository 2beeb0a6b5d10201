//! Cuts a document into passages that are short enough to embed and to quote.
//!
//! None crosses a page or a heading. Each knows the headings above it, and a part of a table repeats the table's head.

use std::ops::Range;

use dalsegno_core::json::excerpt;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};
use text_splitter::{ChunkConfig, ChunkSizer, MarkdownSplitter};

use super::Page;

/// About 450 tokens in English and in Chinese alike, since a Chinese character has three bytes.
const MAX_BYTES: usize = 2000;
const MAX_HEADING_CHARS: usize = 200;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    pub page: Option<u32>,
    /// The headings above it, such as `Returns > Electronics`.
    pub section: String,
    pub text: String,
}

struct Bytes;

impl ChunkSizer for Bytes {
    fn size(&self, chunk: &str) -> usize {
        chunk.len()
    }
}

struct Heading {
    level: HeadingLevel,
    title: String,
    place: Range<usize>,
}

pub fn split(pages: &[Page]) -> Vec<Chunk> {
    let splitter = MarkdownSplitter::new(ChunkConfig::new(MAX_BYTES).with_sizer(Bytes));
    let (mut chunks, mut path) = (Vec::new(), Vec::<Heading>::new());
    for Page { number, text } in pages {
        let (mut headings, mut start, mut own) = (headings(text).into_iter(), 0, "");
        loop {
            let next = headings.next();
            let body = &text[start..next.as_ref().map_or(text.len(), |next| next.place.start)];
            let leads_on = next.as_ref().zip(path.last()).is_some_and(|(next, last)| next.level > last.level);
            // A heading with nothing under it may be all that a slide says, or text that was taken for a heading.
            let body = if body.contains(char::is_alphanumeric) || leads_on { body } else { own };
            let section = Vec::from_iter(path.iter().map(|it| excerpt(&it.title, MAX_HEADING_CHARS))).join(" > ");
            let tables = table_heads(body);
            for (offset, text) in splitter.chunk_indices(body).filter(|(_, text)| text.contains(char::is_alphanumeric))
            {
                let table = tables[..tables.partition_point(|(rows, _)| rows.start <= offset)].last();
                let head = table.filter(|(rows, _)| offset < rows.end).map_or("", |(_, head)| head);
                chunks.push(Chunk { page: *number, section: section.clone(), text: format!("{head}{text}") });
            }
            let Some(next) = next else { break };
            // The whole of a long one would be in no passage.
            let is_long = next.title.chars().count() > MAX_HEADING_CHARS;
            (start, own) = (if is_long { next.place.start } else { next.place.end }, &text[next.place.clone()]);
            path.retain(|above| above.level < next.level);
            path.push(next);
        }
    }
    chunks
}

fn parse(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter()
}

fn headings(text: &str) -> Vec<Heading> {
    let (mut headings, mut open) = (Vec::new(), None);
    for (event, place) in parse(text) {
        match (event, &mut open) {
            (Event::Start(Tag::Heading { level, .. }), _) => {
                open = Some(Heading { level, title: String::new(), place })
            }
            (Event::End(TagEnd::Heading(_)), _) => headings.extend(open.take()),
            (Event::Text(words) | Event::Code(words), Some(heading)) => heading.title += &words,
            (Event::SoftBreak, Some(heading)) => heading.title += " ",
            _ => {}
        }
    }
    headings
}

/// Where each table's rows stand, and the two lines above them.
fn table_heads(text: &str) -> Vec<(Range<usize>, &str)> {
    let tables = parse(text).filter(|(event, _)| matches!(event, Event::Start(Tag::Table(_))));
    let head = |(_, table): (_, Range<usize>)| {
        let length: usize = text[table.clone()].split_inclusive('\n').take(2).map(str::len).sum();
        (length <= MAX_BYTES / 2).then(|| (table.start + length..table.end, &text[table.start..][..length]))
    };
    tables.filter_map(head).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunks(pages: &[&str]) -> Vec<Chunk> {
        split(&Vec::from_iter(
            pages.iter().zip(1..).map(|(text, number)| Page { number: Some(number), text: (*text).into() }),
        ))
    }

    #[test]
    fn headings_reach_across_pages_and_no_text_is_lost() {
        let pages = ["Preface\n# 退货\n## **Phones**\nIn a week.", "Unopened.\n## Alone\n# Repairs\n```\n# code\n```"];
        let found: Vec<_> =
            chunks(&pages).iter().map(|it| format!("{}|{}|{}", it.page.unwrap(), it.section, it.text)).collect();
        let expected = [
            "1||Preface",
            "1|退货 > Phones|In a week.",
            "2|退货 > Phones|Unopened.",
            "2|退货 > Alone|## Alone",
            "2|Repairs|```\n# code\n```",
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn each_part_of_a_long_table_has_its_head_and_whole_rows() {
        let (head, rows) =
            ("| 型号 | Price |\n|---|---|\n", Vec::from_iter((0..500).map(|n| format!("| X{n} | {n} |"))));
        let chunks = chunks(&[&format!("{head}{}", rows.join("\n"))]);
        let found: Vec<_> = chunks.iter().flat_map(|it| it.text.strip_prefix(head).unwrap().lines()).collect();
        assert!(chunks.len() > 3 && found == rows, "{chunks:?}");
    }
}
