//! Which runs are alive in which folder. Each holds a lock on `live/FOLDER/NONCE.SESSION`, which ends with its process.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::Store;
use crate::disk::children;
use crate::store::{Shelves, temporary_in};

/// Runs that were there before have told each other, so a newcomer need not reach them all.
const MAX_GREETED: usize = 8;

pub struct Presence {
    file: File,
    path: PathBuf,
}

impl Presence {
    /// A run that meets another writes to both files, so that even one which comes and goes between two looks is noticed.
    pub fn announce(store: &Store, shelves: &Shelves) -> io::Result<Self> {
        let folder = store.folder.join("live").join(&shelves.folder_key);
        // It takes its name only once it is locked, or a neighbour would clear it away as dead.
        let unnamed = temporary_in(&folder)?;
        unnamed.as_file().lock()?;
        let path = unnamed.path().with_extension(&shelves.session_key);
        let file = unnamed.persist(&path)?;
        let others = children(&folder).filter(|other| other.extension() != path.extension());
        for neighbour in others.filter_map(|other| open_if_alive(&other)).take(MAX_GREETED) {
            // A length needs no disk space, so this works on a full disk too.
            neighbour.set_len(1)?;
            file.set_len(1)?;
        }
        Ok(Self { file, path })
    }

    pub fn has_met_another(&self) -> bool {
        self.file.metadata().is_ok_and(|meta| meta.len() > 0)
    }

    pub fn withdraw(&self) {
        // If this fails, the next run clears the file away.
        let _ = fs::remove_file(&self.path);
    }
}

fn open_if_alive(path: &Path) -> Option<File> {
    path.extension()?;
    let file = File::options().write(true).read(true).open(path).ok()?;
    if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
        return Some(file);
    }
    let _ = fs::remove_file(path);
    None
}

/// The keys of the sessions and folders that have a run now.
pub fn keys_in_use(store: &Store) -> impl Iterator<Item = OsString> {
    let runs = children(&store.folder.join("live")).flat_map(|folder| children(&folder));
    let keys = |run: PathBuf| Some([run.extension()?.to_owned(), run.parent()?.file_name()?.to_owned()]);
    runs.filter(|run| open_if_alive(run).is_some()).filter_map(keys).flatten()
}
