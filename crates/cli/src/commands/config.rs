//! `toprope config`

use serde_json::json;

use super::{Outcome, host, print, print_json};
use crate::flags::Assembly;
use crate::view::{show_notice, table};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the JSON Schema of config files instead
    #[arg(long, conflicts_with = "json")]
    schema: bool,
    #[command(flatten)]
    assembly: Assembly,
}

pub fn main(args: Args) -> Outcome {
    if args.schema {
        return print_json(&toprope_config::schema());
    }
    let inspection = host().inspect(&args.assembly.options())?;
    let loaded = inspection.config();
    if let Some(error) = &loaded.invalid_options {
        return Err(error.clone().into());
    }
    if args.json {
        return print_json(&json!({ "values": loaded.effective(), "notices": loaded.notices }));
    }
    let shown = print(&table(loaded.effective().into_iter().map(|row| [row.key, row.value.to_string(), row.source])));
    loaded.notices.iter().for_each(show_notice);
    shown
}
