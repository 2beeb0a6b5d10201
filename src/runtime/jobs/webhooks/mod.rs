//! Sends deliveries, signed as Standard Webhooks. Each webhook has a queue of its own, so a dead one delays no other.

mod body;
mod push;

use std::{
    sync::{
        Arc, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use dalsegno_core::{ErrorCode, Event, EventRecord, Failure, TaskSpec};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{RequestBuilder, Response, StatusCode, header::CONTENT_TYPE};
use secrecy::{ExposeSecret, SecretSlice};
use sha2::Sha256;
use tokio::sync::Notify;

pub use self::{
    body::{ActionNews, EndingNews},
    push::{CONTEXT_LABEL, PushCredentials, a2a_context},
};
use super::runner::JobQueue;
use crate::{
    cause::root_cause,
    clock,
    config::WebhookConfig,
    cost::Meter,
    runtime::Runtime,
    store::{self, Delivery, DeliveryAttempt},
};

/// The seconds after each failed attempt, which add up to about two days.
const RETRY_SECONDS: [u64; 11] = [2, 5, 20, 60, 300, 1800, 3600, 7200, 18_000, 43_200, 86_400];
/// The most that is added to a pause, so that deliveries which failed together do not come back together.
const JITTER: f64 = 0.2;
const TIMEOUT: Duration = Duration::from_secs(15);
const LEASE: Duration = Duration::from_secs(20);

pub(in crate::runtime) struct Webhook {
    name: String,
    config: WebhookConfig,
    key: SecretSlice<u8>,
    /// It follows no redirect.
    http: reqwest::Client,
    wake: Notify,
    /// Set by a reload, and when its receiver says that it is gone.
    is_retired: AtomicBool,
}

impl Runtime {
    /// Gives each webhook of the config a sender, in place of any that it had. Attempts that are under way go on.
    pub(in crate::runtime) fn start_webhooks(self: &Arc<Self>) {
        let config = self.config();
        // Loading the config has checked each key.
        let senders = config.webhooks.iter().filter_map(|(name, webhook)| {
            let (config, key, http) = (webhook.clone(), webhook.key().ok()?, self.settings.http.clone());
            Some(Arc::new(Webhook {
                name: name.clone(),
                config,
                key,
                http,
                wake: Notify::new(),
                is_retired: false.into(),
            }))
        });
        let mut webhooks = self.webhooks.write().unwrap_or_else(PoisonError::into_inner);
        for old in std::mem::replace(&mut *webhooks, senders.collect()) {
            old.is_retired.store(true, Relaxed);
        }
        webhooks.iter().for_each(|webhook| self.work_on(webhook.clone()));
    }

    /// Each webhook, and whether its receiver has turned it off.
    pub(in crate::runtime) fn disabled_webhooks(&self) -> Vec<(String, bool)> {
        let webhooks = self.webhooks.read().unwrap_or_else(PoisonError::into_inner);
        webhooks.iter().map(|webhook| (webhook.name.clone(), webhook.is_retired())).collect()
    }

    pub fn wake_webhook(&self, name: &str) {
        let webhooks = self.webhooks.read().unwrap_or_else(PoisonError::into_inner);
        webhooks.iter().filter(|webhook| webhook.name == name).for_each(|webhook| webhook.wake.notify_one());
    }
}

impl Webhook {
    /// The request and its body. `None` if what it tells of has been erased meanwhile.
    async fn prepare(
        &self,
        runtime: &Runtime,
        delivery: &Delivery,
    ) -> store::Result<Option<Result<(RequestBuilder, String), String>>> {
        let to_own_url = |body| Ok((self.http.post(self.config.url.expose()), body));
        if let Some(body) = delivery.body.clone() {
            return Ok(Some(to_own_url(body)));
        }
        let Some((spec, told)) = read_news(runtime, delivery).await? else { return Ok(None) };
        let Some(push_id) = &delivery.push_id else { return Ok(body::of_task(delivery, spec, told).map(to_own_url)) };
        let configs = runtime.store.of(&delivery.tenant).push_configs(&delivery.task_id).await?;
        let push = |config| Ok((self.push_request(runtime, config)?, push::body(&delivery.task_id, &spec, &told)));
        let config = configs.iter().find(|config| config.id == *push_id);
        if config.is_none() {
            // It was deleted while this delivery was being queued, and so could not take the delivery with it.
            runtime.store.of(&delivery.tenant).delete_push_config(&delivery.task_id, push_id).await?;
        }
        Ok(config.map(push))
    }

    /// Each attempt is signed afresh, since receivers refuse an old timestamp.
    async fn send(&self, id: &str, request: RequestBuilder, body: String) -> Result<Response, String> {
        let timestamp = clock::now().0 / 1000;
        let mac = Hmac::<Sha256>::new_from_slice(self.key.expose_secret()).map_err(|error| error.to_string())?;
        let signature = mac.chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes();
        let request = request
            .timeout(TIMEOUT)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        request.body(body).send().await.map_err(root_cause)
    }
}

async fn read_news(runtime: &Runtime, delivery: &Delivery) -> store::Result<Option<(TaskSpec, EventRecord)>> {
    let Delivery { tenant, task_id, seq, .. } = delivery;
    let record = |after| Meter::of(tenant.as_str().into()).run(runtime.store.of(tenant).records(task_id, after, 1));
    Ok(match (record(0).await?.pop(), record(seq - 1).await?.pop()) {
        (Some(EventRecord { event: Event::TaskCreated(spec), .. }), Some(told)) => Some((*spec, told)),
        _ => None,
    })
}

/// Decides whether and when a delivery is tried again. `attempts` includes this one.
fn judge(answer: Result<Response, String>, attempts: u32) -> DeliveryAttempt {
    let status = answer.as_ref().ok().map(Response::status);
    let asked_wait = answer.as_ref().ok().and_then(|response| dalsegno_llm::retry_after(response.headers()));
    let error = match answer.map(|response| response.status().as_u16()) {
        Ok(200..300) => None,
        Ok(300..400) => Some(Failure::new(ErrorCode::Redirected, "redirects are not followed")),
        Ok(status) => Some(Failure::new(ErrorCode::Rejected, format!("the receiver answered {status}"))),
        Err(cause) => Some(Failure::new(ErrorCode::Unreachable, cause)),
    };
    let seconds =
        RETRY_SECONDS.get(attempts as usize - 1).filter(|_| error.is_some() && status != Some(StatusCode::GONE));
    let pause = seconds.map(|seconds| Duration::from_secs(*seconds).max(asked_wait.unwrap_or_default()));
    let retry_in = pause.map(|pause| pause.mul_f64(1.0 + JITTER * fastrand::f64()));
    DeliveryAttempt { status: status.map(|status| status.as_u16()), error, retry_in }
}

impl JobQueue for Webhook {
    type Job = Delivery;
    const NAME: &str = "deliveries";
    const MAX_AT_ONCE: usize = 32;

    fn wake<'a>(&'a self, _: &'a Runtime) -> &'a Notify {
        &self.wake
    }

    fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }

    async fn due_in(&self, runtime: &Runtime) -> store::Result<Option<Duration>> {
        runtime.store.next_delivery(&self.name).await
    }

    async fn claim(&self, runtime: &Runtime, limit: usize) -> store::Result<Vec<Delivery>> {
        runtime.store.claim_deliveries(&self.name, limit, LEASE).await
    }

    async fn run(&self, runtime: &Arc<Runtime>, delivery: Delivery) -> store::Result<()> {
        let Delivery { id, tenant, task_id, attempts, push_id, .. } = &delivery;
        let Some(prepared) = self.prepare(runtime, &delivery).await? else { return Ok(()) };
        let answer = async {
            let (request, body) = prepared?;
            self.send(id, request, body).await
        };
        let attempt = judge(answer.await, *attempts);
        if attempt.error.is_some() {
            tracing::warn!(task_id, webhook = self.name, attempts, status = attempt.status, "a delivery failed");
        }
        let is_gone = attempt.status == Some(StatusCode::GONE.as_u16());
        if is_gone && push_id.is_none() {
            self.is_retired.store(true, Relaxed);
            tracing::error!(
                webhook = self.name,
                "the receiver answered 410, so its deliveries wait until the config is reloaded"
            );
        }
        runtime.store.note_attempt(&delivery, &attempt).await?;
        match push_id {
            Some(push_id) if is_gone => runtime.store.of(tenant).delete_push_config(task_id, push_id).await,
            _ => Ok(()),
        }
    }
}
