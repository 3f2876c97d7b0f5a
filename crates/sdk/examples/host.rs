//! A host that shows errors and degradation as two separate states.
//!
//! `cargo run -p toprope --example host -- "Your task" [provider/model]`

use std::sync::{Arc, Mutex};

use toprope::{Callback, CustomTool, Host, Notice, Options, Severity};

#[tokio::main]
async fn main() {
    let mut arguments = std::env::args().skip(1);
    let task = arguments.next().unwrap_or_else(|| "Where is order 7?".into());
    let degraded = Arc::new(Mutex::new(Vec::new()));

    let mut options = Options::default();
    options.model = arguments.next();
    options.custom_tools = vec![find_order()];
    let banner = degraded.clone();
    options.on_warning = Some(Callback::new(move |notice: Notice| {
        if notice.severity >= Severity::Warning {
            banner.lock().unwrap().push(notice);
        }
        async {}
    }));

    let outcome = async {
        let session = Host::new().session(options).await?;
        let end = session.run(task).await;
        session.close().await;
        end
    };
    match outcome.await {
        Ok(end) => println!("{}: {}", end.reason, end.text.escape_debug()),
        Err(error) => println!("ERROR {}: {} {}", error.code, error.message.escape_debug(), error.hint),
    }
    for notice in degraded.lock().unwrap().iter() {
        println!("DEGRADED {}: {} {}", notice.code, notice.message.escape_debug(), notice.hint);
    }
}

fn find_order() -> CustomTool {
    let parameters = serde_json::json!({
        "type": "object",
        "properties": { "number": { "type": "integer" } },
        "required": ["number"],
    });
    CustomTool::new("find_order", "Look an order up by its number.", parameters, |call| async move {
        match call.input["number"].as_u64() {
            Some(7) => Ok("Order 7 left the warehouse on Monday.".into()),
            _ => Err("There is no such order.".into()),
        }
    })
}
