//! What opens over the conversation.

mod pager;
pub mod pages;
mod picker;

use toprope::Trust;

pub use pager::Pager;
pub use picker::{Choice, Picker};

pub struct Dialog {
    pub title: String,
    pub content: Content,
}

pub enum Content {
    Picker(Picker),
    Pager(Pager),
    /// Takes a provider's key, and never shows it.
    Key {
        provider: Box<toprope::ProviderInfo>,
        typed: String,
    },
    Trust {
        trust: Box<Trust>,
        parts: Pager,
        accept: bool,
    },
}
