//! The API against its description.

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, Uri, header::CONTENT_TYPE},
};

use crate::harness::*;

#[tokio::test]
async fn openapi_yaml_matches_the_code() {
    let served = Site::empty().await.serve().await.get("/openapi.yaml").await.expect(200);
    let (served, path) = (served.as_str().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.yaml"));
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, served).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == served, "run `UPDATE_OPENAPI=1 cargo test openapi`");
    for reference in served.split("#/components/schemas/").skip(1) {
        let name = reference.split('\'').next().unwrap();
        assert!(served.contains(&format!("\n    {name}:\n")), "the schema {name} is used but not defined");
    }
}

#[tokio::test]
#[ignore = "needs the outside clients that .ci/clients/setup installs, and `unshare`"]
async fn schemathesis_passes_with_every_check() {
    let site = Site::empty().await;
    site.client("schemathesis.sh", &[env!("CARGO_BIN_EXE_dalsegno"), site.path("").to_str().unwrap()]).await;
}

#[tokio::test]
#[ignore = "needs the outside clients that .ci/clients/setup installs"]
async fn generated_clients_pass_their_type_checkers_and_the_examples_resume_a_broken_stream() {
    let server = Site::empty().await.serve().await;
    let (key, api) = (server.site.key("default", &[]).await, Api::new(&server.url));
    let break_off_first_streams = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let is_first = uri.path().ends_with("/events")
            && !headers.contains_key("last-event-id")
            && !uri.to_string().contains("after=2");
        let response = api.request(method, &uri.to_string()).headers(headers).body(body).send().await.unwrap();
        let (status, kind) = (response.status(), [(CONTENT_TYPE, response.headers()[CONTENT_TYPE].clone())]);
        let text = response.text().await.unwrap();
        (
            status,
            kind,
            if is_first {
                text[..text.find("id: 3").unwrap()].rsplit_once("\n\n").unwrap().0.to_owned() + "\n\n"
            } else {
                text
            },
        )
    };
    let proxy = listen(Router::new().fallback(break_off_first_streams)).await;
    let page = include_str!("../../docs/generated-clients.md").replace("http://localhost:8080", &proxy);
    let site = server.site.clone().with("KEY", &key);
    for (block, name) in page.split("```").skip(1).step_by(2).zip(["start.py", "start.ts"]) {
        site.write(name, block.split_once('\n').unwrap().1);
    }
    let printed = site.client("generate.sh", &[site.path("").to_str().unwrap(), &server.url]).await;
    assert_eq!(printed.matches("78.80 °F").count(), 2, "{printed}");
}
