use std::fs;

use serde_json::json;
use toprope_protocol::MASK;

use crate::session::{KEY, Session};

fn numbers(last: usize) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[tokio::test]
async fn output_at_the_limits_is_whole_and_makes_no_file() {
    let session = Session::new();
    for text in [numbers(2000), "x".repeat(50 * 1024), String::new()] {
        assert_eq!(session.call.context.cut(&text).await, text);
    }
    assert!(!session.root.join("saved").exists());
}

#[tokio::test]
async fn the_cut_names_the_lines_and_the_file_that_has_them() {
    let session = Session::new();
    let cut = session.call.context.cut(&numbers(2001)).await;
    let saved = &session.saved()[0];
    let note = format!(
        "990\n[... 96 bytes cut (lines 991-1011). Read or grep the whole output in {} ...]\n1012\n",
        saved.display()
    );
    assert!(cut.starts_with("1\n") && cut.contains(&note) && cut.ends_with("2001\n"), "{cut}");
    assert_eq!(fs::read_to_string(saved).unwrap(), numbers(2001));
    assert!(session.ok("read", json!({ "filePath": saved, "offset": 991 })).await.starts_with("991\t991\n"));
    assert_eq!(session.call.context.cut(&cut).await, cut);
}

#[tokio::test]
async fn a_cut_splits_no_character_and_no_key() {
    let session = Session::new();
    for shift in 0..8 {
        let text = "x".repeat(shift) + &format!("汉{KEY}").repeat(9000);
        let cut = session.call.context.cut(&text).await;
        assert!(cut.len() <= 50 * 1024 && cut.ends_with(MASK) && !cut.contains("sk-") && !cut.contains("abcdef"));
    }
    assert!(session.saved().iter().all(|path| !fs::read_to_string(path).unwrap().contains("sk-")));
}

#[tokio::test]
async fn old_saved_output_makes_room() {
    let session = Session::new();
    fs::create_dir(session.root.join("saved")).unwrap();
    for name in ["output-01.txt", "output-02.txt", "other"] {
        fs::File::create(session.root.join("saved").join(name)).unwrap().set_len(30 << 20).unwrap();
    }
    session.call.context.cut(&numbers(3000)).await;
    let left = ["output-01.txt", "output-02.txt", "other"].map(|name| session.root.join("saved").join(name).exists());
    assert_eq!(left, [false, true, true]);
}

#[tokio::test]
async fn a_failure_to_save_is_told() {
    let session = Session::new();
    fs::write(session.root.join("saved"), "").unwrap();
    let cut = session.call.context.cut(&numbers(3000)).await;
    assert!(cut.contains("could not be saved") && cut.ends_with("3000\n"));
}
