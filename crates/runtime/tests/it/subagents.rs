//! Subagents: side by side, nested, and bounded.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

#[tokio::test]
async fn tasks_of_one_turn_run_side_by_side_and_report_in_order() {
    let arrived = AtomicUsize::new(0);
    let mock = Mock::with(move |request| match request.last().as_str() {
        "Go" => call("task", task("Part A")).and("task", task("Part B")).and("task", task("Part C")),
        part if part.starts_with("Part") => {
            arrived.fetch_add(1, Ordering::SeqCst);
            wait_until("all three have asked", || arrived.load(Ordering::SeqCst) == 3);
            say(&format!("Did {part}"))
        }
        _ => say("Done."),
    });
    let rig = Rig::new(mock, json!({}));
    let log = rig.run("Go").await;
    assert_eq!(log.ended("completed").end()["turns"], 5);
    assert_has(rig.mock.last_request().text(), "Did Part A\nDid Part B\nDid Part C");
    assert_eq!(log.each("prompt", "task")[1..], log.each("tool.call", "id"));
}

#[tokio::test]
async fn changes_made_side_by_side_are_each_counted_once() {
    let mock = Mock::with(|request| match request.last().as_str() {
        "Go" => call("task", task("a")).and("task", task("b")).and("task", task("c")),
        name @ ("a" | "b" | "c") => bash(&format!("seq 5 > {name}.txt")),
        _ => say("Done."),
    });
    let log = Rig::new(mock, json!({})).run("Go").await;
    assert_eq!((&log.ended("completed").end()["filesChanged"], &log.end()["linesChanged"]), (&json!(3), &json!(15)));
}

#[tokio::test]
async fn nesting_without_end_meets_a_floor_and_the_model_is_told_why() {
    let mock = Mock::with(|request| match request.messages().len() {
        2 => call("task", task("Go deeper")),
        _ => say("Done."),
    });
    let rig = Rig::new(mock, json!({}));
    let log = rig.run("Go").await;
    assert!(log.ended("completed").of("prompt").len() <= 5, "{log:?}");
    assert_has(log.outputs()[0], "not available");
}

#[tokio::test]
async fn a_subagent_that_repeats_one_search_stalls_the_run() {
    let mock = Mock::with(|request| match request.last().as_str() {
        "Go" => call("task", task("Search")),
        "Go on" => say("Done."),
        _ => call("grep", json!({"pattern": "heron"})),
    });
    let rig = Rig::new(mock, json!({}));
    let session = rig.open().await;
    let log = rig.send(&session, "Go").finish().await;
    assert!(log.ended("stalled STALL_NO_PROGRESS").end()["turns"].as_u64().unwrap() < 40);
    assert_eq!(log.each("reminder", "kind"), ["stall"; 2]);
    rig.send(&session, "Go on").finish().await.ended("completed");
}

#[tokio::test]
async fn agents_side_by_side_never_pass_the_turn_limit_together() {
    let mock = Mock::with(|request| match request.last().as_str() {
        "Go" => (0..4).fold(say(""), |reply, _| reply.and("task", task("Look"))),
        _ => read("README.md"),
    });
    let rig = Rig::new(mock, json!({"autonomy": {"budget": {"model_turns": {"total": 11}}}}));
    assert_eq!(rig.run("Go").await.ended("step_limit MODEL_TURN_TOTAL_LIMIT").of("turn.start").len(), 11);
}

#[tokio::test]
async fn an_abort_closes_the_calls_of_every_level() {
    let rig = Rig::new(Mock::new([call("task", task("Wait")), bash("sleep 50"), say("Done.")]), json!({}));
    let session = rig.open().await;
    let mut run = rig.send(&session, "Go");
    while run.until("tool.call").await["tool"] != "bash" {}
    session.abort();
    assert_eq!(run.finish().await.ended("aborted").statuses(), ["error"; 2]);
    let session = rig.reopen(session).await;
    rig.send(&session, "Go on").finish().await.ended("completed");
}

#[tokio::test]
async fn an_agent_file_gives_a_subagent_its_prompt_model_and_denials() {
    let hand_over = call("task", json!({"description": "Review", "prompt": "Look", "subagent_type": "reviewer"}));
    let rig = Rig::new(Mock::new([hand_over, write("x.txt", "x"), say("Fine."), say("Done.")]), json!({}));
    let file = "---\nmodel: mock/small\npermission:\n  edit: deny\n---\nYou review herons.\n";
    rig.scratch.write(".toprope/agents/Reviewer.md", file);
    assert_eq!(rig.run("Go").await.ended("completed").statuses(), ["denied", "ok"]);
    assert_has(rig.mock.requests_to("small")[0].system(), "You review herons.");
}

#[tokio::test]
async fn an_unknown_agent_is_an_error_that_names_the_others() {
    let hand_over = call("task", json!({"description": "x", "prompt": "x", "subagent_type": "wizard"}));
    let log = Rig::new(Mock::new([hand_over, say("Done.")]), json!({})).run("Go").await;
    assert_eq!(log.ended("completed").statuses(), ["error"]);
    assert_has(log.outputs()[0], "general");
}

#[tokio::test]
async fn a_routed_specialist_keeps_the_usual_agents_asks_and_steps() {
    let config = json!({
        "agent": {"build": {"steps": 2, "permission": {"edit": "ask"}}},
        "autonomy": {"budget": {"continuations": 0}},
        "isolation": {"mode": "workspace-write"},
    });
    let log = Rig::new(Mock::with(|_| write("a", "a")), config).run("Find the root cause of the crash").await;
    assert_eq!(log.each("agent.routed", "agent"), ["debug"]);
    assert_eq!(log.ended("step_limit AGENT_MODEL_TURN_LIMIT").statuses(), ["denied", "denied"]);
}

#[tokio::test]
async fn a_subagents_overridden_ask_rule_is_named() {
    let mock = Mock::new([call("task", task("Look")), say("Seen."), say("Done.")]);
    let log = Rig::new(mock, json!({"agent": {"general": {"permission": {"bash": "ask"}}}})).run("Go").await;
    assert_eq!(log.notice("ask_rule_inactive")["subject"], "bash");
}
