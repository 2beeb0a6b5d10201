//! Long tasks: the window, the summary, the plan and pinned results.

use crate::harness::*;

const AGENT: &str = "agents.test.max_steps = 200
agents.test.tools = ['look', 'calculator', 'update_plan']
tools.look.repeatable = true\n";

fn look(step: usize) -> Reply {
    calls([("look", json!({ "id": step.to_string(), "page": step }))])
}

/// Reads pages up to `last`, knowing its place only from the latest result.
fn reader(last: usize) -> impl Fn(&Ask) -> Reply {
    move |ask| {
        let page =
            ask.results.last().and_then(|it| it["result"].as_str()?.split(' ').nth(1)?.parse().ok()).unwrap_or(0);
        if page < last { look(page + 1) } else { answer("done") }
    }
}

/// As a provider with a denser tokeniser than the server assumes would count.
fn tokens(ask: &Ask) -> usize {
    let text = format!("{}{}", ask.body["messages"], ask.body["tools"]);
    text.chars().map(|character| if character.is_ascii() { 10 } else { 36 }).sum::<usize>() / 36
}

fn compactions(journal: &[Frame]) -> Vec<&Value> {
    journal.iter().filter(|frame| frame.kind == "context.compacted").map(|frame| &frame.data).collect()
}

#[tokio::test]
async fn a_hundred_steps_of_4_kb_fit_in_8000_tokens_with_the_goal_the_plan_and_pinned_results_in_view() {
    let plan = json!({ "doing": ["read every page"], "todo": ["report"], "facts": ["订单号 A-7731"] });
    let (first, pages) =
        (calls([("update_plan", plan), ("calculator", json!({ "expression": "1234.5 * 12" }))]), reader(98));
    let model = move |ask: &Ask| match ask.serial {
        0 => first.clone(),
        _ if ask.has_no_tools() => answer(&format!("summary-{} ", ask.serial).repeat(2000)),
        _ => pages(ask),
    };
    let (mock, server) = start(&format!("{AGENT}models.main.context_tokens = 8000"), model).await;
    let (id, task) = server.run("Read the book.").await;
    assert_eq!((&task["output"], &task["usage"]["steps"]), (&json!("done"), &json!(100)));
    assert_eq!(
        task["plan"],
        json!({ "done": [], "doing": ["read every page"], "todo": ["report"], "facts": ["订单号 A-7731"] })
    );

    let asks = mock.asks();
    assert_eq!(task["usage"]["prompt_tokens"], 100 * asks.len(), "summaries count too");
    let mut summary = String::new();
    for ask in &asks[1..] {
        assert!(tokens(ask) <= 8000, "request {} has {} tokens", ask.serial, tokens(ask));
        let text = ask.body["messages"].to_string();
        assert!(text.contains(&summary), "request {} lacks the latest summary", ask.serial);
        if ask.has_no_tools() {
            summary = format!("summary-{} ", ask.serial);
        } else {
            assert_eq!(ask.input, "Read the book.");
            assert!(["read every page", "订单号 A-7731", "14814"].iter().all(|kept| text.contains(kept)), "{text}");
        }
    }
    let journal = server.journal(&id).await;
    assert_eq!(compactions(&journal).len(), asks.len() - 100);
    assert_eq!(journal.iter().find(|frame| frame.kind == "plan.updated").unwrap().data["plan"], task["plan"]);
}

#[tokio::test]
async fn too_many_messages_leave_the_last_six_steps_and_the_prompt_only_grows_in_between() {
    let (mock, server) =
        start(&format!("{AGENT}agents.test.context = {{ max_messages = 20, summarise = false }}"), reader(20)).await;
    let (id, _) = server.run("go").await;
    let (journal, asks) = (server.journal(&id).await, mock.asks());
    let steps: Vec<_> = compactions(&journal).iter().map(|it| it["step"].as_u64().unwrap() as usize).collect();
    assert_eq!(steps, [10, 14, 18]);
    for (step, pair) in (1..).zip(asks.windows(2)) {
        let [before, after] = [&pair[0], &pair[1]].map(|ask| ask.body["messages"].as_array().unwrap());
        assert_eq!(after.starts_with(before), !steps.contains(&step));
    }
    assert_eq!((asks[10].results.len(), &asks[10].results[..5]), (6, &asks[9].results[4..]));
}

