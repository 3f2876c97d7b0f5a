//! Opening sessions and following their runs.

use std::sync::Arc;

use serde_json::{Value, json};
use toprope_runtime::{Clock, CustomTool, Events, Feed, Host, Options, Response, Session};

use super::{Log, ManualClock, Mock, PATIENCE, Reply, Scratch, call};

pub struct Rig {
    pub scratch: Scratch,
    pub mock: Mock,
    pub clock: Arc<ManualClock>,
    /// What the next session is opened with.
    pub options: Options,
}

impl Rig {
    /// `config` goes into the user's config file.
    pub fn new(mock: Mock, config: Value) -> Self {
        let mut scratch = Scratch::with_mock(&mock);
        scratch.configure(config);
        let mut options = Options::default();
        options.directory = Some(scratch.repo.clone());
        Self { scratch, mock, clock: Arc::default(), options }
    }

    pub fn attended(mut self) -> Self {
        self.options.attended = true;
        self
    }

    /// Adds the host's tool `deploy`. Its permission is of no known class, so it is asked for.
    pub fn with_deploy(mut self) -> Self {
        let deploy = CustomTool::new("deploy", "Deploys.", json!({"type": "object"}), async |_| Ok("deployed".into()));
        self.options.custom_tools.push(deploy);
        self
    }

    pub fn now(&self) -> u64 {
        self.clock.now_ms()
    }

    /// A new one each time, as a new process would have.
    pub fn host(&self) -> Host {
        Host::with_clock(self.scratch.env.iter().cloned().collect(), self.clock.clone())
    }

    pub async fn open(&self) -> Session {
        self.host().open(self.options.clone()).await.unwrap()
    }

    pub async fn reopen(&self, session: Session) -> Session {
        session.close().await;
        let mut options = self.options.clone();
        options.resume = Some(session.id().into());
        self.host().open(options).await.unwrap()
    }

    /// Starts a prompt or a slash command.
    pub fn send(&self, session: &Session, words: &str) -> Following {
        let events = match words.starts_with('/').then(|| command(session, words).unwrap()) {
            Some(Response::Started(events)) => events,
            Some(Response::Text(text)) => panic!("{words} started nothing: {text}"),
            None => session.prompt(words.into(), Feed::Stored).unwrap(),
        };
        Following { events, clock: self.clock.clone(), log: Log::default() }
    }

    /// One whole run in a new session.
    pub async fn run(&self, words: &str) -> Log {
        let session = self.open().await;
        let log = self.send(&session, words).finish().await;
        session.close().await;
        log
    }
}

pub fn command(session: &Session, words: &str) -> Result<Response, toprope_protocol::Error> {
    let (name, arguments) = words.split_once(' ').unwrap_or((words, ""));
    session.command(name.trim_start_matches('/'), arguments.into(), Feed::Stored)
}

/// What a slash command that starts no run says.
#[track_caller]
pub fn answer_to(session: &Session, words: &str) -> String {
    match command(session, words) {
        Ok(Response::Text(text)) => text,
        other => panic!("{words}: {other:?}"),
    }
}

pub struct Following {
    events: Events,
    clock: Arc<ManualClock>,
    pub log: Log,
}

impl Following {
    /// `None` once the events have ended.
    pub async fn step(&mut self) -> Option<Value> {
        let event = tokio::time::timeout(PATIENCE, self.events.next()).await;
        let event = json!(event.unwrap_or_else(|_| panic!("nothing came after {:?}", self.log))?);
        self.log.0.push(event.clone());
        Some(event)
    }

    /// The next event of a type. Waits before retries pass at once.
    pub async fn until(&mut self, kind: &str) -> Value {
        loop {
            let Some(event) = self.step().await else { panic!("no {kind} came: {:?}", self.log) };
            if event["type"] == kind {
                return event;
            }
            if let Some(ms) = event["retryInMs"].as_u64() {
                self.clock.advance(ms).await;
            }
        }
    }

    pub async fn finish(mut self) -> Log {
        self.until("session.end").await;
        self.log
    }
}

pub fn deploy() -> Reply {
    call("deploy", json!({}))
}

pub fn task(prompt: &str) -> Value {
    json!({"description": "A part", "prompt": prompt, "subagent_type": "general"})
}

pub fn read(path: &str) -> Reply {
    call("read", json!({"filePath": path}))
}

/// A contract with one criterion, which `command` checks.
pub fn contract(command: &str) -> Reply {
    let check = json!({"id": "c1", "command": command, "covers": ["a1"]});
    call("goal_contract", json!({"acceptance": [{"id": "a1", "text": "It is there"}], "checks": [check]}))
}

pub fn claim_complete() -> Reply {
    call("update_goal", json!({"status": "complete"}))
}
