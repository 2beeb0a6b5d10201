//! `dalsegno keys`.

use std::process::ExitCode;

use clap::Subcommand;
use dalsegno_core::json;
use reqwest::Method;
use serde_json::json;

use super::{
    CliError, Options,
    client::{Client, segment},
    say,
};
use crate::{
    api::{NewKey, Page},
    store::{Key, Purpose},
};

#[derive(Subcommand)]
pub enum Keys {
    /// Make a key for --tenant, and print it. It cannot be shown again
    Create {
        /// What the key may do; repeat it for several [default: read and run]
        #[arg(long, value_delimiter = ',', value_parser = ["read", "run", "approve", "admin"])]
        scope: Vec<String>,
        /// A note on who holds it
        #[arg(long)]
        name: Option<String>,
    },
    /// List keys, without their secrets
    List,
    /// Revoke a key by the id that `list` shows
    Revoke { id: String },
}

impl Keys {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let client = Client::connect(options, Purpose::Inspect).await?;
        client.run(async |client| self.perform(client, options).await).await?;
        Ok(ExitCode::SUCCESS)
    }

    async fn perform(self, client: &Client, options: &Options) -> Result<(), CliError> {
        let (as_json, as_text) = match self {
            Self::Create { scope, name } => {
                let new: NewKey = client.post("/v1/keys", &json!({ "scopes": scope, "name": name })).await?;
                eprintln!("{}", line(&new.details));
                (json::text(&new), new.key)
            }
            Self::List => {
                let mut keys = all_keys(client).await?;
                keys.retain(|key| options.tenant.as_ref().is_none_or(|tenant| *tenant == key.tenant));
                let lines: Vec<_> = keys.iter().map(line).collect();
                (json::text(&Page { data: keys, has_more: false }), lines.join("\n"))
            }
            Self::Revoke { id } => {
                let key: Key = client.call(Method::DELETE, &format!("/v1/keys/{}", segment(&id)), None).await?;
                (json::text(&key), line(&key))
            }
        };
        Ok(say!("{}", if options.json { as_json } else { as_text })?)
    }
}

async fn all_keys(client: &Client) -> Result<Vec<Key>, CliError> {
    let mut keys = Vec::<Key>::new();
    loop {
        let after = keys.last().map_or("", |key| &key.id);
        let page: Page<Key> = client.get(&format!("/v1/keys?limit=1000&after={after}")).await?;
        keys.extend(page.data);
        if !page.has_more {
            return Ok(keys);
        }
    }
}

fn line(key: &Key) -> String {
    let scopes: Vec<_> = key.scopes.iter().map(json::name).collect();
    let state = key.revoked_at.map_or_else(|| format!("made {}", key.created_at), |at| format!("revoked {at}"));
    let name = key.name.as_deref().unwrap_or_default();
    format!("{}  {}  {}  {state}  {name}", key.id, key.tenant, scopes.join(",")).trim_end().to_owned()
}
