//! One SQLite database that holds every record of every session, append-only.
//!
//! The journal does not know what a record means: it keeps a kind, a JSON body and whether it is an event that
//! people may see. Many processes can share it, and [`Journal::claim`] lets one at a time run a session.

mod claim;
mod digests;
mod records;
mod schema;
mod sessions;

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;

pub use claim::Claim;
pub use digests::Series;
pub use records::{Entry, Kinds, Select, Visibility};
pub use sessions::{NewSession, SessionKey, SessionRow};

const FILE_NAME: &str = "journal.db";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {found}, and this Toprope reads up to {known}")]
    Newer { found: u32, known: u32 },
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// An open journal. Clones share one writer.
#[derive(Clone)]
pub struct Journal {
    connection: Arc<Mutex<Connection>>,
    folder: Arc<Path>,
}

impl Journal {
    /// Where the journal of a data folder is.
    pub fn path(folder: &Path) -> PathBuf {
        folder.join(FILE_NAME)
    }

    /// Opens the journal in `folder`, making or migrating it as needed. Only its owner can read it.
    pub fn open(folder: &Path) -> Result<Self> {
        private_folder(folder)?;
        let path = Self::path(folder);
        // SQLite gives its side files the mode of this one. An existing file is never opened here: closing it would
        // drop the locks that other connections of this process hold.
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let mut connection = Connection::open(path)?;
        schema::prepare(&mut connection)?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), folder: folder.into() })
    }

    /// Says whether the journal in `folder`, if there is one, could be opened. It writes and locks nothing.
    pub fn check(folder: &Path) -> Result<()> {
        let path = Self::path(folder);
        if path.exists() { schema::check(&path) } else { Ok(()) }
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        // A transaction that a panic cut short has been rolled back, so the connection is still sound.
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn private_folder(folder: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

#[cfg(test)]
mod tests;
