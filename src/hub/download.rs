//! Fetches one file of a model.
//!
//! A file gets its name only once its size and SHA-256 are right, so a mirror need not be trusted. Until then it is
//! `NAME.part`, from which the next attempt goes on.

use std::path::{Path, PathBuf};

use reqwest::{Method, StatusCode, header::RANGE};
use sha2::{Digest, Sha256};
use tokio::{
    fs::{self, File},
    io::{AsyncReadExt, AsyncWriteExt},
};

use super::{Hub, HubError, RemoteFile, Repository};

impl RemoteFile {
    fn part_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.part", self.name))
    }

    /// How much of it has been downloaded into the folder.
    pub fn bytes_in(&self, folder: &Path) -> u64 {
        folder.join(&self.name).metadata().or_else(|_| self.part_in(folder).metadata()).map_or(0, |file| file.len())
    }
}

impl Hub {
    /// `on_progress` is told how many of the file's bytes are there.
    pub async fn download(
        &self,
        repository: &Repository,
        file: &RemoteFile,
        folder: &Path,
        on_progress: impl FnMut(u64),
    ) -> Result<(), HubError> {
        let (path, part_path) = (folder.join(&file.name), file.part_in(folder));
        if fs::try_exists(&path).await? {
            return Ok(());
        }
        fs::create_dir_all(path.parent().unwrap_or(folder)).await?;
        let part = File::options().create(true).append(true).open(&part_path).await?.into_std().await;
        part.try_lock()
            .map_err(|error| HubError::Network(format!("another process may be downloading it: {error}")))?;
        let mut part = File::from_std(part);
        if part.metadata().await?.len() < file.bytes {
            self.append_rest(&repository.path_of(&file.name), &mut part, file.bytes, on_progress).await?;
        }
        let is_right = match &file.sha256 {
            Some(pinned) => sha256(&part_path).await? == *pinned,
            None => part.metadata().await?.len() == file.bytes,
        };
        if !is_right {
            fs::remove_file(&part_path).await?;
            return Err(HubError::Refused(format!("the size or SHA-256 of {} is not the pinned one", file.name)));
        }
        part.sync_all().await?;
        Ok(fs::rename(part_path, path).await?)
    }

    async fn append_rest(
        &self,
        path: &str,
        part: &mut File,
        bytes: u64,
        mut on_progress: impl FnMut(u64),
    ) -> Result<(), HubError> {
        let (mut have, request) = (part.metadata().await?.len(), self.request(Method::GET, path));
        let request = if have == 0 { request } else { request.header(RANGE, format!("bytes={have}-")) };
        let mut response = request.send().await?.error_for_status()?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            have = 0;
            part.set_len(0).await?;
        }
        while have <= bytes
            && let Some(chunk) = response.chunk().await?
        {
            part.write_all(&chunk).await?;
            have += chunk.len() as u64;
            on_progress(have.min(bytes));
        }
        Ok(part.flush().await?)
    }
}

async fn sha256(path: &Path) -> std::io::Result<String> {
    let (mut file, mut digest, mut block) = (File::open(path).await?, Sha256::new(), vec![0; 1 << 18]);
    loop {
        match file.read(&mut block).await? {
            0 => return Ok(hex::encode(digest.finalize())),
            bytes => digest.update(&block[..bytes]),
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::{Router, http::HeaderMap, response::Redirect, routing::get};
    use tokio_util::task::TaskTracker;

    use super::*;

    #[tokio::test]
    async fn a_download_goes_on_from_its_part_or_starts_again_as_the_server_allows() {
        let rest = async |headers: HeaderMap| {
            assert_eq!(headers[RANGE], "bytes=4-");
            (StatusCode::PARTIAL_CONTENT, "456789")
        };
        let routes = Router::new()
            .route("/resumes/resolve/main/weights", get(async || Redirect::temporary("/storage")))
            .route("/storage", get(rest))
            .route("/restarts/resolve/main/weights", get(async || "0123456789"));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        TaskTracker::new().spawn(axum::serve(listener, routes).into_future());
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let hub = Hub { http, endpoint: format!("http://{address}"), token: None };
        let sha256 = Some(hex::encode(Sha256::digest("0123456789")));
        let file = RemoteFile { name: "weights".into(), bytes: 10, sha256 };
        let at = |name: &str| Repository { name: name.into(), commit: "main".into(), files: Vec::new() };

        for server in ["resumes", "restarts"] {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("weights.part"), "0123").unwrap();
            hub.download(&at(server), &file, folder.path(), drop).await.unwrap();
            assert_eq!(std::fs::read(folder.path().join("weights")).unwrap(), b"0123456789");
            assert!(!folder.path().join("weights.part").exists());
            // Once it is there, no server is asked.
            hub.download(&at("gone"), &file, folder.path(), drop).await.unwrap();
        }
    }
}
