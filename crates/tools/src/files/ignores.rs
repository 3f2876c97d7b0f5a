//! Which paths the ignore files hide.
//!
//! They are loaded here rather than by the `ignore` crate's walker, which would read one that is a pipe, or a link to
//! a device, for ever.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{load, text};

/// The rules in force in one folder. Paths here have their links resolved.
#[derive(Clone, Default)]
pub(crate) struct Ignores(Vec<Rc<Gitignore>>);

impl Ignores {
    /// Adds the rules of `folder`, and tells `problem` of any file that cannot be used.
    pub fn enter(mut self, folder: &Path, problem: &mut dyn FnMut(String)) -> Self {
        let mut files = vec![folder.join(".gitignore"), folder.join(".ignore")];
        if let Some(git) = git_folder(folder) {
            // What lies above a repository has no say in it.
            self.0 = vec![Rc::new(GitignoreBuilder::new(folder).build_global().0)];
            files.insert(0, git.join("info/exclude"));
        }
        let mut builder = GitignoreBuilder::new(folder);
        for file in files {
            match read(&file) {
                // As in git, a line that is no valid pattern matches nothing.
                Ok(rules) => rules.lines().for_each(|line| drop(builder.add_line(None, line))),
                Err(error) => problem(format!("{}: {error}", file.display())),
            }
        }
        match builder.build() {
            Ok(rules) => self.0.extend((!rules.is_empty()).then(|| Rc::new(rules))),
            Err(error) => problem(format!("the ignore files in {}: {error}", folder.display())),
        }
        self
    }

    pub fn hides(&self, path: &Path, is_folder: bool) -> bool {
        let nearest = self.0.iter().rev().map(|rules| rules.matched(path, is_folder)).find(|found| !found.is_none());
        nearest.is_some_and(|found| found.is_ignore())
    }
}

/// Where the repository whose root is `folder` keeps its shared files. A linked worktree points there in two steps.
fn git_folder(folder: &Path) -> Option<PathBuf> {
    let git = folder.join(".git");
    if git.is_dir() {
        return Some(git);
    }
    let own = folder.join(read(&git).ok()?.strip_prefix("gitdir:")?.trim());
    Some(own.join(read(&own.join("commondir")).ok()?.trim()))
}

/// A missing file is empty.
fn read(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&text::decode(&load(path)?.unwrap_or_default()).1).into_owned())
}
