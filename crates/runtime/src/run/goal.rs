//! Goals: a frozen contract first, and "done" only when the runtime's own checks pass.

use std::time::Duration;

use serde_json::json;
use toprope_model::ToolCall;
use toprope_policy::budget::Stop;
use toprope_protocol::event::{Reminder, ReminderKind};
use toprope_protocol::{Check, Contract, EventKind, Goal, GoalStatus, Notice, NoticeCode, StopCode, ToolStatus};
use toprope_tools::Output;

use super::calls::command_call;
use super::worker::Worker;
use super::{Halt, Halted, Run};
use crate::role::GoalPhase;
use crate::state::{GoalState, Item};

const REPLIES_WITHOUT_CONTRACT: u64 = 3;
const REPLIES_WITHOUT_CALLS: u64 = 4;

const PLAN: &str = "This is a goal. Before any work, look at the code and call goal_contract with acceptance criteria \
and the commands that check them. You can change nothing until it is accepted.";
const WORK: &str = "The goal is not complete. Keep working, then call update_goal with status `complete` to have it \
checked. If it cannot be reached without a person, call update_goal with status `blocked`.";
const OUTDATED: &str = "Files changed after the goal's checks had passed, so it is active again. When you have finished, \
call update_goal with status `complete`.";

/// A goal in words, for a model that may have lost its history.
pub(super) fn describe(goal: &Goal) -> String {
    let contract = goal.contract.as_ref().map(|contract| format!("\nIts contract: {}", json!(contract)));
    format!("Goal ({}): {}{}", goal.status, goal.objective, contract.unwrap_or_default())
}

fn out_of_budget(code: StopCode, used: String, flag: &str) -> Stop {
    Stop {
        code,
        message: format!("The goal used its {used}."),
        hint: format!("`/goal resume {flag}` raises the limit."),
    }
}

impl Run {
    fn goal<T>(&self, look: impl FnOnce(&GoalState) -> T) -> Option<T> {
        self.recorder().view(|state| state.goal.as_ref().map(look))
    }

    pub(super) fn goal_status(&self) -> Option<GoalStatus> {
        self.goal(|state| state.goal.status)
    }

    pub(super) fn goal_phase(&self) -> GoalPhase {
        if self.goal(|state| state.goal.contract.is_some()) == Some(true) {
            GoalPhase::Working
        } else {
            GoalPhase::Planning
        }
    }

    /// Starts a new goal, in place of any earlier one and what that had used.
    pub(super) fn set_goal(&self, goal: Goal) {
        self.core.clear_goal();
        self.activate(goal, PLAN.into());
    }

    pub(super) fn take_up_goal(&self, goal: Goal) {
        let words = format!("{}\n{}", describe(&goal), if goal.contract.is_some() { WORK } else { PLAN });
        self.activate(goal, words);
    }

    /// The reminder comes first, since those after the update count the model's idle replies.
    fn activate(&self, goal: Goal, words: String) {
        let reminder = EventKind::Reminder(Reminder::new(ReminderKind::Goal, words));
        self.recorder().record_all(None, [reminder, EventKind::GoalUpdated(goal)].map(Item::from));
    }

    /// Passed checks say nothing of the files that this run changes afterwards.
    pub(super) fn reopen_outdated_goal(&self) {
        let outdated = self.goal(|state| state.outdated.then(|| state.goal.clone())).flatten();
        if let Some(mut goal) = outdated.filter(|_| self.last_lead().stance.goal.is_some()) {
            goal.status = GoalStatus::Active;
            self.activate(goal, OUTDATED.into());
        }
    }

    /// The model has stopped: sends it back if the goal is still active, and says whether it did.
    pub(super) fn hold_to_goal(&self) -> Result<bool, Halted> {
        let Some((true, idle)) = self.goal(|state| (state.is_active(), state.idle_replies + 1)) else {
            return Ok(false);
        };
        let (words, most, lacking) = match self.goal_phase() {
            GoalPhase::Planning => (PLAN, REPLIES_WITHOUT_CONTRACT, "valid contract"),
            GoalPhase::Working => (WORK, REPLIES_WITHOUT_CALLS, "tool call"),
        };
        if idle >= most {
            let why = format!("The model replied {most} times with no {lacking}. `/goal resume` carries on.");
            return Err(self.halt(Halt::Paused(why)));
        }
        self.recorder().record(None, EventKind::Reminder(Reminder::new(ReminderKind::Goal, words.into())));
        Ok(true)
    }

