//! Real workers, a real Temporal server and real git remotes. They need `temporal` and `weed` on PATH.

mod faults;
pub mod support;
mod tasks;
