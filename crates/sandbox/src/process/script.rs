//! Evaluates JavaScript with QuickJS, inside the child. Time and output are for the parent to limit.

use std::{cell::RefCell, mem::ManuallyDrop, rc::Rc};

use dalsegno_core::{Advice, ErrorCode, ToolError, json};
use rquickjs::{
    CatchResultExt, CaughtError, Coerced, Context, Ctx, Error, Function, Persistent, Promise, Runtime, Value,
    context::EvalOptions,
};

use super::{
    MIB,
    errors::{crashed, memory_limit, stack_limit, unavailable},
};

pub const HEAP_MIB: usize = 128;
/// Half of the thread's stack, so that QuickJS notices first.
const STACK_MIB: usize = 8;
/// Leaves room for what the value is wrapped in.
const MAX_DEPTH: usize = json::MAX_DEPTH - 4;
/// The script's name in stack traces.
const FILE: &str = "script";

/// Promises that were rejected and have no handler so far, each with its reason.
pub type Rejections = Rc<RefCell<Vec<[Persistent<Value<'static>>; 2]>>>;

/// A script that has started.
pub struct Script<'js> {
    ctx: Ctx<'js>,
    /// It resolves to the script's value.
    promise: Promise<'js>,
    to_json: Function<'js>,
    rejections: Rejections,
}

pub fn run(code: &str, print: fn(String)) -> Result<serde_json::Value, ToolError> {
    with_engine(|ctx, rejections| Script::start(ctx, code, print, rejections)?.value())
}

pub fn with_engine<T>(work: impl FnOnce(&Ctx<'_>, Rejections) -> Result<T, ToolError>) -> Result<T, ToolError> {
    // The process is about to end, which is quicker than freeing a full heap.
    let runtime = ManuallyDrop::new(Runtime::new().map_err(unavailable)?);
    runtime.set_memory_limit(HEAP_MIB * MIB);
    runtime.set_max_stack_size(STACK_MIB * MIB);
    let rejections = track_rejections(&runtime);
    Context::full(&runtime).map_err(unavailable)?.with(|ctx| work(&ctx, rejections))
}

/// Runs `work`, and puts what it throws into words for the model.
pub fn attempt<T>(ctx: &Ctx<'_>, work: impl FnOnce() -> rquickjs::Result<T>) -> Result<T, ToolError> {
    work().catch(ctx).map_err(explain)
}

impl<'js> Script<'js> {
    pub fn start(ctx: &Ctx<'js>, code: &str, print: fn(String), rejections: Rejections) -> Result<Self, ToolError> {
        attempt(ctx, || {
            let prelude: Function = ctx.eval(include_str!("prelude.js"))?;
            let to_json = prelude.call((Function::new(ctx.clone(), print)?, MAX_DEPTH))?;
            let value_of: Function = ctx.eval("async (completion) => (await completion).value")?;
            Ok(Self { ctx: ctx.clone(), promise: value_of.call((start(ctx, code)?,))?, to_json, rejections })
        })
    }

    /// Runs all that can run now. It is an error if the script has thrown.
    pub fn run_jobs(&self) -> Result<(), ToolError> {
        attempt(&self.ctx, || {
            if let Err(job) = self.ctx.drain_jobs() {
                return Err(self.ctx.throw(job.into_value(&self.ctx)?));
            }
            self.promise.result::<Value>().transpose().map(drop)
        })
    }

    /// Once all that it started has run.
    pub fn value(&self) -> Result<serde_json::Value, ToolError> {
        self.run_jobs()?;
        let text: String = attempt(&self.ctx, || {
            let (value, unhandled) = (self.promise.finish::<Value>()?, self.rejections.borrow().first().cloned());
            match unhandled {
                Some([_, reason]) => Err(self.ctx.throw(reason.restore(&self.ctx)?)),
                None => self.to_json.call((value,)),
            }
        })?;
        serde_json::from_str(&text).map_err(crashed)
    }
}

fn track_rejections(runtime: &Runtime) -> Rejections {
    let rejections = Rejections::default();
    let tracked = rejections.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, is_handled| {
        let (promise, mut tracked) = (Persistent::save(&ctx, promise), tracked.borrow_mut());
        if is_handled {
            tracked.retain(|[other, _]| *other != promise);
        } else {
            tracked.push([promise, Persistent::save(&ctx, reason)]);
        }
    })));
    rejections
}

/// Only a script that does not parse fails here, so none runs twice.
fn start<'js>(ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Promise<'js>> {
    let eval = |source: &str| {
        let mut options = EvalOptions::default();
        (options.strict, options.promise, options.filename) = (false, true, Some(FILE.into()));
        ctx.eval_with_options(source, options)
    };
    match eval(code).catch(ctx) {
        Err(CaughtError::Exception(error)) if error.message().as_deref() == Some("return not in a function") => {
            // On the first line, so that the others keep their numbers.
            eval(&format!("(async () => {{ {code}\n}})()"))
        }
        started => started.map_err(|error| error.throw(ctx)),
    }
}

fn explain(error: CaughtError<'_>) -> ToolError {
    let message = match error {
        CaughtError::Exception(error) => {
            let message = error.message().unwrap_or_default();
            if message.starts_with("out of memory") || ["string too long", "invalid string length"].contains(&&*message)
            {
                return memory_limit(HEAP_MIB);
            }
            if message == "Maximum call stack size exceeded" {
                return stack_limit();
            }
            let name = error.get("name").map_or_else(|_| "Error".into(), |Coerced::<String>(name)| name);
            let line = error.stack().as_deref().and_then(line_of).map(|line| format!(" on line {line}"));
            format!("{name}{}: {message}", line.unwrap_or_default())
        }
        // QuickJS throws null when it has no memory left to make an error from.
        CaughtError::Value(thrown) if thrown.is_null() => return memory_limit(HEAP_MIB),
        CaughtError::Value(thrown) => {
            let text = thrown.ctx().json_stringify(&thrown).ok().flatten().and_then(|text| text.to_string().ok());
            format!("The script threw {}", text.as_deref().unwrap_or("a value that is not an Error"))
        }
        CaughtError::Error(Error::Allocation) => return memory_limit(HEAP_MIB),
        CaughtError::Error(Error::WouldBlock) => "The script waits for a promise that nothing will settle.".into(),
        CaughtError::Error(error) => error.to_string(),
    };
    ToolError::new(ErrorCode::CodeFailed, message, Advice::ChangeArguments)
}

/// Of the innermost frame that is the script's own, such as `at f (script:3:9)`.
fn line_of(stack: &str) -> Option<u32> {
    let position = stack.split([' ', '(']).find_map(|word| word.strip_prefix(FILE)?.strip_prefix(':'))?;
    position.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
}
