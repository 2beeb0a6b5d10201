//! Stands where the sandbox does. A script's code is a seed, and what it does depends on that and its results alone.

use fastrand::Rng;
use serde_json::json;

use super::{TOOLS, World};
use crate::{
    Advice, ErrorCode, Event, RUN_CODE, RawCall, ToolError, json,
    script::{ScriptEnd, ScriptProgress, ScriptRequest, ScriptResult},
};

const MAX_CALLS: usize = 6;
/// There are few, so that writes are repeated. A rule denies the last.
const ARGUMENTS: [u8; 5] = [1, 1, 2, 3, 99];

/// All the calls that the script has made once it has these results, and its end if it has reached that.
fn run(code: &str, results: &[ScriptResult]) -> ScriptProgress {
    let (mut chance, mut calls) = (Rng::with_seed(code.parse().unwrap()), Vec::new());
    let mut make_calls = |chance: &mut Rng, count: usize| {
        for _ in 0..count.min(MAX_CALLS - calls.len()) {
            let (tool, n) = (TOOLS[chance.usize(..TOOLS.len())], ARGUMENTS[chance.usize(..ARGUMENTS.len())]);
            calls.push((tool.to_owned(), json!({ "n": n }).to_string()));
        }
    };
    let (first, mut error) = (chance.usize(..4), None);
    make_calls(&mut chance, first);
    for result in results {
        // Another result, or the same ones in another order, would lead to other calls.
        chance = Rng::with_seed(chance.u64(..) ^ (result.index + MAX_CALLS * result.result.as_str().len()) as u64);
        if result.error.is_some() && chance.u8(..4) == 0 {
            error = Some(ToolError::new(ErrorCode::CodeFailed, "uncaught", Advice::ChangeArguments));
            break;
        }
        let more = chance.usize(..3);
        make_calls(&mut chance, more);
    }
    let end = (error.is_some() || results.len() == calls.len()).then(|| ScriptEnd { error, ..ScriptEnd::default() });
    ScriptProgress { fingerprint: json::fingerprint(json::text(&calls)), calls, end }
}

impl World {
    pub(super) fn write_script(&mut self) -> RawCall {
        let arguments = json!({ "code": self.chance.u8(..).to_string() }).to_string();
        RawCall { name: RUN_CODE.into(), arguments, ..RawCall::default() }
    }

    pub(super) fn run_script(&mut self, request: &ScriptRequest) {
        // The driver lets no script see a result that a crash could take back.
        if self.journal[self.durable..].iter().any(|record| matches!(record.event, Event::ToolCompleted(_))) {
            self.durable = self.journal.len();
        }
        let script = self.session.script_run(request).unwrap();
        let mut progress = run(&script.program.code, script.results);
        if let Some(checkpoint) = script.checkpoint {
            let rerun = run(&script.program.code, &script.results[..checkpoint.results]);
            assert_eq!(rerun.fingerprint, checkpoint.fingerprint, "a script is given other results than before");
            progress.calls.drain(..rerun.calls.len());
        }
        let is_only_rerun = script.checkpoint.is_some_and(|checkpoint| checkpoint.results == request.results);
        let stopped =
            |code| Some(ScriptEnd { error: Some(ToolError::new(code, "no", Advice::GiveUp)), ..ScriptEnd::default() });
        let end = match self.chance.u8(..30) {
            0 => return self.restart(),
            1 => stopped(ErrorCode::TimeLimit),
            2..5 if is_only_rerun => stopped(ErrorCode::ScriptDiverged),
            _ => progress.end.take(),
        };
        // A process that has ended reports no calls.
        let progress = if end.is_some() { ScriptProgress { end, ..ScriptProgress::default() } } else { progress };
        self.record(self.session.script_advanced(request, progress));
    }
}
