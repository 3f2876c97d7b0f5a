//! The requests and replies of SearXNG and Brave.

use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, StatusCode};
use serde_json::Value;
use tokio::sync::OnceCell;
use toprope_config::{SearchService, WebSearch};
use url::Url;

use crate::words::root_cause;
use crate::{HttpBuilder, http};

const BRAVE: &str = "https://api.search.brave.com";
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MOST_BYTES: usize = 4 << 20;

pub(super) struct Service {
    kind: SearchService,
    url: Url,
    headers: HeaderMap,
    http: HttpBuilder,
    client: OnceCell<Client>,
}

pub(super) struct Found {
    pub hits: Vec<Hit>,
    /// The engines behind SearXNG that failed.
    pub silent_engines: Vec<String>,
}

pub(super) struct Hit {
    pub title: String,
    pub url: String,
    pub excerpt: String,
}

impl Service {
    pub fn new(settings: &WebSearch, http: HttpBuilder) -> Result<Self, String> {
        let key = settings.api_key.as_deref().filter(|key| !key.trim().is_empty());
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        let (mut url, route) = match settings.provider {
            SearchService::Searxng => {
                // SearXNG has no keys of its own; this is for a proxy in front of it.
                headers
                    .extend(key.map(|key| http::header(AUTHORIZATION.as_str(), &format!("Bearer {key}"))).transpose()?);
                (http::address(settings.url.as_deref().ok_or("SearXNG needs a `url`")?)?, "/search")
            }
            SearchService::Brave => {
                headers.extend([http::header("x-subscription-token", key.ok_or("Brave needs an `apiKey`")?)?]);
                (http::address(settings.url.as_deref().unwrap_or(BRAVE))?, "/res/v1/web/search")
            }
        };
        let base = url.path().trim_end_matches('/');
        let path = if base.ends_with("/search") { base.to_owned() } else { format!("{base}{route}") };
        url.set_path(&path);
        Ok(Self { kind: settings.provider, url, headers, http, client: OnceCell::new() })
    }

    /// Searches `sites`, or the whole web if there are none.
    pub async fn search(&self, query: &str, sites: &[&str]) -> Result<Found, String> {
        let sites = Vec::from_iter(sites.iter().map(|site| format!("site:{site}"))).join(" OR ");
        let (query, parameters, results, excerpt): (_, &[_], _, _) = match self.kind {
            SearchService::Searxng => (as_plain_words(query), &[("format", "json")], "/results", "content"),
            SearchService::Brave => (query.to_owned(), &[("text_decorations", "false")], "/web/results", "description"),
        };
        let mut url = self.url.clone();
        url.query_pairs_mut().append_pair("q", format!("{query} {sites}").trim_end()).extend_pairs(parameters);
        let reply = self.get(url).await?;
        let results = match reply.pointer(results).and_then(Value::as_array) {
            Some(results) => results.as_slice(),
            // Brave leaves `web` out when nothing was found.
            None if reply["type"] == "search" => &[],
            None => return Err("its answer has no list of results; check `websearch.provider`".to_owned()),
        };
        let text = |value: &Value| value.as_str().unwrap_or("").to_owned();
        let hit = |result: &Value| Hit {
            title: text(&result["title"]),
            url: text(&result["url"]),
            excerpt: text(&result[excerpt]),
        };
        let silent = reply["unresponsive_engines"].as_array().into_iter().flatten();
        Ok(Found {
            hits: results.iter().map(hit).filter(|hit| !hit.url.is_empty()).collect(),
            silent_engines: silent.map(|engine| format!("{} ({})", text(&engine[0]), text(&engine[1]))).collect(),
        })
    }

    async fn get(&self, url: Url) -> Result<Value, String> {
        let client = self.client.get_or_try_init(|| async { http::client(&self.http, &self.url) }).await?;
        let unreachable = |error: reqwest::Error| format!("it cannot be reached: {}", root_cause(&error.without_url()));
        let request = client.get(url).headers(self.headers.clone()).timeout(TIME_LIMIT);
        let mut response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        if !status.is_success() {
            return Err(format!("it answered {status}; {}", self.advice(status)));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > MOST_BYTES {
                return Err(format!("its answer is larger than {} MiB", MOST_BYTES >> 20));
            }
        }
        serde_json::from_slice(&body).map_err(|_| "its answer is not JSON; check `websearch.url`".to_owned())
    }

    fn advice(&self, status: StatusCode) -> &'static str {
        match (self.kind, status.as_u16()) {
            (SearchService::Searxng, 403) => "add `json` to `search.formats` in its settings.yml",
            (_, 401 | 403 | 422) => "check `websearch.apiKey`",
            (_, 402 | 429) => "its rate limit or quota is reached",
            (_, 500..) => "try again later",
            _ => "check `websearch.url`",
        }
    }
}

/// To SearXNG a word that starts with `!`, `:` or `<` picks an engine, a redirect, a language or a time limit.
fn as_plain_words(query: &str) -> String {
    let word = |word: &str| if word.starts_with(['!', ':', '<']) { format!("\"{word}\"") } else { word.to_owned() };
    Vec::from_iter(query.split_whitespace().map(word)).join(" ")
}
