//! `dalsegno knowledge`: fills a base from a folder, and searches one.

mod sync;

use std::process::ExitCode;

use clap::{Args, Subcommand};
use dalsegno_core::json;

use super::{
    CliError, Options,
    client::{Client, segment},
    render, say,
};
use crate::{api::Hits, store::Purpose};

#[derive(Subcommand)]
pub enum Knowledge {
    /// Make a knowledge base hold the documents of a folder, and wait until they can be searched
    Sync(sync::Sync),
    /// Show the passages that best answer a query
    Search(Search),
}

#[derive(Args)]
pub struct Search {
    base: String,
    query: String,
    /// Search as this user
    #[arg(long)]
    user: Option<String>,
    /// Search as a member of this group; may be given several times
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    #[arg(long, default_value_t = 5)]
    limit: usize,
}

impl Knowledge {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let client = Client::connect(options, Purpose::RunTasks).await?;
        match self {
            Self::Sync(sync) => client.run(async |client| sync.execute(client, options).await).await,
            Self::Search(search) => client.run(async |client| search.execute(client, options).await).await,
        }
    }
}

impl Search {
    async fn execute(self, client: &Client, options: &Options) -> Result<ExitCode, CliError> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("query", self.query), ("limit", self.limit.to_string()), ("groups", self.groups.join(","))])
            .extend_pairs(self.user.map(|user| ("user", user)))
            .finish();
        let hits: Hits = client.get(&format!("/v1/knowledge/{}/search?{query}", segment(&self.base))).await?;
        if options.json {
            say!("{}", json::text(&hits))?;
            return Ok(ExitCode::SUCCESS);
        }
        hits.warning.iter().for_each(|warning| eprintln!("warning: {warning}"));
        for (hit, rank) in hits.data.iter().zip(1..) {
            let section = if hit.section.is_empty() { String::new() } else { format!(": {}", hit.section) };
            say!(
                "{}",
                render::plain(&format!("[{rank}] {}{section}\n{}\n", render::place(&hit.name, hit.page), hit.text))
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
