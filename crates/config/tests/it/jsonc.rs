use serde_json::json;
use toprope_config::parse_jsonc;

#[test]
fn any_value_parses_with_comments_and_trailing_commas() {
    assert_eq!(parse_jsonc("\u{feff}// note\r\n{\"a\": [1, null,],}"), Ok(json!({ "a": [1, null] })));
    assert_eq!(parse_jsonc("true"), Ok(json!(true)));
}

#[test]
fn an_error_names_its_place() {
    let refused = |text: &str| parse_jsonc(text).unwrap_err();
    assert_eq!(refused(" // nothing"), "line 1, column 1: it is empty");
    assert_eq!(refused("{\"a\": 1,\n \"a\": 1}"), "line 2, column 2: the key \"a\" is repeated");
    assert!(refused("{\n\"a\": }").starts_with("line 2, column 6: "));
    assert!(refused(&("[".repeat(40) + &"]".repeat(40))).contains("nested more than 32 deep"));
}
