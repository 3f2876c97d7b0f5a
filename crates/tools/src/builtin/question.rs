//! `question`: puts a choice to the user.

use serde::Deserialize;
use serde_json::json;
use toprope_protocol::Question;

use super::{Builtin, spec};
use crate::{Call, Delegation, Effect, Step, Tool};

pub(super) fn tool() -> impl Tool {
    let description = "Ask the user to choose, when a decision matters and you cannot settle it yourself. Put the \
        option that you recommend first: it may be chosen automatically when nobody is watching.";
    let option = json!({
        "type": "object",
        "properties": { "label": { "type": "string" }, "description": { "type": "string" } },
        "required": ["label"],
    });
    let question = json!({
        "type": "object",
        "properties": {
            "question": { "type": "string" },
            "header": { "type": "string", "description": "A title of a few words" },
            "options": { "type": "array", "items": option },
            "multiple": { "type": "boolean", "description": "Allow more than one choice" },
        },
        "required": ["question", "options"],
    });
    let properties = json!({ "questions": { "type": "array", "items": question } });
    Builtin {
        spec: spec("question", description, properties, &["questions"]),
        permission: None,
        effect: Effect::Session,
        start,
    }
}

#[derive(Deserialize)]
struct Arguments {
    questions: Vec<Question>,
}

fn start(Arguments { questions }: Arguments, _: Call) -> Result<Step, String> {
    if questions.is_empty() {
        return Err("`questions` is empty. Give at least one question.".to_owned());
    }
    if let Some(index) = questions.iter().position(|question| question.options.is_empty()) {
        return Err(format!("`questions[{index}].options` is empty. Give the choices, your recommendation first."));
    }
    Ok(Step::Delegate(Delegation::Ask(questions)))
}
