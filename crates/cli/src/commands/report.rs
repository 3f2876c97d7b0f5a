//! `toprope report`

use std::path::PathBuf;
use std::process::ExitCode;

use toprope_insight::Report;

use super::{Failure, Outcome, host, print};
use crate::flags::Place;
use crate::view::Stream;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A session's id, a unique prefix, or `last`
    id: String,
    /// Where to write it; `-` is stdout [default: toprope-report-ID.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write Markdown, as for a name that ends in .md
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    place: Place,
}

pub fn main(args: Args) -> Outcome {
    let session = host().stored(&args.id, &args.place.directory())?;
    let path = args.output.unwrap_or_else(|| {
        format!("toprope-report-{}.{}", session.info().id, if args.markdown { "md" } else { "html" }).into()
    });
    let named_markdown =
        path.extension().is_some_and(|it| ["md", "markdown"].iter().any(|md| it.eq_ignore_ascii_case(md)));
    let report = Report::of(&session)?;
    let text = if args.markdown || named_markdown { report.markdown() } else { report.html() };
    if path.as_os_str() == "-" {
        Stream::Out.raw(text.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    std::fs::write(&path, text).map_err(|cause| {
        Failure::Plain(format!("{} cannot be written: {cause}\n  Name another file with -o.", path.display()))
    })?;
    print(&path.to_string_lossy())
}
