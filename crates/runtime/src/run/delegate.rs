//! The work that tools leave to the runtime, because it is session state: todos, questions and subagents.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::json;
use toprope_model::ToolCall;
use toprope_policy::question;
use toprope_protocol::event::{QuestionAsked, Text};
use toprope_protocol::{DecisionSource, EventKind, Question, Todo};
use toprope_tools::{Delegation, Output};

use super::permit::{Ruling, decided};
use super::pipeline::denied;
use super::worker::Worker;
use super::{Halt, Halted};
use crate::queue::Answers;
use crate::resolve::agents::{self, Agent};
use crate::role::Role;
use crate::state::Fact;

impl Worker<'_> {
    /// Boxed, since a subagent's calls and a goal's checks come back through here.
    pub fn take_over<'a>(&'a self, call: &'a ToolCall, work: Delegation) -> BoxFuture<'a, Result<Output, Halted>> {
        Box::pin(async move {
            match work {
                Delegation::SetTodos(todos) => {
                    let output = Output::ok(todo_list(&todos));
                    self.record(Fact::Todos(todos));
                    Ok(output)
                }
                Delegation::ReadTodos => Ok(Output::ok(self.view(|thread| todo_list(&thread.todos)))),
                Delegation::Ask(questions) => self.put_questions(call, questions).await,
                Delegation::Task { agent, prompt } => self.run_subagent(call, &agent, prompt).await,
                Delegation::Contract(contract) => self.freeze_contract(call, contract).await,
                Delegation::VerifyGoal => self.verify_goal(call).await,
                Delegation::BlockGoal { reason } => {
                    self.run.halt(Halt::Blocked(reason));
                    Ok(Output::ok("The goal is blocked, and the run ends."))
                }
            }
        })
    }

    async fn put_questions(&self, call: &ToolCall, questions: Vec<Question>) -> Result<Output, Halted> {
        let role = self.role().await?;
        let patience = role.setup.resolved.config().question.wait_seconds.filter(|&seconds| seconds > 0);
        if self.run.options.answers_questions()
            && (!role.autonomous() || patience.is_some())
            && let Some(answers) = self.wait_for_answers(call, &questions, patience).await?
        {
            if answers.is_empty() {
                return Ok(denied("The user gave no answer."));
            }
            let told =
                questions.iter().zip(&answers).map(|(q, labels)| format!("\n- {}: {}", q.question, labels.join(", ")));
            return Ok(Output::ok(format!("The user answered:{}", told.collect::<String>())).with("answers", answers));
        }
        if !self.last_role().autonomous() {
            let why = "Nobody is there to answer, and autonomous mode is off. Ask in your final answer.";
            self.record(decided(call, "question", &[], &Ruling::Deny(DecisionSource::Unattended, why.into())));
            return Ok(denied(why));
        }
        let choices: Vec<question::Choice> = questions.iter().map(question::answer).collect();
        let told: String = choices.iter().map(|c| format!("\n- {}: {}", c.question, c.selected.join(", "))).collect();
        let text = format!("No person made these choices; Toprope did, by rule. Name them in your final answer.{told}");
        let output = Output::ok(text).with("autonomousDecisions", json!(choices));
        self.record(Fact::Choices(choices));
        Ok(output)
    }

    /// `None` once autonomous mode is on and `patience` has passed.
    async fn wait_for_answers(
        &self,
        call: &ToolCall,
        questions: &[Question],
        patience: Option<u64>,
    ) -> Result<Option<Answers>, Halted> {
        let core = &self.run.core;
        let request = format!("request_{}", core.recorder.view(|state| state.seq) + 1);
        let (mut ticket, mut switches) = (core.queue.ask_question(request.clone()), core.queue.watch());
        self.record(EventKind::QuestionAsked(QuestionAsked::new(request, call.id.clone(), questions.into())));
        let mut timer = core.host.clock.sleep(Duration::from_secs(patience.unwrap_or(0)));
        loop {
            let autonomous = self.role().await?.autonomous();
            let woken = self.run.until_halted(async {
                tokio::select! {
                    biased;
                    answers = &mut ticket.reply => Some(answers.ok()),
                    () = &mut timer, if autonomous => Some(None),
                    _ = switches.changed() => None,
                }
            });
            if let Some(answers) = woken.await? {
                return Ok(answers);
            }
        }
    }

    async fn run_subagent(&self, call: &ToolCall, agent: &str, prompt: String) -> Result<Output, Halted> {
        let parent = self.role().await?;
        let resolved = &parent.setup.resolved;
        let role = agents::find(&resolved.agents, agent, Agent::takes_tasks).and_then(|agent| {
            let own = agent.model.as_ref().filter(|_| resolved.bundle.model.is_none());
            let model = own.map_or_else(|| Ok(parent.model.clone()), |id| resolved.models().choose(id))?;
            Ok(Role::new(parent.setup.clone(), parent.stance.beneath(agent), model))
        });
        let role = match role {
            Ok(role) => role,
            Err(error) => return Ok(Output::error(format!("{} {}", error.message, error.hint))),
        };
        role.model
            .notices(&resolved.loaded)
            .chain(role.policy.inactive_ask_rules())
            .for_each(|notice| self.run.raise(notice));
        let worker = Worker::beneath(self.run, &call.id, Some(role));
        if worker.view(|thread| thread.prompts.is_empty()) {
            worker.record(EventKind::Prompt(Text::new(prompt)));
        }
        let answer = worker.work().await?;
        Ok(Output::ok(parent.setup.links.context.cut(&answer).await))
    }
}

pub(super) fn todo_list(todos: &[Todo]) -> String {
    let lines: Vec<String> = todos.iter().map(|todo| format!("[{}] {}", todo.status, todo.content)).collect();
    if lines.is_empty() { "There are no todos.".into() } else { lines.join("\n") }
}
