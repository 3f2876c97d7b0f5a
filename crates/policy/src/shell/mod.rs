//! What a shell line runs, reads and writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::place::{FileView, Place};
use crate::request::{Target, excerpt};

/// How a command treats a link at the end of a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// It follows the link, as `>` does.
    Target,
    /// It acts on the link itself, as `rm` does.
    Name,
}

impl Reach {
    pub fn resolve(self, path: &Path, place: &Place, files: &dyn FileView) -> PathBuf {
        match (self, path.parent(), path.file_name()) {
            (Self::Name, Some(folder), Some(name)) => place.resolve(folder, files).join(name),
            _ => place.resolve(path, files),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub commands: Vec<Target>,
    pub destructive: Vec<Target>,
    /// Operands that name something on disk.
    pub reads: BTreeSet<PathBuf>,
    pub writes: BTreeSet<(PathBuf, Reach)>,
    pub unknown_writes: BTreeSet<String>,
}

pub(crate) fn analyze(line: &str, _: &Path, _: &Place, _: &dyn FileView) -> Findings {
    let unknown = Target::UnknownCommand { text: excerpt(line), why: "it was not analysed".to_owned() };
    Findings { commands: vec![unknown], ..Findings::default() }
}
