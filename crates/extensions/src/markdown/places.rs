//! Where the files are looked for, and reading them without leaving the repository.

use std::io;
use std::path::{Path, PathBuf};

use toprope_config::{Environment, Loaded, read_text};

use super::document::Document;

const MOST_FILE_BYTES: u64 = 256 << 10;
const MOST_ENTRIES: usize = 1000;
/// How many folders deep commands and agents may be.
const DEEPEST: usize = 3;

/// The folders that belong to a session. All are absolute, and none need exist.
#[derive(Debug, Clone)]
pub struct Places {
    pub workspace: PathBuf,
    /// The working directory, inside `workspace`.
    pub directory: PathBuf,
    /// Each `.toprope` or its stand-in, from the workspace down.
    pub project_dirs: Vec<PathBuf>,
    /// The user's Toprope config folder.
    pub config_dir: Option<PathBuf>,
    pub home: Option<PathBuf>,
}

/// Who a file belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
}

/// A folder to look in.
#[derive(Debug, Clone)]
pub(super) struct Shelf {
    pub path: PathBuf,
    /// The workspace, for a project's folder.
    confined_to: Option<PathBuf>,
}

/// A file with its name, or a folder that could not be listed.
pub(super) struct Entry {
    pub name: String,
    pub path: PathBuf,
    pub document: Result<Document, String>,
}

impl Places {
    pub fn new(loaded: &Loaded, env: &Environment, directory: &Path) -> Self {
        Self {
            workspace: loaded.workspace.clone(),
            directory: directory.to_owned(),
            project_dirs: loaded.project_dirs.clone(),
            config_dir: env.config_dir(),
            home: env.home(),
        }
    }

    /// Each folder called `kind`, lowest precedence first. At each level, Toprope's own comes after those in `shared`.
    pub(super) fn shelves(&self, kind: &str, shared: &[&str]) -> Vec<Shelf> {
        let shared_in = |folder: &Path| Vec::from_iter(shared.iter().map(|name| folder.join(name)));
        let users = self.home.iter().flat_map(|home| shared_in(home)).chain(self.config_dir.clone());
        let mut shelves: Vec<Shelf> = users.map(|path| Shelf { path: path.join(kind), confined_to: None }).collect();
        let levels = Vec::from_iter(self.directory.ancestors().take_while(|level| level.starts_with(&self.workspace)));
        for level in levels.into_iter().rev() {
            let own = self.project_dirs.iter().filter(|folder| folder.parent() == Some(level)).cloned();
            for path in shared_in(level).into_iter().chain(own).map(|folder| folder.join(kind)) {
                // The workspace may be the home folder.
                if shelves.iter().all(|shelf| shelf.path != path) {
                    shelves.push(Shelf { path, confined_to: Some(self.workspace.clone()) });
                }
            }
        }
        shelves
    }
}

impl Shelf {
    pub fn scope(&self) -> Scope {
        if self.confined_to.is_some() { Scope::Project } else { Scope::User }
    }

    /// `path` with its links resolved, if it may be read.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, String> {
        let resolved = |path: &Path| path.canonicalize().map_err(|error| format!("it cannot be opened: {error}"));
        let real = resolved(path)?;
        match &self.confined_to {
            Some(workspace) if !real.starts_with(resolved(workspace)?) => {
                Err("it is a link to a place outside the repository".to_owned())
            }
            _ => Ok(real),
        }
    }

    pub fn read(&self, path: &Path) -> Result<Document, String> {
        Document::parse(&read_text(&self.resolve(path)?, MOST_FILE_BYTES).map_err(|error| error.to_string())?)
    }

    /// What a folder holds, in order, less hidden names. One that is absent holds nothing, for one system call.
    pub fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, String> {
        let unlisted = |error| format!("the folder cannot be listed: {error}");
        let entries = match folder.read_dir() {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(Vec::new());
            }
            entries => entries.map_err(unlisted)?,
        };
        self.resolve(folder)?;
        let entries: Vec<_> = entries.take(MOST_ENTRIES + 1).collect::<io::Result<_>>().map_err(unlisted)?;
        if entries.len() > MOST_ENTRIES {
            return Err(format!("the folder has more than {MOST_ENTRIES} entries"));
        }
        let shown = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let mut paths: Vec<PathBuf> = shown.map(|entry| entry.path()).collect();
        paths.sort();
        Ok(paths)
    }

    /// Every `NAME.md`. One in a subfolder is named `folder/NAME`.
    pub fn documents(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        let mut folders = std::collections::VecDeque::from([(self.path.clone(), 0)]);
        let mut seen = 0;
        while let Some((folder, depth)) = folders.pop_front() {
            let listed = match self.list(&folder) {
                Ok(_) if depth > DEEPEST => Err(format!("it is more than {DEEPEST} folders deep")),
                Ok(paths) if seen + paths.len() > MOST_ENTRIES => {
                    Err(format!("there are more than {MOST_ENTRIES} files"))
                }
                listed => listed,
            };
            for path in listed.unwrap_or_else(|problem| {
                entries.push(self.entry(folder, Err(problem)));
                Vec::new()
            }) {
                seen += 1;
                if path.is_dir() {
                    folders.push_back((path, depth + 1));
                } else if is_markdown(&path) && !is_named(&path, "README.md") {
                    let document = self.read(&path);
                    entries.push(self.entry(path, document));
                }
            }
        }
        entries
    }

    fn entry(&self, path: PathBuf, document: Result<Document, String>) -> Entry {
        let name = path.strip_prefix(&self.path).unwrap_or(&path).with_extension("").to_string_lossy().into_owned();
        Entry { name, path, document }
    }
}

pub(super) fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}

pub(super) fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name))
}
