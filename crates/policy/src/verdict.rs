//! The policy's answer to a request.

use toprope_protocol::{DecisionSource, Rule};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    pub outcome: Outcome,
    /// The rule or saved grant that matched, even if a mode overrode it.
    pub rule: Option<Rule>,
}

/// From loosest to strictest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// There was nothing to object to and nothing to approve.
    Pass,
    Allow {
        source: DecisionSource,
    },
    /// The adjudicator may allow it if its own tier is at least `tier`. Unless it rules, a person is asked with
    /// `reason` and `always`, and with no countdown.
    Judge {
        tier: Tier,
        reason: String,
        always: Vec<Rule>,
    },
    /// A person decides. `always` is what that reply would save; it is empty where nothing may be saved.
    Ask {
        reason: String,
        always: Vec<Rule>,
        /// Whether it may be allowed once by itself. A `webmcp` request also needs its bridge to be connected.
        countdown: bool,
    },
    /// `reason` is for the model.
    Deny {
        source: DecisionSource,
        reason: String,
    },
}

/// How much an adjudicator may allow. Each tier covers those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Web tools and outside reads.
    Low,
    /// MCP and custom tools.
    Medium,
    /// Commands and outside writes.
    High,
}

impl Verdict {
    /// A key by which the strictest of a call's verdicts is the greatest.
    pub fn strictness(&self) -> u8 {
        match self.outcome {
            Outcome::Pass => 0,
            Outcome::Allow { source: DecisionSource::Rule } => 1,
            Outcome::Allow { .. } => 2,
            Outcome::Judge { tier: Tier::Low, .. } => 3,
            Outcome::Judge { tier: Tier::Medium, .. } => 4,
            Outcome::Judge { tier: Tier::High, .. } => 5,
            Outcome::Ask { countdown: true, .. } => 6,
            Outcome::Ask { countdown: false, .. } => 7,
            Outcome::Deny { .. } => 8,
        }
    }
}
