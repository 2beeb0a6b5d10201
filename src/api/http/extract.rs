//! Extractors that bound what they read, and fail with a coded error that names the field.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    iter,
    pin::pin,
    sync::Arc,
};

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, request::Parts},
};
use dalsegno_core::{ErrorCode, json};
use futures_util::{Stream, TryStreamExt};
use indexmap::IndexMap;
use secrecy::SecretString;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, value::MapDeserializer},
};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};
use utoipa::IntoParams;

use crate::{
    api::{ApiError, App},
    cost::{self, memory},
};

/// No id that the server makes is longer.
pub const MAX_ID_CHARS: usize = 64;

/// A JSON object, whatever the `Content-Type` says. An empty body counts as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        let bytes = read_body(app, request, app.runtime.config().server.max_body_bytes).await?;
        let bytes = json::with_whole_characters(&bytes);
        // Each field stays text until its own type reads it, so a large input never becomes a tree.
        let fields: IndexMap<String, &RawValue> = parse_object(&bytes)?;
        read_fields(fields.into_iter().map(|(name, field)| (name, Cow::Borrowed(field))).collect()).map(Self)
    }
}

fn read_fields<T: DeserializeOwned>(mut fields: IndexMap<String, Cow<'_, RawValue>>) -> Result<T, ApiError> {
    let mut request = deserialize(fields.iter());
    // To JSON Schema 60.0 is an integer, and Python writes one so after a division.
    if refuses_float(&request) {
        for (name, field) in &mut fields {
            // Each is tried alone, since an error in a flattened type names no field, and free JSON must keep its 2.0.
            if let Some(whole) = without_zero_fractions(field)
                && refuses_float(&deserialize::<T>(iter::once((name, &*field))))
            {
                *field = Cow::Owned(whole);
            }
        }
        request = deserialize(fields.iter());
    }
    request.map_err(|error| {
        let (path, problem) = (error.path().to_string(), error.inner().to_string());
        // The position is one within the field, and would mislead.
        let problem =
            problem.rsplit_once(" at line ").filter(|_| error.inner().line() > 0).map_or(&*problem, |it| it.0);
        ApiError::invalid(if path == "." { "body" } else { &path }, problem)
    })
}

type FieldError = serde_path_to_error::Error<serde_json::Error>;

fn deserialize<'a, 'b: 'a, T: DeserializeOwned>(
    fields: impl Iterator<Item = (&'a String, &'a Cow<'b, RawValue>)>,
) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(MapDeserializer::new(fields.map(|(name, field)| (&**name, &**field))))
}

fn refuses_float<T>(request: &Result<T, FieldError>) -> bool {
    request.as_ref().is_err_and(|error| error.inner().to_string().contains("floating point"))
}

/// `None` if that changes nothing.
fn without_zero_fractions(json: &RawValue) -> Option<Box<RawValue>> {
    let whole =
        json::map_numbers(json.get(), |number| number.trim_end_matches('0').strip_suffix('.').unwrap_or(number).into());
    RawValue::from_string(whole.into_owned()).ok().filter(|whole| whole.get() != json.get())
}

pub fn object(bytes: &[u8]) -> Result<json::Object, ApiError> {
    parse_object(&json::with_whole_characters(bytes))
}

fn parse_object<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, ApiError> {
    if json::text_too_deep(bytes) {
        let message = format!("the body nests over {} levels", json::MAX_DEPTH);
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorCode::BodyTooDeep, message));
    }
    let is_other_json = || serde_json::from_slice::<&RawValue>(bytes).is_ok_and(|json| !json.get().starts_with('{'));
    serde_json::from_slice(if bytes.is_empty() { b"{}" } else { bytes }).map_err(|error| match is_other_json() {
        true => ApiError::invalid("body", "must be a JSON object"),
        false => bad_json(format!("the body is not JSON: {error}")),
    })
}

pub async fn read_body(app: &App, request: Request, limit: usize) -> Result<Bytes, ApiError> {
    let chunks = request.into_body().into_data_stream().map_err(|_| bad_json("the body broke off".into()));
    let bytes = in_time(app, collect(chunks, limit)).await?;
    cost::offload_if_large(bytes.len()).await;
    Ok(bytes)
}

