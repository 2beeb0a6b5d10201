//! A script that calls tools, inside the child. It only names its calls; the server makes them and sends the results.

use std::{cell::RefCell, io, rc::Rc};

use dalsegno_core::{
    ErrorCode, ToolError, json,
    script::{MAX_CALLS, Program, ScriptResult},
};
use rquickjs::{Ctx, Function};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    errors::{crashed, limit},
    script::{Script, attempt, with_engine},
};

/// The largest whole number that JavaScript holds exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// A line from the server.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Settle(ScriptResult),
    /// The child replies once it can go no further. In a rerun the server has the calls already.
    Report {
        is_rerun: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Waiting { calls: Vec<(String, String)>, fingerprint: String },
    Returned(Value),
}

#[derive(Default)]
struct Calls {
    unreported: Vec<(String, String)>,
    made: usize,
    settled: usize,
    fingerprint: String,
}

impl Calls {
    /// Returns its index, or `None` if it is one too many.
    fn add(&mut self, tool: String, arguments: String) -> Option<usize> {
        self.made += 1;
        (self.made <= MAX_CALLS).then(|| {
            self.fingerprint = json::fingerprint(json::text(&[&self.fingerprint, &tool, &arguments]));
            self.unreported.push((tool, arguments));
            self.made - 1
        })
    }
}

/// Returns the last reply. The others go to `reply`.
pub fn run(
    program: &Program,
    requests: impl Iterator<Item = io::Result<String>>,
    print: fn(String),
    reply: fn(Reply),
) -> Result<Reply, ToolError> {
    let calls = Rc::new(RefCell::new(Calls::default()));
    let ending = with_engine(|ctx, rejections| {
        let settle = attempt(ctx, || add_tools(ctx, program, calls.clone()))?;
        let script = Script::start(ctx, &program.code, print, rejections)?;
        script.run_jobs()?;
        for line in requests.take_while(|_| calls.borrow().made <= MAX_CALLS) {
            match serde_json::from_str(&line.map_err(crashed)?).map_err(crashed)? {
                Request::Settle(ScriptResult { index, at, result, error }) => {
                    let (code, message) = error.map(|error| (error.code.to_string(), error.message)).unzip();
                    calls.borrow_mut().settled += 1;
                    attempt(ctx, || settle.call::<_, ()>((index, at.0 as f64, exact(result.parse()), code, message)))?;
                    script.run_jobs()?;
                }
                Request::Report { .. } if calls.borrow().settled == calls.borrow().made => return script.value(),
                Request::Report { is_rerun } => {
                    let Calls { unreported, fingerprint, .. } = &mut *calls.borrow_mut();
                    let calls = Some(std::mem::take(unreported)).filter(|_| !is_rerun).unwrap_or_default();
                    reply(Reply::Waiting { calls, fingerprint: fingerprint.clone() });
                }
            }
        }
        Err(crashed("the server hung up"))
    });
    if calls.borrow().made > MAX_CALLS {
        return Err(limit(ErrorCode::TooManyCalls, format!("A script may make {MAX_CALLS} calls.")));
    }
    ending.map(Reply::Returned)
}

fn add_tools<'js>(ctx: &Ctx<'js>, program: &Program, calls: Rc<RefCell<Calls>>) -> rquickjs::Result<Function<'js>> {
    let send = Function::new(ctx.clone(), move |tool, arguments| calls.borrow_mut().add(tool, arguments))?;
    let state = RefCell::new(u64::from_str_radix(&program.seed, 16).unwrap_or_default());
    let random = Function::new(ctx.clone(), move || next_random(&mut state.borrow_mut()))?;
    let prelude: Function = ctx.eval(include_str!("tools.js"))?;
    prelude.call((send, random, program.started_at.0 as f64, program.input.clone().map(exact)))
}

/// SplitMix64. It is written out because a script that waits must draw the same numbers after an upgrade.
fn next_random(state: &mut u64) -> f64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ (mixed >> 31)) >> 11) as f64 / (MAX_SAFE_INTEGER + 1) as f64
}

/// As JSON in which a long id is a string, since as a number it would become its neighbour.
fn exact(mut value: Value) -> String {
    fn quote(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(quote),
            Value::Array(items) => items.iter_mut().for_each(quote),
            Value::Number(number) if number.as_i128().is_some_and(|it| it.unsigned_abs() > MAX_SAFE_INTEGER.into()) => {
                *value = number.to_string().into();
            }
            _ => {}
        }
    }
    quote(&mut value);
    json::text(&value)
}
