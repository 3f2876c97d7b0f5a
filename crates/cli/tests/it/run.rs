//! The flags and slash commands of `toprope run`.

use crate::support::*;

fn answering(replies: impl IntoIterator<Item = Reply>) -> (Mock, Scratch) {
    let mock = Mock::new(replies);
    let scratch = Scratch::with_mock(&mock);
    (mock, scratch)
}

fn done(count: usize) -> Vec<Reply> {
    vec![say("Done."); count]
}

#[test]
fn a_fork_has_the_history_and_leaves_the_original_as_it_was() {
    let (mock, scratch) = answering(done(3));
    let original = scratch.run(&["Heron"]).exits(0).log();
    let fork = scratch.run(&["-c", "--fork", "Egret"]).exits(0).log();
    assert_ne!(fork.session(), original.session());
    assert_has(mock.last_request().text(), "Heron");
    let prefix: String = original.session().chars().take(8).collect();
    assert_eq!(scratch.run(&["-s", &prefix, "Stork"]).exits(0).log().end()["run"], 2);
    assert_lacks(mock.last_request().text(), "Egret");
}

#[test]
fn continue_means_this_workspace_and_skips_a_run_that_never_began() {
    let (_mock, scratch) = answering(done(2));
    let first = scratch.run(&["Heron"]).exits(0).log();
    scratch.run(&["-f", "missing.txt", "Look"]).exits(1);
    scratch.run(&["/goal status"]).exits(0);
    assert_eq!(scratch.run(&["-c", "Go on"]).exits(0).log().session(), first.session());
    let elsewhere = scratch.write("../elsewhere/file", "");
    let log = scratch.run(&["-c", "--dir", elsewhere.parent().unwrap().to_str().unwrap(), "Go"]).exits(1).log();
    assert_eq!((log.each("session.error", "code"), &log.end()["session"]), (vec!["session_not_found"], &Value::Null));
}

#[test]
fn text_files_are_attached_and_others_are_refused_by_name() {
    let (mock, scratch) = answering(done(1));
    scratch.write("notes.txt", "\u{feff}Mind the heron\r\n");
    scratch.write("blob.bin", "a\0b");
    scratch.run(&["-f", "notes.txt", "--file", "README.md", "Read"]).exits(0);
    ["Mind the heron", "# Sample"].iter().for_each(|part| assert_has(mock.last_request().last(), part));
    assert_lacks(mock.last_request().last(), "\u{feff}");
    for name in ["blob.bin", "missing.txt", ".git"] {
        assert_has(scratch.run(&["-f", name, "Read"]).exits(1).log().first("session.error"), name);
    }
}

