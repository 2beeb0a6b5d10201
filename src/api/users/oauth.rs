//! Where an authorisation server sends the user back to. The link's `state` is all the proof that the caller has.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::{Html, IntoResponse},
};
use dalsegno_core::{Decision, ErrorCode};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    api::{ApiError, Shared, http::extract::Query},
    credentials::SignIn,
};

const CONNECTED: &str = "You are signed in, and can close this page.<br>登录成功，可以关闭此页面。";
const DECLINED: &str = "You are not signed in. You can close this page.<br>未登录，可以关闭此页面。";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Callback {
    state: String,
    code: Option<String>,
    error: Option<String>,
    iss: Option<String>,
}

/// Finish a user's sign-in
///
/// The user's browser comes here from the `url` of a `credential` action, and the tasks that wait for it go on.
#[utoipa::path(get, path = "/v1/oauth/callback", tag = "users", params(Callback),
    responses((status = 200, description = "A page for the user", body = String, content_type = "text/html")))]
pub async fn finish_sign_in(
    State(app): Shared,
    Query(Callback { state, code, error, iss }): Query<Callback>,
) -> Result<impl IntoResponse, ApiError> {
    let (runtime, registry) = (&app.runtime, app.runtime.registry());
    let failed = |why: &str| ApiError::new(StatusCode::BAD_REQUEST, ErrorCode::OauthFailed, why);
    let spent = || failed("this link has been used or has expired; go back to where you got it");
    let sign_in = SignIn::open(runtime.vault(&registry), &state).ok_or_else(spent)?;
    let client = registry.tools.groups.oauth_client(&sign_in.server).ok_or_else(spent)?;
    let (tenant, owner) = (Arc::from(sign_in.tenant.as_str()), sign_in.owner());
    // The link stays in the journal, and must not let its reader change whose account the user has.
    let waits = runtime.credential_waits(&tenant, &owner).await?;
    if !waits.iter().filter_map(|wait| wait.action.details.url.as_ref()).any(|url| url.contains(&state)) {
        return Err(spent());
    }

    let (decision, text) = match (code, error.as_deref()) {
        (_, Some("access_denied")) => (Decision::Deny, DECLINED),
        (Some(code), None) => {
            let answer = (code.as_str(), iss.as_deref());
            let finishing = client.finish(
                runtime.vault(&registry),
                &runtime.settings.http,
                runtime.public_url(&registry),
                &sign_in,
                answer,
            );
            finishing.await.map_err(|error| failed(&error.to_string()))?;
            (Decision::Retry, CONNECTED)
        }
        (_, error) => {
            return Err(failed(&format!(
                "the authorisation server gave no code: {}",
                error.unwrap_or("it did not say why")
            )));
        }
    };
    runtime.answer_waits(&tenant, &owner, &client.secret_name, decision).await?;
    let page = format!(
        r#"<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>dalsegno</title><p>{text}"#
    );
    Ok(([(header::CACHE_CONTROL, "no-store"), (header::CONTENT_SECURITY_POLICY, "default-src 'none'")], Html(page)))
}