    pub(super) fn check_goal_tokens(&self) -> Result<(), Halted> {
        let spent =
            |state: &GoalState| state.goal.token_budget.filter(|&most| state.is_active() && state.tokens_used >= most);
        match self.goal(spent).flatten() {
            Some(most) => {
                Err(self.halt(out_of_budget(StopCode::TokenLimit, format!("{most} tokens"), "--budget TOKENS")))
            }
            None => Ok(()),
        }
    }

    /// How long this run may take before `goal` has used its time. `used_ms` is what earlier runs took.
    pub(super) fn goal_time_limit(goal: &Goal, used_ms: u64) -> Option<(Duration, Stop)> {
        let seconds = goal.seconds_budget?;
        let left = Duration::from_secs(seconds).saturating_sub(Duration::from_millis(used_ms));
        Some((left, out_of_budget(StopCode::TimeLimit, format!("{seconds} s"), "--time-budget SPAN")))
    }
}

impl Worker<'_> {
    pub async fn freeze_contract(&self, call: &ToolCall, contract: Contract) -> Result<Output, Halted> {
        let Some(mut goal) = self.run.goal(|state| state.goal.clone()) else {
            return Ok(Output::error("There is no goal."));
        };
        goal.contract = Some(contract.clone());
        self.record(EventKind::GoalUpdated(goal));
        let failures = self.run_checks(call, &contract.checks).await?;
        if failures.is_empty() {
            let message = "Every check of the goal passed before any work was done, so they prove nothing.";
            let hint = "Review the result yourself, or set the goal again and say what must be checked.";
            self.run.raise(Notice::new(NoticeCode::GoalCheckVacuous, message, hint));
        }
        let now = if failures.is_empty() { "All checks pass already.".into() } else { self.report(&failures).await };
        Ok(Output::ok(format!("The contract is frozen. Do the work, then call update_goal.\n\n{now}")))
    }

    pub async fn verify_goal(&self, call: &ToolCall) -> Result<Output, Halted> {
        let contract = self.run.goal(|state| state.goal.contract.clone().filter(|_| state.is_active())).flatten();
        let Some(contract) = contract else { return Ok(Output::error("No goal is active. Give your final answer.")) };
        let failures = self.run_checks(call, &contract.checks).await?;
        if failures.is_empty() {
            self.run.recorder().leave_goal(GoalStatus::Complete, None);
            return Ok(Output::ok("Every check passed, and the goal is complete. Give your final answer."));
        }
        Ok(Output::error(format!("The goal is still active.\n\n{}", self.report(&failures).await)))
    }

    /// Runs each check as a `bash` call of its own, and describes those that did not pass.
    async fn run_checks(&self, call: &ToolCall, checks: &[Check]) -> Result<Vec<String>, Halted> {
        let (checker, mut failures) = (Worker::beneath(self.run, &call.id, None), Vec::new());
        for (index, check) in checks.iter().enumerate() {
            let as_call = command_call(format!("{}_check_{index}", call.id), &check.command);
            let result = checker.run_batch(&[as_call]).await?.pop();
            self.run.check()?;
            let passed = |result: &toprope_protocol::event::ToolResult| {
                result.status == ToolStatus::Ok && result.metadata.get("exitCode").is_some_and(|code| code == 0)
            };
            if !result.as_ref().is_some_and(passed) {
                let output =
                    result.map_or_else(|| "Not run: a limit on calls was reached.".into(), |result| result.output);
                failures.push(format!("Check {} fails: {}\n{output}", check.id, check.command));
            }
        }
        Ok(failures)
    }

    async fn report(&self, failures: &[String]) -> String {
        self.last_role().setup.links.context.cut(&failures.join("\n\n")).await
    }
}
