//! Hostile lines. That these tests end at all is half of what they show.

use crate::{Lab, bash};

/// What tokio gives a worker.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

const NESTINGS: &[(&str, &str)] = &[
    ("( ", " )"),
    ("{ ", "; }"),
    ("a $(", ")"),
    ("a \"$(", ")\""),
    ("a <(", ")"),
    ("a ${x:-$(", ")}"),
    ("a $((1 + $(", ")))"),
    ("a=($(", "))"),
    ("[[ $(", ") ]]"),
    ("if a; then ", "; fi"),
    ("while a; do ", "; done"),
    ("for a in 1 2 3; do ", "; done"),
    ("case a in a) ", ";; esac"),
    ("f() { ", "; }"),
    ("eval ", ""),
    ("env ", ""),
    ("command ", ""),
    ("find . -exec ", ""),
];

#[test]
fn nesting_is_seen_through_or_refused() {
    on_a_small_stack(|| {
        let lab = Lab::new();
        for (open, close) in NESTINGS {
            for depth in [3, 15, 30, 31, 32, 33, 5_000] {
                let line = format!("{}rm v{}", open.repeat(depth), close.repeat(depth));
                let got = lab.judge(&lab.settings(&["deny bash rm *"]), &bash(&line));
                assert!(got == "deny rule" || (got == "deny guard" && depth > 3), "{depth} of {open}: {got}");
            }
            lab.expect(&lab.settings(&["allow * *"]), "deny guard", &[&open.repeat(5_000)]);
        }
    });
}

#[test]
fn a_line_that_is_too_much_is_refused() {
    on_a_small_stack(|| {
        let lab = Lab::new();
        let calls: String = (0..25).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n + 1)).collect();
        let lines = [
            format!("echo {}", "a".repeat(300_000)),
            format!("a=xx; {}", "a=$a$a; ".repeat(60)),
            format!("echo {}", "{1..1000} ".repeat(20_000)),
            format!("{calls} f0"),
            format!("cd {}; touch {}", "a/".repeat(2_000), "{1..999} ".repeat(9)),
            format!("cp {} {}", "{1..999} ".repeat(9), "a/".repeat(2_000)),
            "X='eval $X'; eval $X".to_owned(),
        ];
        lab.expect(&lab.settings(&["allow * *"]), "deny guard", &lines.each_ref().map(String::as_str));
    });
}

#[test]
fn long_and_odd_lines_are_judged() {
    on_a_small_stack(|| {
        let lab = Lab::new();
        let starts = [
            format!("cat > a <<'E'\n{}E", "\"$( ${a[ ((\n".repeat(15_000)),
            format!("{}a", "a && ".repeat(5_000)),
            format!("{}a", "! ".repeat(20_000)),
            format!("[[ {}a ]]", "! ( a && ".repeat(10_000)),
            format!("echo {}", "{a,b}".repeat(60)),
            format!("echo {}", "{".repeat(50_000)),
            format!("echo {} {}b", "../*/".repeat(40), "*a".repeat(100)),
            "echo {1..99999999999999999999} ~99999999999999999999999 99999999999999999999> a".to_owned(),
            format!("rmdir {}", "/dev/a{1..999} ".repeat(20)),
            "cat <<''\n".to_owned(),
            "f() { f | f & }; f".to_owned(),
        ];
        for start in starts {
            let verdict = lab.verdict(&lab.settings(&["deny bash rm *"]), &bash(&format!("{start}\nrm v")));
            let reason = format!("{:?}", verdict.outcome);
            assert!(reason.contains("denies `bash` for `rm v`"), "{reason}");
        }
    });
}
