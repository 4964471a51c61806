//! Judging again the policies' rules that the plan had to leave open.

use std::collections::BTreeMap;

use super::StepRun;
use crate::allowance;
use crate::engine::Store;
use crate::lang::{self, Evaluator};
use crate::model::{EnvironmentId, ResourceId};
use crate::plan::rules::{self, Answer, Facts, Question};
use crate::provisioner::Error;
use crate::record::{Approved, OpenRule, Record};
use crate::value::Value;

/// The apply's changes, as well as they are known by now.
pub struct Rulebook {
    facts: Facts,
    /// A rule leaves once it is known not to match.
    open: Vec<(Result<Question, String>, OpenRule)>,
    /// Each with whether it has its object's final settings.
    changes: BTreeMap<ResourceId, (lang::Value, bool)>,
}

impl Rulebook {
    fn new(environment: &EnvironmentId, approved: &Approved) -> Self {
        let change = |(id, step): (&ResourceId, _)| (id.clone(), (rules::change(id, step, None), false));
        Self {
            facts: Facts::new(environment, approved.steps.values()),
            open: approved.open_rules.iter().map(|it| (Question::parse(&it.when), it.clone())).collect(),
            changes: approved.steps.iter().map(change).collect(),
        }
    }

    fn take_results(&mut self, approved: &Approved, record: &Record) {
        for ((id, step), (change, is_final)) in approved.steps.iter().zip(self.changes.values_mut()) {
            if !*is_final
                && record.report.0.get(id).and_then(|it| it.outcome()).is_some_and(|it| it.is_success())
                && let Some(entry) = record.resources.get(id).filter(|_| step.to().is_some())
            {
                *change = rules::change(id, step, Some(&entry.object.settings));
                *is_final = true;
            }
        }
    }

    /// The error says why the step with this `change` may not go on.
    fn judge(&mut self, change: &lang::Value, must_be_decided: bool) -> Result<(), String> {
        let all: Vec<_> = self.changes.values().map(|(change, _)| change.clone()).collect();
        let mut decided = Vec::new();
        for (question, rule) in &self.open {
            let ask = |changes| match question {
                Ok(question) => question.ask(&self.facts, changes, &mut Evaluator::default()),
                Err(why) => Answer::Failed(why.clone()),
            };
            match ask(all.clone()) {
                Answer::No => decided.push(rule.clone()),
                Answer::Yes => return Err(rule.refusal.clone()),
                Answer::Failed(why) => {
                    return Err(format!("{} (it counts as matched, since it fails: {why})", rule.refusal));
                }
                Answer::Unknown => match ask(vec![change.clone()]) {
                    Answer::Yes => return Err(rule.refusal.clone()),
                    Answer::Unknown if must_be_decided => {
                        return Err(format!(
                            "only after its old object is deleted would it show whether {}; hold it, and apply the rest first",
                            rule.refusal
                        ));
                    }
                    _ => {}
                },
            }
        }
        self.open.retain(|(_, rule)| !decided.contains(rule));
        Ok(())
    }
}

impl<S: Store> StepRun<'_, S> {
    /// Fails if a rule matches now that the step would end with these settings. One that is about to delete an
    /// object for settings that it doesn't know yet `must_be_decided`, or it could be left with no object.
    pub(super) async fn obey_rules(&self, after: &Value, must_be_decided: bool) -> Result<(), Error> {
        let approved = self.run.approved;
        // A step that has nothing unknown was judged with the plan.
        if approved.open_rules.is_empty() || self.step.to().is_some_and(|to| to.planned.is_known()) {
            return Ok(());
        }
        allowance::leave_shared_threads().await;
        allowance::extend(1);
        let record = self.run.writer.read().await;
        let mut rulebook = self.run.rulebook.lock();
        let rulebook =
            rulebook.get_or_insert_with(|| Rulebook::new(&self.run.context.caller.environment, approved));
        if rulebook.open.is_empty() {
            return Ok(());
        }
        rulebook.take_results(approved, &record);
        let change = rules::change(self.id, self.step, Some(after));
        let earlier = rulebook.changes.insert(self.id.clone(), (change.clone(), false));
        rulebook.judge(&change, must_be_decided).map_err(|why| {
            // What is not made must not stop the other steps.
            rulebook.changes.extend(earlier.map(|it| (self.id.clone(), it)));
            Error::Permanent(format!("with the values that are known by now, {why}"))
        })
    }
}
