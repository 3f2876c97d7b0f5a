//! Commands that no rollback can undo.

use std::path::Path;

use super::Reach;
use super::expand::Arg;
use super::options::{Options, Valued, git_subcommand};
use super::simple::Call;
use super::walk::Walker;
use super::world::World;
use super::writes::reach_of;
use crate::keywords::Words;
use crate::place::within;
use crate::request::{Target, excerpt};

const DEVICE: &str = "formats or erases a device";
const DATABASE: &str = "drops a database or its data";
const CLOUD: &str = "destroys cloud resources";

impl Walker<'_> {
    pub fn destructive(&mut self, text: &str, why: &str) {
        let text = excerpt(text);
        if self.is_new('!', &text) {
            self.found.destructive.push(Target::Destructive { text, why: why.to_owned() });
        }
    }

    pub fn destructive_command(&mut self, call: Call<'_>) {
        if let Some(why) = harm(call) {
            self.destructive(&call.text(), why);
        }
    }

    /// Judges the recursive removal of one operand.
    pub fn removal(&mut self, command: &str, tree: &Arg, world: &World) {
        if let Some(why) = self.harm_of_removal(tree, world) {
            self.destructive(command, why);
        }
    }

    fn harm_of_removal(&self, tree: &Arg, world: &World) -> Option<&'static str> {
        let known = match &tree.start {
            None if tree.text.is_empty() => return None,
            None => tree.clone(),
            Some(_) if has_git(Path::new(&tree.text)) => return Some("removes git's history"),
            Some(start) if start.is_empty() && (tree.text.starts_with('~') || tree.text == "$HOME") => {
                return Some("removes a home folder");
            }
            // A glob with too many matches to list.
            Some(start)
                if tree.text.strip_suffix("/*").is_some_and(|folder| start.strip_suffix('/') == Some(folder)) =>
            {
                Arg::plain(start)
            }
            Some(start) if start.is_empty() => {
                let everything = tree.text.split_once('/').is_some_and(|(_, rest)| rest == "*");
                return everything.then_some("removes everything from the root down if its variable is empty");
            }
            // Something in the last folder that is spelt out.
            Some(start) => Arg::plain(format!("{}…", start.trim_end_matches(|c| c != '/'))),
        };
        let Some(path) = self.path_of(&known, world) else {
            return has_git(Path::new(&known.text)).then_some("removes git's history");
        };
        let path = reach_of(&known, Reach::Name).resolve(&path, self.place, self.files);
        if self.place.workspace.starts_with(&path) {
            Some("removes the workspace")
        } else if self.place.home.starts_with(&path) {
            Some("removes the home folder")
        } else if let Ok(inside) = path.strip_prefix(&self.place.workspace) {
            has_git(inside).then_some("removes git's history")
        } else {
            // A home folder that is kept in `/tmp` is still not scratch.
            let in_home = |root: &Path| within(&path, &self.place.home) && within(&self.place.home, root);
            let scratch = self.place.scratch_root(&path).is_some_and(|root| root != path && !in_home(root));
            (!scratch).then_some("removes a folder outside the workspace")
        }
    }
}

fn has_git(path: &Path) -> bool {
    path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
}

fn harm(call: Call<'_>) -> Option<&'static str> {
    let (program, args) = (call.program(), call.args());
    let has = |words: &str| args.iter().any(|arg| words.split(' ').any(|word| arg.text == word));
    let starts = |start: &str| args.iter().any(|arg| arg.text.starts_with(start));
    let says = |phrases: &[&str]| {
        let texts: Vec<_> = args.iter().chain(call.input).map(|arg| Words::new(&arg.text)).collect();
        texts.iter().any(|text| phrases.iter().any(|phrase| text.has(phrase)))
    };
    let (harmful, why) = match program {
        "git" => return git(git_subcommand(args)),
        "wipefs" | "blkdiscard" | "mke2fs" | "mkswap" | "mkdosfs" => (starts("/dev/"), DEVICE),
        _ if program.starts_with("mkfs") => (starts("/dev/") || !args.iter().all(Arg::is_static), DEVICE),
        "fdisk" | "sfdisk" | "gdisk" | "sgdisk" | "parted" => (starts("/dev/") && !has("-l --list -p print"), DEVICE),
        "cryptsetup" => (has("luksFormat erase luksErase"), DEVICE),
        "diskutil" => (starts("erase") || starts("zeroDisk"), DEVICE),
        "dropdb" => (true, DATABASE),
        "mysqladmin" | "mariadb-admin" => (has("drop"), DATABASE),
        "psql" | "mysql" | "mariadb" | "sqlcmd" | "clickhouse-client" | "cockroach" | "cqlsh" => {
            (says(&["drop database", "drop schema", "drop keyspace", "drop table", "truncate"]), DATABASE)
        }
        "mongo" | "mongosh" => (says(&["dropDatabase"]), DATABASE),
        "redis-cli" | "valkey-cli" => (says(&["flushall", "flushdb"]), DATABASE),
        "rails" | "rake" | "bundle" => (has("db:drop db:reset db:purge"), DATABASE),
        "prisma" | "npx" | "bunx" | "pnpm" | "yarn" if has("migrate") => (has("reset"), DATABASE),
        "terraform" | "tofu" | "terragrunt" => (has("destroy") || (has("apply") && has("-destroy --destroy")), CLOUD),
        "pulumi" | "cdk" | "fly" | "flyctl" => (has("destroy"), CLOUD),
        "npx" | "bunx" => (has("cdk aws-cdk") && has("destroy"), CLOUD),
        "kubectl" | "oc" => (has("delete") && !starts("--dry-run") && !has("auth"), CLOUD),
        "helm" => (has("uninstall delete") && !starts("--dry-run"), CLOUD),
        "aws" => (starts("delete-") || starts("terminate-") || (has("s3") && has("rb rm --delete")), CLOUD),
        "gcloud" | "az" | "doctl" | "eksctl" | "gsutil" => (has("delete rm rb"), CLOUD),
        "gh" => (has("repo") && has("delete"), CLOUD),
        _ => return None,
    };
    (harmful && !has("--help")).then_some(why)
}

fn git(words: &[Arg]) -> Option<&'static str> {
    let (subcommand, args) = words.split_first()?;
    let options = || Options::anywhere(args, Valued("-o --push-option -e --exclude --repo"));
    match subcommand.text.as_str() {
        "push" => {
            let options = options();
            let by_refspec = options.operands.iter().any(|arg| arg.text.starts_with(['+', ':']) && arg.text != ":");
            let forced = options.has("-f --force --force-with-lease -d --delete --mirror --prune") || by_refspec;
            (forced && !is_dry_run(&options)).then_some("overwrites or deletes history on a remote")
        }
        "reset" => options().has("--hard").then_some("discards uncommitted work"),
        "clean" => (options().has("-f --force") && !is_dry_run(&options())).then_some("deletes untracked files"),
        _ => None,
    }
}

fn is_dry_run(options: &Options<'_>) -> bool {
    options.has("-n --dry-run") && !options.has("--no-dry-run")
}
