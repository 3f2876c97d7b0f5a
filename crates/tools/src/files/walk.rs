//! Walking a tree as `glob`, `grep` and `list` see it, and gathering one page of results.

use std::path::Path;
use std::{fs, io};

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder};
use tokio_util::sync::CancellationToken;

use crate::cut::PAGE_BYTES;
use crate::{Context, Output};

const MAX_RESULTS: usize = 500;
const MAX_GLOB_BYTES: usize = 1024;

/// Result lines, and what kept them from being complete.
#[derive(Default)]
pub(crate) struct Results {
    text: String,
    count: usize,
    truncated: bool,
    unreadable: usize,
    first_problem: Option<String>,
}

impl Results {
    /// Adds a line, and says whether it fitted.
    pub fn push(&mut self, line: &str) -> bool {
        self.truncated |= self.count == MAX_RESULTS || self.text.len() + line.len() > PAGE_BYTES;
        if !self.truncated {
            self.count += 1;
            self.text.extend([line, "\n"]);
        }
        !self.truncated
    }

    pub fn unreadable(&mut self, problem: String) {
        self.unreadable += 1;
        self.first_problem.get_or_insert(problem);
    }

    pub fn finish(self, when_empty: &str) -> Output {
        let mut text = if self.count == 0 { format!("{when_empty}\n") } else { self.text };
        if self.truncated {
            text += &format!("[Stopped after {} results. Narrow the search to see the rest.]\n", self.count);
        }
        if let Some(problem) = self.first_problem {
            text += &format!("[{} could not be read. The first: {problem:.300}]\n", self.unreadable);
        }
        text.pop();
        Output::ok(text).with("count", self.count).with("truncated", self.truncated)
    }
}

/// Visits `root` and what is below it in order of name, until the results are full. Links below it are not followed.
pub(crate) fn walk(
    root: &Path,
    depth: Option<usize>,
    cancel: &CancellationToken,
    mut visit: impl FnMut(&DirEntry, &mut Results),
) -> Results {
    // In a repository, ignore files above its root do not count. Outside one, `.gitignore` is honoured all the same.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let entries = WalkBuilder::new(root)
        .current_dir(root)
        .hidden(false)
        .require_git(in_repository)
        .max_depth(depth)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let mut results = Results::default();
    for entry in entries {
        match entry {
            Ok(entry) => visit(&entry, &mut results),
            Err(error) => results.unreadable(error.to_string()),
        }
        if results.truncated || cancel.is_cancelled() {
            break;
        }
    }
    results
}

pub(crate) fn require_folder(path: &Path, context: &Context) -> Result<(), String> {
    let found =
        fs::metadata(path).and_then(|found| found.is_dir().then_some(()).ok_or(io::ErrorKind::NotADirectory.into()));
    found.map_err(|error| format!("Cannot open the folder {}: {error}.", context.shown(path)))
}

/// A glob that matches names at any depth, or, if it has a `/`, paths from the root of the walk.
pub(crate) struct Pattern {
    matcher: GlobSet,
}

impl Pattern {
    pub fn new(parameter: &str, glob: &str) -> Result<Self, String> {
        if glob.len() > MAX_GLOB_BYTES {
            return Err(format!("`{parameter}` is longer than {MAX_GLOB_BYTES} bytes. Use a shorter glob."));
        }
        let full = if glob.contains('/') { glob.trim_start_matches("./").to_owned() } else { format!("**/{glob}") };
        let glob = GlobBuilder::new(&full).literal_separator(true).empty_alternates(true).build();
        // A set reports a glob that is too large to compile, where a single matcher would panic.
        let matcher = glob.and_then(|glob| GlobSet::new([glob]));
        Ok(Self { matcher: matcher.map_err(|error| format!("`{parameter}` is not a valid glob: {}.", error.kind()))? })
    }

    pub fn matches(&self, root: &Path, entry: &DirEntry) -> bool {
        let below = entry.path().strip_prefix(root).ok().filter(|_| entry.depth() > 0);
        self.matcher.is_match(below.unwrap_or(entry.file_name().as_ref()))
    }
}
