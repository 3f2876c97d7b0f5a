//! The real binary in a scratch home, with a scripted or mock model.
//!
//! ```ignore
//! let mock = Mock::new([bash("echo hi"), say("Done.")]);
//! let scratch = Scratch::with_mock(&mock); // or Scratch::new(), and `-m` with scratch.script(..)
//! scratch.run(&["Greet"]).exits(0).log().ended("completed");
//! ```

mod binary;
// The runtime's tests use these three too.
#[path = "../../../../runtime/tests/it/support/log.rs"]
mod log;
#[path = "../../../../runtime/tests/it/support/mock.rs"]
mod mock;
#[path = "../../../../runtime/tests/it/support/scratch.rs"]
mod scratch;

pub use binary::*;
pub use log::*;
pub use mock::*;
pub use scratch::*;
pub use serde_json::{Value, json};
