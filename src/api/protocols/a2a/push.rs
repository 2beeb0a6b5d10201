//! Push notification configs. A caller may name only a URL that a webhook of the config allows.

use a2a::{
    A2AError, AuthenticationInfo, GetTaskPushNotificationConfigRequest, ListTaskPushNotificationConfigsRequest,
    TaskPushNotificationConfig, methods,
};
use dalsegno_core::request::{MAX_LABEL_CHARS, check_label};
use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use super::{Endpoint, RpcError, parse};
use crate::{
    api::{ApiError, protocols::client::ProtocolClient},
    runtime::{PushCredentials, SubmitError},
    store::{PushConfig, Scope},
};

const MAX_CONFIGS: usize = 10;
const MAX_FIELD_BYTES: usize = 8192;

pub fn is_offered(client: &ProtocolClient) -> bool {
    !client.app.runtime.store.of(&client.principal.tenant).audience(None).pushers.is_empty()
}

/// Without its token and its credentials, which no route returns.
fn shown(PushConfig { task_id, id, url, scheme, .. }: PushConfig) -> TaskPushNotificationConfig {
    let authentication = scheme.map(|scheme| AuthenticationInfo { scheme, credentials: None });
    TaskPushNotificationConfig { url, id: Some(id), task_id, token: None, authentication, tenant: None }
}

impl Endpoint {
    pub(super) async fn manage_push_configs(&self, method: &str, params: Option<Value>) -> Result<Value, RpcError> {
        if !is_offered(&self.client) {
            return Err(A2AError::push_notification_not_supported().into());
        }
        let ProtocolClient { app, principal, .. } = &self.client;
        let store = app.runtime.store.of(&principal.tenant);
        match method {
            methods::CREATE_PUSH_CONFIG => {
                principal.require(&[Scope::Run])?;
                let config: TaskPushNotificationConfig = parse(params)?;
                let task_id = self.task(&config.task_id).await?.id;
                Ok(json!(self.save_push_config(PushConfig { task_id, ..self.checked_push_config(config)? }).await?))
            }
            methods::LIST_PUSH_CONFIGS => {
                let task = self.task(&parse::<ListTaskPushNotificationConfigsRequest>(params)?.task_id).await?;
                let configs = store.push_configs(&task.id).await?.into_iter().map(shown);
                Ok(json!({ "configs": Vec::from_iter(configs), "nextPageToken": "" }))
            }
            methods::GET_PUSH_CONFIG => {
                let GetTaskPushNotificationConfigRequest { task_id, id, .. } = parse(params)?;
                let configs = store.push_configs(&self.task(&task_id).await?.id).await?;
                let found = configs.into_iter().find(|config| config.id == id);
                Ok(json!(shown(found.ok_or_else(|| ApiError::not_found("push notification config", &id))?)))
            }
            _ => {
                principal.require(&[Scope::Run])?;
                let a2a::DeleteTaskPushNotificationConfigRequest { task_id, id, .. } = parse(params)?;
                check_label("id", &id, MAX_LABEL_CHARS).map_err(ApiError::from)?;
                store.delete_push_config(&self.task(&task_id).await?.id, &id).await?;
                Ok(json!({}))
            }
        }
    }

    /// It has no task yet.
    pub(super) fn checked_push_config(&self, config: TaskPushNotificationConfig) -> Result<PushConfig, RpcError> {
        let TaskPushNotificationConfig { url, id, token, authentication, .. } = config;
        let (runtime, tenant) = (&self.client.app.runtime, &self.client.principal.tenant);
        if !is_offered(&self.client) {
            return Err(A2AError::push_notification_not_supported().into());
        }
        let (registry, parsed) =
            (runtime.registry(), url.parse::<url::Url>().ok().filter(|_| url.len() <= MAX_FIELD_BYTES));
        let mut webhooks = registry.config.webhooks.iter().filter(|(_, webhook)| webhook.tenants.include(tenant));
        let allowed =
            parsed.and_then(|url| Some((webhooks.find(|(_, webhook)| webhook.takes_pushes_to(&url))?.0.clone(), url)));
        let (webhook, url) =
            allowed.ok_or_else(|| A2AError::invalid_params("`url` is not one that this server's operator allows"))?;

        // A request that is sent again must not add a second config.
        let id = id.filter(|id| !id.is_empty()).unwrap_or_else(|| dalsegno_core::json::fingerprint(url.as_str()));
        let scheme = authentication.as_ref().map(|it| it.scheme.clone());
        let authorization = authentication.and_then(|it| Some(format!("{} {}", it.scheme, it.credentials?)));
        let credentials = PushCredentials { token: token.filter(|token| !token.is_empty()), authorization };
        let fits_header =
            |text: &String| text.len() <= MAX_FIELD_BYTES && text.is_ascii() && HeaderValue::from_str(text).is_ok();
        let in_headers = [Some(&id), scheme.as_ref(), credentials.token.as_ref(), credentials.authorization.as_ref()];
        if id.len() > MAX_LABEL_CHARS || !in_headers.into_iter().flatten().all(fits_header) {
            let rule = format!(
                "`id` may have {MAX_LABEL_CHARS} printable ASCII characters, and `token` and `authentication` {MAX_FIELD_BYTES}"
            );
            return Err(A2AError::invalid_params(rule).into());
        }
        let has_secret = credentials.token.is_some() || credentials.authorization.is_some();
        let vault = runtime.vault(&registry);
        let sealed = has_secret.then(|| Ok((vault.seal_ticket(&credentials)?, vault.key_id()?))).transpose();
        let (credentials, key_id) = sealed.map_err(|error| ApiError::from(SubmitError::Vault(error)))?.unzip();
        Ok(PushConfig { task_id: String::new(), id, webhook, url: url.into(), scheme, credentials, key_id })
    }

    pub(super) async fn save_push_config(&self, config: PushConfig) -> Result<TaskPushNotificationConfig, RpcError> {
        let runtime = &self.client.app.runtime;
        if !runtime.store.of(&self.client.principal.tenant).put_push_config(&config, MAX_CONFIGS).await? {
            return Err(
                A2AError::invalid_params(format!("a task may have {MAX_CONFIGS} push notification configs")).into()
            );
        }
        runtime.wake_webhook(&config.webhook);
        Ok(shown(config))
    }
}
