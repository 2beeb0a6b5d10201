//! Sessions under random replies, failures, cancels, decisions and restarts. Each history is made from its seed alone.
//!
//! It stands where the driver does, and a restart loses whatever the driver would not have made durable yet.

mod invariants;
mod scripts;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::*;

const HISTORIES: u64 = 10_000;
const HISTORIES_IN_CODE_MODE: u64 = 3000;
const MAX_MOVES: usize = 2000;
const TOOLS: [&str; 7] = ["look", "put", "pay", "refund", "send", "locate", "helper"];

fn agents() -> [Arc<AgentSpec>; 2] {
    let tool = |name: &str, effect: &str, approval: &str| {
        let parameters = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
        json!({
            "name": name, "description": "", "parameters": parameters, "effect": effect, "approval": approval,
            "trusted": name != "look", "client": name == "locate", "deny": [{ "argument": "n", "above": 95 }],
            "sub_agent": (name == "helper").then(|| json!({ "agent": "other", "max_depth": 3 })),
        })
    };
    let effects = ["read", "idempotent", "write", "write", "write", "read", "read"];
    let approvals = ["never", "never", "never", "always", "if_tainted", "never", "never"];
    let agent = json!({
        "agent": "test", "system_prompt": "Serve.", "fallback_models": [],
        "model": { "name": "main", "api": "scripted", "model": "mock", "max_attempts": 3, "extra_body": {} },
        "tools": Vec::from_iter((0..TOOLS.len()).map(|at| tool(TOOLS[at], effects[at], approvals[at]))),
        "max_steps": 5, "max_result_chars": 200, "summarise_results": false, "action_timeout_seconds": 60, "budget": {},
        "context": { "max_messages": 8, "keep_steps": 1 }, "loop_threshold": 1,
    });
    let stage = |id: &str, needs: &[&str], for_each: Option<&str>| {
        json!({
            "id": id, "needs": needs, "tool": id, "arguments": { "n": 1 }, "for_each": for_each, "concurrency": 2,
            "retries": 1, "tolerate_failure": id != "send",
        })
    };
    let mut workflow = agent.clone();
    workflow["workflow"] = json!({ "stages": [
        stage("helper", &[], Some("[1, 2, 3]")), stage("look", &[], None), stage("send", &["look"], None),
        stage("refund", &[], None), stage("pay", &["helper", "look", "send", "refund"], Some("[1, 2]")),
    ] });
    [agent, workflow].map(|agent| Arc::new(serde_json::from_value(agent).unwrap()))
}

struct World {
    chance: Rng,
    session: TaskSession,
    journal: Vec<EventRecord>,
    durable: usize,
    now: Time,
    /// The id of each write that reached its tool, once for each time.
    sent: Vec<String>,
    /// The tool and the arguments that went out under each call id, also where the journal has lost the call.
    keys: HashMap<String, (String, Value)>,
}

impl World {
    fn new(mut chance: Rng, agent: Arc<AgentSpec>) -> Self {
        let budget = Budget { tokens: (chance.u8(..4) == 0).then(|| chance.u64(1..600)), ..Budget::default() };
        let spec = TaskSpec { input: Input::Text("go".into()), budget, ..TaskSpec::default() };
        let journal = vec![EventRecord { seq: 1, at: Time(0), event: Event::TaskCreated(spec.clone().into()) }];
        let session = TaskSession::new("task".into(), spec, Time(0), agent);
        let mut world =
            Self { chance, session, journal, durable: 1, now: Time(0), sent: Vec::new(), keys: HashMap::new() };
        world.resume();
        world
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.chance.u8(..times) == 0
    }

    fn record(&mut self, event: Event) {
        self.now = self.now + Duration::from_millis(1);
        self.journal.push(EventRecord { seq: self.session.seq() + 1, at: self.now, event });
        self.session.apply(self.journal.last().unwrap());
    }

    fn commit(&mut self, event: Event) {
        self.record(event);
        self.durable = self.journal.len();
    }

    fn resume(&mut self) {
        self.session.resume().for_each(|event| self.record(event));
    }

    fn receive(&mut self, signal: Signal) {
        // A signal stays in the inbox until its event is durable, so it is never lost.
        self.session.receive(signal).into_iter().for_each(|event| self.commit(event));
    }

    /// Through the stored format.
    fn refold(&self) -> TaskSession {
        let stored: Vec<EventRecord> = serde_json::from_str(&json::text(&self.journal)).unwrap();
        TaskSession::fold("task".into(), self.session.agent().clone(), &[], &stored).unwrap()
    }

    fn restart(&mut self) {
        let kept = self.chance.usize(self.durable..=self.journal.len());
        let next = (kept == self.journal.len()).then(|| self.session.next());
        self.journal.truncate(kept);
        (self.session, self.durable) = (self.refold(), kept);
        assert!(next.is_none_or(|next| next == self.session.next()), "a fold decides otherwise than the live session");
        self.resume();
    }

