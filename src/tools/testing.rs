//! For tests of tools: a loopback server, and a registry that can run one call.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::Request,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use dalsegno_core::{Invocation, Outcome, ToolError};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{CallIdentity, ToolRegistry};
use crate::{
    config::{Config, ConfigError},
    credentials::{KeyRing, TaskCredentials, Vault},
    store::{Purpose, Store},
};

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<(Parts, String)>>>,
    _server: AbortOnDropHandle<()>,
}

impl Mock {
    pub async fn start<R: IntoResponse>(answer: impl Fn(&Parts) -> R + Clone + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        let router = Router::new().fallback(async move |request: Request| -> Response {
            let (parts, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let response = answer(&parts).into_response();
            log.lock().unwrap().push((parts, String::from_utf8(body.into()).unwrap()));
            response
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = TaskTracker::new().spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, requests, _server: AbortOnDropHandle::new(server) }
    }

    /// The requests since the last look, with their bodies.
    pub fn requests(&self) -> Vec<(Parts, String)> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

pub fn registry(config: &str) -> Result<ToolRegistry, ConfigError> {
    let mut config: Config = toml::from_str(config).unwrap();
    config.fill_in(|name| std::env::var(name).ok());
    ToolRegistry::new(Arc::new(config), Default::default(), super::Strictness::Refuse)
}

impl ToolRegistry {
    pub fn set_code(&mut self, name: &str, code: impl super::Tool + 'static) {
        self.tools.get_mut(name).unwrap().code = Some(Box::new(code));
    }

    /// With an empty store.
    pub async fn attempt(&self, call: &Invocation, caller: &CallIdentity) -> Outcome {
        let folder = tempfile::tempdir().unwrap();
        let url = folder.path().join("test.db").display().to_string();
        let store = &Store::open(&url, Purpose::RunTasks, std::time::Duration::ZERO).await.unwrap();
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let http = &http.tls_certs_only([]).build().unwrap();
        let memories = &crate::memory::Memories::new(&Config::default(), http.clone()).unwrap();
        let (vault, user) = (Vault { keys: &KeyRing::new(&Default::default()), store }, caller.user.as_deref());
        let credentials = TaskCredentials {
            vault,
            http,
            public_url: "",
            tenant: &caller.tenant,
            task_id: &caller.task_id,
            user,
            is_in_fork: false,
        };
        let (sandbox, search) = (&crate::sandbox::Sandbox::new(), &super::ToolSearch::new(memories.embedder.clone()));
        let knowledge = &crate::knowledge::Knowledge::new(memories.embedder.clone(), None);
        self.run(call, &super::ToolContext { caller, credentials, memories, knowledge, sandbox, search }).await
    }
}

pub fn caller(user: Option<&str>) -> CallIdentity {
    let metadata = [("region".to_owned(), json!("eu"))].into();
    CallIdentity {
        groups: Vec::new(),
        knowledge: Vec::new(),
        time_zone: None,
        task_id: "t1".into(),
        tenant: "acme".into(),
        agent: "support".into(),
        user: user.map(Into::into),
        metadata,
        workspace: None,
        max_result_chars: 8000,
        is_in_fork: false,
        catalog: None,
    }
}

pub fn call(tool: &str, arguments: Value) -> Invocation {
    Invocation {
        call_id: "call_1".into(),
        tool: tool.into(),
        arguments,
        pause: std::time::Duration::ZERO,
        is_tainted: false,
        answer: None,
        found_by: None,
        chunk: None,
    }
}

#[track_caller]
pub fn failure(outcome: Outcome) -> ToolError {
    let Outcome::Failed(error) = outcome else { panic!("not a failure: {outcome:?}") };
    error
}
