//! Uploading files, and downloading what a task has.

use axum::{
    Json,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request, State, multipart::MultipartError},
    http::{HeaderName, StatusCode, header},
    response::IntoResponse,
};
use dalsegno_core::{
    ErrorCode, Time,
    files::{self, File},
    request::check_label,
};
use futures_util::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::{
    api::{
        ApiError, App, Page, Shared,
        http::{
            auth::{Auth, OrUser, Principal, Read, Run},
            extract::{self, MAX_ID_CHARS, Path, Query},
            page::PageQuery,
        },
        tasks,
    },
    clock,
    cost::memory,
    runtime::UPLOAD_LIFETIME,
};

/// For each tenant.
const MAX_UNATTACHED_BYTES: i64 = 4 << 30;
const MAX_UNATTACHED_BYTES_PER_USER: i64 = 128 << 20;
/// Room for a form's boundaries and headers.
const FORM_OVERHEAD_BYTES: usize = 16 << 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct UploadQuery {
    /// The file's name. A form may give it instead.
    name: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form")]
struct UploadForm {
    #[schema(value_type = String, format = Binary)]
    file: (),
}

/// Upload a file
///
/// Send a form with one file, or the bytes alone with `name`. An upload that no task takes is deleted after a day.
#[utoipa::path(
    post, path = "/v1/files", tag = "files", security(("key" = ["run"]), ("user" = [])), params(UploadQuery),
    request_body(content((UploadForm = "multipart/form-data"), (String = "application/octet-stream"))),
    responses((status = 201, description = "The upload, whose `id` goes into a task's `files`", body = File))
)]
pub async fn upload_file(
    State(app): Shared,
    principal: Auth<OrUser<Run>>,
    Query(query): Query<UploadQuery>,
    request: Request,
) -> Result<(StatusCode, Json<File>), ApiError> {
    let (store, limit) = (&app.runtime.store, app.runtime.config().server.max_file_bytes);
    let since = Time(clock::now().0 - UPLOAD_LIFETIME.as_millis() as i64);
    let of_user = principal.user_id().map(|user| (Some(user), MAX_UNATTACHED_BYTES_PER_USER));
    for (user, most) in of_user.into_iter().chain([(None, MAX_UNATTACHED_BYTES)]) {
        if store.of(&principal.tenant).unattached_bytes(since, user).await? >= most {
            let message = format!("uploads that no task has taken may add up to {most} bytes");
            return Err(ApiError::too_many(ErrorCode::TooManyUploads, &message, 3600));
        }
    }
    let content_type = request.headers().get(header::CONTENT_TYPE);
    let (file_name, content) = if content_type.is_some_and(|it| it.as_bytes().starts_with(b"multipart/form-data")) {
        extract::in_time(&app, read_form(request, limit)).await?
    } else {
        (None, extract::read_body(&app, request, limit).await?)
    };
    let name = query.name.or(file_name).ok_or_else(|| ApiError::invalid("name", "is needed, as in ?name=sales.csv"))?;
    let name = files::clean_path(&name).map_err(|rule| ApiError::invalid("name", rule))?;
    Ok((StatusCode::CREATED, Json(store.of(&principal.tenant).upload(&name, &content, principal.user_id()).await?)))
}

async fn read_form(mut request: Request, limit: usize) -> Result<(Option<String>, Bytes), ApiError> {
    let broken = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => extract::too_large(limit),
        _ => ApiError::invalid("body", error.body_text()),
    };
    DefaultBodyLimit::max(limit + FORM_OVERHEAD_BYTES).apply(&mut request);
    let mut form =
        Multipart::from_request(request, &()).await.map_err(|it| ApiError::invalid("body", it.body_text()))?;
    let mut found = Vec::new();
    while let Some(field) = form.next_field().await.map_err(broken)? {
        if field.file_name().is_some() || field.name() == Some("file") {
            found.push((field.file_name().map(str::to_owned), extract::collect(field.map_err(broken), limit).await?));
        }
    }
    found
        .pop()
        .filter(|_| found.is_empty())
        .ok_or_else(|| ApiError::invalid("body", "the form must hold exactly one file"))
}

