//! Which files merely followed HEAD to a commit older than the run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ring::digest;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::footprint::{Head, Name};
use crate::gaps::Gap;
use crate::git::{self, Format, Git, Oid};
use crate::repo::Location;
use crate::tree::Tree;

/// What there was before the run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Past {
    started: u64,
    /// The commits that refs pointed to.
    tips: BTreeSet<String>,
}

/// HEAD of each repository, by folder.
pub type Heads = BTreeMap<Name, Head>;

impl Past {
    pub fn take(tree: &mut Tree, heads: &Heads, started: u64) -> Self {
        let mut tips: BTreeSet<_> = heads.values().filter_map(|head| head.commit.clone()).collect();
        for repo in tree.repos.values() {
            match repo.location.run(&tree.git, &["rev-parse", "--all"], &[]) {
                Ok(output) => tips.extend(String::from_utf8_lossy(&output).lines().map(str::to_owned)),
                Err(error) => tree.gaps.note(Gap::Git, error),
            }
        }
        Self { started, tips }
    }

    /// A date alone proves nothing, since whoever commits chooses it. It counts only for a commit that a remote has.
    fn holds(&self, git: &Git, location: &Location, commit: &str) -> io::Result<bool> {
        let tips: String = self.tips.iter().map(|tip| format!("^{tip}\n")).collect();
        let args = ["rev-list", "--max-count=1", "--timestamp", "--ignore-missing", commit, "--stdin"];
        let newer = String::from_utf8_lossy(&location.run(git, &args, tips.as_bytes())?).into_owned();
        let Some(date) = newer.split_whitespace().next() else { return Ok(true) };
        Ok(date.parse().is_ok_and(|date: u64| date < self.started)
            && location.run(git, &["rev-list", "--max-count=1", commit, "--not", "--remotes", "--"], &[])?.is_empty())
    }

    /// Those of the changed paths that are now as an old commit has them, which HEAD has just moved to.
    pub fn followers(
        &self,
        tree: &mut Tree,
        before: &Heads,
        after: &Heads,
        changed: impl Fn(&Path) -> bool,
    ) -> BTreeSet<Name> {
        let mut followers = BTreeSet::new();
        for (folder, head) in after {
            let from = before.get(folder).and_then(|head| head.commit.as_deref());
            let to = head.commit.as_deref().filter(|to| Some(*to) != from);
            let Some((to, repo)) = to.zip(tree.repos.get(folder)) else { continue };
            let (location, format) = (&repo.location, Format::of(to.as_bytes()));
            let empty_tree = git::hex(format.id("tree", &[]).as_ref());
            let args = ["diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", from.unwrap_or(&empty_tree), to, "--"];
            let moved = self
                .holds(&tree.git, location, to)
                .and_then(|old| if old { location.run(&tree.git, &args, &[]) } else { Ok(Vec::new()) });
            let moved = moved.inspect_err(|error| tree.gaps.note(Gap::Git, error)).unwrap_or_default();
            let mut records = git::records(&moved);
            while let Some((fields, file)) = records.next().zip(records.next()) {
                let absolute = location.top.join(OsStr::from_bytes(file));
                let blob =
                    fields.split(|byte| *byte == b' ').nth(3).and_then(Oid::parse).filter(|_| !fields.ends_with(b"D"));
                let Some(path) = tree.relative(&absolute).filter(|path| changed(path)) else { continue };
                let follows = match tree.entries.get(path).filter(|entry| !entry.state.is_folder()).zip(blob) {
                    Some((entry, blob)) => {
                        disk::read(&absolute, entry.state.kind).is_ok_and(|bytes| checks_out_as(blob, format, &bytes))
                    }
                    None => blob.is_none() && tree.entries.get(path).is_none_or(|entry| entry.state.is_folder()),
                };
                if follows {
                    followers.insert(path.into());
                }
            }
        }
        followers
    }
}

/// Undoes the two conversions that need no program: CRLF line ends, and LFS.
fn checks_out_as(blob: Oid, format: Format, bytes: &[u8]) -> bool {
    let with_lf = || {
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        lines
            .flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, &[]], |text| [text, b"\n"]))
            .collect::<Vec<_>>()
            .concat()
    };
    let pointer = || {
        let sum = git::hex(digest::digest(&digest::SHA256, bytes).as_ref());
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{sum}\nsize {}\n", bytes.len())
    };
    blob.names(format, bytes) || blob.names(format, &with_lf()) || blob.names(format, pointer().as_bytes())
}
