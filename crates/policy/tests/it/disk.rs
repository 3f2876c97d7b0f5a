//! The real disk, as the runtime shows it to the policy.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use toprope_policy::{Entry, FileView};

pub struct Disk;

impl FileView for Disk {
    fn entry(&self, path: &Path) -> Entry {
        match fs::symlink_metadata(path) {
            Ok(found) if found.is_symlink() => fs::read_link(path).map_or(Entry::Missing, Entry::Link),
            Ok(found) if found.is_dir() => Entry::Folder,
            Ok(_) => Entry::File,
            Err(_) => Entry::Missing,
        }
    }

    fn list(&self, folder: &Path) -> Vec<OsString> {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
    }
}
