//! Background work on live tasks: making them searchable, and reviewing a sample of their answers.

mod index;
mod review;

use std::sync::Arc;

pub use self::index::{catch_up, terms};
use crate::runtime::Runtime;

pub fn start(runtime: &Arc<Runtime>) {
    runtime.work_on(Arc::<index::IndexQueue>::default());
    runtime.work_on(Arc::<review::ReviewQueue>::default());
}
