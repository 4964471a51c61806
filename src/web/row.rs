//! One Environment, with all that the fleet's view asks of it worked out once.

use kube::ResourceExt;

use crate::api::EnvironmentObject;
use crate::api::holds::Holds;
use crate::api::status::{Approval, CheckResult, Plan};
use crate::client::groups::likeness;
use crate::model::{EnvironmentId, digest};
use crate::status::conditions::{STALLED, holding};

/// Why an Environment needs a person, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Concern {
    Waiting,
    Drifted,
    Failing,
    Held,
    Stale,
}

impl Concern {
    pub const ALL: [Self; 5] = [Self::Waiting, Self::Drifted, Self::Failing, Self::Held, Self::Stale];

    /// In the URL.
    pub fn key(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Drifted => "drifted",
            Self::Failing => "failing",
            Self::Held => "held",
            Self::Stale => "stale",
        }
    }
}

pub struct Row {
    pub id: EnvironmentId,
    pub object: EnvironmentObject,
    pub holds: Holds,
    /// The same for waiting plans that make the same change.
    pub group: Option<String>,
    /// What a search looks through, in lower case.
    words: String,
    is_failing: bool,
}

impl Row {
    pub fn new(object: EnvironmentObject) -> Self {
        let id = object.id();
        let status = &object.status;
        let waiting = status.plan.as_ref().filter(|plan| plan.id.is_some());
        let labels: String = object.labels().iter().map(|(key, value)| format!(" {key}={value}")).collect();
        let plan = waiting.and_then(|plan| plan.id.as_deref()).unwrap_or_default();
        Self {
            holds: Holds::of(&object),
            group: waiting.map(|plan| digest(&likeness(&id, plan))[..16].to_owned()),
            words: format!("{id} {:?} {plan}{labels}", status.phase).to_lowercase(),
            is_failing: holding(status, STALLED).is_some()
                || status.checks.iter().any(|it| it.result == CheckResult::Failed),
            id,
            object,
        }
    }

    /// An empty `namespace` stands for all.
    pub fn is_found(&self, namespace: &str, terms: &[String]) -> bool {
        (namespace.is_empty() || *self.id.namespace == *namespace)
            && terms.iter().all(|term| self.words.contains(term))
    }

    pub fn has(&self, concern: Concern, is_stale: bool) -> bool {
        match concern {
            Concern::Waiting => self.group.is_some(),
            Concern::Drifted => self.object.status.drift.as_ref().is_some_and(|it| it.count > 0),
            Concern::Failing => self.is_failing,
            Concern::Held => !self.holds.0.is_empty(),
            Concern::Stale => is_stale,
        }
    }

    /// The one that the waiting plan has got.
    pub fn approval(&self) -> Option<&Approval> {
        let (_, id) = self.waiting()?;
        self.object.status.waiting_approval_of(id)
    }

    /// The plan that waits, with its id.
    pub fn waiting(&self) -> Option<(&Plan, &str)> {
        let plan = self.object.status.plan.as_ref()?;
        Some((plan, plan.id.as_deref()?))
    }
}
