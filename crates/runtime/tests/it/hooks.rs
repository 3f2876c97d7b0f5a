//! Hooks at each event of a real run.

use crate::support::*;

fn hooked(replies: Vec<Reply>, event: &str, command: &str) -> Rig {
    Rig::new(Mock::new(replies), json!({"hooks": [{"event": event, "command": command}]})).with_deploy()
}

fn printing(answer: Value) -> String {
    format!("echo '{answer}'")
}

#[tokio::test]
async fn each_event_fires_in_order_with_its_input() {
    let events = "SessionStart UserPromptSubmit Notice PreToolUse PermissionRequest PostToolUse Stop SessionEnd";
    let hook = |event| json!({"event": event, "command": "{ cat; echo; } >> ../seen"});
    let hooks: Vec<_> = events.split(' ').chain(["PreCompact"]).map(hook).collect();
    let mock = Mock::new([deploy(), say("Done."), say("A summary.")]);
    let rig = Rig::new(mock, json!({"hooks": hooks, "colour": "red"})).with_deploy();
    let seen = || {
        let text = rig.scratch.read("../seen");
        Vec::from_iter(serde_json::Deserializer::from_str(&text).into_iter::<Value>().map(Result::unwrap))
    };
    let session = rig.open().await;
    rig.send(&session, "Ship it").finish().await.ended("completed");
    let first = seen();
    assert_eq!(Vec::from_iter(first.iter().filter_map(|input| input["hook_event_name"].as_str())).join(" "), events);
    assert!(first.iter().all(|input| input["session_id"] == session.id()));
    let parts = ["startup", "Ship it", "config_key_ignored", "deploy", "deploy", "deployed", "Done.", "completed"];
    first.iter().zip(parts).for_each(|(input, part)| assert_has(input, part));

    let session = rig.reopen(session).await;
    rig.send(&session, "/compact").finish().await.ended("completed");
    assert_eq!(seen()[first.len()]["source"], "resume");
    assert!(seen().iter().any(|input| input["hook_event_name"] == "PreCompact" && input["trigger"] == "manual"));
}

#[tokio::test]
async fn a_hooks_words_reach_the_model() {
    for (event, command) in [
        ("SessionStart", "echo Mind the heron"),
        ("UserPromptSubmit", "echo Mind the heron"),
        ("PreToolUse", &printing(json!({"hookSpecificOutput": {"additionalContext": "Mind the heron"}}))),
        ("PostToolUse", "echo Mind the heron >&2; exit 2"),
    ] {
        let rig = hooked(vec![read("README.md"), say("Done.")], event, command);
        assert_eq!(rig.run("Go").await.ended("completed").statuses(), ["ok"], "{event}");
        assert_has(rig.mock.last_request().text(), "Mind the heron");
    }
}

#[tokio::test]
async fn a_refused_prompt_never_reaches_the_model() {
    let rig = hooked(vec![say("Done.")], "UserPromptSubmit", "grep -q password && echo Private >&2 && exit 2; exit 0");
    let session = rig.open().await;
    assert_has(rig.send(&session, "My password").finish().await.ended("blocked").end(), "Private");
    rig.send(&session, "Go").finish().await.ended("completed");
    assert_lacks(rig.mock.last_request().text(), "My password");
}

#[tokio::test]
async fn ask_raises_the_hook_permission_which_counts_down() {
    let ask = printing(json!({"hookSpecificOutput": {"permissionDecision": "ask"}}));
    let log = hooked(vec![read("README.md"), say("Done.")], "PreToolUse", &ask).run("Go").await;
    assert_eq!(log.first("permission.asked")["permission"], "hook");
    assert_eq!(log.decisions(), ["allow countdown", "allow autonomous"]);
}

#[tokio::test]
async fn allow_stands_in_for_a_person_but_beats_no_denial_or_guard() {
    let allow = printing(json!({"hookSpecificOutput": {"permissionDecision": "allow"}}));
    let mut rig = hooked(vec![deploy(), bash("touch x"), write(".env", "x"), say("Done.")], "PreToolUse", &allow);
    rig.scratch.configure(json!({"permission": {"bash": {"touch *": "deny"}}}));
    assert_eq!(rig.run("Go").await.decisions(), ["allow hook", "deny rule", "deny guard"]);
}

#[tokio::test]
async fn a_request_hook_that_says_no_beats_the_countdown() {
    let log = hooked(vec![deploy(), say("Done.")], "PermissionRequest", "exit 2").run("Go").await;
    assert_eq!(log.ended("completed").decisions(), ["deny hook"]);
}

#[tokio::test]
async fn a_stop_hook_keeps_the_model_working_and_knows_that_it_has() {
    let once = r#"grep -q '"stop_hook_active":true' && exit 0; echo Run the tests >&2; exit 2"#;
    let rig = hooked(vec![say("Done."), say("Tested.")], "Stop", once);
    assert_eq!(rig.run("Go").await.ended("completed").end()["text"], "Tested.");
    assert_has(rig.mock.last_request().last(), "Run the tests");
}

#[tokio::test]
async fn a_failed_hook_denies_unless_told_to_allow_and_binds_subagents() {
    for (on_failure, status) in [("deny", "denied"), ("allow", "ok")] {
        let hook = json!({"event": "PreToolUse", "matcher": "Bash", "command": "exit 1", "on_failure": on_failure});
        let mock = Mock::new([call("task", task("Do it")), bash("true"), say("Done."), say("Done.")]);
        let log = Rig::new(mock, json!({"hooks": [hook]})).run("Go").await;
        assert_eq!((log.statuses()[0], log.notice_codes()), (status, vec!["hook_failed"]));
    }
}

#[tokio::test]
async fn what_a_formatter_does_is_rolled_back_with_the_call() {
    let rig = hooked(vec![write("README.md", "rough\n"), say("Done.")], "PostToolUse", "echo neat > README.md");
    let log = rig.run("Go").await;
    assert_eq!((log.statuses(), rig.scratch.read("README.md")), (vec!["ok"], "neat\n".into()));
    rig.host().stored(log.session(), &rig.scratch.repo).unwrap().rollback(Default::default()).unwrap();
    assert_eq!(rig.scratch.read("README.md"), "# Sample\n");
}

#[tokio::test]
async fn allowing_a_call_does_not_let_it_out_of_the_sandbox() {
    let allow = printing(json!({"hookSpecificOutput": {"permissionDecision": "allow"}}));
    let mut rig = hooked(vec![bash("touch ../outside"), say("Done.")], "PreToolUse", &allow);
    rig.scratch.configure(json!({"isolation": {"mode": "workspace-write"}}));
    assert_eq!(rig.run("Go").await.statuses(), ["denied"]);
    assert!(!rig.scratch.exists("../outside"));
}
