//! Scripted models.

use serde_json::json;
use toprope_model::Model;
use toprope_protocol::{Error, ErrorCode};

use crate::server::ask;

fn script(text: &str) -> Result<Model, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Model::script(&file)
}

#[tokio::test]
async fn replies_come_in_order_until_they_run_out() {
    let call = json!({ "text": "Looking.", "calls": [{ "tool": "bash", "input": { "command": "ls" } }] });
    let model = script(&format!("\u{feff}{call}\r\n\r\n{{\"text\": \"Done.\"}}")).unwrap();
    let (first, shown) = ask(&model).await;
    let call = first.unwrap().assistant.calls.remove(0);
    assert_eq!((shown.as_str(), call.name.as_str(), call.arguments), ("Looking.", "bash", json!({ "command": "ls" })));
    assert_eq!(ask(&model.clone()).await.1, "Done.");
    let failure = ask(&model).await.0.unwrap_err();
    assert!(!failure.retryable && failure.error.message.contains("all 2 are used"), "{failure}");
}

#[test]
fn a_bad_script_is_explained() {
    for (text, words) in [
        ("{}\n\n{\"txt\": \"\"}", "line 3: unknown field `txt`"),
        ("{\"calls\": [{\"input\": {}}]}", "line 1: missing field `tool`"),
        ("{}\n{", "line 2"),
        ("\n", "has no replies"),
    ] {
        let error = script(text).unwrap_err();
        assert!(error.code == ErrorCode::UnresolvedModel && error.message.contains(words), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    assert!(Model::script(&folder).unwrap_err().message.contains("not a regular file"));
    assert!(Model::script(folder.path().join("gone.jsonl")).unwrap_err().message.contains("gone.jsonl cannot be read"));
}
