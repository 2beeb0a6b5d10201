//! An application's own JWTs.

use aws_lc_rs::{
    hmac,
    signature::{Ed25519KeyPair, KeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};

use super::*;

struct Signer(&'static str, Ed25519KeyPair);

impl Signer {
    fn new(id: &'static str) -> Self {
        Self(id, Ed25519KeyPair::generate().unwrap())
    }

    fn publish(&self, issuer: &Recorder) {
        let key = json!({ "kty": "OKP", "crv": "Ed25519", "kid": self.0, "x": BASE64.encode(self.1.public_key()) });
        issuer.reply("/jwks", "application/json", json!({ "keys": [{ "kty": "unknown" }, key] }).to_string());
    }

    /// A claim that is `null` is left out.
    fn unsigned(&self, algorithm: &str, changes: Value) -> String {
        let mut claims =
            merged(json!({ "iss": "shop", "aud": "agents", "sub": "张伟", "exp": 4_000_000_000u32 }), changes);
        claims.as_object_mut().unwrap().retain(|_, claim| !claim.is_null());
        [json!({ "alg": algorithm, "kid": self.0 }), claims].map(|part| BASE64.encode(part.to_string())).join(".")
    }

    fn token(&self, changes: Value) -> String {
        let text = self.unsigned("EdDSA", changes);
        format!("{text}.{}", BASE64.encode(self.1.sign(text.as_bytes())))
    }
}

async fn serve(signer: &Signer) -> (Mock, Server, Recorder) {
    let issuer = Recorder::start().await;
    signer.publish(&issuer);
    let config = format!(
        "auth.jwt = {{ jwks_url = '{}/jwks', issuer = 'shop', audience = 'agents', agents = ['test'] }}",
        issuer.url
    );
    let (mock, server) = start(&config, |_| answer("done")).await;
    (mock, server, issuer)
}

#[tokio::test]
async fn only_a_signed_token_of_this_issuer_for_this_audience_in_its_time_names_a_user() {
    let signer = Signer::new("one");
    let (_mock, server, issuer) = serve(&signer).await;
    let user = server.with_key(&signer.token(json!({})));
    assert_eq!(user.run("go").await.1["user"], "张伟");
    user.get("/v1/agents").await.expect(403);

    let confused = signer.unsigned("HS256", json!({}));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, signer.1.public_key().as_ref()), confused.as_bytes());
    for (token, cause) in [
        (signer.token(json!({ "iss": "other" })), "another issuer"),
        (signer.token(json!({ "aud": "other" })), "another audience"),
        (signer.token(json!({ "exp": 1_600_000_000 })), "expired"),
        (signer.token(json!({ "nbf": 3_900_000_000u32 })), "not valid yet"),
        (signer.token(json!({ "exp": null })), "lacks"),
        (signer.token(json!({ "aud": null })), "lacks"),
        (signer.token(json!({ "sub": null })), "names no user"),
        (Signer::new("one").token(json!({})), "signature"),
        (format!("{confused}.{}", BASE64.encode(tag)), "signature"),
        (format!("{}.", signer.unsigned("none", json!({}))), "not a signed JWT"),
    ] {
        server.with_key(&token).get("/v1/me").await.assert_error(401, "unauthorized", cause);
    }
    assert_eq!(issuer.take().len(), 1);
}

#[tokio::test]
async fn the_issuer_can_change_its_key() {
    let (old, new) = (Signer::new("old"), Signer::new("new"));
    let (_mock, server, issuer) = serve(&old).await;
    let status = async |signer: &Signer| server.with_key(&signer.token(json!({}))).get("/v1/me").await.status;
    assert_eq!(status(&old).await, 200);
    new.publish(&issuer);
    eventually("the new key to be fetched", async || status(&new).await == 200).await;
    assert_eq!(status(&old).await, 401);
}

#[tokio::test]
async fn a_caller_is_told_when_to_try_again_if_the_issuers_keys_cannot_be_read() {
    let signer = Signer::new("one");
    let (_mock, server, issuer) = serve(&signer).await;
    issuer.reply("/jwks", "application/json", json!({}).to_string());
    let refused = server.with_key(&signer.token(json!({}))).get("/v1/me").await;
    refused.assert_error(503, "signing_keys_unavailable", "cannot be fetched");
    assert_eq!(refused.headers["retry-after"], "1");
}
