use toprope::{CustomTool, ErrorCode, Feed};

use super::*;

fn stamp(name: &str, folder: PathBuf) -> CustomTool {
    let parameters = json!({ "type": "object", "properties": { "file": { "type": "string" } }, "required": ["file"] });
    CustomTool::new(name, "Stamps a file.", parameters, move |call| {
        let written = std::fs::write(folder.join(call.input["file"].as_str().unwrap()), "stamped\n");
        async move { written.map(|()| "Stamped.".into()).map_err(|error| error.to_string()) }
    })
}

#[tokio::test]
async fn a_custom_tool_is_checked_decided_and_measured_like_any_other() {
    let machine = Machine::new();
    let file = |name: &str| json!({ "file": name });
    let replies = [call("stamp", json!({})), call("stamp", file("a")), call("sealed", file("b")), say("Done.")];
    let mut options = machine.options(&replies);
    options.custom_tools = vec![stamp("stamp", machine.work()), stamp("sealed", machine.work()).permission("seal")];
    options.config = Some(json!({ "permission": { "seal": "deny" } }));
    let session = machine.host.session(options).await.unwrap();
    let events = all(session.stream("Go.", Feed::Stored).unwrap()).await;

    let statuses: Vec<ToolStatus> = results(&events).into_iter().map(|(status, _)| status).collect();
    assert_eq!(statuses, [ToolStatus::Error, ToolStatus::Ok, ToolStatus::Denied]);
    let names: Vec<&str> = events.iter().map(|event| event.kind.name()).collect();
    let dispatched = names.iter().position(|&name| name == "tool.dispatched").unwrap();
    assert_eq!(
        names[dispatched - 1..=dispatched + 2],
        ["permission.decided", "tool.dispatched", "changes", "tool.result"]
    );
    assert_eq!((names.iter().filter(|&&name| name == "tool.dispatched").count(), machine.text("b")), (1, None));
}

#[tokio::test]
async fn a_name_that_is_taken_or_that_providers_refuse_is_an_error() {
    let machine = Machine::new();
    for name in ["bash", "update_goal", "two words", ""] {
        let mut options = machine.options(&[say("Done.")]);
        options.custom_tools = vec![stamp(name, machine.work())];
        assert_eq!(machine.host.session(options).await.err().unwrap().code, ErrorCode::InvalidOptions, "{name}");
    }
}
