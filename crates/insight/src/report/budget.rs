//! What a run used, against the limits that it started with.

use super::Tone;
use super::runs::Run;
use crate::words;

pub(super) struct Gauge {
    pub name: &'static str,
    pub used: String,
    /// The limit, and the share of it that was used.
    pub limit: Option<(String, f64)>,
}

impl Gauge {
    fn new(name: &'static str, used: u64, limit: Option<u64>, show: fn(u64) -> String) -> Self {
        Self { name, used: show(used), limit: limit.map(|limit| (show(limit), used as f64 / limit.max(1) as f64)) }
    }

    pub fn tone(&self) -> Tone {
        match self.limit {
            Some((_, 1.0..)) => Tone::Bad,
            Some((_, 0.8..)) => Tone::Warning,
            _ => Tone::Plain,
        }
    }
}

pub(super) fn gauges(run: &Run) -> Vec<Gauge> {
    let Run { limits, tally, last_turn, .. } = run;
    let if_autonomous = |limit: u64| run.start.autonomous.then_some(limit);
    let counts = [
        ("Turns", tally.turns, Some(if tally.turns > 0 { last_turn.total_max } else { limits.turns_total })),
        ("Calls in a segment", run.calls_in_a_segment(), if_autonomous(limits.calls_per_segment)),
        ("Continuations", last_turn.continuation, last_turn.continuation_max),
        ("Files changed", tally.files, if_autonomous(limits.files_total)),
        ("Lines changed", tally.lines, if_autonomous(limits.lines_total)),
        ("Tokens", tally.usage.total(), limits.tokens),
    ];
    let time = Gauge::new("Time", run.elapsed_ms(), limits.seconds.map(|s| s.saturating_mul(1000)), words::span);
    let share = |limit: f64| (words::dollars(Some(limit)), tally.cost_usd().map_or(0.0, |cost| cost / limit));
    let cost = Gauge { name: "Cost", used: words::dollars(tally.cost_usd()), limit: limits.cost_usd.map(share) };
    let counted = counts.into_iter().map(|(name, used, limit)| Gauge::new(name, used, limit, words::number));
    counted.chain([cost, time]).collect()
}
