//! Against a loopback stand-in that replies as the services' documents say.

use serde_json::{Value, json};
use toprope_extensions::search;
use toprope_protocol::{Access, ToolStatus};
use toprope_tools::Output;

use crate::support::*;

const WEB: usize = 0;
const CODE: usize = 1;

async fn search(settings: Value, tool: usize, query: &str) -> (Vec<Access>, Output) {
    let tools = search::tools(&config(json!({ "websearch": settings })), http()).unwrap();
    Project::new().drive(&*tools[tool], json!({ "query": query })).await
}

#[tokio::test]
async fn searxng() {
    let results =
        json!([{ "url": "https://example.org/a", "title": "Herons", "content": "They\nwade.", "engine": "one" }]);
    let reply =
        json!({ "query": "q", "results": results, "answers": [], "unresponsive_engines": [["two", "timeout"]] });
    let (url, mut requests) = serve("200 OK", &reply.to_string()).await;
    let (asked, output) = search(json!({ "url": format!("{url}/searx/") }), WEB, "c++ &x=1 !!").await;
    assert_has(&requests.recv().await.unwrap(), "GET /searx/search?q=c%2B%2B+%26x%3D1+%22%21%21%22&format=json ");
    assert_eq!(asked, [Access::named("websearch", "c++ &x=1 !!")]);
    assert_eq!(
        output.text,
        "1. Herons\nhttps://example.org/a\nThey wade.\n\nThese engines did not answer: two (timeout)."
    );
}

#[tokio::test]
async fn brave_keeps_a_code_search_to_code_sites_and_its_own_limits() {
    let hit = |url| json!({ "url": url, "title": "T", "description": "D" });
    let results = [hit("https://notgithub.com/x"), hit("https://docs.rs/tokio"), hit("https://gist.github.com/x")];
    let (url, mut requests) =
        serve("200 OK", &json!({ "type": "search", "web": { "results": results } }).to_string()).await;
    let longest = format!("{}{}", "word ".repeat(29), "x".repeat(55));
    let (_, output) = search(json!({ "provider": "brave", "url": url, "apiKey": "made-up" }), CODE, &longest).await;
    assert_eq!(output.text, "1. T\nhttps://docs.rs/tokio\nD\n\n2. T\nhttps://gist.github.com/x\nD");
    let request = requests.recv().await.unwrap();
    assert_has(&request, "x-subscription-token: made-up");
    let sent = request.strip_prefix("GET /res/v1/web/search?").unwrap();
    let query = url::form_urlencoded::parse(sent.as_bytes()).next().unwrap().1;
    assert!(query.contains("site:github.com OR ") && query.len() <= 400 && query.split(' ').count() <= 50, "{query}");
}

#[tokio::test]
async fn a_failure_is_never_an_empty_result() {
    let huge = "x".repeat(5 << 20);
    for (provider, status, body, expected, cause) in [
        ("brave", "200 OK", r#"{"type":"search"}"#, ToolStatus::Ok, "No results."),
        ("brave", "422 Unprocessable", "{}", ToolStatus::Error, "`websearch.apiKey`"),
        ("brave", "429 Too Many", "{}", ToolStatus::Error, "rate limit"),
        ("searxng", "403 Forbidden", "", ToolStatus::Error, "`search.formats`"),
        ("searxng", "200 OK", "<html>", ToolStatus::Error, "not JSON"),
        ("searxng", "200 OK", "{}", ToolStatus::Error, "no list of results"),
        (
            "searxng",
            "200 OK",
            r#"{"results":[],"unresponsive_engines":[["a","CAPTCHA"]]}"#,
            ToolStatus::Error,
            "a (CAPTCHA)",
        ),
        ("searxng", "200 OK", &huge, ToolStatus::Error, "larger than 4 MiB"),
    ] {
        let (url, _) = serve(status, body).await;
        let (_, output) = search(json!({ "provider": provider, "url": url, "apiKey": "made-up" }), WEB, "heron").await;
        assert_eq!(output.status, expected);
        assert_has(&output.text, cause);
    }
    let (url, _) = serve("200 OK", "").await;
    let (asked, output) = search(json!({ "url": url }), WEB, " ").await;
    assert_eq!((asked, output.status), (vec![], ToolStatus::Error));
}

#[test]
fn absent_tools_have_a_reason() {
    for (settings, reason) in [
        (json!(null), "no search service"),
        (json!({}), "needs a `url`"),
        (json!({ "provider": "brave", "apiKey": "" }), "needs an `apiKey`"),
        (json!({ "provider": "brave", "apiKey": "a\nb" }), "does not allow"),
    ] {
        assert_has(&search::tools(&config(json!({ "websearch": settings })), http()).err().unwrap(), reason);
    }
}
