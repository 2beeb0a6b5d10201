//! Erasing all that is kept of one end user.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::StatusCode};
use dalsegno_core::{
    ErrorCode, TaskStatus,
    request::{MAX_LABEL_CHARS, check_label},
};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    api::{
        ApiError, App, Shared,
        audit::Change,
        batches,
        http::{
            auth::{Admin, Auth},
            extract::{Path, Query},
        },
        tasks::cancel::cancel_all,
    },
    config::Source,
    store::{AuditAction, AuditEntry, TaskFilter},
};

/// A cancelled task ends once the write that it is making has.
const MAX_WAIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(200);
const SCHEDULE_PAGE: usize = 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct EraseUserQuery {
    /// Cancels the user's unfinished tasks first, and waits up to a minute for them to end.
    cancel: Option<bool>,
}

/// Erase a user
///
/// Their tasks, batches, threads, forks, memories, files, secrets, tokens and schedules go, and their usage counts under no user.
/// 409 while one of their tasks is unfinished. It is safe to repeat.
#[utoipa::path(delete, path = "/v1/users/{user}", tag = "users", security(("key" = ["admin"])),
    params(("user" = String, Path), EraseUserQuery), responses((status = 204, description = "Nothing of theirs is left")))]
pub async fn erase_user(
    State(app): Shared,
    principal: Auth<Admin>,
    Path(user): Path<String>,
    Query(query): Query<EraseUserQuery>,
) -> Result<StatusCode, ApiError> {
    check_label("user", &user, MAX_LABEL_CHARS)?;
    let change = Change::new(&app, &principal, AuditAction::UserErased, &AuditEntry::hashed(&principal.tenant, &user));
    change.make(erase(&app, &principal.tenant, &user, query.cancel == Some(true))).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn erase(app: &App, tenant: &Arc<str>, user: &str, cancels: bool) -> Result<(), ApiError> {
    let runtime = &app.runtime;
    let (user_only, statuses) = (Some(user.to_owned()), TaskStatus::UNFINISHED.into());
    let unfinished = TaskFilter { user: user_only, statuses, with_children: true, ..TaskFilter::default() };
    let is_busy = async || {
        let batches_have_ended = batches::have_ended(app, tenant, user, cancels).await?;
        Ok::<_, ApiError>(!batches_have_ended || !runtime.store.of(tenant).task_ids(&unfinished, 1).await?.is_empty())
    };
    let busy = || {
        ApiError::conflict(
            ErrorCode::TaskUnfinished,
            "a task or a batch of this user has not ended; pass `cancel=true`, or wait",
        )
    };
    if !cancels && is_busy().await? {
        return Err(busy());
    }
    delete_schedules(app, tenant, user).await?;
    let ended = async {
        while is_busy().await? {
            cancel_all(app, tenant, unfinished.clone()).await?;
            tokio::time::sleep(POLL).await;
        }
        Ok::<_, ApiError>(())
    };
    if cancels {
        tokio::time::timeout(MAX_WAIT, ended).await.map_err(|_| busy())??;
    }
    for batch in runtime.store.of(tenant).batches(Some(user), None, i32::MAX as usize).await? {
        runtime.store.of(tenant).delete_batch(&batch.id).await?;
    }
    if !runtime.store.of(tenant).erase_user(user).await? {
        return Err(busy());
    }
    runtime.store.of(tenant).remove_reader(&crate::knowledge::reader_named(user)).await?;
    // Last, since a task could still have stored one.
    runtime.settings.memories.erase_all(&runtime.store, tenant, user).await?;
    Ok(())
}

async fn delete_schedules(app: &App, tenant: &Arc<str>, user: &str) -> Result<(), ApiError> {
    let mut after = String::new();
    loop {
        let page = app.runtime.store.of(tenant).schedules(&after, SCHEDULE_PAGE).await?;
        let Some(last) = page.last() else { return Ok(()) };
        after.clone_from(&last.id);
        for schedule in page.iter().filter(|it| it.source == Source::Api && it.definition.user.as_deref() == Some(user))
        {
            app.runtime.store.of(tenant).delete_schedule(&schedule.id).await?;
        }
    }
}
