//! The seam for readers of the journal, of which the loop knows nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toprope_config::{Loaded, SuperLong};
pub use toprope_journal::Kinds;
use toprope_journal::{Entry, Series, Visibility};
use toprope_policy::{Policy, Request};
use toprope_protocol::event::SessionEnd;
use toprope_protocol::{Error, ErrorCode, Event, Limits, Notice, Todo, Usage};
use toprope_tools::HttpBuilder;

use crate::resolve::agents::{self, Agent};
use crate::role::{self, Stance};
use crate::roster::Absence;
use crate::state::{Fact, Private, read_event};
use crate::{Host, Inspection, Stored};

/// Records read at a time. The journal is free for other sessions between pages.
const PAGE: usize = 256;

/// Looks at a run just before its `session.end`, and may raise notices about it.
pub trait Reader: Send + Sync {
    /// What is amiss with its settings. As a part of `resolve`, it starts nothing.
    fn check(&self, _host: &Host, _loaded: &Loaded) -> Vec<Notice> {
        Vec::new()
    }

    /// It is dropped if it has not finished shortly after an abort.
    fn run_ending<'a>(&'a self, run: &'a EndingRun<'a>) -> BoxFuture<'a, Vec<Notice>>;
}

/// A run whose events are all stored, but for its last.
pub struct EndingRun<'a> {
    pub host: &'a Host,
    pub session: Stored,
    /// The run's events are those with a higher `seq`.
    pub after_seq: u64,
    /// Its `session.end`, but for the notices that readers add.
    pub end: &'a SessionEnd,
    pub loaded: &'a Loaded,
    pub http: &'a HttpBuilder,
}

/// An event, or a private record that a reader can use. Each names its kind.
#[derive(Debug, Clone)]
pub enum Record {
    Event(Box<Event>),
    /// `requests`: what a decision saw.
    Requests {
        call: String,
        requests: Vec<Request>,
    },
    /// `limits`: those that a run started with.
    Limits(Box<Limits>),
    /// `spend`: a model request that was not a turn.
    Spend {
        usage: Usage,
        cost_usd: Option<f64>,
    },
    /// `todos`
    Todos {
        task: Option<String>,
        todos: Vec<Todo>,
    },
    /// `rollback`: changes were taken back.
    Rollback,
    /// `recovered`: the run had crashed, and what follows of it was written afterwards.
    Recovered,
}

impl Clone for Stored {
    fn clone(&self) -> Self {
        Self::of(&self.host, &self.row)
    }
}

