//! What tasks were asked, in short, for the lists that are not of tasks themselves.

use std::collections::HashMap;

use dalsegno_core::{Event, json};
use futures_util::TryStreamExt;

use crate::{
    cost,
    store::{Result, TenantStore, journal::decode, on_db, sql},
};

pub(in crate::store) const EXCERPT_CHARS: usize = 500;

#[derive(Default)]
pub(super) struct Opening {
    pub agent: String,
    /// The beginning of the input.
    pub excerpt: String,
}

impl TenantStore<'_> {
    /// By task id. Inputs can be large, so only one is held at a time. A task that cannot be read is left out.
    pub(super) async fn openings(self, task_ids: impl Iterator<Item = &String>) -> Result<HashMap<String, Opening>> {
        let (ids, mut openings) = (json::text(&Vec::from_iter(task_ids.map(|id| [id]))), HashMap::new());
        on_db!(&self.store.read, |pool| {
            const SELECT: &str = sql!(
                "SELECT task_id, format, body FROM events
                 WHERE task_id IN (SELECT value ->> 0 FROM " rows("$1") ") AND seq = 1 AND tenant || '' = $2"
            );
            let mut rows = sqlx::query_as::<_, (String, i64, String)>(SELECT).bind(ids).bind(self.tenant).fetch(pool);
            while let Some((id, format, body)) = rows.try_next().await? {
                if let Ok(Event::TaskCreated(spec)) = cost::process(body.len(), || decode(format, &body)) {
                    let excerpt = json::excerpt(&spec.input.text(), EXCERPT_CHARS);
                    openings.insert(id, Opening { agent: spec.agent, excerpt });
                }
            }
        });
        Ok(openings)
    }
}
