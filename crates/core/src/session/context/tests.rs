//! Threads of random tasks, compacted wherever their random limits fall.

use std::sync::Arc;

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use crate::*;

#[derive(Clone, Debug)]
enum Mishap {
    None,
    /// While its calls are open.
    Steered,
    Cancelled,
    /// The provider refuses the request once.
    Overflow,
    SummariserFails,
}

/// The size of each call's result, and what else happens in the step.
type Step = (Vec<usize>, Mishap);

fn step() -> impl Strategy<Value = Step> {
    let mishap = prop_oneof![
        6 => Just(Mishap::None),
        1 => Just(Mishap::Steered),
        1 => Just(Mishap::Cancelled),
        1 => Just(Mishap::Overflow),
        1 => Just(Mishap::SummariserFails),
    ];
    (vec(0..3000usize, 1..4), mishap)
}

fn agent(policy: ContextPolicy) -> Arc<AgentSpec> {
    let tool = json!({
        "name": "look", "description": "d", "parameters": { "type": "object" }, "effect": "read", "approval": "never",
        "trusted": true, "repeatable": true, "pin": true,
    });
    let model = json!({ "name": "m", "api": "openai-chat", "model": "m", "max_attempts": 1, "extra_body": {} });
    let agent = json!({
        "agent": "a", "system_prompt": "s", "model": model, "fallback_models": [], "tools": [tool], "max_steps": 99,
        "max_result_chars": 8000, "summarise_results": false, "action_timeout_seconds": 1, "budget": {}, "context": policy,
        "loop_threshold": 1,
    });
    Arc::new(serde_json::from_value(agent).unwrap())
}

struct StageRun {
    session: TaskSession,
    journal: Vec<EventRecord>,
}

impl StageRun {
    fn record(&mut self, event: Event) {
        let record = EventRecord { seq: self.session.seq() + 1, at: Time(0), event };
        self.session.apply(&record);
        self.journal.push(record);
    }

    fn play(&mut self, steps: &[Step]) {
        let mut has_overflowed = vec![false; steps.len()];
        for _ in 0..1000 {
            let done = self.session.totals().usage.steps as usize;
            match self.session.next() {
                Command::Stop => return,
                Command::Record(event) | Command::Commit(event) => self.record(event),
                Command::Compact(compaction) => {
                    let (request, model) = (self.session.compaction_request(&compaction), &self.session.agent.model);
                    let reply = match steps.get(done) {
                        Some((_, Mishap::SummariserFails)) => Err(ModelError::new(ModelErrorKind::Timeout, "slow")),
                        _ => Ok(Reply { content: "摘要".repeat(2000), ..Reply::default() }),
                    };
                    self.record(self.session.compacted(&compaction, Some(request.conclude(model, reply, 0))));
                }
                Command::CallModel(ask) => {
                    check(&self.session);
                    self.record(self.session.model_started(&ask, ""));
                    let step = steps.get(done);
                    if matches!(step, Some((_, Mishap::Overflow)))
                        && !std::mem::replace(&mut has_overflowed[done], true)
                    {
                        self.record(self.session.model_failed(
                            &ask,
                            ModelError::new(ModelErrorKind::ContextOverflow, ""),
                            Default::default(),
                            Time(0),
                        ));
                    } else {
                        self.reply(&ask, step);
                    }
                }
                Command::RunReads(calls) => {
                    for call in calls {
                        let result = "r".repeat(call.arguments["size"].as_u64().unwrap() as usize);
                        self.record(self.session.tool_started(&call));
                        self.record(
                            self.session.tool_returned(&call.call_id, Outcome::from(json!(result)), Time(0)).unwrap(),
                        );
                    }
                }
                other => panic!("{other:?}"),
            }
        }
        panic!("the task does not end");
    }

    fn reply(&mut self, ask: &ModelRequest, step: Option<&Step>) {
        let call = |size| RawCall {
            id: "same".into(),
            name: "look".into(),
            arguments: format!(r#"{{"size":{size}}}"#),
            native: None,
        };
        let calls = step.iter().flat_map(|(sizes, _)| sizes).map(call).collect();
        let reply = Reply { content: "said".into(), calls, ..Reply::default() };
        self.record(Event::ModelCompleted(self.session.model_replied(ask, reply, Time(0))));
        match step {
            Some((_, Mishap::Cancelled)) => self.record(Event::CancelRequested),
            Some((_, Mishap::Steered)) => {
                let input = Input::Text(format!("steering {} {}", self.session.spec.turn, ask.step));
                self.record(Event::MessageAdded(Steering::new(input, false, None)));
            }
            _ => {}
        }
    }
}

/// What a strict provider demands, and that nothing the user said in this task has gone.
fn check(session: &TaskSession) {
    let (messages, mut ids, mut open) = (session.prompt().messages, Vec::new(), Vec::new());
    assert!(matches!(messages[0], Message::User(_) | Message::Notice(_)));
    assert!(!matches!(messages.last(), Some(Message::Assistant(_))));
    for message in messages {
        match message {
            Message::Tool(result) => assert_eq!(open.pop(), Some(&result.model_call_id)),
            _ if !open.is_empty() => panic!("a call lost its result"),
            Message::Assistant(reply) => open.extend(reply.tool_calls.iter().rev().map(|call| &call.model_call_id)),
            Message::User(_) | Message::ToolImages(_) | Message::Notice(_) => {}
        }
        if let Message::Tool(result) = message {
            assert!(!ids.contains(&&result.model_call_id));
            ids.push(&result.model_call_id);
        }
    }
    assert!(open.is_empty());
    assert!(messages.contains(&Message::User(session.spec.input.clone())));
    let policy = session.agent.context;
    let is_within =
        session.prompt().estimate() <= policy.max_tokens.unwrap().into() && messages.len() <= policy.max_messages;
    assert!(is_within || session.context.cut_keeping(1).is_none(), "it is over a limit, and could have shrunk");
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_request_is_whole_and_a_thread_can_be_folded_from_its_last_compaction(
        tasks in vec(vec(step(), 0..7), 1..6),
        (max_tokens, max_messages, keep_steps, summarise) in (500..6000u32, 4..24usize, 1..7usize, any::<bool>()),
    ) {
        let agent = agent(ContextPolicy { max_tokens: Some(max_tokens), max_messages, keep_steps, summarise });
        let (mut earlier, mut first_turn) = (Vec::new(), 1);
        for (steps, turn) in tasks.iter().zip(1..) {
            let spec = TaskSpec { input: Input::Text(format!("goal {turn}")), turn, untrusted: turn == 1, ..TaskSpec::default() };
            let journal = vec![EventRecord { seq: 1, at: Time(0), event: Event::TaskCreated(spec.into()) }];
            let fold = |earlier: &[_]| TaskSession::fold("t".into(), agent.clone(), earlier, &journal).unwrap();
            let session = fold(&earlier[first_turn - 1..]);
            prop_assert_eq!(session.prompt().messages.to_vec(), fold(&earlier).prompt().messages.to_vec());
            prop_assert!(session.trust.is_tainted());

            let mut run = StageRun { session, journal };
            run.play(steps);
            for EventRecord { event, .. } in &run.journal {
                match event {
                    Event::ContextCompacted(compacted) => first_turn = compacted.first_turn as usize,
                    Event::MessageAdded(said) => prop_assert!(run.session.context.inputs().any(|it| *it == said.input)),
                    _ => {}
                }
            }
            earlier.push(run.journal);
        }
    }
}
