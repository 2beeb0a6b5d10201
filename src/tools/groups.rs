//! The entries that stand for many tools: MCP servers and OpenAPI documents. They outlast a registry that is replaced.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::{invalid, mcp::McpServer, openapi::Api};
use crate::{
    config::{Config, ConfigError, ToolKind},
    credentials::OAuthClient,
};

/// A server that takes longer to start holds up only its own tasks.
const START_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct ToolGroups {
    pub(super) servers: BTreeMap<String, Arc<McpServer>>,
    pub(super) apis: BTreeMap<String, Arc<Api>>,
    /// Notified when a server needs [`Self::maintain`].
    pub attention: Arc<Notify>,
}

impl ToolGroups {
    /// Reads the documents, and connects to the servers. One of `self` is kept if its entry is the same in `earlier`.
    pub async fn next(&self, earlier: &Config, config: &Config, http: &reqwest::Client) -> Result<Self, ConfigError> {
        let mut next = Self { attention: self.attention.clone(), ..Self::default() };
        for (name, entry) in &config.tools {
            let invalid = |why| invalid(name, why);
            match entry.kind().map_err(invalid)? {
                ToolKind::OpenApi(api) => {
                    _ = next.apis.insert(name.clone(), Api::load(name, &api, http).await.map_err(invalid)?)
                }
                ToolKind::Mcp(server) => {
                    let was = earlier.tools.get(name).map(|entry| entry.kind());
                    let is_same = matches!(was, Some(Ok(ToolKind::Mcp(old))) if old == server);
                    let server = match self.servers.get(name).filter(|_| is_same) {
                        Some(kept) => kept.clone(),
                        None => McpServer::new(name, &server, config.scrubber(), self.attention.clone())
                            .map_err(invalid)?
                            .into(),
                    };
                    next.servers.insert(name.clone(), server);
                }
                ToolKind::Adjustment | ToolKind::Http(_) | ToolKind::Client | ToolKind::Agent(_) => {}
            }
        }
        let connecting = next.servers_with_secrets(config).map(|(_, server)| server.maintain());
        _ = tokio::time::timeout(START_WAIT, join_all(connecting)).await;
        Ok(next)
    }

    /// Fails with the first server that cannot be reached.
    pub async fn require_servers(&self, config: &Config) -> Result<(), ConfigError> {
        for (name, server) in self.servers_with_secrets(config) {
            server.await_first_connection().await.map_err(|why| invalid(name, why))?;
        }
        Ok(())
    }

    fn servers_with_secrets(&self, config: &Config) -> impl Iterator<Item = (&String, &Arc<McpServer>)> {
        self.servers.iter().filter(|(name, _)| config.tools.get(*name).is_none_or(|entry| !entry.is_unset()))
    }

    /// Connects to the servers that are down, replaces those that hang, and reads lists that may have changed.
    /// Returns whether all are up.
    pub async fn maintain(&self) -> bool {
        join_all(self.servers.values().map(|server| server.maintain())).await.into_iter().all(|is_up| is_up)
    }

    pub fn oauth_client(&self, group: &str) -> Option<&Arc<OAuthClient>> {
        self.servers.get(group).and_then(|server| server.oauth.as_ref()).or_else(|| self.apis.get(group)?.oauth())
    }

    /// Lets go of a call that waits at its server for an answer that will not come.
    pub fn abandon(&self, call_id: &str) {
        self.servers.values().for_each(|server| server.held.release(call_id));
    }

    pub fn is_document(&self, group: &str) -> bool {
        self.apis.contains_key(group)
    }

    /// What was left out of each group and why, and what else its operator should know.
    pub fn remarks(&self) -> impl Iterator<Item = (&str, String)> {
        let of_apis =
            self.apis.iter().flat_map(|(name, api)| api.remarks.iter().map(move |remark| (&**name, remark.clone())));
        let of_servers = self.servers.iter().flat_map(|(name, server)| {
            let remarks = server.listing().map(|listing| listing.left_out.clone()).unwrap_or_default();
            remarks.into_iter().map(move |remark| (&**name, remark))
        });
        of_apis.chain(of_servers)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.servers.contains_key(name) || self.apis.contains_key(name)
    }
}
