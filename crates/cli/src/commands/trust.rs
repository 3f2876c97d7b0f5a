//! `toprope trust`

use toprope_config::trust::{self, State};

use super::{Outcome, host, print};
use crate::flags::Place;
use crate::view::table;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only show what needs trust, and whether it has it
    #[arg(long)]
    status: bool,
    /// Take trust back
    #[arg(long, conflicts_with = "status")]
    revoke: bool,
    #[command(flatten)]
    place: Place,
}

pub fn main(args: Args) -> Outcome {
    let inspection = host().inspect(&args.place.options())?;
    let loaded = inspection.config();
    let workspace = loaded.workspace.display();
    if args.revoke {
        trust::revoke(loaded)?;
        return print(&format!("{workspace} is not trusted."));
    }
    let status = trust::status(loaded);
    let state = match status.state {
        _ if !args.status => trust::grant(loaded).map(|()| "is trusted")?,
        State::Untrusted => "is not trusted",
        State::Lapsed => "was trusted, but its config has changed since",
        State::Trusted => "is trusted",
        State::TrustedByVariable => "is trusted by TOPROPE_TRUST_PROJECT_CONFIG",
    };
    let parts = table(status.parts.into_iter().map(|row| [row.key, row.value.to_string(), row.source]));
    let lead_in = if parts.is_empty() {
        "Nothing in its config needs trust."
    } else {
        "These count only with trust, which lapses when they change:"
    };
    print(&format!("{workspace} {state}. {lead_in}\n{parts}"))
}
