//! Undoing a session.

use std::collections::BTreeSet;
use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::footprint::{Change, Content, Hash, Head, Net, State, display, net_changes};
use crate::git::Git;
use crate::repo::{Location, Repo};
use crate::store::{Shelf, Shelves};
use crate::{Footprint, Site, disk, restore};

#[derive(Debug, Clone, Copy, Default)]
pub struct RollbackOptions {
    pub dry_run: bool,
    /// Go ahead although someone else changed a file or moved HEAD, or what is there now cannot be saved.
    pub force: bool,
}

/// A path that was left as it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Left {
    pub path: String,
    pub reason: String,
}

impl Left {
    fn new(path: &Path, reason: impl ToString) -> Self {
        Self { path: display(path), reason: reason.to_string() }
    }
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.reason)
    }
}

/// What a rollback did, or in a dry run would do.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// Should have been restored, and was not. The rollback has failed.
    pub conflicts: Vec<Left>,
    /// By-products and paths outside the workspace. They are listed, but are no failure.
    pub unrestorable: Vec<Left>,
    /// Why nothing was done, with both commits and the next step. The rollback has failed.
    pub refused: Option<String>,
    /// The shell line that takes HEAD back to where it was, and keeps the files.
    pub drop_commits: Option<String>,
    /// To be journalled after the others. Rolling back this one alone undoes the rollback.
    pub undo: Footprint,
}

/// Takes every path in the footprints back to its state before the first of them.
pub fn rollback(site: &Site, footprints: &[Footprint], options: RollbackOptions) -> Report {
    let mut report = Report::default();
    let Some(first) = footprints.first() else { return report };
    let root = disk::resolve(&site.root);
    let shelves = Shelves::new(site, &root);
    let head =
        Location::around(&root).map_or(Ok(Head::default()), |location| Repo::new(location).head(&Git::new(&site.env)));
    let objection = match &head {
        Ok(head) => foreign_move(footprints, head),
        Err(error) => Some(format!("HEAD cannot be read ({error})")),
    };
    if let Some(objection) = objection.filter(|_| !options.force) {
        report.refused =
            Some(format!("{objection}, so nothing was rolled back. Use --force to restore the files anyway."));
        return report;
    }
    report.undo.head = head.unwrap_or_default();
    if footprints.iter().any(|footprint| footprint.head_moved_to.is_some())
        && foreign_move(footprints, &report.undo.head).is_none()
    {
        report.drop_commits = return_command(&first.head, &report.undo.head);
    }

    let mut steps = Vec::new();
    for (path, net) in net_changes(footprints).into_iter().filter(|(_, net)| net.first != net.last) {
        match plan(&root, &shelves, path, &net, options) {
            Ok(step) => steps.extend(step),
            Err(reason) => report.conflicts.push(Left::new(path, reason)),
        }
    }
    let results =
        if options.dry_run { steps.iter().map(|_| Ok(())).collect() } else { restore::apply(&root, &shelves, &steps) };
    let above_others: BTreeSet<PathBuf> = steps.iter().filter_map(|step| Some(step.path.parent()?.into())).collect();
    for (step, result) in steps.into_iter().zip(results) {
        let is_file = |state: Option<State>| state.is_some_and(|state| !state.is_folder());
        match result {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && step.after.is_none() => {
                report
                    .unrestorable
                    .push(Left::new(&step.path, "the session made this folder, but it holds other files"));
            }
            Err(error) => report.conflicts.push(Left::new(&step.path, error)),
            Ok(()) => {
                // A folder that comes or goes with what is in it needs no line of its own.
                let is_told = step.before.is_some() == step.after.is_some() || !above_others.contains(&*step.path);
                if is_file(step.after) || (step.after.is_some() && !is_file(step.before) && is_told) {
                    report.restored.push(display(&step.path));
                } else if is_file(step.before) || is_told {
                    report.removed.push(display(&step.path));
                }
                report.undo.changes.extend((!options.dry_run).then_some(step));
            }
        }
    }
    let by_products: BTreeSet<_> = footprints.iter().flat_map(|footprint| &footprint.by_products).collect();
    let outside: BTreeSet<_> = footprints.iter().flat_map(|footprint| &footprint.outside).collect();
    report.unrestorable.extend(
        by_products.into_iter().map(|path| Left::new(path, "ignored files, caches and git's own data are not saved")),
    );
    report.unrestorable.extend(outside.into_iter().map(|path| Left::new(path, "it is outside the work tree")));
    report
}

/// The first move of HEAD that was not the session's own.
fn foreign_move(footprints: &[Footprint], now: &Head) -> Option<String> {
    let found = footprints.iter().skip(1).map(|footprint| &footprint.head).chain([now]);
    let (left, found) =
        footprints.iter().map(Footprint::head_after).zip(found).find(|(left, found)| left.commit != found.commit)?;
    let [left, found] = [left, found].map(|head| head.commit.as_deref().unwrap_or("no commit"));
    Some(format!("Someone else moved HEAD from {left} to {found}"))
}

fn return_command(start: &Head, now: &Head) -> Option<String> {
    let quoted = |branch: &str| format!("'{}'", branch.replace('\'', r"'\''"));
    let switch = match (&start.branch, &start.commit) {
        _ if start == now => return None,
        _ if start.branch == now.branch => String::new(),
        (Some(branch), _) => format!("git symbolic-ref HEAD {} && ", quoted(branch)),
        (None, Some(commit)) => format!("git update-ref --no-deref HEAD {commit} && "),
        (None, None) => return None,
    };
    Some(match &start.commit {
        Some(commit) => format!("{switch}git reset {commit}"),
        None => format!("{switch}git update-ref -d HEAD && git read-tree --empty"),
    })
}

/// The step that takes one path back, having saved what is there now. None if it is back already.
fn plan(
    root: &Path,
    shelves: &Shelves,
    path: &Path,
    net: &Net,
    options: RollbackOptions,
) -> Result<Option<Change>, String> {
    let absolute = root.join(path);
    let seen =
        if disk::is_diverted(root, path) { None } else { disk::look(&absolute).map_err(|error| error.to_string())? };
    let readable = seen.filter(|seen| seen.has_bytes() && seen.size <= disk::MAX_FILE_BYTES);
    let bytes = readable.and_then(|seen| disk::read(&absolute, seen.kind).ok());
    let unread = seen.map(|seen| seen.unread());
    let now = match (unread, &bytes) {
        (Some(state), Some(bytes)) => Some(State { content: Content::Blob(Hash::of(bytes)), ..state }),
        _ => unread,
    };
    let is = |state: Option<State>| state == now || state == unread;
    if is(net.first) {
        return Ok(None);
    }
    if net.first.is_some_and(|first| !first.is_folder() && first.blob().and_then(|hash| shelves.get(hash)).is_none()) {
        return Err("its old content was never saved, or has been pruned".to_owned());
    }
    if !options.force && (net.interleaved || !is(net.last)) {
        return Err("someone else has changed it; --force restores it anyway".to_owned());
    }
    let saved = match now.and_then(|state| state.blob()).zip(bytes) {
        Some((hash, bytes)) => {
            options.dry_run || shelves.keep(hash) || shelves.put(Shelf::Session, hash, &bytes).is_ok()
        }
        None => !now.is_some_and(|state| state.is_unsaved()),
    };
    if !saved && !options.force {
        return Err("it cannot be saved first, and may be the only copy; --force goes ahead".to_owned());
    }
    Ok(Some(Change { path: path.into(), before: now, after: net.first }))
}
