//! Reading an agent's workspace. Every path is resolved inside the open folder, so no link leads out of it.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, ErrorKind, Read},
    path::PathBuf,
};

use cap_std::{ambient_authority, fs::Dir};
use dalsegno_core::{Advice, ErrorCode, ToolError};

use crate::cost;

const MAX_ENTRIES: usize = 2000;

/// The sizes of the files under `prefix`, shallowest first, and whether that is all of them.
pub async fn list(root: PathBuf, prefix: String) -> Result<(BTreeMap<String, u64>, bool), ToolError> {
    within(root, move |root| {
        let (mut sizes, mut folders, mut seen) = (BTreeMap::new(), VecDeque::from([prefix]), 0);
        while let Some(folder) = folders.pop_front() {
            let entries = root.read_dir(format!("./{folder}")).into_iter().flatten().filter_map(Result::ok);
            for entry in entries {
                seen += 1;
                if seen > MAX_ENTRIES {
                    return Ok((sizes, false));
                }
                let path = format!("{folder}{}", entry.file_name().to_string_lossy());
                match root.metadata(&path) {
                    _ if is_hidden(&path) => {}
                    Ok(file) if file.is_file() => _ = sizes.insert(path, file.len()),
                    // A link to a folder could go round in a circle.
                    Ok(_) if entry.file_type()?.is_dir() => folders.push_back(path + "/"),
                    Ok(_) | Err(_) => {}
                }
            }
        }
        Ok((sizes, true))
    })
    .await
}

/// `None` if there is no such file, which is also what is said of a link that leads outside.
pub async fn read(root: PathBuf, path: String, max_bytes: usize) -> Result<Option<Vec<u8>>, ToolError> {
    within(root, move |root| {
        // Opening a pipe would wait for ever.
        if is_hidden(&path) || !root.metadata(&path).is_ok_and(|file| file.is_file()) {
            return Ok(None);
        }
        let mut content = Vec::new();
        if root.open(&path)?.take(max_bytes as u64 + 1).read_to_end(&mut content)? > max_bytes {
            return Err(io::Error::new(ErrorKind::FileTooLarge, format!("the file is over {max_bytes} bytes")));
        }
        Ok(Some(content))
    })
    .await
}

/// Such as `.env` and `.git`, which nobody means to share.
fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.'))
}

async fn within<T: Send + 'static>(
    root: PathBuf,
    work: impl FnOnce(Dir) -> io::Result<T> + Send + 'static,
) -> Result<T, ToolError> {
    let done = cost::spawn_blocking(move || work(Dir::open_ambient_dir(root, ambient_authority())?)).await;
    done.map_err(io::Error::other).flatten().map_err(|error| {
        let code =
            if error.kind() == ErrorKind::FileTooLarge { ErrorCode::FileTooLarge } else { ErrorCode::FileUnreadable };
        ToolError::new(code, format!("The workspace cannot be read: {error}."), Advice::GiveUp)
    })
}
