//! The protected files that the walk does not reach. They are few, so each look checks them all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::scope::Scope;
use super::{Tree, Unknown, subtree};
use crate::disk;
use crate::footprint::{Kind, Name};
use crate::gaps::Gap;
use crate::repo::Location;

/// `commondir` says where git finds the others.
const IN_GIT_DIR: [&str; 4] = ["config", "config.worktree", "commondir", "hooks"];
const MAX_CONTROL_FILES: usize = 5000;

impl Tree {
    pub(super) fn guard_git_dirs(&mut self, location: &Location) {
        for folder in [&location.git_dir, &location.common] {
            if self.git_dirs.insert(folder.clone()) {
                self.refresh_git_dir(folder);
            }
        }
    }

    pub(super) fn refresh_controls(&mut self) {
        self.git_dirs.clone().iter().for_each(|folder| self.refresh_git_dir(folder));
        self.controls.clone().iter().for_each(|path| self.refresh_control(path, Unknown::Created));
    }

    /// Whether this is a git config file, of which only some keys are protected.
    pub fn is_git_config(&self, path: &Path) -> bool {
        (path.ends_with("config") || path.ends_with("config.worktree"))
            && path.parent().is_some_and(|folder| self.git_dirs.contains(folder))
    }

    /// A repository that is new, or deleted as a whole, is left as it is.
    fn refresh_git_dir(&mut self, folder: &Path) {
        let (known, exists) = (self.entries.contains_key(folder), folder.is_dir());
        if known != exists && self.baseline.is_none() {
            self.git_dirs_changed.push(folder.strip_prefix(&self.root).unwrap_or(folder).into());
        }
        if !exists {
            self.git_dirs.remove(folder);
            for path in self.indexed_in(folder) {
                self.set(&path, None);
                self.pending.insert(path, None);
            }
            return;
        }
        let unknown = if known { Unknown::Created } else { Unknown::Adopted };
        if !known {
            self.examine(folder, &Scope::default(), unknown);
        }
        IN_GIT_DIR.iter().for_each(|name| self.refresh_control(&folder.join(name), unknown));
    }

    fn refresh_control(&mut self, top: &Path, unknown: Unknown) {
        let mut unvisited = self.indexed_in(top);
        let mut paths: Vec<PathBuf> = vec![top.to_owned()];
        for _ in 0..MAX_CONTROL_FILES {
            let Some(path) = paths.pop() else {
                return unvisited.iter().for_each(|path| self.mark_gone(path));
            };
            unvisited.remove(path.as_path());
            if self.examine(&path, &Scope::default(), unknown) != Some(Kind::Folder) {
                continue;
            }
            match disk::list(&path, MAX_CONTROL_FILES) {
                Ok(names) => paths.extend(names.iter().map(|name| path.join(name))),
                Err(_) => return self.gaps.note(Gap::Unreadable, self.display(&path)),
            }
        }
        self.gaps.note(Gap::TooMany, self.display(top));
    }

    fn indexed_in(&mut self, top: &Path) -> BTreeSet<Name> {
        subtree(&mut self.entries, top).map(|(path, _)| path.clone()).collect()
    }
}
