//! What the web tools need: telling private addresses from public ones, and reading HTML.

pub(crate) mod address;
pub(crate) mod html;
