//! `write`: makes or replaces a whole file.

use serde::Deserialize;
use serde_json::json;

use super::{Builtin, spec};
use crate::files::plan;
use crate::{Call, Effect, Step, Tool};

pub(super) fn tool() -> impl Tool {
    let description = "Create or overwrite a file, making its folders. Refused if the file changed since you read it. \
        To change part of a file, edit it instead.";
    let properties = json!({ "filePath": { "type": "string" }, "content": { "type": "string" } });
    Builtin {
        spec: spec("write", description, properties, &["filePath", "content"]),
        permission: Some("edit"),
        effect: Effect::EditsFiles,
        start,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    file_path: String,
    content: String,
}

fn start(Arguments { file_path, content }: Arguments, call: Call) -> Result<Step, String> {
    if file_path.ends_with('/') {
        return Err("`filePath` ends in /, so it names a folder. Add the file's name.".to_owned());
    }
    let path = call.context.path("filePath", &file_path)?;
    Ok(plan::steps(call.context, vec![path.clone()], move |plan| plan.write(&path, content)))
}
