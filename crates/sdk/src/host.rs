use std::ffi::OsString;

use toprope_runtime::Environment;

use crate::{Error, Options, Session, SessionInfo};

/// What a program's sessions share: one journal writer, one file watcher and one pool of connections. Make one, and
/// clone it. It starts nothing until it is used.
#[derive(Clone)]
pub struct Host(toprope_runtime::Host);

impl Host {
    /// A host that sees this process's environment, as it is now.
    pub fn new() -> Self {
        Self::with_env(std::env::vars_os())
    }

    /// A host that sees these variables alone, as do the commands that its sessions run.
    pub fn with_env(variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        Self(toprope_runtime::Host::new(Environment::from_iter(variables)))
    }

    /// Opens a new session, or the one that [`Options::resume`] names.
    pub async fn session(&self, options: Options) -> Result<Session, Error> {
        self.0.open(options).await.map(Session)
    }

    /// Every stored session, the most recently used first.
    pub fn sessions(&self) -> Result<Vec<SessionInfo>, Error> {
        self.0.sessions()
    }

    /// What `/limits` would print in a session with these options. It needs no model, and stores nothing.
    pub fn limits_text(&self, options: &Options, arguments: &str) -> Result<String, Error> {
        self.0.inspect(options)?.limits_text(arguments)
    }
}

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}
