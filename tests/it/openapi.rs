//! The API against its description.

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
async fn schemathesis_finds_no_5xx_and_no_reply_that_the_description_does_not_allow() {
    let site = Site::empty().await;
    site.client("schemathesis.sh", &[env!("CARGO_BIN_EXE_dalsegno"), site.path("").to_str().unwrap()]).await;
}
