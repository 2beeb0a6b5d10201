//! `dalsegno batch`.

use std::process::Stdio;

use super::*;

const COMMAND: [&str; 8] = ["batch", "rows.csv", "--agent", "test", "--input", "{{ n }}", "--out", "out.jsonl"];

async fn site_with_rows(mock: &Mock, count: usize) -> Site {
    let site = Site::new(mock, "server.lease_seconds = 1").await;
    site.write("rows.csv", &(0..count).fold("n,note\n".into(), |rows: String, n| rows + &format!("{n},x\n")));
    site
}

async fn batch(site: &Site, flags: &[&str], code: i32) -> String {
    let output = site.run(&[&COMMAND, flags].concat()).await;
    assert_eq!(output.code, Some(code), "{output:?}");
    output.stdout + &output.stderr
}

fn outputs(site: &Site) -> Vec<Value> {
    json_lines(&std::fs::read(site.path("out.jsonl")).unwrap()).iter().map(|line| line["output"].clone()).collect()
}

#[tokio::test]
async fn it_goes_on_after_a_sample_a_budget_an_interrupt_and_a_crash() {
    let model = |ask: &Ask| match &*ask.input {
        "8" => echo(ask).held("INT"),
        "12" => echo(ask).held("KILL"),
        _ => echo(ask),
    };
    let mock = Mock::start(model).await;
    let site = site_with_rows(&mock, 16).await;
    assert!(batch(&site, &["--sample", "3"], 0).await.contains("3 of 16 rows completed, for 330 tokens"));
    assert!(batch(&site, &["--max-tokens", "660"], 3).await.contains("6 of 16"));
    assert_eq!(outputs(&site)[5..7], [json!("re 5"), Value::Null]);

    for (signal, code) in [("INT", Some(3)), ("KILL", None)] {
        let mut command = site.command(&[&COMMAND[..], &["--concurrency", "1"]].concat());
        let mut child = tokio::process::Command::from({
            command.stdout(Stdio::null()).stderr(Stdio::null());
            command
        })
        .kill_on_drop(true)
        .spawn()
        .unwrap();
        mock.arrived(signal, 1).await;
        site.shell(&format!("kill -{signal} {}", child.id().unwrap())).await;
        assert_eq!(patiently("its end", child.wait()).await.unwrap().code(), code);
        mock.open(signal);
    }
    assert!(batch(&site, &[], 0).await.contains("16 of 16"));
    assert_eq!(outputs(&site), echoes(16));
    let asked_again = |input: &&String| mock.asks().iter().filter(|ask| ask.input == **input).count() > 1;
    let inputs = Vec::from_iter((0..16).map(|n| n.to_string()));
    assert_eq!(Vec::from_iter(inputs.iter().filter(asked_again)), ["8", "12"], "only the replies that were cut off");
}

#[tokio::test]
async fn old_results_are_not_passed_off_as_those_of_a_changed_agent() {
    let model = |ask: &Ask| match (&*ask.input, ask.instructions().lines().next().unwrap()) {
        ("1", "Serve the test.") => Reply::error(400, "no"),
        (_, instructions) => answer(instructions),
    };
    let mock = Mock::start(model).await;
    let site = site_with_rows(&mock, 2).await;
    assert!(batch(&site, &[], 1).await.contains("1 failed; --retry"));
    site.configure("agents.test.instructions = 'Better.'");
    site.run(&COMMAND).await.assert_failed("usage", "--restart");
    batch(&site, &["--retry"], 0).await;
    assert_eq!(outputs(&site), ["Serve the test.", "Better."]);
    batch(&site, &["--restart"], 0).await;
    assert_eq!(outputs(&site), ["Better."; 2]);
}

#[tokio::test]
async fn an_output_that_cannot_be_written_is_refused_before_a_row_is_paid_for() {
    let mock = Mock::start(echo).await;
    let site = site_with_rows(&mock, 2).await;
    for (out, code, cause) in
        [("rows.csv", "usage", "another file"), ("a.txt", "usage", ".xlsx"), ("no/a.csv", "io", "no/a.csv")]
    {
        site.run(&[&COMMAND[..7], &[out]].concat()).await.assert_failed(code, cause);
    }
    assert_eq!(mock.asks().len(), 0);
}
