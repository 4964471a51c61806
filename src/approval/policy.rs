//! ApplyPolicies, read. What is faulty in one never lets more through than was meant.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::core::{Selector, SelectorExt};

use super::window::Window;
use crate::api::apply_policy::{ApplyPolicySpec, Freeze};
use crate::model::{EnvironmentId, digest};
use crate::plan::Plan;
use crate::plan::rules::{self, Answer, Effect, Question, RuleResult};
use crate::record::{Approved, Edit, OpenRule, Record};
use crate::value::text::printable;

type Labels = BTreeMap<String, String>;

/// How many openings are tried for a time at which the windows of several policies meet.
const MOST_OPENINGS: usize = 400;

pub struct Policy {
    pub name: String,
    pub spec: ApplyPolicySpec,
    /// Each with what follows from it.
    pub faults: Vec<String>,
    namespaces: Selector,
    environments: Selector,
    /// Those of the spec that are valid.
    windows: Vec<Window>,
    /// One for each rule.
    questions: Vec<Result<Question, String>>,
}

impl Policy {
    pub fn new(name: &str, spec: Result<ApplyPolicySpec, String>) -> Self {
        let mut faults = Vec::new();
        let spec = spec.unwrap_or_else(|why| {
            faults.push(format!("It freezes every Environment, since {}.", printable(&why)));
            ApplyPolicySpec {
                freeze: Some(Freeze { reason: "its spec can't be read".to_owned() }),
                ..Default::default()
            }
        });
        let [namespaces, environments] =
            [&spec.namespace_selector, &spec.environment_selector].map(|selector| {
                Selector::try_from(selector.clone().unwrap_or_default()).unwrap_or_else(|error| {
                    faults.push(format!(
                        "A selector selects all, since it is invalid: {}.",
                        printable(&error.to_string())
                    ));
                    Selector::default()
                })
            });
        let windows = spec.windows.iter().map(Window::new);
        let windows = windows.filter_map(|it| {
            it.map_err(|why| faults.push(format!("A window never opens, since {why}."))).ok()
        });
        let windows = windows.collect();
        let questions: Vec<_> = spec.rules.iter().map(|rule| Question::parse(&rule.when)).collect();
        for (rule, question) in spec.rules.iter().zip(&questions) {
            let fault = match question {
                Err(why) => Some(format!("matches every plan, since it is invalid: {why}")),
                Ok(question) => question.mistake(),
            };
            if let Some(fault) = fault {
                let stop = if fault.ends_with('?') { "" } else { "." };
                faults.push(format!("The rule {} {fault}{stop}", rule.name));
            }
        }
        Self { name: name.to_owned(), spec, faults, namespaces, environments, windows, questions }
    }

    /// None unless it goes by an Environment's own labels.
    fn selector_digest(&self) -> Option<String> {
        let selector =
            self.spec.environment_selector.as_ref().filter(|_| !self.environments.selects_all())?;
        Some(digest(selector)[..16].to_owned())
    }

    /// When it stops letting applies start, if it lets them at `time`.
    fn closes(&self, time: Timestamp) -> Option<Timestamp> {
        if self.spec.windows.is_empty() {
            return Some(Timestamp::MAX);
        }
        self.windows.iter().filter_map(|window| window.closes(time)).max()
    }
}

impl PartialEq for Policy {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.spec == other.spec
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// In the order of their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policies(pub Vec<Arc<Policy>>);

impl Policies {
    fn those(&self, test: impl Fn(&Policy) -> bool) -> Self {
        Self(self.0.iter().filter(|policy| test(policy)).cloned().collect())
    }

    pub fn for_namespace(&self, labels: &Labels) -> Self {
        self.those(|policy| policy.namespaces.matches(labels))
    }

    /// A tenant can edit the labels, so a policy that the `record` names holds without them.
    pub fn for_environment(&self, labels: &[&Labels], record: &Record) -> Self {
        self.those(|policy| {
            let is_bound = record
                .policies
                .get(&policy.name)
                .is_some_and(|it| policy.selector_digest().as_ref() == Some(it));
            is_bound || labels.iter().any(|labels| policy.environments.matches(labels))
        })
    }

