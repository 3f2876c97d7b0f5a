use crate::event::{Failure, PermissionAsked, SessionEnd};
use crate::{
    Answers, CommandInfo, Error, ErrorCode, EventKind, Events, Feed, Goal, GoalBudget, Health, Modes, NotPending,
    PermissionReply, Prompt, Response,
};

/// One conversation in one directory. No other process can run it while it is open. Dropping it aborts its run and
/// ends its processes; [`Session::close`] also waits for that.
pub struct Session(pub(crate) toprope_runtime::Session);

impl Session {
    pub fn id(&self) -> &str {
        self.0.id()
    }

    /// Works a prompt to its end. A hard error is an `Err`; a stop is an ordinary end, with its `stop_code`.
    pub async fn run(&self, prompt: impl Into<Prompt>) -> Result<SessionEnd, Error> {
        let mut events = self.stream(prompt, Feed::Stored)?;
        let mut failure = None;
        while let Some(event) = events.next().await {
            match event.kind {
                EventKind::SessionError(error) => {
                    if let Failure::Error(code) = error.code {
                        failure = Some(Error::new(code, error.message, error.hint));
                    }
                }
                EventKind::SessionEnd(end) => return failure.map_or(Ok(end), Err),
                _ => {}
            }
        }
        Err(Error::new(ErrorCode::InternalError, "The run ended with no `session.end`.", "Resume the session."))
    }

    /// Starts a run, and gives its events up to its `session.end`. The run goes on if they are dropped.
    pub fn stream(&self, prompt: impl Into<Prompt>, feed: Feed) -> Result<Events, Error> {
        self.0.prompt(prompt.into(), feed)
    }

    /// Starts a goal: a run that is done only when the checks of its frozen contract pass.
    pub fn pursue(&self, objective: impl Into<Prompt>, budget: GoalBudget, feed: Feed) -> Result<Events, Error> {
        self.0.pursue(objective.into(), budget, feed)
    }

    /// Runs a slash command, named without its slash.
    pub fn command(&self, name: &str, arguments: impl Into<Prompt>, feed: Feed) -> Result<Response, Error> {
        self.0.command(name, arguments.into(), feed)
    }

    /// The commands that [`Session::command`] takes.
    pub fn commands(&self) -> Vec<CommandInfo> {
        self.0.commands()
    }

    /// Every event from now on, until the session is closed.
    pub fn subscribe(&self, feed: Feed) -> Events {
        self.0.subscribe(feed)
    }

    /// Adds words before the run's next turn. False if there is no run to take them.
    pub fn steer(&self, text: impl Into<String>) -> bool {
        self.0.steer(text.into())
    }

    /// Stops the run, and any `/loop`, with every process that they started. The session stays usable.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Answers a `permission.asked`.
    pub fn reply(&self, request: &str, reply: PermissionReply) -> Result<(), NotPending> {
        self.0.reply(request, reply)
    }

    /// Answers a `question.asked`.
    pub fn answer(&self, request: &str, answers: Answers) -> Result<(), NotPending> {
        self.0.answer(request, answers)
    }

    /// The permission requests that wait, oldest first.
    pub fn pending(&self) -> Vec<PermissionAsked> {
        self.0.pending()
    }

    /// Switches autonomous mode or the sandbox at once, during a run too.
    pub async fn switch(&self, modes: Modes) -> Result<(), Error> {
        self.0.switch(modes).await
    }

    pub fn goal(&self) -> Option<Goal> {
        self.0.goal()
    }

    /// The active notices, and every tool with the reason if it is absent.
    pub fn health(&self) -> Health {
        self.0.health()
    }

    /// Aborts any run and waits for its end, ends the session's processes, and lets others open it.
    pub async fn close(&self) {
        self.0.close().await;
    }
}
