//! `task`: hands work to a subagent.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use toprope_protocol::Access;

use super::{Builtin, spec};
use crate::{Call, Delegation, Effect, Step, Tool};

/// The `task` tool, for subagents given by name and description.
pub fn task<'a>(agents: impl IntoIterator<Item = (&'a str, &'a str)>) -> Arc<dyn Tool> {
    let agents: Vec<String> = agents.into_iter().map(|(name, description)| format!("{name} ({description})")).collect();
    let description = "Hand a self-contained piece of work to a subagent, and get its final answer. It sees only the \
        prompt, and shares your budget. Several calls in one turn run side by side.";
    let properties = json!({
        "description": { "type": "string", "description": "A title of a few words" },
        "prompt": { "type": "string" },
        "subagent_type": { "type": "string", "description": format!("One of: {}", agents.join(", ")) },
    });
    Arc::new(Builtin {
        spec: spec("task", description, properties, &["description", "prompt", "subagent_type"]),
        permission: Some("task"),
        effect: Effect::StartsAgents,
        start,
    })
}

#[derive(Deserialize)]
struct Arguments {
    prompt: String,
    subagent_type: String,
}

fn start(Arguments { prompt, subagent_type }: Arguments, _: Call) -> Result<Step, String> {
    if prompt.trim().is_empty() {
        return Err("`prompt` is empty. Say what the subagent should do.".to_owned());
    }
    let agent = subagent_type.to_lowercase();
    Ok(Step::needs(vec![access(&agent)], |_| async { Step::Delegate(Delegation::Task { agent, prompt }) }))
}

/// One spelling, so that a rule for an agent cannot be passed by in another letter case.
pub(super) fn access(agent: &str) -> Access {
    Access::named("task", agent.to_lowercase())
}
