//! What a request gives back.

use toprope_protocol::Usage;

use crate::Assistant;

/// A piece of a reply, as it arrives. The attempt that it belongs to may still fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
}

/// A whole reply.
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub assistant: Assistant,
    /// `input` is the whole prompt, cached tokens included; `output` includes reasoning.
    pub usage: Usage,
    /// The server sent no counts, so `usage` is worked out from sizes.
    pub usage_estimated: bool,
    pub finish: Finish,
}

/// Why the model stopped. Whether it called tools is told by the calls alone, since servers disagree on that reason.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Finish {
    #[default]
    Stop,
    /// It was cut at the output limit.
    Length,
    /// The model, or the provider's filter, declined.
    Refusal,
}
