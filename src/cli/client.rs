//! How commands reach tasks: always over HTTP, to a running server or to one that lives for the command.

use std::path::Path;

use dalsegno_core::{ErrorCode, files::File};
use futures_util::{StreamExt, stream::BoxStream};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use super::{
    CliError, Options,
    files::read_file,
    listen::{self, Server},
    variable,
};
use crate::{
    api::{self, Authenticator, ErrorBody, TENANT_HEADER},
    config::{Config, ServerConfig},
    runtime::{Runtime, Settings},
    store::{Purpose, Store, StoreError},
};

pub type Events<'a> = BoxStream<'a, Result<Sse, CliError>>;

pub struct Client {
    http: reqwest::Client,
    url: String,
    key: Option<String>,
    tenant: Option<String>,
    own_server: Option<Server>,
}

impl Client {
    /// A server of our own runs only what this command submits, and never takes up other tasks.
    pub async fn connect(options: &Options, purpose: Purpose) -> Result<Self, CliError> {
        // Looking at the store needs no model, so it should not need the model's key either.
        Self::open(options, purpose, purpose == Purpose::RunTasks).await
    }

    /// With `needs_config`, tasks can be held against the config, which may be newer than a running server's.
    pub async fn inspect(options: &Options, needs_config: bool) -> Result<Self, CliError> {
        Self::open(options, Purpose::Inspect, needs_config).await
    }

    async fn open(options: &Options, purpose: Purpose, needs_config: bool) -> Result<Self, CliError> {
        let client = |url: &str, http: reqwest::ClientBuilder| {
            Ok::<_, CliError>(Self {
                http: http.build().map_err(|error| CliError::new(ErrorCode::Io, error.to_string()))?,
                url: url.trim_end_matches('/').to_owned(),
                key: variable("DALSEGNO_API_KEY").or_else(|| variable("DALSEGNO_ADMIN_KEY")),
                tenant: options.tenant.clone(),
                own_server: None,
            })
        };
        if let Some(url) = &options.url {
            return client(url.as_str(), reqwest::Client::builder());
        }
        let local = reqwest::Client::builder().no_proxy();
        let config = if needs_config { options.config() } else { Ok(Config::default()) };
        let lease = config.as_ref().map_or_else(|_| ServerConfig::default().lease(), |config| config.server.lease());
        let store = match Store::open(options.database(), purpose, lease).await {
            Err(StoreError::Locked { address: Some(url), .. }) => {
                if options.config.is_some() && !options.json {
                    eprintln!(
                        "The server at {url} has this database, so its config applies. --database names another."
                    );
                }
                return client(&url, local);
            }
            opened => opened?,
        };
        // Whoever can open the database is the operator. The key keeps other users of this machine out.
        let key = api::new_secret("own").map_err(|error| CliError::new(ErrorCode::Io, error.to_string()))?;
        let authenticator = Authenticator::new(Some(&key)).without_rate_limit();
        let (settings, registry) = Settings::load(config?).await?;
        let runtime = Runtime::new(settings, registry, store, None);
        if purpose == Purpose::RunTasks {
            runtime.serve_own();
        }
        let server = Server::start(listen::bind(([127, 0, 0, 1], 0).into())?, runtime, authenticator, usize::MAX)?;
        let client = client(&server.url, local)?;
        Ok(Self { key: Some(key), own_server: Some(server), ..client })
    }

    /// Does a command's work, and then stops a server of our own, whether or not the work has failed.
    pub async fn run<T>(self, work: impl AsyncFnOnce(&Self) -> T) -> T {
        let outcome = work(&self).await;
        if let Some(server) = self.own_server {
            server.stop().await;
        }
        outcome
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, CliError> {
        self.call(Method::GET, path, None).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T, CliError> {
        self.call(Method::POST, path, Some(body)).await
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, CliError> {
        self.read(body.into_iter().fold(self.request(method, path), RequestBuilder::json)).await
    }

    pub async fn post_once<T: DeserializeOwned>(&self, path: &str, key: &str, body: &Value) -> Result<T, CliError> {
        self.read(self.request(Method::POST, path).header("idempotency-key", key).json(body)).await
    }

    pub async fn download(&self, path: &str, file: &mut impl std::io::Write) -> Result<(), CliError> {
        let mut response = self.send(self.request(Method::GET, path)).await?;
        while let Some(bytes) = response.chunk().await.map_err(|error| self.broken(&error.without_url()))? {
            file.write_all(&bytes)?;
        }
        Ok(())
    }

    pub async fn delete(&self, path: &str) -> Result<(), CliError> {
        self.send(self.request(Method::DELETE, path)).await.map(drop)
    }

    pub async fn text(&self, path: &str) -> Result<String, CliError> {
        self.send(self.request(Method::GET, path))
            .await?
            .text()
            .await
            .map_err(|error| self.broken(&error.without_url()))
    }

    pub async fn events(&self, task_id: &str, after: i64) -> Result<Events<'_>, CliError> {
        self.open_stream(self.request(Method::GET, &format!("/v1/tasks/{task_id}/events?after={after}"))).await
    }

    pub async fn stream(&self, path: &str, body: &Value) -> Result<Events<'_>, CliError> {
        self.open_stream(self.request(Method::POST, path).json(body)).await
    }

    async fn open_stream(&self, request: RequestBuilder) -> Result<Events<'_>, CliError> {
        let events = SseByteStream::new(self.send(request).await?.bytes_stream());
        Ok(events.map(|event| event.map_err(|error| self.broken(&error))).boxed())
    }

    pub async fn upload(&self, path: &Path) -> Result<File, CliError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let request = self.request(Method::POST, "/v1/files").query(&[("name", name)]).body(read_file(path)?);
        self.read(request).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    async fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, CliError> {
        self.send(request).await?.json().await.map_err(|error| self.broken(&error.without_url()))
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<Response, CliError> {
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        if let Some(tenant) = &self.tenant {
            request = request.header(TENANT_HEADER, tenant);
        }
        let response = request.send().await.map_err(|error| self.broken(&error.without_url()))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match response.json::<ErrorBody>().await {
            Ok(ErrorBody { error }) if error.code == ErrorCode::Unauthorized => {
                CliError::new(error.code, format!("{} needs a valid key in DALSEGNO_API_KEY", self.url))
            }
            Ok(ErrorBody { error }) => CliError::new(error.code, error.message),
            Err(_) => {
                CliError::new(ErrorCode::ServerUnreachable, format!("{} answered {status}; is it dalsegno?", self.url))
            }
        })
    }

    fn broken(&self, error: &dyn std::error::Error) -> CliError {
        CliError::new(
            ErrorCode::ServerUnreachable,
            format!("cannot talk to {}: {}", self.url, dalsegno_core::innermost(error)),
        )
    }
}

/// Text as one segment of a path.
pub fn segment(text: &str) -> impl std::fmt::Display {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC)
}
