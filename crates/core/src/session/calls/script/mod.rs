//! Scripts, whose calls pass the gate and enter the journal like any other.
//!
//! A script is a pure function of its calls' results, in the order of the journal. So nothing of its process is stored:
//! any worker runs it again against those results, and checks that it makes the same calls.

mod state;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::state::Script;
pub(crate) use self::state::Scripts;
use super::{MAX_PARALLEL_READS, OpenCall, gate::GateVerdict, order::WITH_CALLER};
use crate::{
    ActionType, Advice, Call, Command, Effect, ErrorCode, Event, Failure, MAX_CODE_BYTES, RawJson, ScriptSpec,
    TaskSession, Time, ToolError, arguments,
    json::{self, is_default},
};

pub const MAX_CALLS: usize = 5000;
/// The most that the arguments and results of all a task's scripts may take.
const MAX_MIB: usize = 64;
const MAX_PARALLEL_CHILDREN: usize = 32;
const MAX_NAME_CHARS: usize = 128;

/// A script is to run until it has been given this many results, and then waits or ends.
#[derive(Debug, PartialEq)]
pub struct ScriptRequest {
    pub call_id: String,
    pub results: usize,
}

/// All that a process needs in order to meet a request, whether or not it has run the script so far.
pub struct ScriptRun<'a> {
    pub program: Program,
    pub results: &'a [ScriptResult],
    /// How far the journal says that it has come.
    pub checkpoint: Option<&'a Checkpoint>,
}

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub code: String,
    /// What a workflow's stage passes to it.
    pub input: Option<Value>,
    /// The seed of its random numbers.
    pub seed: String,
    pub started_at: Time,
}

/// What came of one of its calls.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScriptResult {
    /// The call's place among those of the script, from 0.
    pub index: usize,
    /// Its clock shows this from now on.
    pub at: Time,
    pub result: RawJson,
    pub error: Option<Failure>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// How many results it has been given.
    pub results: usize,
    /// A hash of all the calls that it has made.
    pub fingerprint: String,
}

