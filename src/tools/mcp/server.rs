//! One `mcp` entry: its connections, and the tools that it last listed.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError, json};
use moka::future::Cache;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use url::Url;

use super::{
    Listing,
    calls::HeldCalls,
    connection::{ConnectError, Connection},
    endpoint::Endpoint,
    reconnect::Reconnecting,
    transport::{Program, Remote, Transport},
};
use crate::{
    config::{Expanded, McpConfig, Scrubber},
    credentials::{Credential, OAuthClient},
    tools::{
        ToolCall,
        http::{
            headers::{Headers, as_lines, no_parameters, sensitive},
            template,
        },
    },
};

const MAX_USERS_CONNECTED: u64 = 2000;
const USER_IDLE_TIME: Duration = Duration::from_secs(300);
/// A server that is slow to start must not hold up the maintenance of the others.
const MAINTENANCE_WAIT: Duration = Duration::from_secs(10);

pub struct McpServer {
    pub(super) name: String,
    endpoint: Endpoint,
    shared: Reconnecting,
    /// The last list that the shared connection gave. It stays while the server is down.
    listing: Mutex<Option<Arc<Listing>>>,
    /// The headers, if they differ from task to task.
    templates: Option<Headers>,
    /// Set if the config asks for it, or leaves room for it.
    pub oauth: Option<Arc<OAuthClient>>,
    signs_users_in: AtomicBool,
    /// Each user's own connection, by a hash of the tenant, the user and the headers.
    of_users: Cache<[u8; 32], Arc<Reconnecting>>,
    pub held: HeldCalls,
}

impl McpServer {
    /// Contacts nothing.
    pub fn new(name: &str, config: &McpConfig<'_>, scrubber: Scrubber, attention: Arc<Notify>) -> Result<Self, String> {
        let (transport, templates, oauth, signs_users_in) = match *config {
            McpConfig::Program { program, arguments, env, directory } => {
                (Transport::Stdio(Program::new(program, arguments, env, directory)?.into()), None, None, false)
            }
            McpConfig::Remote { url, headers, oauth } => {
                let is_template = headers.values().any(Expanded::is_template);
                let templates = is_template.then(|| Headers::new(headers, Some(&no_parameters()))).transpose()?;
                let has_own =
                    is_template || headers.keys().any(|name| name.eq_ignore_ascii_case(AUTHORIZATION.as_str()));
                let config = oauth.cloned().or_else(|| (!has_own).then(Default::default));
                let client = config
                    .zip(Url::parse(url.expose()).ok())
                    .map(|(config, url)| OAuthClient::new(name, config, url, true));
                (Transport::Http(Remote::new(url, headers)?), templates, client.map(Arc::new), oauth.is_some())
            }
        };
        let endpoint = Endpoint { name: name.into(), scrubber, transport, attention };
        Ok(Self {
            name: name.into(),
            shared: Reconnecting::new(endpoint.clone()),
            endpoint,
            listing: Mutex::default(),
            templates,
            oauth,
            signs_users_in: signs_users_in.into(),
            of_users: Cache::builder().max_capacity(MAX_USERS_CONNECTED).time_to_idle(USER_IDLE_TIME).build(),
            held: HeldCalls::default(),
        })
    }

    pub fn listing(&self) -> Option<Arc<Listing>> {
        self.listing.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn is_per_user(&self) -> bool {
        self.templates.is_some() || self.signs_users_in.load(Relaxed)
    }

    pub(super) fn credentials(&self) -> Vec<Credential> {
        let oauth = self.oauth.clone().filter(|_| self.signs_users_in.load(Relaxed)).map(Credential::OAuth);
        oauth.into_iter().chain(self.templates.iter().flat_map(Headers::credentials)).collect()
    }

    /// Empty for the connection that all share.
    pub(super) fn headers_for(&self, call: &ToolCall<'_>) -> Result<HeaderMap, ToolError> {
        let render = |templates: &Headers| templates.render(&template::task_variables(call.caller), call.secrets);
        let mut headers = self.templates.as_ref().map(render).transpose()?.unwrap_or_default();
        if let Some(token) = self.oauth.as_ref().and_then(|oauth| call.secrets.get(&oauth.secret_name)) {
            headers.insert(AUTHORIZATION, sensitive(AUTHORIZATION.as_str(), &format!("Bearer {token}"))?);
        }
        Ok(headers)
    }

    /// `max_wait` must be less than the call may take, since a time-out would put a write in doubt.
    pub(super) async fn connection(
        &self,
        call: &ToolCall<'_>,
        max_wait: Duration,
    ) -> Result<Arc<Connection>, CallError> {
        let headers = self.headers_for(call)?;
        let opening = if headers.is_empty() {
            self.shared.connection()
        } else {
            let identity = json::text(&(&call.caller.tenant, &call.caller.user, as_lines(&headers)));
            let key = Sha256::digest(identity).into();
            let new = async { Arc::new(Reconnecting::new(self.endpoint.of_user(headers, call.scrubber.clone()))) };
            self.of_users.get_with(key, new).await.connection()
        };
        let opened = tokio::time::timeout(max_wait, opening).await;
        match opened.unwrap_or_else(|_| Err(ConnectError::because("it is still starting"))) {
            Ok(connection) => Ok(connection),
            Err(failure) => Err(self.fault(failure).await),
        }
    }

    async fn fault(&self, failure: ConnectError) -> CallError {
        let message = format!("The MCP server `{}` cannot be reached: {}", self.name, failure.cause);
        match failure.refusal {
            Some(CallError::Unauthorized(_)) => {
                self.note_refusal().await;
                CallError::Unauthorized(ToolError::new(ErrorCode::HttpDenied, message, Advice::GiveUp))
            }
            Some(_) => ToolError::new(ErrorCode::HttpDenied, message, Advice::GiveUp).into(),
            None => CallError::Down(message),
        }
    }

    /// After a 401, each user signs in, if the server says how.
    pub(super) async fn note_refusal(&self) {
        if let Some(oauth) = self.oauth.as_ref().filter(|_| !self.is_per_user())
            && Box::pin(oauth.is_offered()).await
        {
            self.signs_users_in.store(true, Relaxed);
        }
    }

    /// Returns whether it is up, as far as that can be known without a user.
    pub async fn maintain(&self) -> bool {
        self.held.drop_expired();
        self.of_users.run_pending_tasks().await;
        if self.is_per_user() {
            return true;
        }
        let Ok(opened) = tokio::time::timeout(MAINTENANCE_WAIT, self.shared.connection()).await else {
            return false;
        };
        let is_up = match &opened {
            Ok(connection) => connection.maintain().await,
            Err(_) => false,
        };
        self.record(opened).await.inspect_err(|cause| tracing::warn!(server = self.name, "{cause}")).is_ok()
            && (is_up || self.is_per_user())
    }

    /// Unlike [`Self::maintain`], this waits for as long as the server takes to start.
    pub async fn await_first_connection(&self) -> Result<(), String> {
        if self.is_per_user() { Ok(()) } else { self.record(self.shared.latest().await).await }
    }

    /// Keeps the list of tools, or says why there is none. A server that only wants its users to sign in has not failed.
    async fn record(&self, opened: Result<Arc<Connection>, ConnectError>) -> Result<(), String> {
        match opened {
            Ok(connection) => *self.listing.lock().unwrap_or_else(PoisonError::into_inner) = Some(connection.listing()),
            Err(failure) => {
                self.fault(failure.clone()).await;
                if !self.is_per_user() {
                    return Err(failure.to_string());
                }
            }
        }
        Ok(())
    }
}
