//! Without keys the server serves only its own machine.
//!
//! A loopback socket is not proof of that: a proxy, a web page or a rebound DNS name can all reach one.

use std::net::SocketAddr;

use axum::{
    extract::ConnectInfo,
    http::{
        HeaderValue, StatusCode,
        header::{HOST, ORIGIN},
        request::Parts,
    },
};
use dalsegno_core::ErrorCode;
use url::{Host, Url};

use crate::api::ApiError;

const PROXY_HEADERS: [&str; 6] = ["forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip"];

pub(super) fn check(request: &Parts) -> Result<(), ApiError> {
    let all = |name, scheme| request.headers.get_all(name).iter().all(|value| is_loopback(scheme, value));
    let is_from_proxy = |name: &str| name.starts_with("x-forwarded-") || PROXY_HEADERS.contains(&name);
    let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();

    let sign = if !peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback()) {
        "address"
    } else if !all(HOST, "http://") {
        "Host header"
    } else if !all(ORIGIN, "") {
        "Origin header"
    } else if request.headers.keys().any(|name| is_from_proxy(name.as_str())) {
        "forwarding header"
    } else {
        return Ok(());
    };
    let message =
        format!("this request's {sign} shows that it comes from elsewhere; make a key with `dalsegno keys create`");
    Err(ApiError::new(StatusCode::FORBIDDEN, ErrorCode::LocalOnly, message))
}

fn is_loopback(scheme: &str, value: &HeaderValue) -> bool {
    let url = value.to_str().ok().and_then(|value| Url::parse(&format!("{scheme}{value}")).ok());
    match url.as_ref().and_then(Url::host) {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
