//! The OpenAPI description, beyond what each handler says of itself.

mod constraints;
mod generators;

use dalsegno_core::json::Object;
use serde_json::{Value, json};
use utoipa::{
    OpenApi,
    openapi::{
        self,
        schema::{AnyOfBuilder, ArrayBuilder, ObjectBuilder, SchemaType, Type},
        security::{ApiKey, ApiKeyValue, HttpAuthScheme, HttpBuilder, SecurityScheme},
    },
};

use crate::{
    api::{
        ApiError, ErrorBody,
        tasks::events::{DeltaData, view::EventData},
    },
    config::WEBHOOK_EVENTS,
    runtime::{ActionNews, EndingNews},
    store::{BatchView, Rollout, WebhookBody},
};

const PREFIX: &str = "#/components/schemas/";
/// Unknown fields are refused in a request, but a client must expect them where these are shown.
const ALSO_IN_REPLIES: [&str; 5] = ["AgentConfig", "Budget", "ContextPolicy", "Rule", "ScheduleConfig"];
/// An empty body counts as `{}`, which is enough for these.
const BODY_IS_OPTIONAL: [&str; 9] = [
    "backtest_tasks",
    "create_key",
    "create_token",
    "draft_case",
    "put_base",
    "replay_task",
    "update_batch",
    "update_document",
    "update_memory",
];

#[derive(OpenApi)]
#[openapi(
    info(title = "dalsegno", description = "Durable tool-using agents. Enums are open: expect new values."),
    components(schemas(
        ErrorBody, EventData, DeltaData,
        WebhookBody<ActionNews>, WebhookBody<EndingNews>, WebhookBody<BatchView>, WebhookBody<Rollout>
    ))
)]
pub(in crate::api) struct Document;

pub(in crate::api) fn yaml() -> Result<String, ApiError> {
    let mut document = crate::api::routes().into_openapi();
    let key = HttpBuilder::new()
        .scheme(HttpAuthScheme::Bearer)
        .description(Some("Each route names the scope that it needs. `admin` includes the others."));
    let token = ApiKey::Query(ApiKeyValue::with_description("token", "A task token, for that task's events alone"));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("key", SecurityScheme::Http(key.build()));
    let user = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(
        "A user token, or the application's own JWT. It reaches that user's tasks and threads alone, without tool payloads.",
    ));
    components.add_security_scheme("user", SecurityScheme::Http(user.build()));
    components.add_security_scheme("token", SecurityScheme::ApiKey(token));

    components.schemas.insert("Input".into(), input().into());
    for (name, schema) in &mut components.schemas {
        let openapi::RefOr::T(openapi::Schema::Object(object)) = schema else { continue };
        if ALSO_IN_REPLIES.contains(&name.as_str()) {
            object.additional_properties = None;
        }
        if object.enum_values.is_some() {
            *schema = open_enum(object.clone()).into();
        }
    }

    // Any route can fail, and all fail in one shape.
    let body = openapi::Content::new(Some(openapi::Ref::from_schema_name("ErrorBody")));
    let error = openapi::ResponseBuilder::new().description("A coded error").content("application/json", body).build();
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), error.clone().into());
            if let Some(openapi::RefOr::T(body)) = &mut operation.request_body
                && operation.operation_id.as_deref().is_some_and(|id| BODY_IS_OPTIONAL.contains(&id))
            {
                body.required = Some(openapi::Required::False);
            }
        }
    }
    let mut document = json!(document);
    document["webhooks"] = WEBHOOK_EVENTS.into_iter().map(|event| (event, webhook(event))).collect();
    constraints::add_to(&mut document);
    generators::adapt(&mut document);
    yaml_serde::to_string(&document).map_err(ApiError::internal)
}

fn operations(document: &mut Value) -> impl Iterator<Item = &mut Value> {
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    paths.filter_map(Value::as_object_mut).flat_map(|path| path.values_mut())
}

/// Every object that has a `type` or a `$ref` as a keyword, and not as the name of a property.
fn each_schema(value: &mut Value, change: &mut impl FnMut(&mut Object)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_schema(item, change)),
        Value::Object(fields) => {
            let is_keyword = |name: &str| fields.get(name).is_some_and(|value| !value.is_object());
            if is_keyword("type") || is_keyword("$ref") || is_keyword("oneOf") {
                change(fields);
            }
            fields.values_mut().for_each(|field| each_schema(field, change));
        }
        _ => {}
    }
}

fn webhook(event: &str) -> Value {
    let data = match event.split('.').next() {
        Some("action") => "ActionNews",
        Some("batch") => "Batch",
        Some("rollout") => "RolloutState",
        _ => "EndingNews",
    };
    let schema = json!({ "$ref": format!("{PREFIX}WebhookBody_{data}") });
    json!({ "post": {
        "description": "Signed as a Standard Webhook, and sent at least once.",
        "requestBody": { "required": true, "content": { "application/json": { "schema": schema } } },
        "responses": { "2XX": { "description": "It is taken" }, "410": { "description": "The webhook is to be sent no more" } },
    } })
}

/// Its forms overlap, which the `oneOf` that is derived would not allow.
fn input() -> openapi::Schema {
    let any = || ObjectBuilder::new().schema_type(SchemaType::AnyValue);
    let forms = AnyOfBuilder::new()
        .description(Some("Text, a list of text and image parts or, for a workflow, other JSON."))
        .item(ObjectBuilder::new().schema_type(Type::String))
        .item(ArrayBuilder::new().items(openapi::Ref::from_schema_name("Part")))
        .item(ArrayBuilder::new().items(any()))
        .item(ObjectBuilder::new().schema_type(SchemaType::from_iter([Type::Object, Type::Number, Type::Boolean])));
    openapi::Schema::AnyOf(forms.build())
}

/// A generated client must not fail on a value that a later release adds.
fn open_enum(mut known: openapi::Object) -> openapi::Schema {
    let open = AnyOfBuilder::new().description(known.description.take());
    openapi::Schema::AnyOf(open.item(known).item(ObjectBuilder::new().schema_type(Type::String)).build())
}