#[tokio::test]
async fn results_that_would_not_fit_the_window_together_are_shortened_and_not_dropped() {
    let small = "models.main.context_tokens = 8000";
    let small_routine = "agents.test.routine_model = 'small'
        models.small = { api = 'openai-chat', base_url = '${MOCK}/v1', model = 'mock', context_tokens = 8000 }";
    let pages = [1, 2, 3, 4, 5, 6, 7, 8].map(|page| json!({ "id": "a", "page": page }));
    let logs = pages.clone().map(|page| merged(page, json!({ "coloured": true })));
    for (window, arguments) in [(small, pages.clone()), (small_routine, pages), (small, logs)] {
        let (mock, server) =
            start(&format!("{AGENT}{window}"), one_step(calls(arguments.map(|it| ("look", it))))).await;
        let (id, _) = server.run("go").await;
        assert_eq!(server.outcomes(&id, 1).await, ["partial"; 8]);
        assert!(mock.asks()[1].results.len() == 8 && tokens(&mock.asks()[1]) <= 8000, "{window}");
    }
}

#[tokio::test]
async fn the_summariser_is_told_what_a_call_gave_before_it_failed() {
    let config = "agents.test = { tools = ['run_code', 'look'], context = { max_messages = 4, keep_steps = 1 } }";
    let (mock, server) = start(config, |ask| match ask.serial {
        0 => calls([("run_code", json!({ "code": "console.log('FOUND' + 6 * 7); null.a" }))]),
        1 => look(1),
        _ => answer("done"),
    })
    .await;
    server.run("go").await;
    assert!(mock.asks()[2].has_no_tools() && mock.asks()[2].input.contains("FOUND42"), "{}", mock.asks()[2].input);
}

#[tokio::test]
async fn a_failing_summariser_leaves_the_window() {
    let pages = reader(12);
    let model = move |ask: &Ask| if ask.has_no_tools() { Reply::error(500, "down") } else { pages(ask) };
    let (_mock, server) = start(&format!("{AGENT}models.main.context_tokens = 8000"), model).await;
    let (id, task) = server.run("go").await;
    assert_eq!(task["output"], "done");
    let journal = server.journal(&id).await;
    let first = compactions(&journal)[0];
    assert_eq!((&first["summariser"]["error"]["code"], &first["summary"]), (&json!("model_unavailable"), &Value::Null));
}

#[tokio::test]
async fn a_providers_overflow_teaches_the_task_its_window() {
    let pages = reader(20);
    let model = move |ask: &Ask| match ask {
        _ if ask.has_no_tools() => answer("summary"),
        _ if tokens(ask) > 9000 => Reply::error(400, "This model's maximum context length is 9000 tokens"),
        _ => pages(ask),
    };
    let (_mock, server) = start(AGENT, model).await;
    let (id, task) = server.run("go").await;
    assert_eq!(task["output"], "done");
    let journal = server.journal(&id).await;
    let triggers: Vec<_> = compactions(&journal).iter().map(|it| it["trigger"].as_str().unwrap()).collect();
    assert!(
        triggers[0] == "overflow" && triggers.len() > 1 && triggers[1..].iter().all(|it| *it == "tokens"),
        "{triggers:?}"
    );
}

#[tokio::test]
async fn an_overflow_that_never_ends_fails_the_task_after_a_few_tries() {
    for (steps, most) in [(0, 1), (30, 40)] {
        let pages = reader(99);
        let model =
            move |ask: &Ask| if ask.serial < steps { pages(ask) } else { Reply::error(400, "context_length_exceeded") };
        let (mock, server) = start(AGENT, model).await;
        let (_, task) = server.run("go").await;
        assert_eq!([&task["status"], &task["error"]["code"]], ["failed", "context_overflow"]);
        assert!(task["error"]["message"].as_str().unwrap().contains("compaction cannot make it fit"));
        assert!(mock.asks().len() <= most, "{} requests", mock.asks().len());
    }
}

#[tokio::test]
async fn a_compacted_task_sends_the_same_request_after_a_crash() {
    let pages = reader(9);
    let model = move |ask: &Ask| match ask {
        _ if ask.has_no_tools() => answer("summary"),
        _ if ask.results.last().is_some_and(|it| it["result"].as_str().unwrap().starts_with("page 9")) => {
            pages(ask).held("last")
        }
        _ => pages(ask),
    };
    let (mock, server) = start(&format!("{AGENT}models.main.context_tokens = 8000"), model).await;
    let id = server.submit("go").await;
    mock.arrived("last", 1).await;
    let server = server.kill().serve().await;
    mock.open("last");
    assert_eq!(server.ended(&id).await["output"], "done");
    let [.., before, after] = &mock.asks()[..] else { panic!() };
    assert!(before.body == after.body && after.said_by("user")[1].contains("# Summary\nsummary"));
}

#[tokio::test]
async fn the_command_line_shows_the_plan() {
    let mock =
        Mock::start(one_step(calls([("update_plan", json!({ "done": ["读取"], "doing": ["sum"], "todo": ["say"] }))])))
            .await;
    let ran = Site::new(&mock, AGENT).await.run(&["run", "go"]).await;
    assert!(ran.stderr.contains("[x] 读取\n    [>] sum\n    [ ] say"), "{ran:?}");
}
