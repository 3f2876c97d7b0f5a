//! `toprope notices`

use serde_json::json;
use toprope::NoticeCode;

use super::{Outcome, print, print_json};
use crate::view::table;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Outcome {
    let codes = NoticeCode::ALL.iter();
    if args.json {
        let describe = |c: &NoticeCode| json!({ "code": c, "source": c.source(), "severity": c.severity(), "meaning": c.meaning() });
        return print_json(&codes.map(describe).collect::<Vec<_>>());
    }
    print(&table(
        codes.map(|c| [c.as_str(), c.source().as_str(), c.severity().as_str(), c.meaning()].map(String::from)),
    ))
}
