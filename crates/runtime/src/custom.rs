//! A host's own tools. They take the same path as every other: decided, measured and charged.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use toprope_protocol::event::ToolCall;
use toprope_protocol::{Access, Error, ToolSpec};
use toprope_tools::{Call, Effect, Output, Step, Tool};

use crate::Callback;
use crate::options::invalid;
use crate::resolve::capabilities;
use crate::roster::GOAL_TOOLS;

/// A tool that the host runs.
#[derive(Debug, Clone)]
pub struct CustomTool {
    spec: ToolSpec,
    permission: Option<String>,
    handler: Callback<ToolCall, Result<String, String>>,
}

impl CustomTool {
    /// `parameters` is a JSON Schema of type `object`. The handler is called only once the call is allowed and its
    /// input matches; its `Err`, or a panic, is an `error` result. Its future is dropped if the run is stopped.
    pub fn new<F: Future<Output = Result<String, String>> + Send + 'static>(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Value,
        handler: impl Fn(ToolCall) -> F + Send + Sync + 'static,
    ) -> Self {
        let spec = ToolSpec { name: name.into(), description: description.into(), parameters };
        Self { spec, permission: None, handler: Callback::new(handler) }
    }

    /// The permission that it asks for, in place of its own name.
    pub fn permission(self, permission: impl Into<String>) -> Self {
        Self { permission: Some(permission.into()), ..self }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub(crate) fn permission_name(&self) -> &str {
        self.permission.as_deref().unwrap_or(&self.spec.name)
    }

    pub(crate) fn for_model(&self) -> Arc<dyn Tool> {
        Arc::new(Offered(self.clone()))
    }
}

pub(crate) fn check(tools: &[CustomTool]) -> Result<(), Error> {
    let mut names: BTreeSet<&str> = capabilities::tool_names().into_iter().chain(GOAL_TOOLS).collect();
    for CustomTool { spec: ToolSpec { name, parameters, .. }, .. } in tools {
        let refuse = |fault: &str, hint| Err(invalid(format!("The custom tool `{name}` {fault}."), hint));
        if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return refuse("has a name that providers refuse", "Use 1 to 64 letters, digits, `_` and `-`.");
        }
        if !names.insert(name) {
            return refuse("has the name of another tool", "Rename it.");
        }
        if parameters["type"] != "object" || jsonschema::validator_for(parameters).is_err() {
            return refuse("has no valid parameters", "Give a JSON Schema whose `type` is `object`.");
        }
    }
    Ok(())
}

struct Offered(CustomTool);

impl Tool for Offered {
    fn spec(&self) -> &ToolSpec {
        &self.0.spec
    }

    fn permission(&self) -> Option<&str> {
        Some(self.0.permission_name())
    }

    /// Nothing is known of what it does, so it is measured as a command is.
    fn effect(&self) -> Effect {
        Effect::RunsCommands
    }

    fn start(&self, input: &Value, call: Call) -> Step {
        if let Err(fault) = jsonschema::validate(&self.0.spec.parameters, input) {
            return Step::error(format!("Bad arguments: at `{}`, {fault}.", fault.instance_path()));
        }
        let (handler, asked) =
            (self.0.handler.clone(), ToolCall::new(call.id, self.0.spec.name.clone(), input.clone()));
        Step::needs(vec![Access::named(self.0.permission_name(), "*")], |_| async move {
            Step::Done(match handler.call(asked).await {
                Some(Ok(text)) => Output::ok(call.context.cut(&text).await),
                Some(Err(text)) => Output::error(call.context.cut(&text).await),
                None => Output::error("The host's tool failed."),
            })
        })
    }
}
