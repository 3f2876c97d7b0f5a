//! The input is a bundle.

use serde_json::Value;
use toprope_protocol::NoticeCode;

use crate::capabilities::{Capabilities, tool_names, tools_named};
use crate::policy_bundle::Bundle;

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let bundle = Bundle::parse(&text, input.len().is_multiple_of(2));
    let document = toprope_config::parse_jsonc(&text).unwrap_or_default();
    let is_absent_or_object = |pointer| document.pointer(pointer).is_none_or(Value::is_object);
    let bits = document.pointer("/capabilities/tools").and_then(Value::as_object);
    let is_sound = ["", "/capabilities", "/capabilities/tools"].into_iter().all(is_absent_or_object)
        && bits.into_iter().flatten().all(|(name, on)| on.is_boolean() || Capabilities::bit_named(name).is_none());

    assert_eq!(bundle.notices.iter().any(|notice| notice.code == NoticeCode::CapabilitiesUnparsed), !is_sound);
    assert!(is_sound || bundle.capabilities == Capabilities::default(), "a malformed bundle opened something");
    for tool in tool_names().into_iter().filter(|tool| bundle.capabilities.missing_for(tool).is_none()) {
        let stated = |on: bool| {
            let governs =
                |name: &str| Capabilities::bit_named(name).and_then(tools_named).is_some_and(|its| its.contains(&tool));
            bits.into_iter().flatten().any(|(name, value)| *value == on && governs(name))
        };
        assert!(!stated(false), "`{tool}` is on, though its bit is off");
        // `apply_patch` is a tool of two bits that are each named after another tool.
        let is_default = Capabilities::unstated().missing_for(tool).is_none();
        assert!(stated(true) || is_default || tool == "apply_patch", "nothing switched `{tool}` on");
    }
    if let Some(settings) = document.get("adjudicator") {
        assert!(bundle.adjudicator.is_some(), "{settings} was dropped, so config's adjudicator would rule");
    }
}
