//! When the machine, the database, a model or a client misbehaves: a clear error, nothing lost, and no restart needed.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::harness::*;

const DIRECTLY: &str = r#"exec "$@""#;

/// A task is in the middle of a write when the store stops taking changes, and must keep the result until it does again.
async fn outage<T>(launcher: &str, begin: impl AsyncFnOnce(&Server) -> T, end: impl AsyncFnOnce(&Server, T)) {
    let mock = Mock::start(one_step(calls([("pay", json!({ "hold": "write" }))]))).await;
    let server = Site::new(&mock, "").await.on_sqlite().serve_through(launcher).await;
    let id = server.submit("go").await;
    mock.arrived("write", 1).await;
    let cause = begin(&server).await;
    mock.open("write");
    let refused = server.post("/v1/tasks", json!({ "agent": "test", "input": "refused" })).await;
    refused.assert_error(503, "database_unavailable", "try again");
    assert_eq!(server.task(&id).await["status"], "running");
    server.get("/readyz").await.assert_error(503, "database_unavailable", "try again");

    end(&server, cause).await;
    eventually("the server to be ready", async || server.get("/readyz").await.status == 200).await;
    assert_eq!(
        (server.ended(&id).await["output"].clone(), server.outcomes(&id, 1).await),
        (json!("done"), vec!["ok".into()])
    );
    assert_eq!((server.run("later").await.1["status"].clone(), mock.runs("pay").len()), (json!("completed"), 2));
    assert_eq!(server.listed("").await, ["later", "go"]);
}

#[tokio::test]
#[ignore = "needs Linux, and leave to mount a small disk in a namespace of its own"]
async fn a_disk_that_is_full() {
    let on_small_disk = r#"mkdir disk && exec unshare --map-root-user --mount \
        sh -c 'mount -t tmpfs -o size=16m disk disk && exec "$@" --database sqlite://disk/dalsegno.db' sh "$@""#;
    let fill = async |server: &Server| {
        let ballast = format!("/proc/{}/cwd/disk/ballast", server.pid());
        assert_eq!(std::fs::write(&ballast, vec![1; 16 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
        ballast
    };
    outage(on_small_disk, fill, async |_, ballast| std::fs::remove_file(ballast).unwrap()).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_that_may_grow_no_more() {
    use rlimit::{INFINITY, Resource, prlimit};
    let limit =
        |server: &Server, bytes| prlimit(server.pid() as i32, Resource::FSIZE, Some((bytes, INFINITY)), None).unwrap();
    outage(DIRECTLY, async |server| limit(server, 0), async |server, ()| limit(server, INFINITY)).await;
}

#[tokio::test]
async fn a_database_that_another_program_has_locked() {
    let lock = async |server: &Server| {
        let other = rusqlite::Connection::open(server.site.path("dalsegno.db")).unwrap();
        other.execute_batch("BEGIN IMMEDIATE").map(|()| other).unwrap()
    };
    outage(DIRECTLY, lock, async |_, other| drop(other)).await;
}

#[tokio::test]
async fn a_model_that_drips_for_ever_or_never_stops_talking() {
    let (mock, server) =
        start("models.main = { timeout_seconds = 2, max_attempts = 1 }", |ask| match ask.input.as_str() {
            "drip" => answer(&"word ".repeat(1000)).dripping(),
            "flood" => Reply::streamed(std::iter::repeat_n(json!({ "content": "x".repeat(1 << 20) }), 70), "stop"),
            _ => answer("done"),
        })
        .await;
    let error = server.run("drip").await.1["error"].clone();
    assert!(error["code"] == "model_timeout" && error.to_string().contains("timeout_seconds"), "{error}");
    server.site.configure("");
    let server = server.kill().serve().await;
    let error = server.run("flood").await.1["error"].clone();
    assert!(error["code"] == "model_rejected" && error.to_string().contains("MiB"), "{error}");
    assert_eq!((server.run("fine").await.1["output"].clone(), mock.asks().len()), (json!("done"), 3));
}

#[tokio::test]
async fn more_callers_than_there_are_descriptors_wait_and_none_fails() {
    let mock = Mock::start(|_| answer("done").held("full")).await;
    let server =
        Site::new(&mock, "models.main.max_attempts = 1").await.serve_through(r#"ulimit -n 200 && exec "$@""#).await;
    let fill = async {
        mock.arrived("full", 30).await;
        mock.open("full");
    };
    let (tasks, ()) = tokio::join!(futures_util::future::join_all((0..300).map(|_| server.run("go"))), fill);
    assert_eq!(tasks.iter().find(|(_, task)| task["output"] != "done"), None);
}

async fn connect(server: &Server, request: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

#[tokio::test]
async fn a_reader_that_never_reads_holds_up_neither_its_task_nor_a_shutdown() {
    let (mock, mut server) = start("", |_| answer(&"长".repeat(1_000_000)).held("watched")).await;
    let id = server.submit("go").await;
    let _deaf = connect(&server, &format!("GET /v1/tasks/{id}/events HTTP/1.1\r\nhost: localhost\r\n\r\n")).await;
    mock.open("watched");
    assert_eq!(server.ended(&id).await["status"], "completed");
    server.signal("TERM");
    assert!(server.exited().await.success());
}

#[tokio::test]
async fn a_client_that_never_finishes_its_request_is_dropped_and_holds_up_nobody() {
    let (_mock, server) = start("server.request_timeout_seconds = 3", |_| answer("done")).await;
    let head = "POST /v1/tasks HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n";
    let sockets = [connect(&server, head).await, connect(&server, &format!("{head}\r\n{{")).await];
    assert_eq!(server.run("go").await.1["output"], "done");
    let mut replies = [String::new(), String::new()];
    for (mut socket, reply) in sockets.into_iter().zip(&mut replies) {
        patiently("the server to hang up", socket.read_to_string(reply)).await.unwrap();
    }
    assert!(replies[1].contains("408") && replies[1].contains("body_timeout"), "{replies:?}");
}
