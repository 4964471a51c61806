//! A plan as a Preview has shown it, and whether a real plan is the same one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::show::verb;
use super::{Change, Detail, Plan, PlanOutcome};
use crate::allowance::checkpoint;
use crate::model::{Action, ResourceId, digest};
use crate::value::{Path, Shape, Value, fits, holds_secrets, revealed};

/// What has become of an approval by a Preview's id.
#[derive(Clone, Debug, PartialEq)]
pub enum Comparison {
    Same,
    /// The Environment's file is not the previewed one, which has this revision.
    OtherFile(String),
    /// The real plan is invalid or incomplete just now.
    Undecided,
    /// Each difference in words.
    Different(Vec<String>),
    Expired,
    /// No Preview of this Environment has given the id, or it was used.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Previewed {
    revision: String,
    service_account: String,
    /// The lineage and the serial of each state that is imported.
    states: Vec<(String, u64)>,
    #[serde(serialize_with = "revealed")]
    changes: BTreeMap<ResourceId, Outline>,
}

/// All of a change that an approval stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
struct Outline {
    action: Action,
    /// A digest of which object is changed through whom, and of what the step does to the record.
    subject: String,
    creates_first: bool,
    keeps_old: bool,
    /// Only unknown values force this replacement.
    may_be_an_update: bool,
    #[serde(serialize_with = "revealed")]
    before: Value,
    #[serde(serialize_with = "revealed")]
    after: Value,
    /// The provider settings, and what a backend sends besides the settings.
    #[serde(serialize_with = "revealed")]
    unseen: Value,
    /// The settings that change, each with its name as people may see it.
    paths: Vec<(Path, String)>,
}

holds_secrets!(Previewed, Outline);

impl Outline {
    fn of(change: &Change) -> Self {
        checkpoint();
        let step = &change.step;
        let from = step.from().map(|it| (&it.key, &it.external_id, it.settings.is_some()));
        let bindings = [step.from().map(|it| &it.binding), step.to().map(|it| &it.binding)];
        let places = bindings.map(|it| it.map(|it| (&it.type_name, &it.provisioner, &it.target)));
        let paperwork = (step.moved_from(), step.imports(), step.unprotects(), change.is_uncertain);
        let configuration = step.to().map(|to| to.binding.configuration.clone()).unwrap_or_default();
        let after = step.to().map(|to| to.planned.clone()).unwrap_or_default();
        let is_unknown = |path: &Path| after.get(path).is_some_and(|it| !it.is_known());
        Self {
            action: step.action(),
            subject: digest(&(from, places, paperwork)),
            creates_first: step.creates_first(),
            keeps_old: step.keeps_old(),
            may_be_an_update: !change.forced_by.is_empty() && change.forced_by.iter().all(is_unknown),
            before: step.from().and_then(|from| from.settings.clone()).unwrap_or_default(),
            unseen: Value::List(vec![configuration, change.unseen.clone()]),
            paths: change
                .differences
                .iter()
                .map(|it| (it.path.clone(), Detail::Public.path(&it.path)))
                .collect(),
            after,
        }
    }

    /// Whether it may have been there only because of an unknown value.
    fn may_be_needless(&self) -> bool {
        let is_unknown = |(path, _): &(Path, String)| self.after.get(path).is_some_and(|it| !it.is_known());
        match self.action {
            Action::Update => !self.paths.is_empty() && self.paths.iter().all(is_unknown),
            _ => self.may_be_an_update && self.paths.iter().all(is_unknown),
        }
    }

    /// How the `real` change is more than this one with its unknown values filled in, if it is.
    fn difference(&self, real: &Self) -> Option<String> {
        let has_become_an_update = self.may_be_an_update && real.action == Action::Update;
        if real.action != self.action && !has_become_an_update {
            return Some(format!("would be {}, and not {}", verb(real.action).1, verb(self.action).1));
        }
        if real.subject != self.subject {
            return Some("is another object, or has another Provisioner, import or move".to_owned());
        }
        // The defaults of a new object are none of an update's business.
        let own_paths = self.paths.iter().filter(|_| !has_become_an_update);
        let paths: BTreeMap<_, _> =
            real.paths.iter().chain(own_paths).map(|(path, name)| (name, path)).collect();
        for (name, path) in paths {
            let sides = [("would become", &self.after, &real.after), ("is now", &self.before, &real.before)];
            for (tense, shown, now) in sides {
                let [shown, now] = [shown, now].map(|all| all.get(path).unwrap_or_default());
                if !fills_in(&shown, &now) {
                    return Some(format!("has {name}, which {tense} {}", contrast(&now, &shown)));
                }
            }
        }
        let is_new_object = matches!(real.action, Action::Create | Action::Replace);
        let is_otherwise_the_same = has_become_an_update
            || (real.creates_first, real.keeps_old) == (self.creates_first, self.keeps_old)
                && (!is_new_object || fills_in(&self.after, &real.after));
        if is_otherwise_the_same && fills_in(&self.unseen, &real.unseen) {
            return None;
        }
        Some("differs in its order, its provider settings or something else that no setting shows".to_owned())
    }
}

