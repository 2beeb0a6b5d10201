//! Server-sent events: live text, resuming, and readers who are slow or leave.

use reqwest::Method;

use crate::harness::*;

#[tokio::test]
async fn text_arrives_live_and_a_latecomer_gets_it_so_far() {
    let (mock, server) = start("", |_| answer("你好 dear world").held_after(1, "mid")).await;
    let mut first = server.stream("greet").await;
    let delta = first.until("model.delta").await;
    let id = delta.task_id();
    assert_eq!(delta.data, json!({"task_id": id, "type": "model.delta", "step": 1, "attempt": 1, "text": "你好 "}));

    let mut resumed = server.with("last-event-id", "3").events(&id).await;
    let mut late = server.events(&id).await;
    for so_far in [resumed.next().await.unwrap(), late.until("model.delta").await] {
        assert_eq!((&so_far.data["text"], &so_far.data["replace"]), (&json!("你好 "), &json!(true)));
    }
    mock.open("mid");
    for reader in [first, resumed, late] {
        assert_eq!(shown(&reader.all().await), "dear world");
    }
}

#[tokio::test]
async fn a_retried_reply_replaces_the_broken_one() {
    let broken =
        Reply::streamed([json!({ "content": "half a " })], "insufficient_system_resource").held_after(1, "mid");
    let (mock, server) = start("", move |ask| if ask.serial == 0 { broken.clone() } else { answer("the whole") }).await;
    let mut events = server.stream("go").await;
    let first = events.until("model.delta").await;
    mock.open("mid");
    let frames = [vec![first], events.all().await].concat();
    assert!(kinds(&frames).contains(&"model.retrying"));
    assert_eq!(shown(&frames), "the whole");
}

#[tokio::test]
async fn a_stream_resumes_from_any_id_and_equals_the_live_one() {
    let (_mock, server) = start("", one_step(calls([("look", json!({ "id": "a" }))]))).await;
    let live = server.stream("go").await.rest().await;
    let id = live[0].task_id();
    assert_eq!(live, server.journal(&id).await);
    assert_resumable(&server, &id).await;
}

#[tokio::test]
async fn a_slow_reader_loses_nothing_and_slows_nobody() {
    // Far more than the socket's buffers and the server's memory of recent events can hold.
    let filler = "x".repeat(7000);
    let (_mock, server) =
        start("agents.test = { max_steps = 30, context = { max_tokens = 9000000, max_messages = 999 } }", move |ask| {
            match ask.step {
                1..20 => calls(
                    [0; 20].map(|_| ("look", json!({ "id": format!("{} {filler}", fastrand::u64(..)), "reply": 1 }))),
                ),
                _ => answer("done"),
            }
        })
        .await;
    let mut slow = server.stream("go").await;
    let first = slow.next().await.unwrap();
    let journal = server.journal(&first.task_id()).await;
    assert_eq!(journal.last().unwrap().data["output"], "done");
    assert!([vec![first], slow.rest().await].concat() == journal);
}

#[tokio::test]
async fn hanging_up_at_any_event_never_stops_the_task() {
    let (_mock, server) = start("", one_step(calls([("pay", json!({}))]))).await;
    for events_read in 1..=9 {
        let mut events = server.stream("go").await;
        let id = events.next().await.unwrap().task_id();
        for _ in 1..events_read {
            events.next().await;
        }
        drop(events);
        assert_eq!(server.ended(&id).await["output"], "done");
    }
}

#[tokio::test]
async fn a_quiet_stream_gets_keep_alives() {
    let (_mock, server) = start("server.keep_alive_seconds = 1", |_| answer("never").held("never")).await;
    let id = server.submit("go").await;
    let mut response = server.request(Method::GET, &format!("/v1/tasks/{id}/events")).send().await.unwrap();
    patiently("a comment", async { while !response.chunk().await.unwrap().unwrap().starts_with(b":") {} }).await;
}

#[tokio::test]
async fn thinking_is_shown_only_on_request() {
    let reply = Reply::streamed([json!({ "reasoning_content": "private musing" }), json!({ "content": "42" })], "stop");
    let (_mock, server) = start("", move |_| reply.clone()).await;
    let frames = server.stream("go").await.all().await;
    let id = frames[0].task_id();
    assert!(!format!("{frames:?} {}", server.task(&id).await).contains("musing"));
    let mut asked = Events::open(server.request(Method::GET, &format!("/v1/tasks/{id}/events?include=thinking"))).await;
    assert_eq!(asked.until("model.completed").await.data["thinking"], "private musing");
    assert_eq!(server.trace(&id).await["steps"][0]["model_response"]["thinking"], "private musing");
}
