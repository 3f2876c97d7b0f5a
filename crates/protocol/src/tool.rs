//! What tools offer the model and hand back.

use serde::{Deserialize, Serialize};

/// A tool as the model sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema of type `object`.
    pub parameters: serde_json::Value,
}

names! {
    /// How a tool call ended. A command that exits non-zero is still `ok`.
    pub enum ToolStatus {
        Ok = "ok",
        Error = "error",
        Denied = "denied",
    }
}

/// A picture for a model that takes them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

names! {
    pub enum TodoStatus {
        Pending = "pending",
        InProgress = "in_progress",
        Completed = "completed",
        Cancelled = "cancelled",
    }
}

payload! {
    /// One item of the model's own plan.
    pub struct Todo {
        pub content: String,
        pub status: TodoStatus,
    }
}

impl Todo {
    /// Whether work on it remains.
    pub fn is_open(&self) -> bool {
        matches!(self.status, TodoStatus::Pending | TodoStatus::InProgress)
    }
}

payload! {
    /// A choice that the model puts to a person.
    pub struct Question {
        pub question: String,
        #[serde(default)]
        pub header: String,
        pub options: Vec<QuestionOption>,
        #[serde(default)]
        pub multiple: bool,
    }
}

payload! {
    pub struct QuestionOption {
        pub label: String,
        #[serde(default)]
        pub description: String,
    }
}
