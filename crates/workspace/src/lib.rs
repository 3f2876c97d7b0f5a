//! Measures what calls really change in a workspace, guards its control files, and undoes a session.
//!
//! Everything is synchronous: call what blocks from a blocking thread.
//!
//! - A host has one [`Watcher`] and one [`Store`].
//! - A run has one [`Tracker`], which its subagents share. Each call that can write goes between [`Tracker::begin`]
//!   and [`Tracker::finish`]; calls may overlap. Every [`Measurement`] is handled alike: journal its footprint, add up
//!   its charges, raise its notices. The caller keeps the totals and enforces the limits.
//! - After a crash, [`recover`] measures the call that was in flight.
//! - [`diff`] and [`rollback`] take a session's footprints, oldest first.
//! - [`worktree::create`] makes a git worktree for a run.
#![allow(unused)] // The bodies follow in the next commit.

mod api;
mod footprint;

use std::io;
use std::path::{Path, PathBuf};

pub use api::{Call, Charge, Classify, Env, Measurement, Options, PathClass, Restored, Rules, Site, Writer};
pub use footprint::Footprint;
use toprope_protocol::Notice;

#[derive(Debug, Clone, Default)]
pub struct Watcher {}
impl Watcher {
    pub fn new() -> Self { Self {} }
}

#[derive(Debug, Clone)]
pub struct Store {}
impl Store {
    pub fn at(folder: impl Into<PathBuf>) -> Self { Self {} }
    /// Deletes these sessions' snapshots. Returns the bytes freed.
    pub fn forget(&self, sessions: &[String]) -> io::Result<u64> { unimplemented!() }
}

#[derive(Clone)]
pub struct Tracker {}
impl Tracker {
    /// Returns at once. Dropping the last clone cancels the baseline.
    pub fn start(options: Options) -> Self { Self {} }
    pub fn is_ready(&self) -> bool { unimplemented!() }
    pub fn wait_ready(&self) { unimplemented!() }
    /// Never blocks.
    pub fn set_rules(&self, rules: Rules) { unimplemented!() }
    /// Cheap enough for each turn.
    pub fn neighbours(&self) -> Option<Notice> { unimplemented!() }
    /// What a file tool's writes would cost (`None` deletes). Before or after `begin`.
    pub fn price(&self, writes: &[(&Path, Option<&[u8]>)]) -> Vec<Charge> { unimplemented!() }
    /// Waits for the baseline. The result holds what background jobs changed. `finish` must follow, run or not.
    pub fn begin(&self, call: Call<'_>) -> Measurement { unimplemented!() }
    pub fn finish(&self, call_id: &str) -> Measurement { unimplemented!() }
    /// Measures what background jobs changed since the last call, as at the end of a run that had some.
    pub fn catch_up(&self) -> Measurement { unimplemented!() }
    /// Runs one of Toprope's own saves of `path`, which is then neither charged nor put back.
    pub fn exempt<T>(&self, path: &Path, save: impl FnOnce() -> T) -> T { save() }
}

/// What the call that was in flight at a crash changed. Empty if it had not begun.
pub fn recover(options: Options, call_id: &str) -> Measurement { unimplemented!() }

pub struct Patch {
    pub bytes: Vec<u8>,
    /// Changed paths that a patch cannot hold, or whose content is not in the store.
    pub omitted: Vec<String>,
}
pub fn diff(site: &Site, footprints: &[Footprint]) -> Patch { unimplemented!() }

#[derive(Debug, Clone, Copy, Default)]
pub struct RollbackOptions {
    pub dry_run: bool,
    pub force: bool,
}
/// `Display` gives the path and the reason.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Left {
    pub path: String,
    pub reason: String,
}
impl std::fmt::Display for Left {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { write!(f, "{}: {}", self.path, self.reason) }
}
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// Should have been restored, and was not: exit 1.
    pub conflicts: Vec<Left>,
    /// By-products and paths outside: listed, but no failure.
    pub unrestorable: Vec<Left>,
    /// Why nothing was done; it names both commits. Exit 1.
    pub refused: Option<String>,
    /// The git command that drops the session's commits.
    pub drop_commits: Option<String>,
    /// Journal it after the others. Rolling back this one alone undoes the rollback.
    pub undo: Footprint,
}
pub fn rollback(site: &Site, footprints: &[Footprint], options: RollbackOptions) -> Report { unimplemented!() }

pub mod worktree {
    use super::*;
    pub struct Worktree {
        /// The folder to work in.
        pub path: PathBuf,
        pub branch: String,
    }
    #[derive(Debug, thiserror::Error)]
    #[error("{message}")]
    pub struct Error {
        pub message: String,
        pub hint: String,
    }
    /// Checks HEAD out at `parent/name`, on the new branch `toprope/name`.
    pub fn create(root: &Path, parent: &Path, name: &str, env: &Env) -> Result<Worktree, Error> { unimplemented!() }
}
