//! What this crate's tools share.

use toprope_protocol::Access;
use toprope_tools::{Call, Output, Step};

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
