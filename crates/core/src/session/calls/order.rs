//! Which of the open calls goes next.

use super::{MAX_PARALLEL_READS, OpenCall, gate::GateVerdict, resolved};
use crate::{ActionType, Command, Decision, Effect, TaskSession, Time};

pub(super) const WITH_CALLER: &str = "the caller runs this tool";

impl TaskSession {
    /// In a step, reads and children run side by side, and other calls alone and in order. A call that waits for a
    /// person holds back later writes and children, but not reads.
    pub(crate) fn next_call(&self) -> Command {
        if let Some(expiry) = self.next_expiry() {
            return expiry;
        }
        let (mut reads, mut question, mut held_back) = (Vec::new(), None, false);
        // The caller gets its calls together, so only the server's own hold those back.
        let (mut awaits_server, mut holds_children) = (false, false);
        for (position, open) in self.calls.outermost().enumerate().filter(|(_, open)| !open.is_done()) {
            let mut ask = |kind, reason: &str| {
                question.get_or_insert_with(|| self.action_required(open, kind, reason, self.lifecycle.now()));
            };
            let verdict = self.gate(position, open);
            let is_childs = matches!(verdict, GateVerdict::SpawnChild | GateVerdict::WithChild);
            match verdict {
                GateVerdict::Close(outcome) => {
                    return Command::Record(self.completed(open, outcome, self.lifecycle.now()));
                }
                GateVerdict::Run(Effect::Read) if reads.len() < MAX_PARALLEL_READS => {
                    reads.push(self.invocation(open));
                    continue;
                }
                GateVerdict::Run(_) | GateVerdict::StartScript if !reads.is_empty() => break,
                GateVerdict::StartScript if !held_back => return self.start_script(open),
                GateVerdict::InScript if let Some(command) = self.next_in_script(open) => return command,
                GateVerdict::StartScript | GateVerdict::InScript => awaits_server = true,
                GateVerdict::Run(_) if !held_back => return Command::RunWrite(self.invocation(open)),
                GateVerdict::SpawnChild if !holds_children && let Some(start) = self.child_request(open) => {
                    return start;
                }
                GateVerdict::RunOnClient(effect) if effect == Effect::Read || !awaits_server => {
                    ask(ActionType::ClientTool, WITH_CALLER);
                }
                GateVerdict::RunOnClient(_) | GateVerdict::Pending(ActionType::ClientTool) => {}
                GateVerdict::Run(_) | GateVerdict::Pending(_) | GateVerdict::Paused => awaits_server = true,
                GateVerdict::SpawnChild | GateVerdict::WithChild => awaits_server = true,
                GateVerdict::AskPerson(kind, reason) => {
                    ask(kind, &reason);
                    awaits_server = true;
                }
            }
            held_back = true;
            holds_children |= !is_childs;
        }
        if !reads.is_empty() {
            return Command::RunReads(reads);
        }
        question.map_or_else(|| self.wait(None), Command::Record)
    }

    /// A workflow's open calls do not depend on each other. What needs no worker is set going first.
    pub(crate) fn next_independent_call(&self, retry_at: Option<Time>) -> Command {
        if let Some(expiry) = self.next_expiry() {
            return expiry;
        }
        let (mut reads, mut write, mut scripts) = (Vec::new(), None, Vec::new());
        for open in self.calls.outermost() {
            let ask =
                |kind, reason: &str| Command::Record(self.action_required(open, kind, reason, self.lifecycle.now()));
            match self.gate(0, open) {
                GateVerdict::Close(outcome) => {
                    return Command::Record(self.completed(open, outcome, self.lifecycle.now()));
                }
                GateVerdict::AskPerson(kind, reason) => return ask(kind, &reason),
                GateVerdict::RunOnClient(_) => return ask(ActionType::ClientTool, WITH_CALLER),
                GateVerdict::SpawnChild if let Some(start) = self.child_request(open) => return start,
                GateVerdict::Run(Effect::Read) => reads.push(open),
                GateVerdict::Run(_) => write = write.or(Some(open)),
                GateVerdict::StartScript | GateVerdict::InScript => scripts.push(open),
                GateVerdict::SpawnChild | GateVerdict::WithChild | GateVerdict::Pending(_) | GateVerdict::Paused => {}
            }
        }
        if !reads.is_empty() {
            return Command::RunReads(reads.iter().map(|open| self.invocation(open)).collect());
        }
        // A worker holds one script's process, so each goes as far as it can before the next.
        let in_script = |open: &OpenCall| match self.scripts.get(&open.call.id) {
            Some(_) => self.next_in_script(open),
            None => Some(self.start_script(open)),
        };
        let write = write.map(|open| Command::RunWrite(self.invocation(open)));
        write.or_else(|| scripts.into_iter().find_map(in_script)).unwrap_or_else(|| self.wait(retry_at))
    }

    /// Its code is durable before it runs, since the ids of its calls must never pass to another script.
    fn start_script(&self, open: &OpenCall) -> Command {
        Command::Commit(self.tool_started(&self.invocation(open)))
    }

    fn next_expiry(&self) -> Option<Command> {
        let action = self.calls.open_actions().find(|action| action.expires_at <= self.lifecycle.now())?;
        Some(Command::Commit(resolved(action, Decision::Expired)))
    }

    fn wait(&self, until: Option<Time>) -> Command {
        let retries = self.calls.retry_times().filter(|at| *at > self.lifecycle.now());
        Command::Wait(self.calls.open_actions().map(|action| action.expires_at).chain(retries).chain(until).min())
    }
}
