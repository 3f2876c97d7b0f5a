//! Keeping the stream, the model and the hooks up to date with what is degraded.

use toprope_protocol::event::{NoticeCleared, Reminder, ReminderKind};
use toprope_protocol::{EventKind, Notice, NoticeCode};

use super::{Halt, Run};
use crate::role::Role;
use crate::state::Task;
use crate::sync::lock;
use crate::system_prompt::degradation;

#[derive(Default)]
pub(super) struct Ledger {
    /// The notices that the setup gave when it was last asked. One that it no longer gives has ended.
    standing: Vec<Notice>,
    /// The active notices that hooks have been run for.
    hooked: Vec<Notice>,
}

impl Run {
    pub(super) fn open_notices(&self, lead: &Role) {
        for notice in &self.opening_notices {
            self.recorder().raise(notice.clone());
        }
        lock(&self.notices).standing = lead.notices();
    }

    /// Tells a host that follows several runs which of the last one's notices no longer hold.
    pub(super) fn close_notices(&self, earlier: Vec<Notice>) {
        for over in earlier.into_iter().filter(|notice| !self.opening_notices.iter().any(|it| it.is_same(notice))) {
            self.recorder().record(None, EventKind::NoticeCleared(NoticeCleared::new(over.code, over.subject)));
        }
    }

    pub(super) fn raise(&self, notice: Notice) {
        self.recorder().raise(notice);
        self.fail_on_notices();
    }

    pub(super) fn clear(&self, code: NoticeCode) {
        self.recorder().clear(|notice| notice.code == code);
    }

    /// Raises what is new in the setup, and clears what has ended.
    pub(super) fn sync_notices(&self, lead: &Role) {
        let now = lead.notices();
        let before = std::mem::replace(&mut lock(&self.notices).standing, now.clone());
        let holds = |list: &[Notice], notice: &Notice| list.iter().any(|other| other.is_same(notice));
        self.recorder().clear(|notice| holds(&before, notice) && !holds(&now, notice));
        now.into_iter().for_each(|notice| self.raise(notice));
    }

    pub(super) fn fail_on_notices(&self) {
        let is_fatal = |notice: &Notice| self.options.fail_on_notice.iter().any(|filter| filter.matches(notice));
        if self.recorder().view(|state| state.run.notices.iter().any(is_fatal)) {
            self.halt(Halt::Degraded);
        }
    }

    /// Tells an agent's model of what it has not heard. `told` is what it has, and starts as the opening notices.
    pub(super) fn tell_of_notices(&self, task: Task<'_>, told: &mut Vec<Notice>) {
        let new = self.newly_active(told);
        if let Some(text) = degradation(&new) {
            self.recorder().record(task, EventKind::Reminder(Reminder::new(ReminderKind::Notice, text)));
        }
    }

    pub(super) fn notices_for_hooks(&self) -> Vec<Notice> {
        self.newly_active(&mut lock(&self.notices).hooked)
    }

    /// The active notices that are not in `known`, which then becomes the active ones.
    fn newly_active(&self, known: &mut Vec<Notice>) -> Vec<Notice> {
        let active = self.recorder().view(|state| state.run.notices.clone());
        let new = active.iter().filter(|notice| !known.iter().any(|other| other.is_same(notice))).cloned().collect();
        *known = active;
        new
    }
}
