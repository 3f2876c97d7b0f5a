//! `todowrite`: replaces the model's own plan.

use serde::Deserialize;
use serde_json::json;
use toprope_protocol::{Access, Todo, TodoStatus};

use super::{Builtin, spec};
use crate::{Call, Delegation, Effect, Step, Tool};

pub(super) fn tool() -> impl Tool {
    let description = "Replace the todo list. Use it for work of three or more steps. Keep one item in_progress, and \
        mark each completed as soon as it is done.";
    let todo = json!({
        "type": "object",
        "properties": { "content": { "type": "string" }, "status": { "type": "string", "enum": TodoStatus::ALL } },
        "required": ["content", "status"],
    });
    Builtin {
        spec: spec("todowrite", description, json!({ "todos": { "type": "array", "items": todo } }), &["todos"]),
        permission: Some("todowrite"),
        effect: Effect::Session,
        start,
    }
}

#[derive(Deserialize)]
struct Arguments {
    todos: Vec<Todo>,
}

fn start(Arguments { todos }: Arguments, _: Call) -> Result<Step, String> {
    if let Some(index) = todos.iter().position(|todo| todo.content.trim().is_empty()) {
        return Err(format!("`todos[{index}].content` is empty. Say what is to be done."));
    }
    Ok(Step::needs(vec![Access::named("todowrite", "*")], |_| async { Step::Delegate(Delegation::SetTodos(todos)) }))
}
