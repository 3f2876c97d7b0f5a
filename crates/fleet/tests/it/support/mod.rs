//! A fleet on the loopback interface, with a mock model.

mod fleet;
#[path = "../../../../runtime/tests/it/support/log.rs"]
mod log;
#[path = "../../../../runtime/tests/it/support/mock.rs"]
mod mock;
#[path = "../../../../runtime/tests/it/support/scratch.rs"]
mod scratch;
mod services;

pub use fleet::*;
pub use log::*;
pub use mock::*;
pub use scratch::*;
pub use serde_json::{Value, json};
pub use services::*;