    fn run(&mut self) {
        for _ in 0..MAX_MOVES {
            match self.chance.u8(..150) {
                0 => self.receive(Signal::Cancel),
                1 if self.session.agent().workflow.is_none() => {
                    let untrusted = self.one_in(2);
                    self.receive(Signal::Message(Steering::new(Input::Text("also".into()), untrusted, None)));
                }
                2..6 => self.restart(),
                6 => self.receive(Signal::Restored),
                _ => {}
            }
            match self.session.next() {
                Command::Record(event) => self.record(event),
                Command::Commit(event) => self.commit(event),
                Command::CallModel(ask) => self.reply(&ask),
                Command::Compact(compaction) => self.commit(self.session.compacted(&compaction, None)),
                Command::AnswerMessages => self.answer_messages(),
                Command::RunReads(calls) => self.call(calls, false),
                Command::RunWrite(call) => self.call(vec![call], true),
                Command::SpawnChild(request) => {
                    self.commit(self.session.child_started(&request, &request.call.call_id))
                }
                Command::RunScript(request) => self.run_script(&request),
                Command::Wait(until) => self.wait(until),
                Command::Stop => return,
                other @ (Command::Summarise { .. } | Command::Recall(_)) => panic!("{other:?} is not switched on"),
            }
        }
        panic!("the task never ends");
    }

    fn reply(&mut self, ask: &ModelRequest) {
        invariants::check_prompt(self.session.prompt());
        self.commit(self.session.model_started(ask, ""));
        let tokens = Some(Tokens { prompt_tokens: 100, ..Tokens::default() });
        let reply = match self.chance.u8(..20) {
            0 => return self.restart(),
            1 | 2 => {
                let kind = [ModelErrorKind::Unavailable, ModelErrorKind::ContextOverflow, ModelErrorKind::Rejected];
                let error = ModelError::new(kind[self.chance.usize(..4) % 3], "no");
                return self.commit(self.session.model_failed(ask, error, Default::default(), self.now));
            }
            3 => Reply { tokens, ..Reply::default() },
            4..10 => Reply { content: "done".into(), tokens, ..Reply::default() },
            _ => Reply {
                calls: (0..self.chance.u8(1..4)).map(|_| self.raw_call()).collect(),
                tokens,
                ..Reply::default()
            },
        };
        self.record(Event::ModelCompleted(self.session.model_replied(ask, reply, self.now)));
    }

    fn answer_messages(&mut self) {
        let request = self.session.messages_request();
        invariants::check_prompt(request.prompt());
        let reply = Reply { content: ["Soon.", "WITHDRAW", ""][self.chance.usize(..3)].into(), ..Reply::default() };
        let answered = request.conclude(&self.session.agent().model, Ok(reply), 0);
        self.record(self.session.messages_answered(answered));
    }

    fn raw_call(&mut self) -> RawCall {
        if self.session.agent().has_code_mode() && !self.one_in(4) {
            return self.write_script();
        }
        let name = if self.one_in(20) { "invented" } else { TOOLS[self.chance.usize(..TOOLS.len())] };
        let arguments = match self.chance.u8(..12) {
            0 => r#"{"n": "#.into(),
            1 => "{n: '7',}".into(),
            _ => json!({ "n": self.chance.u8(..100) }).to_string(),
        };
        RawCall { id: ["", "same", "other"][self.chance.usize(..3)].into(), name: name.into(), arguments, native: None }
    }

    fn call(&mut self, mut calls: Vec<Invocation>, is_write: bool) {
        for call in &calls {
            let content = (call.tool.clone(), call.arguments.clone());
            let earlier = self.keys.insert(call.call_id.clone(), content.clone());
            assert!(earlier.is_none_or(|earlier| earlier == content), "an id passes to another call");
            let started = self.session.tool_started(call);
            if is_write { self.commit(started) } else { self.record(started) }
        }
        self.chance.shuffle(&mut calls);
        for call in calls {
            if let Some(held) = self.held_back() {
                self.record(self.session.tool_returned(&call.call_id, held, self.now).unwrap());
                continue;
            }
            self.sent.extend(is_write.then(|| call.call_id.clone()));
            let outcome = match self.chance.u8(..12) {
                0 => return self.restart(),
                1 => Outcome::Unknown("no verdict".into()),
                2 => Outcome::Failed(ToolError::new(ErrorCode::HttpBusy, "later", Advice::Retry)),
                _ => Outcome::from(json!("页".repeat(self.chance.usize(..250)))),
            };
            self.record(self.session.tool_returned(&call.call_id, outcome, self.now).unwrap());
        }
    }