impl Stored {
    /// The records whose `seq` is above `after`, in order. It blocks, and holds one page in memory.
    pub fn records<'a>(&'a self, after: u64, kinds: Kinds<'a>) -> impl Iterator<Item = Result<Record, Error>> + 'a {
        let (mut page, mut next_page) = (Vec::new().into_iter(), Some(after));
        std::iter::from_fn(move || {
            if page.len() == 0 {
                match self.entries(next_page.take()?, kinds) {
                    Ok(entries) => {
                        next_page = entries.get(PAGE - 1).map(|entry| entry.seq);
                        page = entries.into_iter();
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            page.next().map(|entry| self.decode(&entry))
        })
        .filter_map(Result::transpose)
    }

    /// Whether some process has the session open.
    pub fn is_open(&self) -> bool {
        crate::session::claim(&self.host, &self.row).is_err_and(|error| error.code == ErrorCode::SessionBusy)
    }

    /// The folder that its config came from, which is never a worktree made for it.
    pub fn config_directory(&self) -> PathBuf {
        let below = Path::new(&self.row.directory).strip_prefix(&self.row.workspace).unwrap_or(Path::new(""));
        Path::new(&self.row.origin).components().chain(below.components()).collect()
    }

    /// The workspace that it was started from.
    pub fn origin(&self) -> &str {
        &self.row.origin
    }

    /// Keeps a few figures about a run, among those of `agent` in this session's origin.
    pub fn add_digest(&self, agent: &str, digest: &impl Serialize) -> Result<(), Error> {
        let body = serde_json::to_string(digest).map_err(|cause| self.host.store_error(cause))?;
        let added = self.host.journal()?.add_digest(self.row.key, Series { folder: self.origin(), agent }, &body);
        added.map_err(|cause| self.host.store_error(cause))
    }

    fn entries(&self, after: u64, kinds: Kinds<'_>) -> Result<Vec<Entry<'static>>, Error> {
        self.host.journal()?.page(self.row.key, after, PAGE, kinds).map_err(|cause| self.host.store_error(cause))
    }

    fn decode(&self, entry: &Entry<'_>) -> Result<Option<Record>, Error> {
        let record = match entry.visibility {
            Visibility::Event => read_event(entry, &self.row.id).map(|event| Some(Record::Event(event.into()))),
            Visibility::Private => serde_json::from_str(&entry.body).map(|Private { task, fact }| match fact {
                Fact::Requests { call, requests } => Some(Record::Requests { call, requests }),
                Fact::Limits(limits) => Some(Record::Limits(limits)),
                Fact::Spend { usage, cost_usd } => Some(Record::Spend { usage, cost_usd }),
                Fact::Todos(todos) => Some(Record::Todos { task, todos }),
                Fact::Rollback { .. } => Some(Record::Rollback),
                Fact::Recovered => Some(Record::Recovered),
                _ => None,
            }),
        };
        record.map_err(|cause| {
            self.host.store_error(format!("record {} of session {} is unreadable ({cause})", entry.seq, self.row.id))
        })
    }
}

impl Host {
    /// The newest `most` digests of `agent` in a workspace, oldest first.
    pub fn digests<T: DeserializeOwned>(&self, folder: &str, agent: &str, most: u32) -> Result<Vec<T>, Error> {
        let bodies =
            self.journal()?.digests(Series { folder, agent }, most).map_err(|cause| self.store_error(cause))?;
        bodies.iter().map(|body| serde_json::from_str(body).map_err(|cause| self.store_error(cause))).collect()
    }

    /// The agents that have digests in a workspace.
    pub fn digested_agents(&self, folder: &str) -> Result<Vec<String>, Error> {
        self.journal()?.agents_in(folder).map_err(|cause| self.store_error(cause))
    }

    pub fn now_ms(&self) -> u64 {
        self.clock.now_ms()
    }
}

/// How an agent came to be at work.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lineage {
    /// The agent that led the run.
    pub lead: String,
    /// Whether the prompt was routed to it.
    pub routed: bool,
    /// The subagents from the lead down to this one.
    pub below: Vec<String>,
}

/// What an agent's calls would be judged by.
#[derive(Debug, Clone)]
pub struct Terms {
    pub policy: Policy,
    pub limits: Limits,
    /// The `steps` of the agent that leads.
    pub steps: Option<u64>,
    pub super_long: bool,
    /// The tools and MCP servers that rules, modes, the bundle or `tools.builtin` withhold, each with the reason.
    withheld: BTreeMap<String, String>,
    servers: Vec<String>,
}

impl Terms {
    pub fn why_withheld(&self, tool: &str) -> Option<&String> {
        let server = || self.servers.iter().find(|server| toprope_extensions::mcp::may_offer(server, tool));
        self.withheld.get(tool).or_else(|| self.withheld.get(server()?))
    }
}

impl Inspection {
    pub fn terms(&self, lineage: &Lineage) -> Result<Terms, Error> {
        let (setup, resolved) = (&*self.setup, &self.setup.resolved);
        let lead = agents::find(&resolved.agents, &lineage.lead, Agent::can_lead)?;
        let mut stance =
            if lineage.routed { Stance { depth: 0, ..setup.lead()?.beneath(lead) } } else { Stance::leading(lead) };
        for name in &lineage.below {
            stance = stance.beneath(agents::find(&resolved.agents, name, Agent::takes_tasks)?);
        }
        let policy = role::policy(setup, &stance);
        let withheld = role::roster(setup, &stance, &policy, None).into_iter().filter_map(|slot| {
            let absence = slot.tool.err().filter(Absence::is_a_bound)?;
            Some((slot.name, absence.reason))
        });
        let config = resolved.config();
        Ok(Terms {
            withheld: withheld.collect(),
            servers: config.mcp.keys().cloned().collect(),
            policy,
            limits: resolved.loaded.limits.clone(),
            steps: config.agent.get(&lead.name).and_then(|agent| agent.steps).map(u64::from),
            super_long: config.autonomous && config.super_long != SuperLong::Off,
        })
    }
}
