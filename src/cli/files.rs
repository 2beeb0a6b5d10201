//! Reads and writes the user's files, with errors that name the file.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
};

use dalsegno_core::ErrorCode;

use super::CliError;

/// The largest suite, baseline or file to import.
const MAX_FILE_BYTES: u64 = 64 << 20;

pub fn read_file(path: &Path) -> Result<Vec<u8>, CliError> {
    std::fs::read(path).map_err(|cause| unreadable(path, cause))
}

/// A byte order mark chooses the encoding, as when PowerShell has redirected a report into a file.
pub fn read_text(path: &Path) -> Result<String, CliError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| unreadable(path, cause))? as u64 > MAX_FILE_BYTES {
        return Err(unreadable(path, format!("it has over {MAX_FILE_BYTES} bytes")));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed { Err(unreadable(path, "it is not UTF-8")) } else { Ok(text.into_owned()) }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn check_folder(path: &Path) -> Result<(), CliError> {
    if folder_of(path).is_dir() { Ok(()) } else { Err(unwritable(path, "its folder does not exist")) }
}

pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<(), CliError> {
    std::fs::write(path, content).map_err(|cause| unwritable(path, cause))
}

/// People write suites by hand, so an old one is replaced only once the new one is whole.
pub fn write_suite(path: &Path, text: &str) -> Result<(), CliError> {
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(unwritable(path, format!("it would have over {MAX_FILE_BYTES} bytes")));
    }
    let Ok(target) = path.canonicalize() else { return write_file(path, text) };
    let replace = || {
        let mut draft = tempfile::NamedTempFile::new_in(folder_of(&target))?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().set_permissions(target.metadata()?.permissions())?;
        draft.persist(&target).map(drop).map_err(std::io::Error::from)
    };
    replace().map_err(|cause| unwritable(path, cause))
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> CliError {
    CliError::new(ErrorCode::Io, format!("cannot read {}: {cause}", path.display()))
}

pub fn unwritable(path: &Path, cause: impl std::fmt::Display) -> CliError {
    CliError::new(ErrorCode::Io, format!("cannot write {}: {cause}", path.display()))
}
