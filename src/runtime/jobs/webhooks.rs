//! Sends deliveries, signed as Standard Webhooks. Each webhook has a queue of its own, so a dead one delays no other.

use std::{
    sync::{
        Arc, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use dalsegno_core::{ErrorCode, Event, EventRecord, Failure};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::CONTENT_TYPE;
use secrecy::{ExposeSecret, SecretSlice};
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::sync::Notify;

use super::runner::JobQueue;
use crate::{
    cause::root_cause,
    clock,
    config::Expanded,
    cost::Meter,
    runtime::Runtime,
    store::{self, Delivery, DeliveryAttempt},
};

/// The seconds after each failed attempt, which add up to about two days.
const RETRY_SECONDS: [u64; 11] = [2, 5, 20, 60, 300, 1800, 3600, 7200, 18_000, 43_200, 86_400];
const TIMEOUT: Duration = Duration::from_secs(10);
const LEASE: Duration = Duration::from_secs(15);

pub(in crate::runtime) struct Webhook {
    name: String,
    url: Expanded,
    key: SecretSlice<u8>,
    /// It follows no redirect.
    http: reqwest::Client,
    wake: Notify,
    is_retired: AtomicBool,
}

impl Runtime {
    /// Gives each webhook of the config a sender, in place of any that it had. Attempts that are under way go on.
    pub(in crate::runtime) fn start_webhooks(self: &Arc<Self>) {
        let config = self.config();
        // Loading the config has checked each key.
        let senders = config.webhooks.iter().filter_map(|(name, webhook)| {
            let (url, key, http) = (webhook.url.clone(), webhook.key().ok()?, self.settings.http.clone());
            Some(Arc::new(Webhook {
                name: name.clone(),
                url,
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

    pub fn wake_webhook(&self, name: &str) {
        let webhooks = self.webhooks.read().unwrap_or_else(PoisonError::into_inner);
        webhooks.iter().filter(|webhook| webhook.name == name).for_each(|webhook| webhook.wake.notify_one());
    }
}

impl Webhook {
    /// Each attempt is signed afresh, since receivers refuse an old timestamp.
    async fn send(&self, id: &str, body: String) -> Result<u16, String> {
        let timestamp = clock::now().0 / 1000;
        let mac = Hmac::<Sha256>::new_from_slice(self.key.expose_secret()).map_err(|error| error.to_string())?;
        let signature = mac.chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes();
        let request = self
            .http
            .post(self.url.expose())
            .timeout(TIMEOUT)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        request.body(body).send().await.map(|response| response.status().as_u16()).map_err(root_cause)
    }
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
        let (store, Delivery { id, tenant, task_id, seq, attempts, .. }) = (&runtime.store, &delivery);
        let record = |after| Meter::of(tenant.as_str().into()).run(store.of(tenant).records(task_id, after, 1));
        let body = match delivery.body.clone() {
            Some(body) => Some(body),
            None => {
                let (first, told) = (record(0).await?.pop(), record(seq - 1).await?.pop());
                first.zip(told).and_then(|(first, told)| body(&delivery, first, told)).map(|body| body.to_string())
            }
        };
        // The task may have been erased meanwhile.
        let Some(body) = body else { return Ok(()) };
        let (status, error) = match self.send(id, body).await {
            Ok(status @ 200..300) => (Some(status), None),
            Ok(status @ 300..400) => {
                (Some(status), Some(Failure::new(ErrorCode::Redirected, "redirects are not followed")))
            }
            Ok(status) => {
                (Some(status), Some(Failure::new(ErrorCode::Rejected, format!("the receiver answered {status}"))))
            }
            Err(cause) => (None, Some(Failure::new(ErrorCode::Unreachable, cause))),
        };
        let retry_in = error.as_ref().and(RETRY_SECONDS.get(*attempts as usize - 1)).copied().map(Duration::from_secs);
        if error.is_some() {
            tracing::warn!(task_id, webhook = delivery.webhook, attempts, status, "a delivery failed");
        }
        store.note_attempt(&delivery, &DeliveryAttempt { status, error, retry_in }).await
    }
}

/// Built from events alone, so every attempt has the same.
fn body(
    Delivery { tenant, task_id, .. }: &Delivery,
    first: EventRecord,
    EventRecord { seq, at, event }: EventRecord,
) -> Option<Value> {
    let Event::TaskCreated(spec) = first.event else { return None };
    let mut data = json!({
        "task_id": task_id, "seq": seq, "tenant": tenant, "agent": spec.agent, "workflow": spec.workflow,
        "user": spec.user, "thread_id": spec.thread_id, "metadata": spec.metadata,
    });
    let news = match (&event, event.ending()) {
        (Event::ActionRequired { action }, _) => json!({ "status": "waiting", "action": action }),
        (_, Some((status, it))) => {
            json!({ "status": status, "stop_reason": it.stop_reason, "output": it.output, "error": it.error })
        }
        _ => return None,
    };
    data.as_object_mut()?.extend(news.as_object()?.clone());
    Some(json!({ "type": event.name(), "timestamp": at, "data": data }))
}
