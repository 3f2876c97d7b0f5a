//! Whether a reply is the final answer.

use serde_json::Value;
use toprope_model::Finish;
use toprope_policy::budget::Budget;

use super::request::{DEEPEST_JSON, Replied, is_deeper_than};
use super::worker::Worker;
use super::{Halt, Halted};
use crate::role::Role;
use crate::sync::lock;

impl Worker<'_> {
    /// Gives the answer, or sends the model back to work. `held_by_hook` says whether a `Stop` hook has done so before.
    pub async fn weigh(&self, role: &Role, reply: Replied, held_by_hook: &mut bool) -> Result<Option<String>, Halted> {
        let Replied { text, called, finish } = reply;
        let is_empty = !called && text.trim().is_empty();
        if finish == Finish::Refusal && !called {
            return Err(self.run.halt(Halt::Blocked(format!("The model declined to go on. {text}").trim_end().into())));
        }
        if finish == Finish::Length || is_empty {
            self.remind(Budget::go_on(finish == Finish::Length));
            return Ok(None);
        }
        if called || (self.is_main() && self.run.hold_to_goal()?) {
            return Ok(None);
        }
        let todos = self.view(|thread| thread.todos.clone());
        if let Some(reminder) = self.ask_budget(|budget, _, progress| budget.check_todos(progress, &todos))? {
            self.remind(reminder);
            return Ok(None);
        }
        if !self.is_main() {
            return Ok(Some(text));
        }
        if let Some(Err(fault)) = structured(role, &text) {
            self.remind(self.ask_budget(|budget, _, progress| budget.retry_answer(progress, &fault))?);
            return Ok(None);
        }
        if self.run.stop_hooks(&text, *held_by_hook).await? {
            *held_by_hook = true;
            return Ok(None);
        }
        // Words that came during the last turn get another; later ones are not taken.
        let closed = lock(&self.run.control.steering).take_if(|pending| pending.is_empty()).is_some();
        Ok(closed.then_some(text))
    }
}

/// The final answer for `session.end`: as it is, or under an output schema as bare JSON and its value.
pub(super) fn shaped(role: &Role, text: String) -> (String, Option<Value>) {
    match structured(role, &text) {
        Some(Ok(value)) => (value.to_string(), Some(value)),
        _ => (text, None),
    }
}

/// None where there is no output schema.
fn structured(role: &Role, text: &str) -> Option<Result<Value, String>> {
    let schema = role.setup.resolved.answer_schema.as_ref()?;
    Some(json_in(text).and_then(|value| {
        let describe = |fault: jsonschema::ValidationError<'_>| format!("at `{}`, {fault}", fault.instance_path());
        let faults: Vec<String> = schema.iter_errors(&value).take(3).map(describe).collect();
        if faults.is_empty() { Ok(value) } else { Err(faults.join("; ").chars().take(600).collect()) }
    }))
}

/// The JSON that a reply consists of, or that its one code block holds.
pub(super) fn json_in(text: &str) -> Result<Value, String> {
    let fenced = || {
        let (_, after_fence) = text.split_once("```")?;
        let (code, _) = after_fence.split_once('\n')?.1.rsplit_once("```")?;
        serde_json::from_str(code).ok()
    };
    let value = serde_json::from_str(text).or_else(|fault| fenced().ok_or(format!("it is not JSON ({fault})")))?;
    if is_deeper_than(&value, DEEPEST_JSON) { Err("it is nested too deeply".into()) } else { Ok(value) }
}
