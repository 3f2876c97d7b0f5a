//! `bash_output`: reads a background job, and can wait for it.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::{Builtin, spec};
use crate::command::DEFAULT_TIMEOUT;
use crate::{Call, Effect, Output, Step, Tool};

pub(super) fn tool() -> impl Tool {
    let description = "Get a background job's state and what it printed since the last call. Wait rather than poll.";
    let properties = json!({
        "shell_id": { "type": "string" },
        "wait": { "type": "boolean", "description": "Wait for the job to end" },
        "timeout": { "type": "integer", "description": "Longest wait in milliseconds (default 120000)" },
    });
    Builtin {
        spec: spec("bash_output", description, properties, &["shell_id"]),
        permission: None,
        effect: Effect::RunsCommands,
        start,
    }
}

#[derive(Deserialize)]
struct Arguments {
    shell_id: String,
    wait: Option<bool>,
    timeout: Option<u64>,
}

fn start(Arguments { shell_id, wait, timeout }: Arguments, call: Call) -> Result<Step, String> {
    let job = call.context.jobs.get(&shell_id)?;
    let timeout = timeout.filter(|&ms| ms > 0).map(Duration::from_millis);
    let wait = wait.unwrap_or(timeout.is_some());
    Ok(Step::needs(Vec::new(), move |_| async move {
        let waiting = wait && tokio::time::timeout(timeout.unwrap_or(DEFAULT_TIMEOUT), job.wait()).await.is_err();
        Step::Done(Output { waiting, ..job.report().await })
    }))
}