    /// Now and then, a reason why a call cannot reach its tool yet.
    fn held_back(&mut self) -> Option<Outcome> {
        let needs = |kind| Outcome::Needs(Need { kind, reason: "?".into(), details: ActionDetails::default() }.into());
        match self.chance.u8(..24) {
            0 => Some(needs(ActionType::Credential)),
            1 => Some(needs(ActionType::Question)),
            2 => Some(Outcome::Down("down".into())),
            _ => None,
        }
    }

    /// Something that the task waits for comes about.
    fn wait(&mut self, until: Option<Time>) {
        self.durable = self.journal.len();
        let (actions, children) = (invariants::open_actions(&self.journal), invariants::children(&self.journal));
        assert!(until.is_some() || !children.is_empty(), "it waits for nothing");
        match (self.chance.choice(actions), self.chance.choice(children), self.chance.u8(..6)) {
            (Some(action), _, 0..4) => {
                let decision = *self.chance.choice(action.r#type.decisions()).unwrap();
                let resolution = Resolution { result: Some(json!(1)), ..Resolution::by_server(&action, decision) };
                self.receive(Signal::Decision(resolution.into()));
            }
            (_, Some(call_id), _) => {
                let error = self.one_in(4).then(|| Failure::new(ErrorCode::MaxSteps, "no"));
                let ended = ChildEnded {
                    child_id: call_id.clone(),
                    call_id,
                    status: if error.is_some() { TaskStatus::Failed } else { TaskStatus::Completed },
                    ending: Ending { error, ..Ending::new(StopReason::Answered) },
                    usage: StepUsage {
                        tokens: Tokens { prompt_tokens: 50, ..Tokens::default() },
                        ..StepUsage::default()
                    },
                    running_ms: 0,
                    unknown_calls: Vec::new(),
                    untrusted: self.one_in(3),
                    has_written: self.one_in(3),
                    unasked: Default::default(),
                };
                self.receive(Signal::ChildEnded(ended.into()));
            }
            _ => self.now = self.now.max(until.unwrap()),
        }
        self.resume();
    }
}

/// Names the history in which a check failed.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("That was the history with the seed {}.", self.0);
        }
    }
}

fn checked_history(chance: Rng, agent: Arc<AgentSpec>) -> Vec<EventRecord> {
    let mut world = World::new(chance, agent);
    world.run();
    invariants::check(&world.journal, &world.sent, &world.session);
    world.journal
}

#[test]
fn every_history_ends_and_keeps_the_invariants() {
    let (agents, mut seen) = (agents(), BTreeSet::new());
    for seed in (0..HISTORIES).map(Seed) {
        let mut chance = Rng::with_seed(seed.0);
        let agent = agents[usize::from(chance.u8(..4) == 0)].clone();
        seen.extend(checked_history(chance, agent).iter().map(|record| match &record.event {
            Event::ActionResolved(resolution) => json::name(&resolution.decision),
            Event::ActionRequired { action } => json::name(&action.r#type),
            event => event.ending().map_or(event.name().into(), |(_, ending)| json::name(&ending.stop_reason)),
        }));
    }
    // Checks prove nothing of what never happens.
    let endings = "answered budget cancelled max_steps model_error stage_failed";
    let events = "approve deny expired result retry child.cancel_requested context.compacted message.added message.answered \
         task.restored tool.retrying tool.waiting credential question";
    assert_eq!(endings.split(' ').chain(events.split(' ')).find(|name| !seen.contains(*name)), None);
}

#[test]
fn every_history_with_scripts_ends_and_keeps_the_invariants() {
    let ([agent, _], mut seen) = (agents(), BTreeSet::new());
    let run_code = ToolSpec::harmless(RUN_CODE.into(), String::new(), Schema::new(json!({})));
    let agent = Arc::new(AgentSpec::clone(&agent).in_code_mode(&run_code));
    for seed in (0..HISTORIES_IN_CODE_MODE).map(Seed) {
        let journal = checked_history(Rng::with_seed(seed.0), agent.clone());
        invariants::check_scripts(&journal, &agent);
        seen.extend(journal.iter().filter_map(|record| match &record.event {
            Event::ActionRequired { action } if action.parent_call_id.is_some() => Some(json::name(&action.r#type)),
            Event::ToolCompleted(done) if done.parent_call_id.is_some() || done.tool == RUN_CODE => {
                Some(done.envelope.error.as_ref().map_or(done.tool.clone(), |error| error.code.to_string()))
            }
            _ => None,
        }));
    }
    let (successes, actions) = ("run_code refund helper", "approval in_doubt client_tool question credential");
    let errors =
        "cancelled code_failed denied denied_by_rule loop outcome_unknown script_diverged superseded time_limit";
    let mut expected = [successes, actions, errors].into_iter().flat_map(|names| names.split(' '));
    assert_eq!(expected.find(|name| !seen.contains(*name)), None);
}
