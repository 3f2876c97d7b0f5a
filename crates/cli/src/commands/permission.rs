//! `toprope permission`

use super::{Outcome, host, print, print_json};
use crate::flags::Assembly;
use crate::view::show_notice;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Decide a request as a session would, and run nothing
    Check {
        /// Such as bash, edit or read
        permission: String,
        /// A whole command line for bash, else a path, URL or name
        pattern: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        assembly: Assembly,
    },
}

pub fn main(Args { action: Action::Check { permission, pattern, json, assembly } }: Args) -> Outcome {
    let inspection = host().inspect(&assembly.options())?;
    let found = inspection.explain(&permission, &pattern)?;
    inspection.config().notices.iter().for_each(show_notice);
    if json {
        return print_json(&found);
    }
    let source = found.source.map(|source| format!(" by {source}")).unwrap_or_default();
    let mut lines = vec![format!("{} ({}{source})", found.decision, found.permission)];
    lines.extend(found.rule.map(|rule| format!("rule: {} {:?}: {}", rule.permission, rule.pattern, rule.action)));
    lines.extend(found.reason);
    print(&lines.join("\n"))
}
