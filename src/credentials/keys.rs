//! The keys that encrypt secrets, with AES-256-GCM.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use secrecy::SecretString;
use sha2::{Digest, Sha256};

use super::VaultError;
use crate::{config::AuthConfig, store::Store};

pub struct KeyRing {
    configured: Vec<Key>,
    /// The key beside SQLite's file, once it has been read.
    of_file: OnceLock<Key>,
}

pub(super) struct Key {
    /// It is stored with each secret, and tells nothing of the key.
    pub id: String,
    bytes: [u8; 32],
}

impl KeyRing {
    pub fn new(config: &AuthConfig) -> Self {
        Self { configured: config.secret_keys().map(Key::new).collect(), of_file: OnceLock::new() }
    }

    /// The key that encrypts. A single machine makes its own on first use, but the nodes of a cluster must be given one.
    pub(super) fn current(&self, store: &Store) -> Result<&Key, VaultError> {
        if let Some(key) = self.all(store).next() {
            return Ok(key);
        }
        let path = key_file(store).ok_or(VaultError::NoKey)?;
        create(&path).map_err(|cause| VaultError::KeyFile(path, cause))?;
        self.all(store).next().ok_or(VaultError::NoKey)
    }

    /// The current key comes first.
    pub(super) fn all(&self, store: &Store) -> impl Iterator<Item = &Key> {
        let read = || {
            let text = std::fs::read_to_string(key_file(store)?).ok()?;
            Some(self.of_file.get_or_init(|| Key::new(text.trim())))
        };
        self.configured.iter().chain(std::iter::once_with(move || self.of_file.get().or_else(read)).flatten())
    }
}

fn key_file(store: &Store) -> Option<PathBuf> {
    store.path().map(|database| database.with_added_extension("key"))
}

/// The file is whole or absent, readable by its owner alone, and durable before anything is encrypted with it.
fn create(path: &Path) -> io::Result<()> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", hex::encode(bytes))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => Err(refusal.error),
        _ => std::fs::File::open(folder)?.sync_all(),
    }
}

impl Key {
    fn new(text: &str) -> Self {
        let bytes: [u8; 32] = Sha256::digest(text).into();
        Self { id: hex::encode(&Sha256::digest(bytes)[..4]), bytes }
    }

    /// It opens only with the same `purpose`, so a value that is moved to another row is of no use there.
    pub fn seal(&self, text: &str, purpose: &str) -> Result<String, VaultError> {
        let mut bytes = text.as_bytes().to_vec();
        let cipher = RandomizedNonceKey::new(&AES_256_GCM, &self.bytes).map_err(|_| VaultError::Cipher)?;
        let nonce = cipher.seal_in_place_append_tag(Aad::from(purpose), &mut bytes).map_err(|_| VaultError::Cipher)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([&nonce.as_ref()[..], &bytes].concat()))
    }

    pub fn open(&self, sealed: &str, purpose: &str) -> Option<SecretString> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let cipher = RandomizedNonceKey::new(&AES_256_GCM, &self.bytes).ok()?;
        let text = cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(purpose), rest).ok()?;
        Some(str::from_utf8(text).ok()?.into())
    }
}
