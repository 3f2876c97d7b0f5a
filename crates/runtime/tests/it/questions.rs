//! The `question` tool, when someone may answer.

use crate::support::*;

fn asking(config: Value) -> Rig {
    let options =
        json!([{"label": "Redis", "description": "experimental"}, {"label": "Files", "description": "simple"}]);
    let question = json!({"questions": [{"question": "Which store?", "header": "Store", "options": options}]});
    Rig::new(Mock::new([call("question", question), say("Done.")]), config)
}

#[tokio::test]
async fn a_question_answers_itself_once_the_wait_has_passed() {
    let rig = asking(json!({"question": {"wait_seconds": 60}})).attended();
    let session = rig.open().await;
    let mut run = rig.send(&session, "Go");
    run.until("question.asked").await;
    rig.clock.advance(59_999).await;
    rig.clock.advance(1).await;
    let result = run.until("tool.result").await;
    assert_eq!(result["ts"], rig.now());
    assert_eq!(result["metadata"]["autonomousDecisions"][0]["selected"], json!(["Files"]));
}

#[tokio::test]
async fn a_persons_answer_wins_within_the_wait_and_at_any_time_with_autonomous_off() {
    for (autonomous, late_ms) in [(true, 59_000), (false, 86_400_000)] {
        let rig = asking(json!({"autonomous": autonomous, "question": {"wait_seconds": 60}})).attended();
        let session = rig.open().await;
        let mut run = rig.send(&session, "Go");
        let asked = run.until("question.asked").await;
        rig.clock.advance(late_ms).await;
        session.answer(asked["request"].as_str().unwrap(), vec![vec!["Redis".into()]]).unwrap();
        let log = run.finish().await;
        assert_has(log.ended("completed").outputs()[0], "Redis");
        assert_lacks(log.first("tool.result"), "autonomousDecisions");
    }
}

#[tokio::test]
async fn there_is_no_wait_when_nobody_can_reply_or_none_is_set() {
    for rig in [asking(json!({"question": {"wait_seconds": 60}})), asking(json!({})).attended()] {
        let log = rig.run("Go").await;
        assert!(log.ended("completed").of("question.asked").is_empty());
        assert_has(log.outputs()[0], "Files");
    }
}
