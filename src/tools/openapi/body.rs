//! The body of a request: JSON, a form, a multipart form, text, or one of the task's files.

use std::collections::HashMap;

use dalsegno_core::{
    Advice, CallError, ErrorCode, ToolError,
    json::{self, Object},
};
use reqwest::{
    RequestBuilder,
    header::CONTENT_TYPE,
    multipart::{Form, Part},
};
use serde_json::{Value, json};

use super::{
    document::{Document, Source},
    parameter,
    request::query_text,
    style::Style,
};
use crate::tools::{
    ToolCall,
    http::{exchange, template::in_url},
};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const BYTES: &str = "application/octet-stream";
const FILE_HINT: &str = "The name of one of the task's files.";
const UNTYPED_HINT: &str = "Text, or the name of one of the task's files.";

pub(super) struct Body {
    media_type: String,
    encoding: Encoding,
    /// Those of a form.
    fields: HashMap<String, Field>,
    pub schema: Object,
    pub is_required: bool,
}

/// Of those that an operation takes, the earliest here is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Encoding {
    Json,
    Form,
    Multipart,
    Text,
    File,
}

#[derive(Default)]
struct Field {
    style: Option<Style>,
    media_type: Option<String>,
    content: Content,
}

#[derive(Clone, Copy, Default)]
enum Content {
    #[default]
    Value,
    File,
    /// Version 3.1 writes a file without a type, and careless documents write text so too.
    Untyped,
}

pub(super) fn is_text(media_type: &str) -> bool {
    let has = |word: &str| media_type.split(['/', '+', '-', '.', ';']).any(|part| part == word);
    let words = ["text", "json", "ndjson", "xml", "yaml", "javascript", "graphql", "urlencoded"];
    // `application/vnd.oasis.opendocument.text` is a ZIP archive.
    media_type.is_empty() || words.into_iter().any(has) && !has("opendocument")
}

impl Encoding {
    fn of(media_type: &str) -> Self {
        match media_type.split(';').next().unwrap_or_default().trim().to_lowercase().as_str() {
            FORM => Self::Form,
            MULTIPART => Self::Multipart,
            other if other == "*/*" || other.ends_with("/json") || other.ends_with("+json") => Self::Json,
            other if is_text(other) => Self::Text,
            _ => Self::File,
        }
    }
}

impl Body {
    /// `None` if the operation takes none.
    pub fn of(document: &Document, source: &Source<'_>, parameters: &[&Value]) -> Result<Option<Self>, String> {
        if document.is_swagger {
            return Self::of_swagger(document, source, parameters);
        }
        let body = document.resolve(&source.operation["requestBody"])?;
        let content = body["content"].as_object().into_iter().flatten();
        let Some((media_type, media)) = content.min_by_key(|(media_type, _)| Encoding::of(media_type)) else {
            return Ok(None);
        };
        let mut schema = document.schema(&media["schema"])?;
        if let Some(description) = body["description"].as_str().filter(|_| !schema.contains_key("description")) {
            schema.insert("description".into(), json::excerpt(description, 500).into());
        }
        let mut fields = HashMap::new();
        for (name, encoding) in media["encoding"].as_object().into_iter().flatten() {
            let has_style = encoding.get("style").or(encoding.get("explode")).is_some();
            let style = has_style.then(|| Style::of(encoding, true)).transpose()?;
            let media_type =
                encoding["contentType"].as_str().and_then(|types| types.split(',').next()).map(String::from);
            fields.insert(name.clone(), Field { style, media_type, content: Content::Value });
        }
        Ok(Some(Self::new(media_type, schema, fields, body["required"] == true)))
    }

