//! A PDF's pages, in reading order.

use dalsegno_core::ToolError;
use pdf_oxide::{PdfDocument, converters::ConversionOptions, extractors::auto::PageKind};

use super::{Document, Page, damaged, locked};

const SCANNED: &str = "a scan or a picture, with no text to read";
const GARBLED: &str = "a font that does not say which letters it draws";
const BROKEN: &str = "damaged";

/// A mail program or a server may have put a few blank bytes before the mark.
pub fn is_pdf(content: &[u8]) -> bool {
    content.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(content).trim_ascii_start().starts_with(b"%PDF-")
}

pub fn read(content: Vec<u8>) -> Result<Document, ToolError> {
    let pdf = PdfDocument::from_bytes(content).map_err(damaged)?;
    if !pdf.is_authenticated() {
        return Err(locked());
    }
    let (mut document, mut unread) = (Document::default(), Vec::new());
    for (index, number) in (0..pdf.page_count().map_err(damaged)?).zip(1..) {
        match read_page(&pdf, index) {
            Ok(text) => document.pages.push(Page { number: Some(number), text }),
            Err(problem) => unread.push((problem, number)),
        }
    }
    for problem in [SCANNED, GARBLED, BROKEN] {
        let numbers: Vec<_> = unread.iter().filter(|(own, _)| *own == problem).map(|(_, number)| *number).collect();
        document.problems.extend((!numbers.is_empty()).then(|| format!("{} not read: {problem}.", pages(&numbers))));
    }
    Ok(document)
}

fn read_page(pdf: &PdfDocument, index: usize) -> Result<String, &'static str> {
    let text = pdf.to_markdown(index, &ConversionOptions::default()).map_err(|_| BROKEN)?;
    let text: String = text.split_inclusive('\n').map(join_wrapped_chinese).collect();
    let letters = text.chars().filter(|it| it.is_alphanumeric()).count();
    let unknown = text.chars().filter(|it| matches!(it, '\u{fffd}' | '\u{e000}'..='\u{f8ff}')).count();
    match letters {
        _ if unknown > letters => Err(GARBLED),
        // A scanner may stamp a page with its own name, or with a number.
        ..40 => match pdf.classify_page(index).map_err(|_| BROKEN)? {
            page if page.kind == PageKind::Scanned && (letters == 0 || page.signals.image_area_ratio > 0.5) => {
                Err(SCANNED)
            }
            _ => Ok(text),
        },
        _ => Ok(text),
    }
}

/// The end of a printed line comes out as a space, which in Chinese splits a word. Shorter runs are labels or cells.
fn join_wrapped_chinese(line: &str) -> String {
    const SHORTEST_PRINTED_LINE: usize = 12;
    let is_wide = |it: char| matches!(it, '\u{3001}'..='\u{9fff}' | '\u{ff01}'..='\u{ff5e}');
    let mut runs = line.split(' ').peekable();
    let mut joined = String::new();
    while let Some(run) = runs.next() {
        joined += run;
        let is_full = run.chars().count() >= SHORTEST_PRINTED_LINE && run.ends_with(is_wide);
        joined.extend(runs.peek().filter(|next| !is_full || !next.starts_with(is_wide)).map(|_| ' '));
    }
    joined
}

/// Such as "Pages 2, 5-9 were".
fn pages(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let list = Vec::from_iter(runs).join(", ");
    if numbers.len() == 1 { format!("Page {list} was") } else { format!("Pages {list} were") }
}
