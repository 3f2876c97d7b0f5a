//! `kill_shell`: ends a background job.

use serde::Deserialize;
use serde_json::json;

use super::{Builtin, spec};
use crate::{Call, Effect, Step, Tool};

pub(super) fn tool() -> impl Tool {
    let description = "End a background job and every process that it started.";
    Builtin {
        spec: spec("kill_shell", description, json!({ "shell_id": { "type": "string" } }), &["shell_id"]),
        permission: None,
        effect: Effect::RunsCommands,
        start,
    }
}

#[derive(Deserialize)]
struct Arguments {
    shell_id: String,
}

fn start(Arguments { shell_id }: Arguments, call: Call) -> Result<Step, String> {
    let job = call.context.jobs.get(&shell_id)?;
    Ok(Step::needs(Vec::new(), |_| async move {
        job.kill().await;
        Step::Done(job.report().await)
    }))
}
