//! Word, PowerPoint and Excel files, in the formats of today and of 1997.

use std::io::Cursor;

use dalsegno_core::ToolError;
use office_oxide::{DocumentFormat, ir::DocumentIR};
use zip::ZipArchive;

use super::{Document, Page, damaged, locked, unreadable};

const FOLDERS: [(&str, DocumentFormat); 3] =
    [("word/", DocumentFormat::Docx), ("ppt/", DocumentFormat::Pptx), ("xl/", DocumentFormat::Xlsx)];
const MAX_PROBLEMS: usize = 10;

pub fn read(content: Vec<u8>) -> Result<Document, ToolError> {
    let format = format(&content)?;
    let file = office_oxide::Document::from_reader(Cursor::new(content), format).map_err(|error| {
        let cause = error.to_string();
        if cause.contains("encrypt") || cause.contains("password") { locked() } else { damaged(cause) }
    })?;
    let losses = file.damage().into_iter().filter(|damage| damage.is_loss()).take(MAX_PROBLEMS);
    let problems = losses.map(|loss| format!("A part was not read: {loss}.")).collect();
    if !matches!(file.format(), DocumentFormat::Pptx | DocumentFormat::Ppt) {
        return Ok(Document { problems, ..Document::unpaged(file.to_markdown()) });
    }
    let slide = |(section, number)| Page {
        number: Some(number),
        text: DocumentIR { sections: vec![section], ..Default::default() }.to_markdown(),
    };
    Ok(Document { pages: file.to_ir().sections.into_iter().zip(1..).map(slide).collect(), problems })
}

/// The library tells the old formats apart by itself.
fn format(content: &[u8]) -> Result<DocumentFormat, ToolError> {
    if !content.starts_with(b"PK") {
        let stream: Vec<_> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
        return if content.windows(stream.len()).any(|it| it == stream) {
            Err(locked())
        } else {
            Ok(DocumentFormat::Doc)
        };
    }
    let archive = ZipArchive::new(Cursor::new(content)).map_err(damaged)?;
    let has = |folder: &str| archive.file_names().flatten().any(|name| name.starts_with(folder));
    let found = FOLDERS.into_iter().find_map(|(folder, format)| has(folder).then_some(format));
    found.ok_or_else(|| unreadable("It is a ZIP archive, and no Word, PowerPoint or Excel file."))
}
