//! Each limit refuses by name, and the task goes on.

use super::*;

#[tokio::test]
async fn calls_time_memory_and_output_are_limited() {
    let (mock, server) = serve("tools.run_code.timeout_seconds = 4").await;
    for (code, error) in [
        ("for (;;) tools.look({ id: 'a' })", "too_many_calls"),
        ("for (;;) {}", "time_limit"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 24))", "memory_limit"),
        ("return 'x'.repeat(1 << 21)", "output_limit"),
        ("for (;;) console.log('x'.repeat(1 << 16))", "output_limit"),
    ] {
        let envelope = run(&server, &format!("await tools.pay({{ n: 1 }}); {code}")).await;
        assert_eq!([&envelope["status"], &envelope["error"]["code"]], ["partial", error], "{code}");
        assert_eq!(envelope["result"]["writes"][0]["tool"], "pay", "{code}");
    }
    assert_eq!(mock.tools_run(), ["pay"; 5]);
    assert_eq!(run(&server, &" ".repeat(300_000).replace("  ", "1;")).await["error"]["code"], "invalid_arguments");
}

#[tokio::test]
async fn the_results_of_a_tasks_scripts_are_limited() {
    let url = listen(axum::Router::new().fallback(async || "x".repeat(1_000_000))).await;
    let (_mock, server) = serve(&format!("tools.look.url = '{url}'")).await;
    server.site.excuse_from_replay();
    let mut events =
        server.stream("await Promise.all(Array.from({ length: 500 }, () => tools.look({ id: 'a' })))").await;
    let is_its_own = |frame: &Frame| frame.data["tool"] == "run_code";
    let (mut fetched, mut frame) = (0, events.until("tool.completed").await);
    while !is_its_own(&frame) {
        fetched += usize::from(frame.data["envelope"]["status"] == "ok");
        frame = events.until("tool.completed").await;
    }
    assert!(
        frame.data["envelope"]["error"]["message"].as_str().unwrap().contains("64 MiB") && fetched <= 96,
        "{fetched}"
    );
}
