//! Ends the open streams of a key that is revoked.
//!
//! Any node or command may revoke it, so the store is asked: once a second for each key, however many streams it has.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use dashmap::DashMap;
use tokio_util::sync::CancellationToken;

use crate::api::App;

const POLL: Duration = Duration::from_secs(1);

/// By key id, for as long as a stream holds the token.
#[derive(Default)]
pub(in crate::api) struct Revocations(DashMap<String, Weak<CancellationToken>>);

impl Revocations {
    /// For a key that was revoked on this node, whose streams need not wait for the next look.
    pub fn announce(&self, key_id: &str) {
        if let Some(token) = self.0.get(key_id).and_then(|token| token.upgrade()) {
            token.cancel();
        }
    }
}

impl App {
    /// A token that is cancelled when the key is revoked.
    pub(in crate::api) fn revocation(self: &Arc<Self>, key_id: &str) -> Arc<CancellationToken> {
        let mut entry = self.revocations.0.entry(key_id.to_owned()).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let token = Arc::new(CancellationToken::new());
            *entry = Arc::downgrade(&token);
            self.runtime.until_stopped(self.clone().watch_key(key_id.to_owned(), token.clone()));
            token
        })
    }

    async fn watch_key(self: Arc<Self>, key_id: String, token: Arc<CancellationToken>) {
        // Under the entry's lock, so that no stream can take up a token that is no longer watched.
        let is_unused = |_: &String, listed: &Weak<CancellationToken>| listed.strong_count() == 1;
        loop {
            tokio::time::sleep(POLL).await;
            if self.revocations.0.remove_if(&key_id, is_unused).is_some() {
                return;
            }
            if self.runtime.store.is_revoked(&key_id).await.unwrap_or(false) {
                token.cancel();
            }
        }
    }
}
