//! A tenant's end users: their tokens and secrets, signing them in elsewhere, and erasing them.

mod erase;
mod oauth;
mod secrets;
mod tokens;

use std::sync::Arc;

use utoipa_axum::{router::OpenApiRouter, routes};

use super::App;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(erase::erase_user))
        .routes(routes!(tokens::create_user_token))
        .routes(routes!(secrets::list_secrets))
        .routes(routes!(secrets::put_secret, secrets::delete_secret))
        .routes(routes!(oauth::finish_sign_in))
}
