//! The decision: one pure function from a request to a verdict.

use std::path::Path;
use std::sync::Arc;

use toprope_protocol::{
    Action, BUILTIN_PERMISSIONS, DecisionSource as Source, Notice, NoticeCode, PermissionMode, Rule, SandboxMode,
};

use crate::guard::{Guard, Guards};
use crate::place::{normalize, shown};
use crate::request::{Need, Request, Target, excerpt};
use crate::rules::Rules;
use crate::settings::Settings;
use crate::verdict::{Outcome, Tier, Verdict};
use crate::{grant, wildcard};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Class {
    Safe,
    Risk,
    InteractiveOnly,
    NeverAutoApprove,
    Unknown,
}

/// Rules and modes, ready to decide. Make a new one when a setting changes. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Policy {
    settings: Arc<Settings>,
    rules: Arc<Rules>,
    guards: Guards,
}

impl Policy {
    pub fn new(settings: Settings) -> Self {
        let rules = Arc::new(Rules::new(&settings));
        Self { guards: Guards::new(&settings, rules.clone()), rules, settings: Arc::new(settings) }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The classifier for checks after a call.
    pub fn guards(&self) -> &Guards {
        &self.guards
    }

    /// The strictest verdict on any of a request's targets.
    pub fn decide(&self, request: &Request) -> Verdict {
        let mut strictest = Verdict { outcome: Outcome::Pass, rule: None };
        if request.need == Need::Escalation && self.full_access() {
            return strictest;
        }
        let mut grants = Vec::new();
        let mut savable = true;
        for target in &request.targets {
            let rule = self.rules.find(&request.permission, target);
            let mut verdict = Verdict { outcome: self.outcome(request, target, rule), rule: rule.cloned() };
            if let Outcome::Ask { always, .. } | Outcome::Judge { always, .. } = &mut verdict.outcome {
                savable &= !always.is_empty();
                grants.append(always);
            }
            if verdict.strictness() > strictest.strictness() {
                strictest = verdict;
            }
        }
        // `always` promises that the same call is not asked again, so it covers every target or none.
        if savable && let Outcome::Ask { always, .. } | Outcome::Judge { always, .. } = &mut strictest.outcome {
            let mut seen = std::collections::HashSet::new();
            always.extend(grants.iter().filter(|rule| seen.insert(&rule.pattern)).cloned());
        }
        strictest
    }

    /// The table in `docs/permissions.md`. The first row that applies wins.
    fn outcome(&self, request: &Request, target: &Target, rule: Option<&Rule>) -> Outcome {
        let Settings { autonomous, mode, adjudicator, .. } = *self.settings;
        let permission = request.permission.as_str();
        let class = self.class(permission);
        let action = rule.map(|rule| rule.action);
        let unattended = autonomous && self.full_access();
        let tier = (autonomous && adjudicator).then(|| tier(permission, class, target)).flatten();
        let allow = |source| Outcome::Allow { source };
        let grants = || grant::propose(permission, target);

        // Rows 1 and 2.
        if let Some(rule) = rule.filter(|rule| rule.action == Action::Deny) {
            return Outcome::Deny { source: Source::Rule, reason: denied_by(rule, permission, target) };
        }
        if let Some(refusal) = self.guard_refusal(permission, target).or_else(|| self.mode_refusal(request, target)) {
            return refusal;
        }
        if request.need == Need::Screening {
            return Outcome::Pass;
        }
        // Rows 3 and 4.
        let interactive =
            request.need == Need::Interactive || matches!(class, Class::InteractiveOnly | Class::NeverAutoApprove);
        let not_static = matches!(target, Target::UnknownPath { .. });
        if not_static && !interactive && unattended {
            return allow(Source::Autonomous);
        }
        if not_static || interactive {
            return self.ask(needs_a_person(request, target), Vec::new(), self.counts_down(permission));
        }
        // Rows 5 to 7.
        if action == Some(Action::Allow) {
            return allow(Source::Rule);
        }
        if (autonomous && class == Class::Safe) || (unattended && class == Class::Risk && tier.is_none()) {
            return allow(Source::Autonomous);
        }
        // Row 8. A countdown here would make an `ask` rule weaker than the adjudicator that it displaces.
        if let Some(rule) = rule {
            let reason = format!("The rule {} asks about `{}`.", quoted(rule), excerpt(target.text()));
            return self.ask(reason, grants(), tier.is_none() && self.counts_down(permission));
        }
        // Rows 9 to 11.
        let still_judged = self.settings.adjudicator && self.settings.untrusted_sandbox;
        let confined = permission == "bash" && self.settings.os_sandbox && !self.full_access() && !still_judged;
        let accepted = mode == Some(PermissionMode::AcceptEdits)
            && permission == "edit"
            && matches!(target, Target::Path(path) if !path.is_outside() && self.guards.on_write(path).is_none());
        if class == Class::Safe || permission == "todowrite" || accepted {
            return allow(Source::Default);
        }
        if autonomous && (matches!(permission, "edit" | "task") || confined) {
            return allow(Source::Default);
        }
        if autonomous && class == Class::Unknown && !self.settings.strict_unknown {
            return allow(Source::Autonomous);
        }
        // Row 12.
        let reason = self.no_rule(permission, target);
        match tier {
            Some(tier) if mode.is_none() => Outcome::Judge { tier, reason, always: grants() },
            _ => self.ask(reason, grants(), tier.is_none() && self.counts_down(permission)),
        }
    }

    fn guard_refusal(&self, permission: &str, target: &Target) -> Option<Outcome> {
        let guarding = self.settings.autonomous && permission == "edit";
        let guard = match target {
            Target::Excessive { why, .. } => {
                let reason = format!("This line cannot be judged: {why}. Split it up, or put long text in a file.");
                return Some(Outcome::Deny { source: Source::Guard, reason });
            }
            Target::Path(path) if guarding => self.guards.on_write(path)?,
            // Whatever `$DIR` is, `$DIR/.git/config` is guarded.
            Target::UnknownPath { text } if guarding => self.guards.listed(text, false)?,
            _ => return None,
        };
        let what = match guard {
            Guard::Protected => "a protected path",
            Guard::Blocked => "a blocked path (`autonomy.budget.changes.blocked_paths`)",
        };
        let reason = format!(
            "`{}` is {what}, which cannot be written in autonomous mode. Do not try another way; if it must change, \
             say so in your reply.",
            excerpt(target.text())
        );
        Some(Outcome::Deny { source: Source::Guard, reason })
    }

    fn mode_refusal(&self, request: &Request, target: &Target) -> Option<Outcome> {
        // With no sandbox, an autonomous run has the guard for these paths.
        let isolated = !(self.full_access() && self.settings.autonomous)
            && matches!(target, Target::Path(path)
                if path.write && path.forms().any(|form| self.guards.is_isolated(form, path.folder)));
        let (source, reason) = match request.need {
            _ if isolated => (Source::Sandbox, "This path is in `isolation.protected`."),
            Need::Escalation => self.ruled_out("edit")?,
            _ => self.ruled_out(&request.permission)?,
        };
        Some(Outcome::Deny { source, reason: reason.to_owned() })
    }

    /// Why the modes leave no room for a permission.
    fn ruled_out(&self, permission: &str) -> Option<(Source, &'static str)> {
        let writes = matches!(permission, "edit" | "bash");
        if writes && self.settings.sandbox == SandboxMode::ReadOnly {
            Some((Source::Sandbox, "The sandbox is read-only: nothing can be written and no command can run."))
        } else if writes && self.settings.mode == Some(PermissionMode::Plan) {
            Some((Source::Rule, "`permission.mode` is `plan`: nothing can be written and no command can run."))
        } else if is_web(permission) && !self.full_access() && !self.settings.network {
            Some((Source::Sandbox, "The sandbox has no network (`isolation.network`)."))
        } else {
            None
        }
    }

    fn ask(&self, reason: String, always: Vec<Rule>, countdown: bool) -> Outcome {
        if self.settings.mode == Some(PermissionMode::DontAsk) {
            let reason = format!("{reason} `permission.mode` is `dontAsk`, so it is denied.");
            return Outcome::Deny { source: Source::Rule, reason };
        }
        Outcome::Ask { reason, always, countdown }
    }

    fn no_rule(&self, permission: &str, target: &Target) -> String {
        let text = excerpt(target.text());
        match (permission, target) {
            (_, Target::UnknownCommand { why, .. }) => format!("No rule can allow `{text}`: {why}."),
            ("external_directory", _) => format!("`{text}` is outside the workspace."),
            ("bash", _) if self.settings.autonomous && !self.full_access() && !self.settings.os_sandbox => {
                format!("No OS sandbox confines commands, and no rule allows `{text}`.")
            }
            _ => format!("No rule allows `{permission}` for `{text}`."),
        }
    }

    fn counts_down(&self, permission: &str) -> bool {
        let Settings { autonomous, idle_once, .. } = &*self.settings;
        let eligible = match &idle_once.permissions {
            Some(listed) => names(listed, permission),
            None => permission != "bash_destructive" && self.class(permission) != Class::NeverAutoApprove,
        };
        *autonomous && self.full_access() && idle_once.enabled && eligible
    }

    fn class(&self, permission: &str) -> Class {
        match permission {
            _ if permission == "computer" || names(&self.settings.never_auto_approve, permission) => {
                Class::NeverAutoApprove
            }
            "read" | "glob" | "grep" | "list" | "lsp" | "code_intelligence" | "skill" | "todoread" => Class::Safe,
            "edit" | "bash" | "external_directory" | "task" | "todowrite" => Class::Risk,
            _ if is_web(permission) => Class::Risk,
            "isolation_escalation" | "bash_destructive" | "hook" | "webmcp" => Class::InteractiveOnly,
            _ => Class::Unknown,
        }
    }

    fn full_access(&self) -> bool {
        self.settings.sandbox == SandboxMode::FullAccess
    }

    /// Whether a tool with this permission is offered to the model.
    pub fn offers(&self, permission: &str) -> bool {
        self.why_not_offered(permission).is_none()
    }

    /// The reason that health reports give for a tool that is not offered.
    pub fn why_not_offered(&self, permission: &str) -> Option<String> {
        if self.rules.denies_outright(permission) {
            return Some(format!("A rule denies `{permission}`."));
        }
        self.ruled_out(permission).map(|(_, reason)| reason.to_owned())
    }

    /// Whether a file is denied to `read`. The path is absolute, or relative to the workspace; links are not followed.
    pub fn hides(&self, path: &Path) -> bool {
        let workspace = &self.settings.workspace;
        self.rules.denies_path("read", &shown(&normalize(&workspace.join(path)), workspace))
    }

    /// One notice for each permission whose `ask` rules the modes override.
    pub fn inactive_ask_rules(&self) -> Vec<Notice> {
        let notice = |permission: &str| {
            let class = self.class(permission);
            let judged = self.settings.adjudicator && !matches!(permission, "edit" | "task" | "todowrite");
            let hint = match class {
                Class::Safe => "Turn autonomous mode off, or make the rule `deny`.",
                Class::Risk if self.full_access() && !judged => {
                    "Use `--sandbox workspace-write`, turn autonomous mode off, or make the rule `deny`."
                }
                _ => return None,
            };
            let message = format!("Autonomous mode allows `{permission}` without asking, although a rule says `ask`.");
            Some(Notice::new(NoticeCode::AskRuleInactive, message, hint).about(permission))
        };
        let asked = |permission: &&str| self.settings.autonomous && self.rules.has_ask(permission);
        BUILTIN_PERMISSIONS.iter().copied().filter(asked).filter(|name| self.offers(name)).filter_map(notice).collect()
    }
}

fn is_web(permission: &str) -> bool {
    matches!(permission, "webfetch" | "websearch" | "codesearch")
}

fn names(patterns: &[String], permission: &str) -> bool {
    patterns.iter().any(|pattern| wildcard::matches(pattern, permission))
}

/// The lowest tier that covers a target, if it is the adjudicator's to judge.
fn tier(permission: &str, class: Class, target: &Target) -> Option<Tier> {
    match (permission, target) {
        ("external_directory", Target::Path(path)) if !path.write => Some(Tier::Low),
        ("external_directory" | "bash", _) => Some(Tier::High),
        _ if is_web(permission) => Some(Tier::Low),
        _ => (class == Class::Unknown).then_some(Tier::Medium),
    }
}

fn quoted(rule: &Rule) -> String {
    format!("`{}: {}`", rule.permission, rule.pattern)
}

fn denied_by(rule: &Rule, permission: &str, target: &Target) -> String {
    let (rule, text) = (quoted(rule), excerpt(target.text()));
    match target {
        Target::UnknownCommand { why, .. } => {
            format!("`{text}` cannot be checked against the deny rule {rule}: {why}. Spell it out in plain commands.")
        }
        Target::Command { static_start: Some(_), .. } | Target::UnknownPath { .. } => {
            format!("The deny rule {rule} covers `{text}`, or what it may expand to. If it is not that, spell it out.")
        }
        _ => format!("The rule {rule} denies `{permission}` for `{text}`. Do not try to do the same another way."),
    }
}

fn needs_a_person(request: &Request, target: &Target) -> String {
    let text = excerpt(target.text());
    match target {
        Target::Destructive { why, .. } => format!("`{text}` {why}, which a rollback may not undo."),
        Target::UnknownPath { .. } => format!("The command writes to `{text}`, which is not a static path."),
        _ if request.need == Need::Escalation => format!("The sandbox does not allow writing `{text}`."),
        _ => format!("`{}` needs a person's approval for `{text}`.", request.permission),
    }
}
