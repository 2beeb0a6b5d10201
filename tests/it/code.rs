//! `run_code`, and the confined process that it runs in.

use crate::harness::*;

/// A server whose model runs each task's input as code.
async fn coder(timeout_seconds: u32) -> (Mock, Server) {
    let config = format!("tools.run_code.timeout_seconds = {timeout_seconds}\nagents.test.tools = ['run_code']");
    start(&config, |ask| match ask.step {
        1 => calls([("run_code", json!({ "code": ask.input }))]),
        _ => answer("done"),
    })
    .await
}

/// What the model is shown of the task's call.
async fn shown(server: &Server, id: &str) -> Value {
    assert_eq!(server.ended(id).await["output"], "done");
    server.trace(id).await["steps"][0]["tool_results"][0].clone()
}

async fn run(server: &Server, code: &str) -> Value {
    shown(server, &server.submit(code).await).await
}

#[tokio::test]
async fn a_value_comes_back_however_the_script_gives_it() {
    let (_mock, server) = coder(50).await;
    for (code, value) in [
        ("total = 6 * 7; total // sloppy", json!(42)),
        ("const a = [1, 2];\nreturn { a } // done", json!({ "a": [1, 2] })),
        ("await Promise.resolve('北京')", json!("北京")),
        ("async function main() { await 0; return 3 }\nmain()", json!(3)),
        ("return await Promise.reject(1).catch(() => 4)", json!(4)),
        ("let nothing", json!(null)),
        ("[2n ** 70n, NaN, -1 / 0, undefined]", json!(["1180591620717411303424", "NaN", "-Infinity", null])),
        ("[new Map([[1, new Set([2])]]), new Date(0)]", json!([{ "1": [2] }, "1970-01-01T00:00:00.000Z"])),
        ("const b = [], a = { b, c: b }; a.a = a", json!({ "b": [], "c": [], "a": "[Circular]" })),
        ("'😀'[0]", json!("\u{fffd}")),
        ("let d = []; for (let i = 0; i < 5000; i++) d = [d]; d", (0..60).fold(json!("[Too deep]"), |d, _| json!([d]))),
        ("const f = n => n && 1 + f(n - 1); f(1000)", json!(1000)),
        ("new Uint8Array(100 << 20).length", json!(100 << 20)),
        ("['require', 'process', 'fetch', 'setTimeout', 'std', 'os'].filter(name => name in globalThis)", json!([])),
    ] {
        let shown = run(&server, code).await;
        assert_eq!((&shown["status"], &shown["result"]), (&json!("ok"), &json!({ "value": value })), "{code}: {shown}");
    }
    let shown = run(&server, r"console.log('a\0', { b: 1n }, undefined); console.error(2); return 3").await;
    assert_eq!(shown["result"], json!({ "value": 3, "printed": "a␀ {\"b\":\"1\"} undefined\n2\n" }));
}

#[tokio::test]
async fn a_script_that_throws_is_told_what_and_where() {
    let (_mock, server) = coder(50).await;
    for (code, message) in [
        ("1;\nmissing()", "ReferenceError on line 2: missing is not defined"),
        ("if (false) return;\n\nthrow new RangeError('no')", "RangeError on line 3: no"),
        ("1;\nlet = = 2", "SyntaxError on line 2: unexpected token in expression: '='"),
        ("async function main() {\nawait 0; throw Error('late') }\nmain(); 1", "Error on line 2: late"),
        ("throw { a: 1 }", r#"The script threw {"a":1}"#),
        ("await new Promise(() => {})", "The script waits for a promise that nothing will settle."),
    ] {
        let shown = run(&server, code).await;
        assert_eq!(shown["error"], json!({ "code": "code_failed", "message": message }), "{code}");
        assert_eq!(shown["status"], "error");
    }
    let shown = run(&server, "console.log('so far'); null.a").await;
    assert_eq!([&shown["status"], &shown["result"]["printed"]], ["partial", "so far\n"]);
}

#[tokio::test]
async fn a_script_that_takes_too_much_is_told_which_limit_it_met() {
    let (_mock, server) = coder(50).await;
    for (code, outcome) in [
        ("const a = []; for (;;) a.push(new Uint8Array(1 << 20))", "error memory_limit"),
        ("const a = new Uint8Array(126 << 20); let l; for (;;) l = { l }", "error memory_limit"),
        ("for (;;) try { new ArrayBuffer(1 << 30) } catch {}", "error memory_limit"),
        ("let s = 'x'; for (;;) s += s", "error memory_limit"),
        ("console.log(1); new ArrayBuffer(1 << 30)", "partial memory_limit"),
        ("const f = () => 1 + f(); f()", "error stack_limit"),
        ("JSON.parse('['.repeat(1e6))", "error stack_limit"),
        ("'x'.repeat(2 << 20)", "error output_limit"),
        ("for (;;) try { console.log('x'.repeat(999)) } catch {}", "partial output_limit"),
    ] {
        let id = server.submit(code).await;
        let shown = shown(&server, &id).await;
        assert_eq!(server.outcomes(&id, 1).await, [outcome], "{code}: {}", shown["error"]);
    }
}

#[tokio::test]
async fn no_script_outlasts_its_time_and_waiting_for_a_turn_is_not_counted() {
    let (_mock, server) = coder(5).await;
    let mut endless = Vec::new();
    for code in [
        "for (;;) try { for (;;); } catch {}",
        "/(a+)+$/.test('a'.repeat(99) + '!')",
        "const again = () => { Promise.resolve().then(again) }; again()",
        "const f = () => 1 + f(); for (;;) try { f() } catch {}",
    ] {
        endless.push(server.submit(code).await);
    }
    assert_eq!(run(&server, "1 + 1").await["result"]["value"], 2);
    for id in endless {
        let error = json!({ "code": "time_limit", "message": "It was stopped after 5 s. Do less work." });
        assert_eq!(shown(&server, &id).await["error"], error);
    }
}

#[tokio::test]
async fn other_tasks_finish_while_a_script_spins_and_another_hogs_memory() {
    let (_mock, server) = coder(15).await;
    let mut events = server.stream("console.log('spinning'); for (;;);").await;
    let spinner = events.until("tool.started").await.task_id();
    let hog = server.submit("const a = []; for (;;) a.push(new Uint8Array(1 << 20))").await;
    assert_eq!(run(&server, "1 + 1").await["result"]["value"], 2);
    assert_eq!(shown(&server, &hog).await["error"]["code"], "memory_limit");
    assert_eq!(server.task(&spinner).await["status"], "running");

    let stopped = shown(&server, &spinner).await;
    assert_eq!([&stopped["error"]["code"], &stopped["result"]["printed"]], ["time_limit", "spinning\n"]);
}
