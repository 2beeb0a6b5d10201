//! `dalsegno trace`.

use std::process::ExitCode;

use clap::Args;
use dalsegno_core::{
    json,
    trace::{CallResult, ScriptCall, Stage, Step},
};

use crate::{
    api::Trace,
    cli::{
        CliError, Options,
        client::{Client, segment},
        render, say,
    },
    eval::Diagnosis,
    store::Purpose,
};

#[derive(Args)]
pub struct ShowTrace {
    /// The task's id
    id: String,
    /// Print only the request that this step sent to the model
    #[arg(long, value_name = "STEP")]
    request: Option<u32>,
}

impl ShowTrace {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let client = Client::connect(options, Purpose::Inspect).await?;
        let text = client.run(async |client| self.read(client, options.json).await).await?;
        say!("{text}")?;
        Ok(ExitCode::SUCCESS)
    }

    async fn read(&self, client: &Client, as_json: bool) -> Result<String, CliError> {
        let task = format!("/v1/tasks/{}", segment(&self.id));
        if let Some(step) = self.request {
            return client.text(&format!("{task}/steps/{step}/request")).await;
        }
        let trace = client.get::<Trace>(&format!("{task}/trace")).await?;
        Ok(if as_json { json::text(&trace) } else { render::plain(&lines(&trace).join("\n")) })
    }
}

fn lines(Trace { task, steps, stages, diagnosis, .. }: &Trace) -> Vec<String> {
    let mut lines = vec![
        format!("Task {}, agent {} (version {}), {}", task.id, task.agent, task.agent_version, task.created_at),
        format!("Input: {}", task.input.text()),
    ];
    lines.extend(steps.iter().flat_map(step_lines));
    lines.extend(stages.iter().flat_map(stage_lines));
    lines.push(format!("\n{}", render::totals(task)));
    lines.extend(task.error.iter().map(|error| format!("error[{}]: {}", error.code, error.message)));
    lines.extend(task.required_actions.iter().map(|it| format!("action {}: {}: {}", it.id, it.tool, it.reason)));
    lines.extend(diagnosis.iter().flat_map(diagnosis_lines));
    lines
}

fn diagnosis_lines(finding: &Diagnosis) -> Vec<String> {
    let mut lines = vec![format!("\n{} {}", if finding.is_problem { '!' } else { '·' }, finding.message)];
    lines.extend(finding.evidence.iter().map(|evidence| format!("    {}", evidence.replace('\n', " "))));
    lines.push(format!("  Look at the {}. {}", json::name(&finding.culprit).replace('_', " "), finding.remedy));
    lines
}

fn step_lines(step: &Step) -> Vec<String> {
    let Step { step: number, model, input_messages_count: messages, duration_ms, model_response: reply, .. } = step;
    let (route, usage) = (json::name(&step.route), render::usage(&step.usage));
    let mut lines =
        vec![format!("\nStep {number}: model {model} ({route}), {messages} messages, {usage}, {duration_ms} ms")];
    lines.extend(reply.thinking.iter().map(|thinking| format!("  (thinking) {}", thinking.replace('\n', "\n  "))));
    lines.extend(reply.content.iter().map(|content| format!("  {}", content.replace('\n', "\n  "))));
    for call in &reply.tool_calls {
        lines.push(render::call(&call.name, &call.arguments));
        lines.extend(
            call.raw_arguments
                .iter()
                .map(|raw| format!("    written as {raw:?}; repairs: {}", json::text(&call.repairs))),
        );
        lines.extend(script_lines(step.script_calls.iter().filter(|it| it.parent_call_id == call.id)));
        let results = step.tool_results.iter().filter(|result| result.call_id == call.id);
        lines.extend(results.map(result_line));
    }
    lines
}

fn stage_lines(Stage { id, status, error, duration_ms, calls, .. }: &Stage) -> Vec<String> {
    let mut lines = vec![format!("\nStage {id}: {}, {duration_ms} ms", json::name(status))];
    for made in calls {
        lines.push(render::call(&made.call.name, &made.call.arguments));
        lines.extend(script_lines(made.script_calls.iter()));
        lines.extend(made.result.iter().map(result_line));
    }
    lines.extend(error.iter().filter(|_| calls.is_empty()).map(|error| format!("  ! {}", error.message)));
    lines
}

fn script_lines<'a>(calls: impl Iterator<Item = &'a ScriptCall>) -> impl Iterator<Item = String> {
    let lines = |it: &'a ScriptCall| {
        [render::call(&it.call.name, &it.call.arguments)].into_iter().chain(it.result.iter().map(result_line))
    };
    calls.flat_map(lines).map(|line| format!("  {line}"))
}

fn result_line(result: &CallResult) -> String {
    let child = result.child_id.iter().map(|id| format!("\n    by the task {id}"));
    std::iter::once(render::result(&result.envelope, result.duration_ms)).chain(child).collect()
}