/// A set with unknown elements comes in another order once they are known, and a plan doesn't say what is a set.
fn fills_in(shown: &Value, now: &Value) -> bool {
    if shown.is_known() {
        return fits(shown, now, &Shape::Any);
    }
    match shown.reveal() {
        Value::Map(map) => {
            let keys: BTreeSet<_> = map.keys().chain(now.entries().keys()).collect();
            keys.into_iter().all(|key| fills_in(shown.field(key), now.field(key)))
        }
        Value::List(wanted) => {
            let got = now.items();
            let in_order =
                || wanted.len() == got.len() && wanted.iter().zip(got).all(|(w, g)| fills_in(w, g));
            let in_any_order = || {
                got.len() <= wanted.len()
                    && wanted.iter().all(|w| got.iter().any(|g| fills_in(w, g)))
                    && got.iter().all(|g| wanted.iter().any(|w| fills_in(w, g)))
            };
            in_order() || in_any_order()
        }
        _ => true,
    }
}

/// A text may be real text, so only numbers and booleans are shown.
fn contrast(now: &Value, shown: &Value) -> String {
    let words = |value: &Value| match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => Some(Detail::Public.value(value)),
        _ => None,
    };
    match (words(now), words(shown)) {
        (Some(now), Some(shown)) => format!("{now}, and not {shown}"),
        _ => "another value".to_owned(),
    }
}

impl Previewed {
    /// What is read only shows in other steps, which answer for themselves.
    pub fn of(plan: &Plan) -> Self {
        let changes = plan.changes.iter().filter(|(_, change)| change.step.action() != Action::Read);
        Self {
            revision: plan.revision.clone(),
            service_account: plan.context.service_account.clone(),
            states: plan.imported_states.values().map(|it| (it.lineage.clone(), it.serial)).collect(),
            changes: changes.map(|(id, change)| (id.clone(), Outline::of(change))).collect(),
        }
    }

    /// `revision` is that of the Environment's file, which an invalid plan doesn't have.
    pub fn compare(&self, outcome: &PlanOutcome, revision: &str) -> Comparison {
        if outcome.plan().map_or(revision, |plan| &plan.revision) != self.revision {
            return Comparison::OtherFile(self.revision.clone());
        }
        let Some(plan) = outcome.plan().ok().filter(|_| !outcome.is_incomplete_beyond_holds()) else {
            return Comparison::Undecided;
        };
        let real = Self::of(plan);
        let mut differences = Vec::new();
        if real.service_account != self.service_account {
            differences.push(format!(
                "the service account is {}, and not {}",
                real.service_account, self.service_account
            ));
        }
        if real.states != self.states {
            differences.push("a state that is imported has changed".to_owned());
        }
        for id in real.changes.keys().chain(self.changes.keys()).collect::<BTreeSet<_>>() {
            let difference = match (self.changes.get(id), real.changes.get(id)) {
                (Some(shown), Some(real)) => shown.difference(real),
                (None, Some(real)) => Some(format!("would be {} too", verb(real.action).1)),
                (Some(shown), None) if !shown.may_be_needless() => {
                    Some(format!("would no longer be {}", verb(shown.action).1))
                }
                _ => None,
            };
            differences.extend(difference.map(|it| format!("{id} {it}")));
        }
        if differences.is_empty() && plan.changes.is_empty() {
            differences.push("nothing is left to change".to_owned());
        }
        if differences.is_empty() { Comparison::Same } else { Comparison::Different(differences) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::value;

    #[test]
    fn only_unknown_values_may_be_filled_in() {
        let list = |items: &[Value]| Value::List(items.to_vec());
        let shown = list(&[Value::Unknown, "b".into()]);
        for (now, is_same) in [
            (value!(["a", "b"]), true),
            (value!(["b", "c"]), true),
            (value!(["b"]), true),
            (shown.clone(), true),
            (value!(["a", "c"]), false),
            (value!(["a", "b", "c"]), false),
            (Value::Unknown, false),
        ] {
            assert_eq!(fills_in(&shown, &now), is_same, "{now:?}");
        }
        assert!(!fills_in(&value!(["a", "b"]), &value!(["b", "a"])));
        assert!(!fills_in(&value!({"a": 1}), &Value::map([("a", Value::Unknown)])));
        assert!(!fills_in(&Value::map([("a", Value::Unknown)]), &value!({"a": 1, "b": 2})));
    }
}