#[test]
fn an_answer_must_match_the_output_schema() {
    let (mock, scratch) = answering([say("Three."), say(r#"{"count": "3"}"#), say("```json\n{\"count\": 3}\n```")]);
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
    scratch.write("schema.json", &schema.to_string());
    assert_eq!(
        scratch.toprope(&["run", "--output-schema", "schema.json", "Count"]).exits(0).json(),
        json!({"count": 3})
    );
    assert_has(mock.last_request().last(), "count");
    for broken in ["{", r#"{"type": 7}"#] {
        scratch.write("schema.json", broken);
        let log = scratch.run(&["--output-schema", "schema.json", "Count"]).exits(1).log();
        assert_eq!(log.each("session.error", "code"), ["invalid_options"]);
    }
}

#[test]
fn a_worktree_takes_the_changes_and_the_summary_names_its_branch() {
    let (_mock, scratch) = answering([write("new.txt", "x\n"), say("Done."), bash("cat new.txt"), say("Done.")]);
    let summary = scratch.toprope(&["run", "--worktree", "Add it"]).exits(0).stderr;
    let branches = scratch.git(&["branch", "--format=%(refname:short)"]);
    assert_has(summary, branches.lines().find(|&branch| branch != "main").unwrap());
    assert_eq!(scratch.git(&["status", "--porcelain"]), "");
    assert_eq!(scratch.run(&["-c", "Look"]).exits(0).log().outputs()[0].trim(), "x");
}

#[test]
fn flags_shape_the_request() {
    let (mock, scratch) = answering(done(1));
    let flags = ["-m", "mock/small", "--effort", "high", "--tools", "read, grep", "--append-system-prompt", "Be brief"];
    scratch.run(&[&flags[..], &["Go"]].concat()).exits(0);
    let request = mock.last_request();
    assert_eq!((request.model(), &request.body["reasoning_effort"]), ("small", &json!("high")));
    assert_eq!(request.tools(), ["read", "grep"]);
    assert_has(request.system(), "Be brief");
}

#[test]
fn the_timeout_stops_a_command_with_exit_4() {
    let (_mock, scratch) = answering([bash("sleep 50")]);
    scratch.run(&["--timeout", "1", "Go"]).exits(4).log().ended("budget_limited TIME_LIMIT");
}

#[test]
fn a_notice_raised_in_mid_run_stops_it_if_it_matches() {
    for (filter, code, reason) in [
        ("warning", 5, "degraded"),
        ("critical,hook_failed", 5, "degraded"),
        ("critical,model_fallback", 0, "completed"),
    ] {
        let (_mock, mut scratch) =
            answering([bash("true").and("bash", json!({"command": "touch later"})), say("Done.")]);
        scratch.configure(json!({"hooks": [{"event": "PostToolUse", "command": "exit 1"}]}));
        scratch.run(&["--fail-on-notice", filter, "Go"]).exits(code).log().ended(reason);
        assert_eq!(scratch.exists("later"), code == 0);
    }
}

#[test]
fn wrong_usage_is_exit_2_and_asks_no_model() {
    let (mock, scratch) = answering([]);
    for args in [
        "--fork Go",
        "--effort most Go",
        "--timeout 0 Go",
        "--sandbox open Go",
        "--fail-on-notice bad Go",
        "--budget 5 Go",
        "-c -s last Go",
        "-c --worktree Go",
        "-",
    ] {
        assert_has(scratch.run(&Vec::from_iter(args.split(' '))).exits(2).stderr, "error");
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn a_custom_command_is_expanded_even_if_a_top_folder_has_its_name() {
    let (mock, scratch) = answering(done(4));
    for name in ["review", "usr"] {
        scratch.write(format!(".toprope/commands/{name}.md"), "Review $ARGUMENTS with care");
        scratch.run(&[&format!("/{name}"), "the parser"]).exits(0);
        assert_eq!(mock.last_request().last(), "Review the parser with care");
    }
    assert_has(scratch.run(&["/reveiw"]).exits(1).log().first("session.error"), "/review");
    scratch.run(&["/var is full"]).exits(0);
    assert_eq!(mock.last_request().last(), "/var is full");
    scratch.toprope_with_stdin(&["run"], b"/review it").exits(0);
    assert_eq!(mock.last_request().last(), "/review it");
}

#[test]
fn a_goal_pauses_with_exit_3_and_is_carried_on_by_later_commands() {
    let check = json!({"id": "c", "command": "test -f done", "covers": ["a"]});
    let contract =
        call("goal_contract", json!({"acceptance": [{"id": "a", "text": "It is there"}], "checks": [check]}));
    let finish = vec![write("done", ""), call("update_goal", json!({"status": "complete"})), say("Done.")];
    let (_mock, scratch) = answering([vec![contract], done(3), vec![say("I need the key.")], finish].concat());
    let shown = scratch.toprope(&["run", "--goal", "Make it"]).exits(3).stderr;
    ["It is there", "test -f done", "I need the key."].iter().for_each(|part| assert_has(&shown, part));
    assert_has(scratch.toprope(&["run", "-c", "/goal status"]).exits(0).stdout, "paused");
    scratch.run(&["-c", "/goal resume"]).exits(0).log().ended("completed");
    assert_has(scratch.toprope(&["run", "-c", "/goal"]).exits(0).stdout, "complete");
}

#[test]
fn compact_replaces_the_history_for_the_next_run() {
    let (mock, scratch) = answering([bash("seq 1500"), say("Done."), say("We counted."), say("Done.")]);
    scratch.run(&["Count"]).exits(0);
    scratch.run(&["-c", "/compact"]).exits(0).log().first("context.compacted");
    scratch.run(&["-c", "Go on"]).exits(0);
    assert_has(mock.last_request().text(), "We counted.");
    assert_lacks(mock.last_request().text(), "\n750\n");
}

#[test]
fn limits_help_lists_the_keys() {
    assert_has(Scratch::new().toprope(&["run", "/limits help"]).exits(0).stdout, "budget.changes.files_total");
}

#[test]
fn what_may_not_be_read_reaches_the_model_by_no_other_way() {
    let rename = "*** Begin Patch\n*** Update File: key.pem\n*** Move to: key.txt\n*** End Patch";
    let mut scratch = Scratch::new();
    scratch.configure(json!({"permission": {"read": {"*.pem": "deny"}}}));
    scratch.write("key.pem", "heron");
    scratch.write("toprope.json", r#"{"instructions": ["key.pem"]}"#);
    std::os::unix::fs::symlink(".git/config", scratch.repo.join("AGENTS.md")).unwrap();
    let model = scratch.script(&[call("apply_patch", json!({"patchText": rename})), say("Done.")]);
    let log = scratch.run(&["-m", &model, "Go"]).log();
    assert_has(log.outputs()[0], "cannot be moved");
    let left_out = log.each("turn.error", "message").join("\n");
    assert_has(&left_out, "git's own folder");
    assert_has(&left_out, "a rule denies reading it");
}

#[test]
fn commands_write_in_a_listed_folder_unless_a_rule_denies_it() {
    let mut scratch = Scratch::new();
    scratch.write("../build/keep", "");
    scratch.configure(json!({
        "isolation": {"mode": "workspace-write", "writable": [scratch.root.join("build")]},
        "permission": {"external_directory": {"*/keep": "deny"}},
    }));
    let lines = ["cp README.md ../build/", "touch ../build/keep", "touch ../build/a ../beside"];
    let model = scratch.script(&[lines.map(bash).as_slice(), &[say("Done.")]].concat());
    assert_eq!(scratch.run(&["-m", &model, "Go"]).log().statuses(), ["ok", "denied", "denied"]);
    assert!(scratch.exists("../build/README.md"));
}

#[test]
fn a_worktree_can_start_in_a_folder_that_git_does_not_know() {
    let (_mock, scratch) = answering([bash("basename $PWD"), say("Done.")]);
    scratch.write("fresh/untracked", "");
    assert_eq!(scratch.run(&["--worktree", "--dir=fresh", "Go"]).exits(0).log().outputs()[0].trim(), "fresh");
}
