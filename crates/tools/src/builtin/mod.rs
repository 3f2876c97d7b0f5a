//! The built-in tools, one to a file.

mod apply_patch;
mod bash;
mod bash_output;
mod edit;
mod glob;
mod goal_contract;
mod grep;
mod kill_shell;
mod list;
mod question;
mod read;
mod task;
mod todoread;
mod todowrite;
mod update_goal;
mod webfetch;
mod write;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toprope_protocol::{Access, ToolSpec};

use crate::{Call, Effect, Step, Tool, parse_arguments};

pub use goal_contract::goal_contract;
pub use task::task;
pub use update_goal::update_goal;

/// The tools that every session can have, always in the same order. They hold no state, so sessions can share them.
pub fn builtin() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(read::tool()),
        Arc::new(glob::tool()),
        Arc::new(grep::tool()),
        Arc::new(list::tool()),
        Arc::new(write::tool()),
        Arc::new(edit::tool()),
        Arc::new(apply_patch::tool()),
        Arc::new(bash::tool()),
        Arc::new(bash_output::tool()),
        Arc::new(kill_shell::tool()),
        Arc::new(todowrite::tool()),
        Arc::new(todoread::tool()),
        Arc::new(question::tool()),
        Arc::new(webfetch::tool()),
    ]
}

/// What the tool that has this permission would ask for, where it is about no file and no command.
pub fn named_access(permission: &str, pattern: &str) -> Access {
    let particular = match permission {
        "task" => Some(task::access(pattern)),
        "webfetch" => webfetch::first_access(pattern),
        _ => None,
    };
    particular.unwrap_or_else(|| Access::named(permission, pattern))
}

/// A tool whose arguments are an `A`.
struct Builtin<A> {
    spec: ToolSpec,
    permission: Option<&'static str>,
    effect: Effect,
    /// An `Err` is the text of an error result.
    start: fn(A, Call) -> Result<Step, String>,
}

impl<A: DeserializeOwned> Tool for Builtin<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn permission(&self) -> Option<&str> {
        self.permission
    }

    fn effect(&self) -> Effect {
        self.effect
    }

    fn start(&self, input: &Value, call: Call) -> Step {
        let arguments = parse_arguments(&self.spec, input);
        arguments.and_then(|arguments| (self.start)(arguments, call)).unwrap_or_else(Step::error)
    }
}

fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters }
}