/// The uploads that a new task names, in its order.
pub(in crate::api) async fn find_uploads(
    app: &App,
    principal: &Principal,
    ids: &[String],
) -> Result<Vec<File>, ApiError> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    if ids.len() > files::MAX_PER_TASK {
        return Err(ApiError::invalid("files", format!("may have {} entries", files::MAX_PER_TASK)));
    }
    ids.iter().try_for_each(|id| check_label("files", id, MAX_ID_CHARS))?;
    let stored = app.runtime.store.of(&principal.tenant).files(ids, principal.user_id()).await?;
    let mut found: Vec<File> = Vec::new();
    for id in ids {
        let file = stored.iter().find(|file| file.id == *id).ok_or_else(|| ApiError::not_found("file", id))?;
        if found.iter().any(|earlier| earlier.name == file.name) {
            return Err(ApiError::invalid("files", format!("two of them are named `{}`", file.name)));
        }
        found.push(file.clone());
    }
    Ok(found)
}

/// List a task's files
///
/// Those attached to it and those that it wrote, by name. Any of them can be attached to another task.
#[utoipa::path(get, path = "/v1/tasks/{id}/files", tag = "files", security(("key" = ["read"])),
    params(("id" = String, Path), PageQuery), responses((status = 200, description = "A page of files", body = Page<File>)))]
pub async fn list_files(
    State(app): Shared,
    principal: Auth<Read>,
    Path(id): Path<String>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<File>>, ApiError> {
    tasks::find(&app, &principal.tenant, &id).await?;
    let files = app.runtime.store.of(&principal.tenant).task_files(&id).await?;
    Ok(Json(Page::of(files.into_iter().filter(|file| *file.name > *page.after()), page.limit()?)))
}

/// Download a task's file
#[utoipa::path(get, path = "/v1/tasks/{id}/files/{name}", tag = "files", security(("key" = ["read"])),
    params(("id" = String, Path), ("name" = String, Path, description = "A slash in it may be left as it is")),
    responses((status = 200, description = "Its bytes", body = String, content_type = "application/octet-stream")))]
pub async fn download_file(
    State(app): Shared,
    principal: Auth<Read>,
    Path((id, name)): Path<(String, String)>,
) -> Result<impl IntoResponse, ApiError> {
    let content = app.runtime.store.of(&principal.tenant).task_file(&id, &name).await?;
    memory::check(content.as_ref().map_or(0, Vec::len))?;
    Ok((as_download(&name), content.ok_or_else(|| ApiError::not_found("file", &name))?))
}

pub async fn download_nested_file(
    app: Shared,
    principal: Auth<Read>,
    Path((id, folder, rest)): Path<(String, String, String)>,
) -> Result<impl IntoResponse, ApiError> {
    download_file(app, principal, Path((id, format!("{folder}/{rest}")))).await
}

/// Download a whole result
///
/// For a result that was shortened before the model saw it.
#[utoipa::path(get, path = "/v1/tasks/{id}/results/{fingerprint}", tag = "files", security(("key" = ["read"])),
    params(("id" = String, Path), ("fingerprint" = String, Path)),
    responses((status = 200, description = "Its text, or its JSON", body = String, content_type = "application/octet-stream")))]
pub async fn download_result(
    State(app): Shared,
    principal: Auth<Read>,
    Path((id, fingerprint)): Path<(String, String)>,
) -> Result<impl IntoResponse, ApiError> {
    let text = app.runtime.store.of(&principal.tenant).whole_result(&id, &fingerprint).await?;
    memory::check(text.as_ref().map_or(0, String::len))?;
    Ok((as_download(&format!("{fingerprint}.txt")), text.ok_or_else(|| ApiError::not_found("result", &fingerprint))?))
}

/// A model may have written it, so a browser must never show it as a page of ours.
fn as_download(path: &str) -> [(HeaderName, String); 3] {
    let name = utf8_percent_encode(path.rsplit('/').next().unwrap_or_default(), NON_ALPHANUMERIC);
    [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{}", name.to_string().replace("%2E", "."))),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
    ]
}