    fn of_swagger(document: &Document, source: &Source<'_>, parameters: &[&Value]) -> Result<Option<Self>, String> {
        let consumes = source.operation.get("consumes").unwrap_or(&document.root["consumes"]);
        let mut media_types = consumes.as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(body) = parameters.iter().find(|parameter| parameter["in"] == "body") {
            let media_type = media_types.min_by_key(|media_type| Encoding::of(media_type)).unwrap_or(JSON);
            return Ok(Some(Self::new(
                media_type,
                parameter::schema(document, body)?,
                HashMap::new(),
                body["required"] == true,
            )));
        }
        let (mut properties, mut required, mut fields) = (Object::new(), Vec::new(), HashMap::new());
        for field in parameters.iter().filter(|parameter| parameter["in"] == "formData") {
            let name = field["name"].as_str().ok_or("a field of its form has no name")?;
            properties.insert(name.into(), parameter::schema(document, field)?.into());
            required.extend((field["required"] == true).then_some(name));
            fields.insert(name.to_owned(), Field { style: Some(Style::of_swagger(field, true)), ..Field::default() });
        }
        let is_multipart =
            properties.values().any(|field| field["format"] == "binary") || media_types.any(|it| it == MULTIPART);
        let schema = Object::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), properties.into()),
            ("required".into(), json!(required)),
        ]);
        Ok((!fields.is_empty())
            .then(|| Self::new(if is_multipart { MULTIPART } else { FORM }, schema, fields, !required.is_empty())))
    }

    fn new(media_type: &str, mut schema: Object, mut fields: HashMap<String, Field>, is_required: bool) -> Self {
        let is_binary = schema.get("format").is_some_and(|format| format == "binary");
        let encoding = if is_binary { Encoding::File } else { Encoding::of(media_type) };
        match encoding {
            Encoding::Json => {}
            Encoding::File => schema = file_name(&schema.into()),
            Encoding::Text if schema.get("type").is_some_and(|kind| kind == "string") => {}
            Encoding::Text => {
                let description = format!("The body, written as {media_type}. It holds {}", json::text(&schema));
                schema =
                    Object::from_iter([("type".into(), "string".into()), ("description".into(), description.into())]);
            }
            Encoding::Form => _ = schema.insert("type".into(), "object".into()),
            Encoding::Multipart => {
                schema.insert("type".into(), "object".into());
                for (name, field) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
                    let single = if field.get("items").is_some() { &mut field["items"] } else { field };
                    if single["format"] == "binary" {
                        *single = file_name(single).into();
                        fields.entry(name.clone()).or_default().content = Content::File;
                    } else if single.as_object().is_some_and(|part| part.keys().all(|key| key == "description")) {
                        let description = single["description"].as_str().unwrap_or_default();
                        single["description"] = format!("{description} {UNTYPED_HINT}").trim_start().into();
                        fields.entry(name.clone()).or_default().content = Content::Untyped;
                    }
                }
            }
        }
        let usual = if encoding == Encoding::Json { JSON } else { BYTES };
        // A body without which no field can be given is needed, whatever the document forgot to say.
        let is_required = is_required || schema.get("required").is_some_and(|names| *names != json!([]));
        Self {
            media_type: if media_type.contains('*') { usual } else { media_type }.into(),
            encoding,
            fields,
            schema,
            is_required,
        }
    }

    pub async fn add_to(
        &self,
        request: RequestBuilder,
        value: &Value,
        call: &ToolCall<'_>,
    ) -> Result<RequestBuilder, CallError> {
        let fields = value.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null());
        let bytes = match self.encoding {
            Encoding::Json => value.to_string().into_bytes(),
            Encoding::Text => json::plain(value).into_owned().into_bytes(),
            Encoding::File => read_file(value, call).await?,
            Encoding::Form => query_text(fields.flat_map(|(name, field)| self.pairs(name, field, in_url))).into_bytes(),
            Encoding::Multipart => {
                let mut form = Form::new().percent_encode_noop();
                for (name, field) in fields {
                    form = self.add_parts(form, name, field, call).await?;
                }
                return Ok(request.multipart(form));
            }
        };
        Ok(request.header(CONTENT_TYPE, &self.media_type).body(bytes))
    }

    /// Unless the document gives a style, a list repeats its name and an object is JSON.
    fn pairs(&self, name: &str, value: &Value, escape: fn(&str) -> String) -> Vec<(String, String)> {
        match self.fields.get(name).and_then(|field| field.style) {
            Some(style) => style.pairs(name, value, escape),
            None => items(value).iter().map(|item| (escape(name), escape(&json::plain(item)))).collect(),
        }
    }

    async fn add_parts(
        &self,
        mut form: Form,
        name: &str,
        value: &Value,
        call: &ToolCall<'_>,
    ) -> Result<Form, CallError> {
        let usual = Field::default();
        let field = self.fields.get(name).unwrap_or(&usual);
        let is_file = match field.content {
            Content::Value => false,
            Content::File => true,
            Content::Untyped => read_file(items(value).first().unwrap_or(value), call).await.is_ok(),
        };
        if !is_file && (field.style.is_some() || !items(value).iter().any(Value::is_object)) {
            return Ok(self
                .pairs(name, value, str::to_owned)
                .into_iter()
                .fold(form, |form, (name, text)| form.text(quotable(&name), text)));
        }
        for item in items(value) {
            let (part, usual_type) = match item.as_str().filter(|_| is_file) {
                Some(path) => {
                    let name = path.rsplit('/').next().unwrap_or_default();
                    let guess = mime_guess::from_path(name).first_raw().unwrap_or(BYTES);
                    (Part::bytes(read_file(item, call).await?).file_name(quotable(name)), guess)
                }
                None => (Part::text(item.to_string()), JSON),
            };
            let declared =
                field.media_type.as_deref().filter(|it| !it.contains('*') && (!is_file || usual_type == BYTES));
            let part = part.mime_str(declared.unwrap_or(usual_type)).map_err(exchange::fault)?;
            form = form.part(quotable(name), part);
        }
        Ok(form)
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// As a browser writes a name in a part's header.
fn quotable(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
}

fn file_name(schema: &Value) -> Object {
    let description = format!("{} {FILE_HINT}", schema["description"].as_str().unwrap_or_default());
    Object::from_iter([("type".into(), "string".into()), ("description".into(), description.trim_start().into())])
}

/// Only one that was attached to the task or that it made, never one of the machine.
async fn read_file(name: &Value, call: &ToolCall<'_>) -> Result<Vec<u8>, CallError> {
    let name = json::plain(name).replace('\0', "");
    // Nothing has been sent, so the database's failure puts no write in doubt.
    let stored = call.tenant_store().task_file(&call.caller.task_id, &name).await;
    let content = stored.map_err(|_| CallError::Down("The database did not answer.".into()))?;
    let missing =
        || ToolError::new(ErrorCode::FileNotFound, format!("The task has no file `{name}`."), Advice::ChangeArguments);
    Ok(content.ok_or_else(missing)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_processors_file_is_not_text() {
        for media_type in ["", "text/csv", "application/problem+json", "application/x-ndjson"] {
            assert!(is_text(media_type), "{media_type}");
        }
        assert!(!is_text("application/vnd.oasis.opendocument.text"));
        assert!(!is_text("application/vnd.openxmlformats-officedocument.wordprocessingml.document"));
    }
}