/// What a script did with the results that it was given.
#[derive(Default)]
pub struct ScriptProgress {
    /// The tool and the arguments of each new call.
    pub calls: Vec<(String, String)>,
    pub fingerprint: String,
    pub end: Option<ScriptEnd>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScriptEnd {
    #[serde(default, skip_serializing_if = "RawJson::is_null")]
    pub result: RawJson,
    #[serde(default, skip_serializing_if = "is_default")]
    pub printed: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<ToolError>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptAdvanced {
    pub step: u32,
    pub call_id: String,
    #[serde(flatten)]
    pub checkpoint: Checkpoint,
    /// They have yet to pass the gate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: Option<ScriptEnd>,
}

fn sends_a_call(command: &Command) -> bool {
    match command {
        Command::Record(Event::ActionRequired { action }) => action.r#type == ActionType::ClientTool,
        _ => matches!(command, Command::RunReads(_) | Command::RunWrite(_) | Command::SpawnChild(_)),
    }
}

impl TaskSession {
    /// The next move of a script that has started. `None` while it waits.
    pub(super) fn next_in_script(&self, open: &OpenCall) -> Option<Command> {
        let (call_id, script) = (&open.call.id, self.scripts.get(&open.call.id)?);
        let close = |outcome| Command::Record(self.completed(open, outcome, self.lifecycle.now()));
        if let Some(error) = self.reason_to_stop(script) {
            return match self.abandon_among(|it| it.is_made_by(call_id), ErrorCode::Cancelled, "its script was stopped")
            {
                Some(Command::Wait(_)) => None,
                closing => closing.or_else(|| Some(close(script.failure(error)))),
            };
        }
        let run = |results| Some(Command::RunScript(ScriptRequest { call_id: call_id.clone(), results }));
        let given = script.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.results);
        match (self.next_call_of(call_id), &script.end) {
            // A script that would now go another way must send nothing.
            (Some(command), None) if !script.is_confirmed && sends_a_call(&command) => run(given),
            (Some(command), _) => Some(command),
            (None, Some(end)) => (!script.has_open_calls()).then(|| close(script.outcome(end))),
            (None, None) if given < script.results.len() || !script.has_open_calls() => run(script.results.len()),
            (None, None) => None,
        }
    }

    /// An exception does not stop the calls that were made before it, so one denial does not undo other approvals.
    fn reason_to_stop(&self, script: &Script) -> Option<ToolError> {
        match &script.end {
            Some(ScriptEnd { error: Some(error), .. }) if error.code != ErrorCode::CodeFailed => Some(error.clone()),
            Some(_) if !script.has_open_calls() => None,
            _ => (self.scripts.bytes > MAX_MIB << 20).then(|| {
                let message = format!("The calls of a task's scripts may carry {MAX_MIB} MiB in all. Ask for less.");
                ToolError::new(ErrorCode::OutputLimit, message, Advice::GiveUp)
            }),
        }
    }

    /// Calls that are open together were made side by side, so one that waits holds back no other.
    fn next_call_of(&self, script_id: &str) -> Option<Command> {
        let (mut reads, mut children, now) = (Vec::new(), 0, self.lifecycle.now());
        for open in self.calls.iter().filter(|open| open.is_made_by(script_id)) {
            let ask = |kind, reason: &str| Some(Command::Record(self.action_required(open, kind, reason, now)));
            match self.gate(0, open) {
                GateVerdict::Run(Effect::Read) if reads.len() < MAX_PARALLEL_READS => reads.push(self.invocation(open)),
                GateVerdict::WithChild => children += 1,
                GateVerdict::Pending(_) | GateVerdict::Paused | GateVerdict::StartScript | GateVerdict::InScript => {}
                _ if !reads.is_empty() => break,
                GateVerdict::Close(outcome) => return Some(Command::Record(self.completed(open, outcome, now))),
                GateVerdict::AskPerson(kind, reason) => return ask(kind, &reason),
                GateVerdict::RunOnClient(_) => return ask(ActionType::ClientTool, WITH_CALLER),
                GateVerdict::Run(_) => return Some(Command::RunWrite(self.invocation(open))),
                GateVerdict::SpawnChild
                    if children < MAX_PARALLEL_CHILDREN
                        && let Some(start) = self.child_request(open) =>
                {
                    return Some(start);
                }
                GateVerdict::SpawnChild => {}
            }
        }
        (!reads.is_empty()).then_some(Command::RunReads(reads))
    }

    /// `None` unless this call is a script.
    pub(super) fn script_spec(&self, call_id: &str) -> Option<&ScriptSpec> {
        self.agent.tool(&self.calls.get(call_id)?.call.name)?.script.as_ref()
    }

    pub fn script_run(&self, ScriptRequest { call_id, results }: &ScriptRequest) -> Option<ScriptRun<'_>> {
        let (script, arguments) = (self.scripts.get(call_id)?, self.calls.arguments_of(call_id)?);
        let (code, input) = match &self.script_spec(call_id)?.text {
            Some(text) => (text.clone(), arguments.get("input").cloned()),
            None => (json::plain(&arguments["code"]).into_owned(), None),
        };
        let program = Program { code, input, seed: json::fingerprint(call_id), started_at: script.started_at };
        Some(ScriptRun { program, results: script.results.get(..*results)?, checkpoint: script.checkpoint.as_ref() })
    }

    pub fn script_advanced(&self, request: &ScriptRequest, progress: ScriptProgress) -> Event {
        let (ScriptRequest { call_id, results }, ScriptProgress { calls, fingerprint, end }) = (request, progress);
        let made = self.scripts.get(call_id).map_or(0, |script| script.calls);
        let read = |((name, text), number): ((String, String), usize)| {
            let tool = self.agent.tool(&name);
            let arguments::Reading { arguments, repairs, problem } = arguments::read(&text, tool);
            // The tool may be found before the call reaches the gate, and no schema has seen these arguments.
            let problem = problem.or_else(|| tool.is_none().then(|| "Find the tool before you call it.".into()));
            let raw_arguments = (problem.is_some() || !repairs.is_empty()).then_some(text);
            let (id, name) = (format!("{call_id}-s{number}"), name.chars().take(MAX_NAME_CHARS).collect());
            Call { raw_arguments, repairs, problem, ..Call::new(id, name, arguments.into()) }
        };
        Event::ScriptAdvanced(Box::new(ScriptAdvanced {
            step: self.totals.usage.steps,
            call_id: call_id.clone(),
            checkpoint: Checkpoint { results: *results, fingerprint },
            calls: calls.into_iter().zip(made + 1..).map(read).collect(),
            end,
        }))
    }

    pub fn has_scripts(&self) -> bool {
        !self.scripts.is_empty()
    }
}

pub(super) fn check_length(arguments: &Value) -> Result<(), ToolError> {
    match arguments["code"].as_str().map_or(0, str::len) {
        ..=MAX_CODE_BYTES => Ok(()),
        _ => Err(ToolError::invalid_arguments(format!("`code` is longer than {MAX_CODE_BYTES} bytes."))),
    }
}
