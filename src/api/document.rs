//! The OpenAPI description, beyond what each handler says of itself.

use utoipa::{
    OpenApi,
    openapi::{
        self,
        schema::{AnyOfBuilder, ArrayBuilder, ObjectBuilder, SchemaType, Type},
        security::{HttpAuthScheme, HttpBuilder, SecurityScheme},
    },
};

use super::{ApiError, ErrorBody, events::DeltaData, view::EventData};

#[derive(OpenApi)]
#[openapi(
    info(title = "dalsegno", description = "Durable tool-using agents. Enums are open: expect new values."),
    components(schemas(ErrorBody, EventData, DeltaData))
)]
pub(super) struct Document;

pub(super) fn yaml() -> Result<String, ApiError> {
    let mut document = super::routes().into_openapi();
    let key = HttpBuilder::new()
        .scheme(HttpAuthScheme::Bearer)
        .description(Some("Each route names the scope that it needs. `admin` includes the others."));
    document.components.get_or_insert_default().add_security_scheme("key", SecurityScheme::Http(key.build()));

    // These are parts of larger objects, whose other fields a closed schema would rule out.
    for name in ["AgentConfig", "ScheduleConfig"] {
        let schema = document.components.as_mut().and_then(|components| components.schemas.get_mut(name));
        if let Some(openapi::RefOr::T(openapi::Schema::Object(object))) = schema {
            object.additional_properties = None;
        }
    }

    document.components.get_or_insert_default().schemas.insert("Input".into(), input().into());

    // Any route can fail, and all fail in one shape.
    let body = openapi::Content::new(Some(openapi::Ref::from_schema_name("ErrorBody")));
    let error = openapi::ResponseBuilder::new().description("A coded error").content("application/json", body).build();
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), error.clone().into());
        }
    }
    document.to_yaml().map_err(ApiError::internal)
}

/// Its forms overlap, which the `oneOf` that is derived would not allow.
fn input() -> openapi::Schema {
    let data = SchemaType::from_iter([Type::Object, Type::Array, Type::Number, Type::Boolean]);
    let forms = AnyOfBuilder::new()
        .description(Some("Text, a list of text and image parts or, for a workflow, other JSON."))
        .item(ObjectBuilder::new().schema_type(Type::String))
        .item(ArrayBuilder::new().items(openapi::Ref::from_schema_name("Part")))
        .item(ObjectBuilder::new().schema_type(data));
    openapi::Schema::AnyOf(forms.build())
}
