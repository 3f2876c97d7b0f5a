//! Why something could not be saved, or a record could not be read.

use std::fmt::Display;
use std::path::Path;

/// What went wrong, and what to do next.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub hint: String,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }

    pub(crate) fn reading(path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot read {}: {cause}", path.display()), "Repair or remove the file, then try again.")
    }

    pub(crate) fn writing(path: &Path, cause: impl Display) -> Self {
        Self::new(
            format!("cannot write {}: {cause}", path.display()),
            "Check the folder's permissions and free space, then try again.",
        )
    }
}
