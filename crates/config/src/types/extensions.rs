//! MCP servers, hooks, language servers, search, bundles and telemetry.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::forms::Either;

section! {
    pub struct McpServer {
        /// Whether Toprope starts it or connects to it. By default, whichever of `command` and `url` is set decides.
        #[serde(rename = "type")]
        pub(crate) kind: Option<McpKind>,
        /// A local server's program and arguments.
        pub(crate) command: Vec<String>,
        /// More variables for a local server.
        pub(crate) environment: BTreeMap<String, String>,
        /// A remote server's address.
        pub(crate) url: Option<String>,
        /// More headers for a remote server.
        pub(crate) headers: BTreeMap<String, String>,
        /// Whether it is used.
        pub enabled: bool = true,
        /// How long to wait for it, in milliseconds.
        pub timeout: Option<NonZeroU64>,
        /// Whether a run must stop without it.
        pub required: bool,
        /// Marks a browser bridge, whose tools ask `webmcp`.
        pub bridge: Option<McpBridge>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum McpKind {
    #[serde(alias = "stdio")]
    Local,
    #[serde(alias = "http", alias = "streamable-http")]
    Remote,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum McpBridge {
    Webmcp,
}

/// How an MCP server is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum McpTransport<'a> {
    /// `command` is never empty.
    Local {
        command: &'a [String],
        environment: &'a BTreeMap<String, String>,
    },
    Remote {
        url: &'a str,
        headers: &'a BTreeMap<String, String>,
    },
}

impl McpServer {
    /// None if the layers leave it with no `command` or `url` to use. The caller raises `mcp_server_unavailable`.
    pub fn transport(&self) -> Option<McpTransport<'_>> {
        let local = (!self.command.is_empty())
            .then_some(McpTransport::Local { command: &self.command, environment: &self.environment });
        let remote = self.url.as_deref().map(|url| McpTransport::Remote { url, headers: &self.headers });
        match self.kind {
            Some(McpKind::Local) => local,
            Some(McpKind::Remote) => remote,
            None => local.or(remote),
        }
    }
}

section! {
    pub(crate) struct CommonMcpServer {
        /// Whether Toprope starts it or connects to it.
        #[serde(rename = "type")]
        kind: Option<CommonMcpKind>,
        /// A local server's program.
        command: Option<String>,
        /// The program's arguments.
        args: Vec<String>,
        /// More variables for a local server.
        env: BTreeMap<String, String>,
        /// A remote server's address.
        url: Option<String>,
        /// More headers for a remote server.
        headers: BTreeMap<String, String>,
        /// Whether it is left out.
        disabled: bool,
        /// How long to wait for it, in milliseconds.
        timeout: Option<NonZeroU64>,
        /// Whether a run must stop without it.
        required: bool,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum CommonMcpKind {
    Stdio,
    Http,
    StreamableHttp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "an object")]
pub struct Hook {
    /// When it runs. Required.
    pub event: HookEvent,
    /// A shell command line, which gets the event as JSON on standard input. Required.
    pub command: String,
    /// The tools that it applies to. By default, all.
    pub matcher: Option<String>,
    /// How long it may take.
    #[serde(default = "hook_timeout")]
    pub timeout_ms: u64,
    /// What happens to a call when its `PreToolUse` hook could not run.
    #[serde(default)]
    pub on_failure: HookFailure,
}

fn hook_timeout() -> u64 {
    60_000
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PermissionRequest,
    Notice,
    PreCompact,
    Stop,
    SessionEnd,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HookFailure {
    #[default]
    Deny,
    Allow,
}

section! {
    pub struct LspServer {
        /// Its program and arguments.
        pub command: Vec<String>,
        /// The file endings that it serves, such as `.rs`.
        pub extensions: Vec<String>,
        /// Whether it is left out.
        pub disabled: bool,
    }
}

section! {
    pub struct WebSearch {
        /// The kind of service.
        pub provider: SearchService = SearchService::Searxng,
        /// Its address. SearXNG needs one.
        pub url: Option<String>,
        /// Its key. Brave needs one.
        #[serde(rename = "apiKey")]
        pub api_key: Option<String>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchService {
    Searxng,
    Brave,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, from = "Either<String, BundleUrl>")]
pub enum Bundle {
    /// Absolute, once loaded.
    File(PathBuf),
    Url {
        url: String,
        token: Option<String>,
    },
}

#[derive(Deserialize, JsonSchema)]
struct BundleUrl {
    /// Where it is fetched from. Required.
    url: String,
    /// A bearer token for that address.
    token: Option<String>,
}

impl From<Either<String, BundleUrl>> for Bundle {
    fn from(written: Either<String, BundleUrl>) -> Self {
        match written {
            Either::Short(url) if url.contains("://") => Self::Url { url, token: None },
            Either::Short(path) => Self::File(path.into()),
            Either::Long(BundleUrl { url, token }) => Self::Url { url, token },
        }
    }
}

section! {
    pub struct Telemetry {
        /// An OTLP/HTTP collector's address.
        pub endpoint: Option<String>,
        /// More headers for it.
        pub headers: BTreeMap<String, String>,
        /// Whether prompts, replies and tool output are sent too.
        pub content: bool,
    }
}
