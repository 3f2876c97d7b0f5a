//! What this crate's tools share.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toprope_protocol::{Access, ToolSpec};
use toprope_tools::{Call, Output, Step};

use crate::words::one_line;

/// A call's typed arguments, or what to tell the model.
pub(crate) fn arguments<T: DeserializeOwned>(spec: &ToolSpec, input: &Value) -> Result<T, String> {
    T::deserialize(input).map_err(|error| {
        let names = Vec::from_iter(spec.parameters["properties"].as_object().into_iter().flat_map(|all| all.keys()));
        format!("Bad arguments: {}. `{}` takes {names:?}.", one_line(&error.to_string(), 400), spec.name)
    })
}

/// Asks for `access`, then does `work` and cuts what comes of it. An `Err` is the text of an error result.
pub(crate) fn run(
    call: &Call,
    access: Vec<Access>,
    work: impl Future<Output = Result<Output, String>> + Send + 'static,
) -> Step {
    let context = call.context.clone();
    Step::needs(access, |_| async move {
        let output = work.await.unwrap_or_else(Output::error);
        Step::Done(Output { text: context.cut(&output.text).await, ..output })
    })
}
