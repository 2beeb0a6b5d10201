//! Tells readers, the log, the metrics and the tracer about events once they are durable.

use std::sync::Arc;

use dalsegno_core::{Event, EventRecord, Time};
use tracing::Instrument;

use super::live::Channel;
use crate::{
    cost::Meter,
    runtime::Runtime,
    store::{self, Lease},
    telemetry::logs,
};

impl Runtime {
    pub(in crate::runtime) fn publish(
        self: &Arc<Self>,
        lease: &Lease,
        created: Time,
        channel: &Channel,
        records: &[Arc<EventRecord>],
    ) {
        channel.add_records(records);
        for record in records {
            logs::event(&record.event);
            self.metrics.count_event(&lease.queue, created, record);
        }
        if self.spans.is_some() && records.last().is_some_and(|record| record.event.ending().is_some()) {
            let (runtime, lease) = (self.clone(), lease.clone());
            let export = async move {
                if let Err(error) = runtime.export_spans(lease).await {
                    tracing::warn!(%error, "the task's spans were not exported");
                }
            };
            self.work.spawn(Meter::inherited().run(export).in_current_span());
        }
    }

    async fn export_spans(&self, Lease { task_id, queue, .. }: Lease) -> store::Result<()> {
        let mut journal = self.store.of(&queue.tenant).journal(&task_id).await?;
        let session = self.session(&queue.tenant, task_id.clone(), &journal).await?;
        // A fork's copied steps had their spans in its origin.
        let copied = session.spec().forked_from.as_ref().map_or(1, |fork| fork.copied_seq as usize);
        // So had the steps before a retry, when the task failed.
        let retried = journal.iter().rposition(|record| matches!(record.event, Event::TaskRetried { .. }));
        journal.drain(1..retried.unwrap_or(copied).min(journal.len()));
        self.spans.iter().for_each(|spans| spans.export(&task_id, session.spec(), session.agent(), &journal));
        Ok(())
    }
}
