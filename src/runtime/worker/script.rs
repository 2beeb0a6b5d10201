//! Runs a script until it waits for its calls. Its process ends with the worker's hold on the task.

use dalsegno_core::{RUN_CODE, script::ScriptRequest};

use super::{driver::Driver, leased_task::WorkerError};

impl Driver {
    pub(super) async fn run_script(&mut self, request: &ScriptRequest) -> Result<(), WorkerError> {
        self.task.flush_results().await?;
        let idle = self.script.take().filter(|(call_id, _)| *call_id == request.call_id).map(|(_, idle)| idle);
        let run = self.task.session.script_run(request).ok_or(WorkerError::Lost)?;
        let timeout = self.task.registry.tools.timeout_of(RUN_CODE);
        match self.in_time(self.runtime.settings.sandbox.advance_script(idle, run, timeout)).await {
            Ok((progress, idle)) => {
                self.script = idle.map(|idle| (request.call_id.clone(), idle));
                self.offload_if_costly(0).await;
                self.task.record(self.task.session.script_advanced(request, progress));
            }
            Err(cause) => self.on_aborted(cause),
        }
        Ok(())
    }
}
