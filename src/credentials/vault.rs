//! Encrypts secrets on their way into the store, and decrypts them on their way to a tool.

use std::path::PathBuf;

use dalsegno_core::{Time, check_name, json, request::ValidationError};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use uuid::Uuid;

use super::KeyRing;
use crate::{
    clock,
    config::SECRET_KEY_VARIABLE,
    store::{Owner, Store, StoreError, StoredSecret},
};

pub const MAX_SECRETS: usize = 64;
pub const MAX_SECRET_BYTES: usize = 16 << 10;
const ROTATION_BATCH: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    #[error(
        "the nodes of a PostgreSQL database need one key to encrypt secrets; set {SECRET_KEY_VARIABLE} on each, as from `openssl rand -hex 32`"
    )]
    NoKey,
    #[error("cannot write the key file {}: {}", .0.display(), .1)]
    KeyFile(PathBuf, std::io::Error),
    #[error("the cipher failed")]
    Cipher,
    #[error("a user or a task may have {MAX_SECRETS} secrets")]
    Full,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A secret as a caller gives it, without the white space that pasting leaves round it.
pub fn checked_secret(field: &str, name: &str, value: &SecretString) -> Result<SecretString, ValidationError> {
    check_name(name).map_err(|rule| ValidationError::new(field, format!("for a secret, {rule}")))?;
    let value = value.expose_secret().trim();
    if value.is_empty() || value.len() > MAX_SECRET_BYTES || value.contains(char::is_control) {
        let rule = format!("a secret must have 1 to {MAX_SECRET_BYTES} bytes, and no control character");
        return Err(ValidationError::new(field, rule));
    }
    Ok(value.into())
}

#[derive(Clone, Copy)]
pub struct Vault<'a> {
    pub keys: &'a KeyRing,
    pub store: &'a Store,
}

impl Vault<'_> {
    pub fn seal(self, tenant: &str, owner: &Owner, name: &str, value: &str) -> Result<StoredSecret, VaultError> {
        let empty = StoredSecret {
            tenant: tenant.into(),
            owner: owner.column(),
            name: name.into(),
            version: String::new(),
            key_id: String::new(),
            sealed: String::new(),
            given_at: clock::now().0,
            expires_at: None,
        };
        self.with_value(&empty, value)
    }

    pub(super) fn with_value(self, old: &StoredSecret, value: &str) -> Result<StoredSecret, VaultError> {
        let key = self.keys.current(self.store)?;
        let (version, key_id) = (Uuid::now_v7().to_string(), key.id.clone());
        Ok(StoredSecret { version, key_id, sealed: key.seal(value, &purpose(old))?, ..old.clone() })
    }

    pub async fn put(
        self,
        tenant: &str,
        owner: &Owner,
        name: &str,
        value: &str,
        expires_at: Option<Time>,
    ) -> Result<(), VaultError> {
        let secret = StoredSecret { expires_at: expires_at.map(|at| at.0), ..self.seal(tenant, owner, name, value)? };
        let most = if *owner == Owner::Tenant { i32::MAX as usize } else { MAX_SECRETS };
        self.store.of(tenant).put_secret(&secret, most).await?.then_some(()).ok_or(VaultError::Full)
    }

    /// `None` if this node lacks its key.
    pub(super) fn open(self, secret: &StoredSecret) -> Option<SecretString> {
        let key = self.keys.all(self.store).find(|key| key.id == secret.key_id);
        let value = key.and_then(|key| key.open(&secret.sealed, &purpose(secret)));
        if value.is_none() {
            tracing::error!(
                key_id = secret.key_id,
                "a secret cannot be read, as the key that encrypted it is not configured"
            );
        }
        value
    }

    pub(super) fn open_json<T: DeserializeOwned>(self, secret: &StoredSecret) -> Option<T> {
        serde_json::from_str(self.open(secret)?.expose_secret()).ok()
    }

    /// For a value that someone else carries, and must be able neither to read nor to change.
    pub fn seal_ticket(self, value: &impl Serialize) -> Result<String, VaultError> {
        self.keys.current(self.store)?.seal(&json::text(value), "ticket")
    }

    pub fn open_ticket<T: DeserializeOwned>(self, ticket: &str) -> Option<T> {
        let text = self.keys.all(self.store).find_map(|key| key.open(ticket, "ticket"))?;
        serde_json::from_str(text.expose_secret()).ok()
    }

    /// The id of the key that encrypts.
    pub fn key_id(self) -> Result<String, VaultError> {
        Ok(self.keys.current(self.store)?.id.clone())
    }

    /// Encrypts with the current key whatever another of its keys has encrypted, and returns how many that were.
    pub async fn rotate(self) -> Result<usize, VaultError> {
        let mut count = 0;
        let ids: Vec<_> = self.keys.all(self.store).map(|key| key.id.clone()).collect();
        for id in ids.iter().filter(|id| Some(*id) != ids.first()) {
            while let done @ 1.. = self.rotate_secrets(id).await? + self.rotate_push_credentials(id).await? {
                count += done;
            }
        }
        Ok(count)
    }

    async fn rotate_secrets(self, key_id: &str) -> Result<usize, VaultError> {
        let mut count = 0;
        for old in self.store.secrets_under(key_id, ROTATION_BATCH).await? {
            let Some(value) = self.open(&old) else { continue };
            let new = StoredSecret { version: old.version.clone(), ..self.with_value(&old, value.expose_secret())? };
            self.store.replace_secret(&old, &new).await?;
            count += 1;
        }
        Ok(count)
    }

    async fn rotate_push_credentials(self, key_id: &str) -> Result<usize, VaultError> {
        let mut count = 0;
        for old in self.store.push_credentials_under(key_id, ROTATION_BATCH).await? {
            let Some(value) = self.open_ticket::<Value>(&old.2) else { continue };
            self.store.replace_push_credentials(&old, &self.key_id()?, &self.seal_ticket(&value)?).await?;
            count += 1;
        }
        Ok(count)
    }

    /// Whether some secret can be read now, and could not be with `next` in place of these keys.
    pub async fn would_lose_secrets(self, next: &KeyRing) -> Result<bool, StoreError> {
        let is_dropped = |id: &String| next.all(self.store).all(|kept| kept.id != *id);
        let dropped: Vec<_> = self.keys.all(self.store).map(|key| key.id.clone()).filter(is_dropped).collect();
        for id in dropped {
            let (secrets, pushes) =
                (self.store.secrets_under(&id, 1).await?, self.store.push_credentials_under(&id, 1).await?);
            if !secrets.is_empty() || !pushes.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Binds a sealed value to its row.
fn purpose(secret: &StoredSecret) -> String {
    json::text(&(&secret.tenant, &secret.owner, &secret.name))
}
