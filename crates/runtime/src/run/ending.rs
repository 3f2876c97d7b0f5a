//! How a run ends: in time, with nothing left running, every call closed, and a named reason.

use std::convert::Infallible;
use std::time::Duration;

use toprope_config::SuperLong;
use toprope_policy::budget::{Budget, Stop};
use toprope_protocol::{EndReason, EventKind, GoalStatus};

use super::{Halt, Halted, Run, answer};
use crate::clock::millis;
use crate::role::Role;
use crate::state::Interruption;
use crate::sync::{blocking, lock};

/// How often the time limits are read again, since a reload may lower one.
const RECHECK: Duration = Duration::from_secs(10);

impl Run {
    pub(super) fn is_super_long(lead: &Role) -> bool {
        lead.autonomous() && lead.setup.resolved.config().super_long != SuperLong::Off
    }

    pub(super) fn budget<'a>(&self, lead: &'a Role) -> Budget<'a> {
        lead.budget(lead.stance.goal.is_some() || Self::is_super_long(lead))
    }

    /// Halts the run when its time is up.
    pub(super) async fn watch_the_clock(&self, goal_limit: Option<(Duration, Stop)>) -> Infallible {
        loop {
            let elapsed = Duration::from_millis(self.now_ms().saturating_sub(self.began_ms));
            let nearest = time_limits(&self.last_lead()).chain(goal_limit.clone()).min_by_key(|(limit, _)| *limit);
            match nearest {
                Some((limit, stop)) if millis(limit) <= millis(elapsed) => {
                    self.halt(stop);
                    return std::future::pending().await;
                }
                nearest => {
                    let left = nearest.map_or(RECHECK, |(limit, _)| limit.saturating_sub(elapsed));
                    self.core.host.clock.sleep(left.min(RECHECK)).await;
                }
            }
        }
    }

    pub(super) async fn end(&self, answer: Result<String, Halted>) {
        *lock(&self.control.steering) = None;
        let lead = self.last_lead();
        if answer.is_err() || !self.options.attended {
            let links = lead.setup.links.clone();
            links.context.end_jobs().await;
            if links.shell.has_leftovers() {
                blocking(move || links.shell.end_commands()).await;
            }
        }
        self.catch_up(None).await;
        self.recorder().close_calls(Interruption::Stop);
        self.stop_tracking();
        self.sync_notices(&lead);
        self.fail_on_notices();

        let halt = self.control.reason.get();
        let reason = self.reason(halt);
        self.end_hooks(reason).await;
        self.settle_goal(halt, reason);
        let mut end = self.recorder().view(|state| state.ending(reason));
        match (halt, answer) {
            (Some(Halt::Error(error)), _) => {
                self.recorder().record(None, EventKind::SessionError(error.clone().into()))
            }
            (Some(Halt::Stop(stop)), _) => {
                end.stop_code = Some(stop.code);
                self.recorder().record(None, EventKind::SessionError(stop.clone().into()));
            }
            (Some(Halt::Blocked(why) | Halt::Paused(why)), _) => end.text.clone_from(why),
            (None, Ok(text)) => (end.text, end.output) = answer::shaped(&lead, text),
            _ => {}
        }
        self.core.finish(&self.control, end);
    }

    fn reason(&self, halt: Option<&Halt>) -> EndReason {
        let verified = self.last_lead().stance.goal.is_some() && self.goal_status() == Some(GoalStatus::Complete);
        match halt {
            None if !verified && self.recorder().view(|state| state.run.unanswered) => EndReason::Blocked,
            None => EndReason::Completed,
            Some(Halt::Aborted) => EndReason::Aborted,
            Some(Halt::Error(_)) => EndReason::Error,
            Some(Halt::Stop(stop)) => stop.code.reason(),
            Some(Halt::Degraded) => EndReason::Degraded,
            Some(Halt::Blocked(_)) => EndReason::Blocked,
            Some(Halt::Paused(_)) => EndReason::Paused,
        }
    }

    /// No goal stays active without a run.
    fn settle_goal(&self, halt: Option<&Halt>, reason: EndReason) {
        let status = match reason {
            EndReason::BudgetLimited => GoalStatus::BudgetLimited,
            EndReason::Blocked => GoalStatus::Blocked,
            _ => GoalStatus::Paused,
        };
        let why = match halt {
            Some(Halt::Blocked(why) | Halt::Paused(why)) => why.clone(),
            Some(Halt::Stop(stop)) => stop.code.to_string(),
            Some(Halt::Error(error)) => error.code.to_string(),
            _ => reason.to_string(),
        };
        self.recorder().leave_goal(status, Some(why));
    }
}

fn time_limits(lead: &Role) -> impl Iterator<Item = (Duration, Stop)> + use<> {
    let loaded = &lead.setup.resolved.loaded;
    let budget = loaded.limits.seconds.map(|seconds| (Duration::from_secs(seconds), Budget::out_of_time(seconds)));
    let super_long = match loaded.config.super_long {
        SuperLong::On(limit) if lead.autonomous() => {
            let message = "Super-Long reached its deadline; `super_long.duration_hours` raises it, up to 72.".into();
            Some((limit, Stop { message, ..Budget::out_of_time(limit.as_secs()) }))
        }
        _ => None,
    };
    budget.into_iter().chain(super_long)
}
