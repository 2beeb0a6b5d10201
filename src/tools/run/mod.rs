//! One attempt at a call: its secrets, the cache, the time-out, and what is kept of the result.

mod cache;
mod scrub;
mod select;

use std::time::Duration;

use dalsegno_core::{Advice, CallError, ErrorCode, Invocation, Outcome, ToolError, json};
use serde_json::Value;

use self::{
    cache::CacheKey,
    scrub::{shorten_message, with_secrets},
    select::select,
};
pub(super) use self::{cache::ResultCache, scrub::scrub};
use super::{
    CallIdentity, ToolCall, ToolRegistry, ToolSearch, http::exchange::MAX_REPLY_BYTES, registered::RegisteredTool,
    tool::Tool,
};
use crate::{
    credentials::{Secrets, TaskCredentials},
    knowledge::Knowledge,
    memory::Memories,
    sandbox::Sandbox,
};

/// A reply may be larger if `select` keeps only a part of it.
const MAX_SELECTED_REPLY_BYTES: usize = 8 << 20;

/// What a call can reach besides the outside world.
pub struct ToolContext<'a> {
    pub caller: &'a CallIdentity,
    pub credentials: TaskCredentials<'a>,
    pub memories: &'a Memories,
    pub knowledge: &'a Knowledge,
    pub sandbox: &'a Sandbox,
    pub search: &'a ToolSearch,
}

impl ToolRegistry {
    /// The arguments have already passed the tool's schema.
    pub async fn run(&self, invocation: &Invocation, context: &ToolContext<'_>) -> Outcome {
        let listed = self.tools.get(&invocation.tool);
        let unlisted = listed.is_none().then(|| self.unlisted_tool(invocation).map(Box::new)).flatten();
        let Some(tool @ RegisteredTool { code: Some(code), .. }) = listed.or(unlisted.as_deref()) else {
            let message = format!("There is no tool named `{}`.", invocation.tool);
            return Outcome::Failed(ToolError::new(ErrorCode::UnknownTool, message, Advice::GiveUp));
        };
        let outcome = self.run_signed_in(tool, &**code, invocation, context).await;
        if let (Ok(_), Some(query), false) = (&outcome, &invocation.found_by, invocation.is_tainted) {
            let CallIdentity { tenant, task_id, .. } = context.caller;
            let store = context.credentials.vault.store.of(tenant);
            Box::pin(context.search.learn(store, &invocation.tool, query, task_id)).await;
        }
        outcome.unwrap_or_else(Outcome::from)
    }

    /// A 401 means that nothing was done, so even a write may be sent again with another token.
    async fn run_signed_in(
        &self,
        tool: &RegisteredTool,
        code: &dyn Tool,
        invocation: &Invocation,
        context: &ToolContext<'_>,
    ) -> Result<Outcome, CallError> {
        let (mut credentials, mut secrets, mut may_refresh) = (code.credentials(), Secrets::default(), true);
        if !credentials.is_empty() {
            secrets = Box::pin(context.credentials.resolve(&credentials)).await?;
        }
        loop {
            match self.run_with(tool, code, invocation, context, &secrets).await {
                Err(CallError::Unauthorized(_)) if !credentials.is_empty() => {
                    Box::pin(context.credentials.replace_refused(&credentials, &mut secrets, may_refresh)).await?;
                    may_refresh = false;
                }
                // An MCP server has just shown that its users must sign in.
                Err(CallError::Unauthorized(_)) if !code.credentials().is_empty() => {
                    credentials = code.credentials();
                    secrets = Box::pin(context.credentials.resolve(&credentials)).await?;
                }
                outcome => return outcome,
            }
        }
    }

    async fn run_with(
        &self,
        tool: &RegisteredTool,
        code: &dyn Tool,
        invocation: &Invocation,
        context: &ToolContext<'_>,
        secrets: &Secrets,
    ) -> Result<Outcome, CallError> {
        let call = ToolCall {
            invocation,
            caller: context.caller,
            store: context.credentials.vault.store,
            memories: context.memories,
            knowledge: context.knowledge,
            sandbox: context.sandbox,
            search: context.search,
            registry: self,
            secrets,
            scrubber: &with_secrets(&self.scrubber, secrets),
            http: context.credentials.http,
            effect: tool.spec.effect,
            timeout: tool.timeout,
            max_reply_bytes: if tool.select.is_empty() { MAX_REPLY_BYTES } else { MAX_SELECTED_REPLY_BYTES },
            max_file_bytes: self.config.server.max_file_bytes,
            gathered: Default::default(),
        };
        let attempt = async {
            let work = code.run(&call);
            let result = if tool.keeps_own_time { work.await } else { within(tool.timeout, work).await };
            shorten_message(scrub(call.scrubber, result.map(|result| select(result, &tool.select))))
        };
        let is_cached = !tool.cache_for.is_zero() && invocation.answer.is_none();
        let outcome = if is_cached {
            let key = CacheKey::new(&call, &code.cache_key_parts(&call)?);
            Box::pin(self.cache.get_or(key, tool.cache_for, attempt, || call.gathered().has_files)).await?
        } else {
            attempt.await?.into()
        };
        let extras = std::mem::take(&mut call.gathered().extras);
        Ok(match outcome {
            Outcome::Done(result) if !json::is_default(&extras) => Outcome::Extended(result, Box::new(extras)),
            outcome => outcome,
        })
    }
}

async fn within(timeout: Duration, work: impl Future<Output = Result<Value, CallError>>) -> Result<Value, CallError> {
    let silence = |_| Err(CallError::Unknown(format!("The tool gave no answer within {} s.", timeout.as_secs())));
    tokio::time::timeout(timeout, work).await.unwrap_or_else(silence)
}