pub async fn collect(chunks: impl Stream<Item = Result<Bytes, ApiError>>, limit: usize) -> Result<Bytes, ApiError> {
    let (mut chunks, mut length, mut kept) = (pin!(chunks), 0, Ok(Vec::new()));
    while let Some(chunk) = chunks.try_next().await? {
        length += chunk.len();
        if length > limit {
            return Err(too_large(limit));
        }
        kept.iter_mut().for_each(|bytes| bytes.extend_from_slice(&chunk));
        // The rest is still read, or the caller would see a broken connection in place of the refusal.
        kept = kept.and_then(|bytes| memory::check(length).map(|()| bytes));
    }
    Ok(kept?.into())
}

pub async fn in_time<T>(app: &App, reading: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let late =
        |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, ErrorCode::BodyTimeout, "the body did not arrive in time");
    tokio::time::timeout(app.runtime.config().server.request_time(), reading).await.map_err(late)?
}

pub fn too_large(limit: usize) -> ApiError {
    ApiError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        ErrorCode::BodyTooLarge,
        format!("the body is over the limit of {limit} bytes"),
    )
}

fn bad_json(message: String) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, ErrorCode::InvalidJson, message)
}

/// A secret in a request. A refusal of one does not quote it, as serde's own would.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct SecretText(pub SecretString);

impl TryFrom<Value> for SecretText {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        value.as_str().map(|text| Self(text.into())).ok_or("a secret must be a string")
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        refuse_nul("query", parts.uri.query().unwrap_or_default())?;
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| ApiError::invalid("query", rejection.body_text()))
    }
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        refuse_nul("path", parts.uri.path())?;
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| ApiError::invalid("path", rejection.body_text()))
    }
}

/// No SQL text can hold a NUL.
fn refuse_nul(field: &str, encoded: &str) -> Result<(), ApiError> {
    if encoded.contains("%00") { Err(ApiError::invalid(field, "must not hold a NUL")) } else { Ok(()) }
}

/// Names with commas between, as in `?status=queued,running`.
pub fn parse_list<T: DeserializeOwned>(field: &str, list: &str) -> Result<Vec<T>, ApiError> {
    let names: BTreeSet<_> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    let parsed = names.into_iter().map(|name| serde_json::from_value(name.into())).collect::<Result<_, _>>();
    parsed.map_err(|error| ApiError::invalid(field, error.to_string()))
}

/// What a resource says of itself may be sent back with it.
pub fn without_read_only<T: DeserializeOwned>(fields: json::Object, read_only: &[&str]) -> Result<T, ApiError> {
    let writable = fields.into_iter().filter(|(name, _)| !read_only.contains(&name.as_str()));
    let texts = writable.map(|(name, field)| Ok((name, Cow::Owned(to_raw_value(&field)?))));
    read_fields(texts.collect::<serde_json::Result<_>>().map_err(ApiError::internal)?)
}

/// The `metadata.NAME` filters of a query. It has them beside the parameters `P`, so serde cannot refuse an unknown name.
pub fn label_filters<P: IntoParams>(
    others: BTreeMap<String, String>,
) -> impl Iterator<Item = Result<(String, String), ApiError>> {
    others.into_iter().map(|(parameter, value)| {
        // Generated clients write the name in brackets.
        let name =
            parameter.strip_prefix("metadata.").or_else(|| parameter.strip_prefix("metadata[")?.strip_suffix(']'));
        Ok((name.ok_or_else(|| unknown_filter::<P>(&parameter))?.to_owned(), value))
    })
}

fn unknown_filter<P: IntoParams>(name: &str) -> ApiError {
    let known: Vec<_> = P::into_params(|| None).into_iter().map(|parameter| parameter.name).collect();
    ApiError::invalid(name, format!("is not a filter; the parameters are: {}, metadata.NAME", known.join(", ")))
}

/// For `deserialize_with`, where a field that is `null` differs from one that is left out.
pub fn even_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// For `skip_serializing_if`, to leave a field out of a request's hash. With `skip_serializing`, utoipa would hide it.
pub fn always<T>(_: &T) -> bool {
    true
}
