//! `todoread`: the model's own plan.

use serde::de::IgnoredAny;
use serde_json::json;
use toprope_protocol::Access;

use super::{Builtin, spec};
use crate::{Delegation, Effect, Step, Tool};

pub(super) fn tool() -> impl Tool {
    Builtin {
        spec: spec("todoread", "Read the todo list.", json!({}), &[]),
        permission: Some("todoread"),
        effect: Effect::Session,
        start: |_: IgnoredAny, _| {
            Ok(Step::needs(vec![Access::named("todoread", "*")], |_| async { Step::Delegate(Delegation::ReadTodos) }))
        },
    }
}
