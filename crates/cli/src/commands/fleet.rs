//! `toprope fleet`, which becomes `toprope-fleet`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::{Failure, Outcome};

const PROGRAM: &str = "toprope-fleet";

#[derive(Debug, clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Passed on as they are; `toprope fleet --help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn main(args: Args) -> Outcome {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(PROGRAM)).filter(|path| path.is_file());
    let program = beside.unwrap_or_else(|| PathBuf::from(PROGRAM));
    let error = Command::new(&program).args(args.words).exec();
    Err(Failure::Plain(match error.kind() {
        io::ErrorKind::NotFound => format!(
            "{PROGRAM} is neither beside toprope nor on PATH.\n  \
             It is a separate program: in Toprope's source, run `cargo install --locked --path crates/fleet`."
        ),
        _ => format!("Cannot run {}: {error}.", program.display()),
    }))
}
