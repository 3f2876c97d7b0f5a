//! The right to run a session.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use crate::{Journal, Result, SessionKey, private_folder};

/// Held while a session is open. It is a file lock, so the kernel releases it when its process is killed.
#[derive(Debug)]
pub struct Claim(File);

impl Drop for Claim {
    fn drop(&mut self) {
        // A child that is being started holds a copy of the descriptor for a moment, and closing ours would not
        // release the lock until that one is closed too. If unlocking fails, closing still does.
        let _ = self.0.unlock();
    }
}

impl Journal {
    /// Claims a session, or gives `None` while it is claimed, by this process or another.
    pub fn claim(&self, session: SessionKey) -> Result<Option<Claim>> {
        private_folder(&self.folder.join("locks"))?;
        let file = File::create(self.lock_path(session))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Claim(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub(crate) fn lock_path(&self, session: SessionKey) -> PathBuf {
        self.folder.join("locks").join(session.0.to_string())
    }
}
