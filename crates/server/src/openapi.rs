//! The OpenAPI document, made from the table of routes and the types' own schemas.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::error::ErrorBody;
use crate::routes::{self, Answer, Route, Shape};

/// A field that may be left out of a request is always there in an answer, so each side has its own schemas.
struct Schemas {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

/// The OpenAPI 3.1 document of every route.
pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|own| own.definitions_path = "/components/schemas".into());
    let mut schemas = Schemas {
        requests: settings.clone().for_deserialize().into_generator(),
        answers: settings.for_serialize().into_generator(),
    };
    let mut paths = json!({});
    for route in routes::all() {
        paths[route.path][route.method.as_str().to_lowercase()] = schemas.operation(&route);
    }
    let error = json!({
        "description": "The request was refused, or failed.",
        "content": { "application/json": { "schema": schemas.answers.subschema_for::<ErrorBody>() } },
    });
    let mut named = schemas.requests.take_definitions(true);
    named.extend(schemas.answers.take_definitions(true));
    named.sort_keys();
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Toprope", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": { "Error": error },
            "schemas": named,
        },
    })
}

impl Schemas {
    fn operation(&mut self, route: &Route) -> Value {
        let mut operation = json!({ "operationId": route.name, "summary": route.summary });
        if route.path.starts_with("/v1/") {
            operation["security"] = json!([{ "token": [] }]);
        }
        let parameters = self.parameters(route);
        if !parameters.is_empty() {
            operation["parameters"] = parameters.into();
        }
        if let Some(shape) = route.body {
            let content = json!({ "application/json": { "schema": shape(&mut self.requests) } });
            operation["requestBody"] = json!({ "required": self.needs_fields(shape), "content": content });
        }
        let errors = ["4XX", "5XX"].map(|range| (range.to_owned(), json!({ "$ref": "#/components/responses/Error" })));
        let answers = route.answers.iter().map(|answer| self.answer(answer));
        operation["responses"] = answers.chain(errors).collect::<Map<_, _>>().into();
        operation
    }

    /// An empty body is read as `{}`, so a body is needed only where that is not enough.
    fn needs_fields(&mut self, shape: Shape) -> bool {
        let reference = shape(&mut self.requests).to_value();
        let name = reference["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        let schema = name.and_then(|name| self.requests.definitions().get(name));
        schema.is_none_or(|schema| schema["type"] != "object" || schema.get("required").is_some())
    }

    fn parameters(&mut self, route: &Route) -> Vec<Value> {
        let in_path = route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<Value> = in_path
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
            .collect();
        let query = route.query.map(|shape| shape(&mut self.requests).to_value()).unwrap_or_default();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            // A query has no way to say null.
            let mut schema = schema.clone();
            schema["type"] = schema["type"][0].take();
            parameters.push(json!({ "name": name, "in": "query", "schema": schema }));
        }
        if route.answers.iter().any(|answer| matches!(answer, Answer::Stream(_))) {
            let schema = json!({ "type": "string", "pattern": "^[0-9]{0,19}$" });
            let description = "Start after the event with this `seq`.";
            parameters
                .push(json!({ "name": "Last-Event-ID", "in": "header", "description": description, "schema": schema }));
        }
        parameters
    }

    fn answer(&mut self, answer: &Answer) -> (String, Value) {
        let (status, description, media, schema) = match answer {
            Answer::Nothing => return ("204".into(), json!({ "description": "Done." })),
            Answer::Json(status, shape) => (*status, "Done.", "application/json", shape(&mut self.answers).to_value()),
            Answer::Text => (200, "Done.", "text/plain", json!({ "type": "string" })),
            Answer::Stream(shape) => {
                let description = "Server-sent events. The schema is that of each one's `data`, and `id` is its `seq`.";
                (200, description, "text/event-stream", shape(&mut self.answers).to_value())
            }
        };
        (status.to_string(), json!({ "description": description, "content": { media: { "schema": schema } } }))
    }
}
