//! The validations, preconditions and postconditions of modules, as far as a plan can judge them.
//!
//! A wrong input makes the file invalid. A resource's own condition may fail for what has become of reality, so it
//! holds back only that resource and what depends on it.

use super::{Draft, Planner};
use crate::expr::{Condition, Conditions};
use crate::model::{Problem, ResourceId};
use crate::plan::{Cause, Obstacle};

impl<'a> Planner<'a> {
    pub(super) fn judge_assertions(&mut self) {
        for (path, condition) in &self.file.assertions {
            let own = self
                .request
                .reviewed
                .iter()
                .flat_map(|it| &it.file.assertions)
                .filter(|(other, _)| other == path);
            if let Err(why) = self.judge(condition, own.map(|(_, it)| it).collect()) {
                let offset = condition.holds.formulas().first().map(|(_, it)| it.node.at());
                self.resolver.problems.push(Problem { offset, ..Problem::new(path.clone(), why) });
            }
        }
    }

    /// The error says why the first of them doesn't hold.
    pub(super) fn judge_all(&mut self, id: &ResourceId, conditions: &[Condition]) -> Result<(), String> {
        let own = self.request.reviewed.and_then(|reviewed| self.own_entry(reviewed, id));
        let own = || {
            own.into_iter().flat_map(|it| it.conditions.before.iter().chain(&it.conditions.after)).collect()
        };
        conditions.iter().try_for_each(|condition| self.judge(condition, own()))
    }

    /// In a preview, only the Environment's `own` conditions get a secret.
    fn judge(&mut self, condition: &Condition, own: Vec<&Condition>) -> Result<(), String> {
        let vetted =
            condition.map(|expr| self.with_vetted_formulas(expr, own.iter().flat_map(|it| it.exprs())));
        vetted.check(&mut self.resolver, &self.scope).map(drop)
    }

    /// On the object as it will be after the apply.
    pub(super) fn judge_postconditions(&mut self, Draft { id, intended, .. }: &Draft<'a>) {
        let is_planned = !self.blocked.contains_key(id) && !self.plan.held.contains_key(*id);
        if let Some(entry) = self.file.entry(id).filter(|_| is_planned)
            && let Err(why) = self.judge_all(id, &entry.conditions.after)
        {
            self.plan.changes.remove(*id);
            self.block(
                id,
                &intended.config,
                Cause { obstacle: Obstacle::Unplannable(why), id: (*id).clone() },
                None,
            );
        }
    }

    /// What is left for the apply to judge.
    pub(super) fn open_conditions(&self, conditions: &Conditions) -> Conditions {
        let open = |all: &[Condition]| {
            all.iter()
                .map(|it| it.map(|expr| expr.bind(&self.scope)))
                .filter(|it| it.holds.is_open())
                .collect()
        };
        Conditions { before: open(&conditions.before), after: open(&conditions.after) }
    }
}
