use serde_json::json;

use super::*;

#[test]
fn a_notice_has_the_shape_that_hosts_know() {
    let notice = Notice::new(NoticeCode::ModelFallback, "m", "h").about("lab/x");
    let event = Event::new(notice.into(), Some("s".into()), 1, 2, Some(3), None);
    let wire = json!({
        "type": "turn.error", "scope": "sdk.notice", "recoverable": true, "code": "model_fallback",
        "source": "runtime", "severity": "warning", "subject": "lab/x", "message": "m", "hint": "h",
        "detail": {"scope": "sdk.notice"}, "session": "s", "run": 1, "ts": 2, "seq": 3,
    });
    assert_eq!(serde_json::to_value(&event).unwrap(), wire);
    assert_eq!(serde_json::from_value::<Event>(wire).unwrap(), event);
}

#[test]
fn readers_ignore_what_they_do_not_know() {
    let later = json!({"type": "weather.changed", "sky": "grey", "session": "s", "run": 1, "ts": 2});
    assert_eq!(serde_json::from_value::<Event>(later).unwrap().kind, EventKind::Unknown);
}
