//! `toprope drift`

use toprope_insight::drift::{self, Comparison, LEAST_BASELINE, Measure, Shift, Trend};

use super::{Outcome, host, print, print_json};
use crate::flags::Place;
use crate::view::table;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BASELINE_PLOTTED: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: Place,
}

pub fn main(args: Args) -> Outcome {
    let host = host();
    let workspace = host.inspect(&args.place.options())?.config().workspace.to_string_lossy().into_owned();
    let agents = drift::compare(&host, &workspace)?;
    if args.json {
        return print_json(&serde_json::json!({ "workspace": workspace, "agents": agents }));
    }
    if agents.is_empty() {
        return print(&format!("No run has finished in {workspace} yet. A baseline needs {LEAST_BASELINE}."));
    }
    print(&agents.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
}

fn describe(Comparison { agent, baseline_runs, recent_runs, measures, shifts }: &Comparison) -> String {
    if *recent_runs == 0 {
        return format!(
            "Agent {agent}: too few runs to compare ({baseline_runs}). The first {LEAST_BASELINE} make the baseline."
        );
    }
    let has_shifted = |trend: &Trend| shifts.iter().any(|shift| shift.measure == trend.measure);
    // One line a tool is enough, until something happens to it.
    let is_shown =
        |trend: &&Trend| has_shifted(trend) || !matches!(trend.measure, Measure::Used(_) | Measure::Offered(_));
    let row = |trend: &Trend| {
        let show = |mean: Option<f64>| mean.map_or_else(|| "-".into(), |mean| trend.measure.show(mean));
        let mark = if has_shifted(trend) { "shifted" } else { "" };
        [trend.measure.to_string(), show(trend.baseline), show(trend.recent), plot(trend, *recent_runs), mark.into()]
    };
    let heading = ["", "BASELINE", "RECENT", "EARLIER │ RECENT", ""].map(String::from);
    let rows = table([heading].into_iter().chain(measures.iter().filter(is_shown).map(row)));
    let alike = shifts.chunk_by(|a, b| a.origin() == b.origin());
    let told = |alike: &[Shift]| -> Vec<String> {
        alike.iter().map(Shift::figures).chain(alike.first().map(|shift| format!("  {}", shift.origin()))).collect()
    };
    let found: Vec<String> = alike.flat_map(told).collect();
    let verdict = if found.is_empty() { "No significant shift.".into() } else { found.join("\n") };
    format!("Agent {agent}: the last {recent_runs} of {} runs\n\n{rows}\n\n{verdict}", baseline_runs + recent_runs)
}

/// One bar a run, from zero. A run to which the measure does not apply is a dot.
fn plot(trend: &Trend, recent: usize) -> String {
    let (_, values) = trend.values.split_at(trend.values.len().saturating_sub(recent + BASELINE_PLOTTED));
    let top = if trend.measure.is_share() { 1.0 } else { values.iter().flatten().copied().fold(1.0, f64::max) };
    let bar =
        |value: &Option<f64>| value.and_then(|value| BARS.get((value / top * 7.0).round() as usize)).unwrap_or(&'·');
    let (earlier, recent) = values.split_at(values.len().saturating_sub(recent));
    earlier.iter().map(bar).chain(&['│']).chain(recent.iter().map(bar)).collect()
}
