//! `toprope limits`

use super::{Outcome, host, print, print_json};
use crate::flags::Assembly;
use crate::view::show_notice;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    assembly: Assembly,
}

pub fn main(args: Args) -> Outcome {
    let inspection = host().inspect(&args.assembly.options())?;
    let report = inspection.limits()?;
    inspection.config().notices.iter().for_each(show_notice);
    if args.json { print_json(&report) } else { print(&report.to_string()) }
}