    /// The edits that make the `record` name those which go by labels.
    pub fn bindings(&self, record: &Record) -> Vec<Edit> {
        let by_labels = self.0.iter().filter_map(|policy| Some((&policy.name, policy.selector_digest()?)));
        let new = by_labels.filter(|(name, selector)| record.policies.get(*name) != Some(selector));
        new.map(|(name, selector)| Edit::Bind(name.clone(), selector)).collect()
    }

    pub fn find(&self, test: impl Fn(&ApplyPolicySpec) -> bool) -> Option<&Policy> {
        self.0.iter().map(AsRef::as_ref).find(|policy| test(&policy.spec))
    }

    pub fn min_interval(&self) -> Option<Duration> {
        self.0.iter().filter_map(|policy| policy.spec.min_interval).map(Duration::from).max()
    }

    /// The first that has no window open at `time`.
    pub fn closed(&self, time: Timestamp) -> Option<&Policy> {
        self.0.iter().map(AsRef::as_ref).find(|policy| policy.closes(time).is_none())
    }

    /// When the first of the windows closes that are open at `time`.
    pub fn closing(&self, time: Timestamp) -> Option<Timestamp> {
        self.0.iter().filter_map(|policy| policy.closes(time)).min().filter(|end| *end < Timestamp::MAX)
    }

    /// The first time from `time` on at which each has a window open.
    pub fn opening(&self, mut time: Timestamp) -> Option<Timestamp> {
        for _ in 0..MOST_OPENINGS {
            let Some(closed) = self.closed(time) else { return Some(time) };
            time = closed.windows.iter().filter_map(|window| window.opens_after(time)).min()?;
        }
        None
    }

    pub fn has_rules(&self) -> bool {
        self.find(|spec| !spec.rules.is_empty()).is_some()
    }

    pub fn judge(&self, environment: &EnvironmentId, plan: &Plan) -> Vec<RuleResult> {
        let (facts, changes) =
            rules::of_steps(environment, plan.changes.iter().map(|(id, it)| (id, &it.step)));
        self.results(|question| question.ask_of_all(&facts, &changes))
    }

    /// Those that deny come first, so that a cut list has them.
    pub fn results(&self, ask: impl Fn(&Question) -> Answer) -> Vec<RuleResult> {
        let mut results = Vec::new();
        for policy in &self.0 {
            for (rule, question) in policy.spec.rules.iter().zip(&policy.questions) {
                let answer = question.as_ref().map_or_else(|why| Answer::Failed(why.clone()), &ask);
                let message = printable(rule.message.trim());
                let message = match &answer {
                    Answer::No => continue,
                    Answer::Yes | Answer::Unknown => message,
                    Answer::Failed(why) => {
                        format!("{message} (it counts as matched, since it fails: {why})").trim().to_owned()
                    }
                };
                results.push(RuleResult {
                    policy: policy.name.clone(),
                    rule: rule.name.clone(),
                    then: rule.then,
                    approvers: rule.approvers,
                    undecided: answer == Answer::Unknown,
                    message,
                });
            }
        }
        results.sort_by_key(|it| (it.undecided, it.then != Effect::Deny, it.then == Effect::Warn));
        results
    }

    /// Whether a rule that has come since its start forbids an apply with so many verified `approvers`.
    pub fn forbid(&self, environment: &EnvironmentId, approved: &Approved, approvers: usize) -> bool {
        let (facts, changes) = rules::of_steps(environment, approved.steps.iter());
        let results = self.results(|question| question.ask_of_all(&facts, &changes));
        // The steps judge only the rules that were open at the start.
        let is_judged = |rule: &OpenRule| approved.open_rules.iter().any(|it| it.when == rule.when);
        results.iter().any(|it| !it.undecided && it.would_stop(approvers))
            || !self.open_rules(&results, approvers).iter().all(is_judged)
    }

    /// The undecided rules that would stop an apply with so many verified `approvers`.
    pub fn open_rules(&self, results: &[RuleResult], approvers: usize) -> Vec<OpenRule> {
        let open = results.iter().filter(|it| it.undecided && it.would_stop(approvers)).flat_map(|result| {
            let rules = self.0.iter().filter(|it| it.name == result.policy).flat_map(|it| &it.spec.rules);
            let rules = rules.filter(|rule| rule.name == result.rule && rule.then == result.then);
            rules.map(|rule| OpenRule { when: rule.when.clone(), refusal: result.demand() })
        });
        open.collect()
    }
}
