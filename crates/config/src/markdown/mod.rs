//! Markdown files with YAML front matter, the format of agents, skills and commands.

mod document;
mod shelf;

pub use document::Document;
pub use shelf::{Entry, Shelf, is_markdown, is_named};
