//! From a document of any format to Markdown, page by page. The format is told by the content, since names are often wrong.

mod office;
mod pdf;
mod split;

use dalsegno_core::{Advice, ErrorCode, ToolError};
use url::Url;

pub use self::split::{Chunk, split};
use crate::{
    html::{self, markdown},
    table::is_workbook,
    text,
};

#[derive(Debug, Default)]
pub struct Document {
    pub pages: Vec<Page>,
    /// What of it could not be read, each as a sentence.
    pub problems: Vec<String>,
}

#[derive(Debug)]
pub struct Page {
    /// From 1. Only a PDF and slides have one, since any other format is laid out by the program that shows it.
    pub number: Option<u32>,
    pub text: String,
}

/// Whether it is in a format that only [`read`] can make text of.
pub fn is_packed(content: &[u8]) -> bool {
    pdf::is_pdf(content) || is_workbook(content)
}

/// A document with no text at all is an error.
pub fn read(content: Vec<u8>) -> Result<Document, ToolError> {
    let mut document = if is_workbook(&content) {
        office::read(content)?
    } else if pdf::is_pdf(&content) {
        pdf::read(content)?
    } else {
        read_text(&content)?
    };
    document.pages.iter_mut().for_each(|page| page.text = page.text.replace('\0', "").replace("\r\n", "\n"));
    document.pages.retain(|page| page.text.contains(char::is_alphanumeric));
    match (&document.pages[..], &document.problems[..]) {
        ([], []) => Err(unreadable("It has no text.")),
        ([], problems) => Err(unreadable(problems.join(" "))),
        _ => Ok(document),
    }
}

fn read_text(content: &[u8]) -> Result<Document, ToolError> {
    let head = String::from_utf8_lossy(&content[..content.len().min(1024)]);
    let text = text::decode(content, html::charset(&head).filter(|_| head.trim_start().starts_with('<')));
    if text::is_binary(&text) {
        return Err(unreadable("It is neither text nor a PDF, Word, PowerPoint or Excel file."));
    }
    if !html::is_document(&text) {
        return Ok(Document::unpaged(text.into_owned()));
    }
    let nowhere = Url::parse("about:blank").map_err(damaged)?;
    let (text, is_whole) = markdown::convert(&text, &nowhere).map_err(damaged)?;
    let problems = Vec::from_iter((!is_whole).then(|| "The page is too long, and only its beginning was read.".into()));
    Ok(Document { problems, ..Document::unpaged(text) })
}

impl Document {
    fn unpaged(text: String) -> Self {
        Self { pages: vec![Page { number: None, text }], problems: Vec::new() }
    }

    /// All of it, with its problems first and a mark before each page.
    pub fn into_text(self) -> String {
        let problems = self.problems.into_iter().map(|problem| format!("[{problem}]"));
        let pages = self.pages.into_iter().map(|Page { number, text }| match number {
            Some(number) => format!("[Page {number}]\n{}", text.trim()),
            None => text,
        });
        Vec::from_iter(problems.chain(pages)).join("\n\n")
    }
}

fn unreadable(message: impl Into<String>) -> ToolError {
    ToolError::new(ErrorCode::UnreadableDocument, message, Advice::GiveUp)
}

fn damaged(cause: impl std::fmt::Display) -> ToolError {
    unreadable(format!("It is damaged: {cause}."))
}

fn locked() -> ToolError {
    unreadable("It has a password. Save a copy without one.")
}
