//! What may and may not reach a terminal, a child process or the disk.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const KEY: &str = "sk-made-up-0123456789abcdef";

#[test]
fn control_sequences_never_reach_the_terminal() {
    let noisy = "a\x1b[2Jb\x1b]0;title\x07c\u{9b}d\re";
    let mock = Mock::new([bash(r"printf 'x\033[31my\007'"), write(noisy, "x"), call(noisy, json!({})), say(noisy)]);
    let scratch = Scratch::with_mock(&mock);
    let commands: [&[&str]; 3] = [&["run", "--full", noisy], &["sessions"], &["rollback", "last"]];
    for command in commands {
        let Finished { stdout, stderr, .. } = scratch.toprope(command).exits(0);
        let text = stdout + &stderr;
        assert!(
            text.contains('b') && text.contains('d') && !text.chars().any(|c| c.is_control() && !"\n\t".contains(c)),
            "{text:?}"
        );
    }
}

#[test]
fn the_text_format_keeps_stdout_for_the_answer() {
    let todos = json!({"todos": [{"content": "A", "status": "completed"}, {"content": "B", "status": "cancelled"}]});
    let mock = Mock::new([say("First a plan.").and("todowrite", todos), write("a.txt", "1\n2\n"), say("All done.")]);
    let run = Scratch::with_mock(&mock).toprope(&["run", "Go"]).exits(0);
    assert_eq!(run.stdout, "All done.\n");
    for part in ["First a plan.", "2/2", "a.txt +2 -0", "3 turns", "1 file", "2 lines", "$0.", "session "] {
        assert_has(&run.stderr, part);
    }
}

#[test]
fn a_key_is_masked_wherever_it_turns_up() {
    let hook = json!({"event": "PostToolUse", "command": "cat ../key.txt >&2; exit 1"});
    let echo = bash("cat ../key.txt; echo \"[$LAB_KEY]\"");
    let mock = Mock::new([say(KEY).and("list", json!({})), echo, fail(401, &format!("Bad key {KEY}"))]);
    let mut scratch = Scratch::with_mock(&mock);
    scratch.set_env("LAB_KEY", KEY);
    scratch.write("../key.txt", KEY);
    scratch.configure(json!({"provider": {"mock": {"options": {"apiKey": "{env:LAB_KEY}"}}}, "hooks": [hook]}));
    let run = scratch.run(&[&format!("My key is {KEY}")]).exits(1);
    assert_has(run.log().outputs()[1], "[]");
    assert_lacks(run.stdout + &run.stderr, KEY);
    assert_has(mock.last_request().head, KEY);
    assert_lacks(mock.last_request().body, KEY);
    for command in ["sessions", "config", "doctor"] {
        assert_lacks(scratch.toprope(&[command, "--json"]).exits(0).stdout, KEY);
    }
    assert_eq!(scratch.program("grep").args(["-rq", KEY]).arg(scratch.data()).status().unwrap().code(), Some(1));
    assert_eq!(scratch.data().metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn pass_env_hands_a_key_to_commands_and_it_is_still_masked() {
    let mock = Mock::new([bash("echo ${#OPENAI_API_KEY} $OPENAI_API_KEY"), say("Done.")]);
    let mut scratch = Scratch::with_mock(&mock);
    scratch.set_env("OPENAI_API_KEY", KEY);
    scratch.configure(json!({"shell": {"pass_env": ["OPENAI_API_KEY"]}}));
    let run = scratch.run(&["Go"]).exits(0);
    assert!(run.log().outputs()[0].starts_with(&format!("{} ", KEY.len())));
    assert_lacks(run.stdout, KEY);
}
