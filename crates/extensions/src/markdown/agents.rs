//! `agents/NAME.md`: an agent's settings as front matter, and its prompt as the body.

use std::path::PathBuf;

use serde_json::Value;

use super::document::Document;
use super::places::{Entry, Places, Scope};

/// One agent's file. Nothing in it is checked or trusted yet.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentFile {
    pub name: String,
    pub path: PathBuf,
    pub scope: Scope,
    /// An object shaped like config's `agent.<name>`, or why the file cannot be read. It may have held a guard.
    pub settings: Result<Value, String>,
}

/// Every agent file, lowest precedence first: the user's, then the project's from its root down.
pub fn discover(places: &Places) -> Vec<AgentFile> {
    let mut files = Vec::new();
    for shelf in places.shelves("agents", &[]) {
        for Entry { mut name, path, document } in shelf.documents() {
            let settings = document.and_then(|document| settings(document, &mut name));
            files.push(AgentFile { name, path, scope: shelf.scope(), settings });
        }
    }
    files
}

fn settings(document: Document, name: &mut String) -> Result<Value, String> {
    if let Some(stated) = document.text("name")? {
        *name = stated;
    }
    let Document { mut front, body } = document;
    front.shift_remove("name");
    if !body.is_empty() && front.insert("prompt".to_owned(), body.into()).is_some() {
        return Err("it has both a `prompt` and a body; keep one".to_owned());
    }
    Ok(front.into())
}
