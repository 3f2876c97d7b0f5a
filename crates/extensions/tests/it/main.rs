mod hooks;
mod lsp;
mod markdown;
mod mcp;
mod mcp_real;
mod search;
mod support;
