//! Which files make up a model: pinned here for the built-in ones, and asked of the hub for any other.

use reqwest::{
    Method,
    header::{CONTENT_LENGTH, ETAG},
};
use serde::Deserialize;

use super::{Hub, HubError};
use crate::config::BUILT_IN_MODEL;

/// A model at one commit.
pub struct Repository {
    pub name: String,
    pub commit: String,
    pub files: Vec<RemoteFile>,
}

pub struct RemoteFile {
    pub name: String,
    pub bytes: u64,
    /// The hub gives one for large files only.
    pub sha256: Option<String>,
}

impl Repository {
    pub fn chat_model() -> Self {
        let files = [
            ("config.json", 1915, "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1"),
            ("chat_template.jinja", 5572, "a67c8ce5792ac7cabbdd2c00d55bcea8e5f634408502ac27473e5a02366cab39"),
            ("tokenizer.json", 17_208_819, "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005"),
            (
                "model-00001-of-00002.safetensors",
                4_966_315_264,
                "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd",
            ),
            (
                "model-00002-of-00002.safetensors",
                1_183_919_744,
                "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43",
            ),
        ];
        Self::pinned(BUILT_IN_MODEL, "fcdab600285a1a9288ed2b08a38e2499bb9cca79", &files)
    }

    pub fn embedding_model() -> Self {
        let files = [
            ("config.json", 697, "aa3b6a5d1d6efeacdb844fb8ba773556463af2195003ad5e70a6f014d11be9cf"),
            ("sentence_bert_config.json", 54, "ed20daeb5b882c3e1f116ce7b3d53e6643d11063aa9baaa31f5ae91770cfad8f"),
            ("1_Pooling/config.json", 191, "7fae3727656cff4a760964a58f1e4b31695c97c75d2e26346df32a87d494bbca"),
            ("tokenizer.json", 9_081_382, "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78"),
            ("model.safetensors", 214_000_232, "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283"),
        ];
        Self::pinned(
            "ibm-granite/granite-embedding-107m-multilingual",
            "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
            &files,
        )
    }

    pub fn reranking_model() -> Self {
        let files = [
            ("config.json", 891, "cc2cfe51aa3fd759d21d21acf5dfd6994aa67a3c9210636d22e143699d336c77"),
            ("tokenizer.json", 17_082_660, "62c24cdc13d4c9952d63718d6c9fa4c287974249e16b7ade6d5a85e7bbb75626"),
            ("model.safetensors", 470_592_698, "5daeca2481a76b5976a2bdc32f0a78532b6716da4f8cd3ff59460ef8d2f359b4"),
        ];
        Self::pinned("cross-encoder/mmarco-mMiniLMv2-L12-H384-v1", "1427fd652930e4ba29e8149678df786c240d8825", &files)
    }

    fn pinned(name: &str, commit: &str, files: &[(&str, u64, &str)]) -> Self {
        let file = |&(name, bytes, sha256): &(&str, u64, &str)| RemoteFile {
            name: name.into(),
            bytes,
            sha256: Some(sha256.into()),
        };
        Self { name: name.into(), commit: commit.into(), files: files.iter().map(file).collect() }
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).fold(0, u64::saturating_add)
    }

    pub(super) fn path_of(&self, file: &str) -> String {
        format!("{}/resolve/{}/{file}", self.name, self.commit)
    }
}

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    rfilename: String,
    size: Option<u64>,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    sha256: String,
}

impl Hub {
    /// Pins the revision to its commit. Only files at the top are listed, so that no name can lead out of a folder.
    pub async fn resolve(
        &self,
        name: &str,
        revision: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Repository, HubError> {
        let listing = self.request(Method::GET, &format!("api/models/{name}/revision/{revision}?blobs=true"));
        let Listing { sha, siblings } = listing.send().await?.error_for_status()?.json().await?;
        if !is_hash(&sha, 40) {
            return Err(HubError::Refused("the server named no commit".into()));
        }
        let mut repository = Repository { name: name.into(), commit: sha, files: Vec::new() };
        for entry in siblings.into_iter().filter(|it| !it.rfilename.contains('/') && is_wanted(&it.rfilename)) {
            let (bytes, sha256) = match entry.size {
                Some(bytes) => (bytes, entry.lfs.map(|file| file.sha256)),
                None => self.describe(&repository.path_of(&entry.rfilename)).await?,
            };
            repository.files.push(RemoteFile { name: entry.rfilename, bytes, sha256 });
        }
        Ok(repository)
    }

    /// A file's size and hash, from a mirror that lists only names.
    async fn describe(&self, path: &str) -> Result<(u64, Option<String>), HubError> {
        let response = self.request(Method::HEAD, path).send().await?.error_for_status()?;
        let header = |name| response.headers().get(name)?.to_str().ok();
        let bytes = header(CONTENT_LENGTH).and_then(|length| length.parse().ok());
        // After a redirect the tag is the storage's own, and no SHA-256.
        let tag = header(ETAG).filter(|_| response.url().path().ends_with(path)).map(|tag| tag.trim_matches('"'));
        let bytes = bytes.ok_or_else(|| HubError::Refused("the server gave no size for a file".into()))?;
        Ok((bytes, tag.filter(|tag| is_hash(tag, 64)).map(str::to_owned)))
    }
}

fn is_hash(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
