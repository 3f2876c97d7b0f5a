//! From what a tool is about to do to the requests that it needs.

use std::path::Path;

use toprope_protocol::Access;

use crate::place::{Entry, FileView, Place, normalize, shown, within};
use crate::request::{Need, PathFacts, Request, Target};
use crate::shell::{self, Reach};

/// How many folders above a write are searched for a `CACHEDIR.TAG`.
const MAX_CACHE_DEPTH: usize = 16;

/// The requests for one access, at most one for each permission and need.
pub fn requests(access: &Access, place: &Place, files: &dyn FileView) -> Vec<Request> {
    let mut gathered = Gathered { place, files, requests: Vec::new() };
    match access {
        Access::Read { permission, path } => {
            let facts = gathered.facts(path, Reach::Target, false);
            gathered.add(permission, Need::Approval, [Target::Path(facts.clone())]);
            if *permission != "read" && !facts.folder {
                gathered.add("read", Need::Screening, [Target::Path(facts.clone())]);
            }
            gathered.outside_read(facts);
        }
        Access::Write { path } => gathered.write(path, Reach::Target, Need::Approval),
        Access::Command { line, workdir } => gathered.command(line, workdir),
        Access::Named { permission, pattern, require_interactive } => {
            let need = if *require_interactive { Need::Interactive } else { Need::Approval };
            gathered.add(permission, need, [Target::Name { text: pattern.clone() }]);
        }
    }
    gathered.requests.into_iter().map(|(permission, need, targets)| Request::new(permission, need, targets)).collect()
}

struct Gathered<'a> {
    place: &'a Place,
    files: &'a dyn FileView,
    requests: Vec<(&'a str, Need, Vec<Target>)>,
}

impl<'a> Gathered<'a> {
    fn add(&mut self, permission: &'a str, need: Need, targets: impl IntoIterator<Item = Target>) {
        for target in targets {
            match self.requests.iter_mut().find(|(name, known, _)| (*name, *known) == (permission, need)) {
                Some((.., targets)) => targets.push(target),
                None => self.requests.push((permission, need, vec![target])),
            }
        }
    }

    fn command(&mut self, line: &str, workdir: &Path) {
        let workdir = self.place.workspace.join(workdir);
        let found = shell::analyze(line, &workdir, self.place, self.files);
        self.add("bash", Need::Approval, found.commands);
        self.add("bash_destructive", Need::Approval, found.destructive);
        if workdir != self.place.workspace {
            let facts = self.facts(&workdir, Reach::Target, false);
            if self.place.scratch_root(Path::new(&facts.resolved)).is_none() {
                self.outside_read(facts);
            }
        }
        for path in &found.reads {
            self.add("read", Need::Screening, [Target::Path(self.facts(path, Reach::Target, false))]);
        }
        for (path, reach) in &found.writes {
            self.write(path, *reach, Need::Screening);
        }
        for text in found.unknown_writes {
            self.add("edit", Need::Screening, [Target::UnknownPath { text: text.clone() }]);
            self.add("external_directory", Need::Approval, [Target::UnknownPath { text }]);
        }
    }

    /// A command's write is screened, since `bash` is what gets approved; a file tool's is approved.
    fn write(&mut self, path: &Path, reach: Reach, need: Need) {
        let facts = self.facts(path, reach, true);
        let resolved = Path::new(&facts.resolved);
        let scratch = need == Need::Screening && self.place.scratch_root(resolved).is_some();
        self.add("edit", need, [Target::Path(facts.clone())]);
        if facts.is_outside() && !scratch {
            let listed = self.place.writable.iter().any(|folder| within(resolved, folder));
            // Listing a folder approves commands' writes there, though a deny rule still holds.
            self.add("external_directory", if listed { need } else { Need::Approval }, [outside(facts.clone())]);
            if !listed {
                self.add("isolation_escalation", Need::Escalation, [outside(facts.clone())]);
            }
        }
    }

    fn outside_read(&mut self, facts: PathFacts) {
        if facts.is_outside() && !self.place.readable.iter().any(|folder| within(Path::new(&facts.resolved), folder)) {
            self.add("external_directory", Need::Approval, [outside(facts)]);
        }
    }

    fn facts(&self, path: &Path, reach: Reach, write: bool) -> PathFacts {
        let Self { place, files, .. } = *self;
        let path = place.workspace.join(path);
        let (written, resolved) = (normalize(&path), reach.resolve(&path, place, files));
        let tagged = |folder: &Path| files.entry(&folder.join("CACHEDIR.TAG")) == Entry::File;
        let inside = resolved.ancestors().skip(1).take(MAX_CACHE_DEPTH);
        let mut folders = inside.take_while(|up| place.holds(up) && *up != place.workspace);
        PathFacts {
            written: shown(&written, &place.workspace),
            resolved: shown(&resolved, &place.workspace),
            write,
            folder: files.entry(&resolved) == Entry::Folder,
            own: write && (place.is_own(&written) || place.is_own(&resolved)),
            tagged_cache: write && written == resolved && folders.any(tagged),
        }
    }
}

/// A link in the workspace is known outside it only by where it leads.
fn outside(mut facts: PathFacts) -> Target {
    if Path::new(&facts.written).is_relative() {
        facts.written.clone_from(&facts.resolved);
    }
    Target::Path(facts)
}
