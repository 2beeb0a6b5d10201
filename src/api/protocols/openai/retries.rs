//! The SDKs send a request again when it times out, and with no idempotency key. They do say that it is a retry.

use dalsegno_core::{
    TaskSpec, Time,
    json::{self, Object},
};
use uuid::Uuid;

use crate::{
    api::{
        ApiError,
        http::headers::Idempotency,
        protocols::{client::ProtocolClient, run::TaskRun},
        tasks::create::functions::Function,
    },
    clock,
    store::{QueueKey, Scope},
};

const RETRY_COUNT: &str = "x-stainless-retry-count";
/// Several times the SDKs' default time-out.
const MAX_AGE_MS: i64 = 3_600_000;
/// They wait at most 8 seconds before a retry.
const MAX_ENDED_MS: i64 = 15_000;

/// What tells one request from another.
pub struct RequestIdentity {
    key: Option<Idempotency>,
    hash: String,
}

impl RequestIdentity {
    pub fn of(client: &ProtocolClient, request: &Object) -> Result<Self, ApiError> {
        let asked = (&client.principal.key_id, client.user(), request);
        Ok(Self { key: client.idempotency(request)?, hash: json::request_hash(&asked) })
    }

    /// A retry joins the task that its earlier attempt made, if there is one.
    pub async fn start(
        self,
        client: &ProtocolClient,
        spec: TaskSpec,
        functions: Vec<Function>,
    ) -> Result<TaskRun, ApiError> {
        if self.key.is_none() && client.headers.get(RETRY_COUNT).is_some_and(|count| count != "0") {
            client.principal.require(&[Scope::Run])?;
            let now = clock::now().0;
            let queue = QueueKey { tenant: client.principal.tenant.clone(), agent: spec.agent.as_str().into() };
            let twin = client.app.runtime.store.recent_twin(
                &queue,
                &self.hash,
                Time(now - MAX_AGE_MS),
                Time(now - MAX_ENDED_MS),
            );
            if let Some(task_id) = twin.await? {
                return TaskRun::follow(client, &task_id, 0).await;
            }
        }
        // A hash is stored only beside a key, and no caller's own can hold a tab.
        let key = self.key.unwrap_or_else(|| (format!("openai\t{}", Uuid::now_v7()), self.hash));
        client.start(spec, functions, Some(key)).await
    }
}
