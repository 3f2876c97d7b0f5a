//! Finding config files, and noticing when they change.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Environment;

/// What config is called in a folder.
struct Names {
    /// Lowest layer first.
    files: [&'static str; 2],
    folder: &'static str,
}

pub(crate) const NEW_FILE: &str = "toprope.json";
const TOPROPE: Names = Names { files: [NEW_FILE, "toprope.jsonc"], folder: ".toprope" };
const AX_CODE: Names = Names { files: ["ax-code.json", "ax-code.jsonc"], folder: ".ax-code" };

/// Each list runs from the lowest layer up.
pub(crate) struct Found {
    pub workspace: PathBuf,
    pub user: Vec<PathBuf>,
    pub project: Vec<PathBuf>,
    pub project_dirs: Vec<PathBuf>,
}

pub(crate) fn find(env: &Environment, directory: &Path, stamps: &mut Stamps) -> Found {
    let workspace = directory.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(directory);
    let mut files_in = |folder: &Path, names: &Names| -> Vec<PathBuf> {
        names.files.iter().map(|name| folder.join(name)).filter(|path| stamps.watch(path)).collect()
    };
    let user = env.config_dir().map(|folder| files_in(&folder, &TOPROPE)).unwrap_or_default();
    let (mut project, mut project_dirs) = (Vec::new(), Vec::new());
    let folders: Vec<&Path> = directory.ancestors().take_while(|folder| folder.starts_with(workspace)).collect();
    for folder in folders.into_iter().rev() {
        let mut files = files_in(folder, &TOPROPE);
        if files.is_empty() {
            files = files_in(folder, &AX_CODE);
        }
        project.extend(files.into_iter().filter(|path| !user.contains(path)));
        project_dirs.extend([TOPROPE, AX_CODE].iter().map(|names| folder.join(names.folder)).find(|it| it.is_dir()));
    }
    Found { workspace: workspace.to_owned(), user, project, project_dirs }
}

/// How the files that a load looked for were, just before it read them.
#[derive(Clone, Default)]
pub(crate) struct Stamps(Vec<(PathBuf, Result<Stamp, ErrorKind>)>);

#[derive(Clone, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// Unlike the modification time, these cannot be set back.
    #[cfg(unix)]
    identity: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Result<Self, ErrorKind> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let metadata: Metadata = path.metadata().map_err(|error| error.kind())?;
        Ok(Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            identity: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

impl Stamps {
    /// Notes how a path is now, and says whether anything may be there. A dead link is something.
    pub fn watch(&mut self, path: &Path) -> bool {
        let stamp = Stamp::of(path);
        let absent = matches!(stamp, Err(ErrorKind::NotFound | ErrorKind::NotADirectory)) && !path.is_symlink();
        self.0.push((path.to_owned(), stamp));
        !absent
    }

    pub fn changed(&self) -> bool {
        self.0.iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}
