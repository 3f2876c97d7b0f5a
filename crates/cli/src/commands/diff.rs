//! `toprope diff`

use std::process::ExitCode;

use super::{Outcome, host};
use crate::flags::Place;
use crate::view::{Stream, Style};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, a unique prefix, or `last`
    id: String,
    #[command(flatten)]
    place: Place,
}

pub fn main(args: Args) -> Outcome {
    let patch = host().stored(&args.id, &args.place.directory())?.diff()?;
    if Stream::Out.is_terminal() {
        for line in String::from_utf8_lossy(&patch.bytes).lines() {
            let style = match line.chars().next() {
                Some('+') => Style::Good,
                Some('-') => Style::Bad,
                Some(' ') => Style::Plain,
                _ => Style::Bold,
            };
            Stream::Out.line(style, line)?;
        }
    } else {
        Stream::Out.raw(&patch.bytes)?;
    }
    for path in &patch.omitted {
        Stream::Err.line(Style::Warning, &format!("changed, but not in the patch: {path}"))?;
    }
    Ok(ExitCode::SUCCESS)
}
