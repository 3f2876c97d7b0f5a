//! `update_goal`: asks the runtime to verify a goal, or gives it up.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::{Builtin, spec};
use crate::{Call, Delegation, Effect, Step, Tool};

pub fn update_goal() -> Arc<dyn Tool> {
    let description = "With `complete`, the contract's checks are run, and the goal is complete only if all pass. \
        With `blocked`, the run ends: use it only when the goal cannot be reached without a person.";
    let properties = json!({
        "status": { "type": "string", "enum": ["complete", "blocked"] },
        "reason": { "type": "string", "description": "What blocks the goal" },
    });
    Arc::new(Builtin {
        spec: spec("update_goal", description, properties, &["status"]),
        permission: None,
        effect: Effect::Session,
        start,
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Complete,
    Blocked,
}

#[derive(Deserialize)]
struct Arguments {
    status: Status,
    reason: Option<String>,
}

fn start(Arguments { status, reason }: Arguments, _: Call) -> Result<Step, String> {
    match (status, reason.filter(|reason| !reason.trim().is_empty())) {
        (Status::Complete, _) => Ok(Step::Delegate(Delegation::VerifyGoal)),
        (Status::Blocked, Some(reason)) => Ok(Step::Delegate(Delegation::BlockGoal { reason })),
        (Status::Blocked, None) => Err("`reason` is missing. Say what blocks the goal.".to_owned()),
    }
}
