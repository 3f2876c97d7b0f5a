//! `log`, `mock` and `scratch` are shared with the command's tests and the benchmark, so they use no Toprope crate.

mod clock;
mod log;
mod mock;
mod rig;
mod scratch;

pub use clock::*;
pub use log::*;
pub use mock::*;
pub use rig::*;
pub use scratch::*;
pub use serde_json::{Value, json};
