//! Data entries and checks.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::{Draft, Planner};
use crate::config::{Check, File};
use crate::expr::{Expr, Reference, Scope};
use crate::lang::{Purity, reads_one_file};
use crate::model::{Object, ResourceId};
use crate::plan::{Cause, Change, DataRead, Judge, Obstacle};
use crate::provisioner::{Error, Intake, TooMuch};
use crate::record::{Intent, Step};
use crate::value::Value;

pub enum Read {
    Done(Value),
    /// It has to wait for changes of this plan.
    Deferred,
    Unreviewed,
    Ephemeral,
}

/// The data entries that nothing but checks need. If they can't be read, the plan is whole all the same.
pub fn for_checks_only(file: &File) -> BTreeSet<&ResourceId> {
    fn named<'a>(exprs: impl Iterator<Item = &'a Expr>) -> impl Iterator<Item = &'a ResourceId> {
        exprs.flat_map(Expr::references).filter_map(|(_, reference)| reference.resource())
    }
    if file.checks.is_empty() {
        return BTreeSet::new();
    }
    let assertions = file.assertions.iter().flat_map(|(_, it)| it.exprs());
    let needed = file
        .resources
        .values()
        .flat_map(|it| &it.depends_on)
        .chain(named(file.outputs.values().chain(assertions)));
    &file.through_data(named(file.checks.values().flat_map(Check::exprs))) - &file.through_data(needed)
}

fn is_an_archive_of_a_module(id: &ResourceId, intended: &Intent) -> bool {
    let path = intended.config.field("output_path").reveal_text();
    let is_within = path.is_some_and(|it| !it.starts_with('/') && !it.contains(".."));
    id.is_in_a_module() && intended.type_name.name() == "archive_file" && is_within
}

impl<'a> Planner<'a> {
    pub(super) async fn read_all(&self, drafts: &[Draft<'a>]) -> Vec<Result<Read, Error>> {
        let intake = Intake::default();
        let read = async |draft| {
            let read = self.read(draft).await;
            if let Ok(Read::Done(outputs)) = &read {
                intake.count(outputs.weight())?;
            }
            Ok::<_, TooMuch>(read)
        };
        let all = try_join_all(drafts.iter().map(read)).await;
        all.unwrap_or_else(|_| drafts.iter().map(|_| Err(TooMuch.into())).collect())
    }

    async fn read(&self, draft: &Draft<'a>) -> Result<Read, Error> {
        let Draft { id, intended, .. } = draft;
        let is_changing = |other| {
            let step = self.plan.changes.get(other).map(|it| &it.step);
            // An import alone leaves its object as it is.
            step.is_some_and(|it| !it.action().changes_only_the_record() && !matches!(it, Step::Keep { .. }))
        };
        let entry = &self.file.data[*id];
        let awaited = entry.reads_after.as_ref().unwrap_or(&entry.depends_on);
        let waits = !self.for_checks_only.contains(id) && awaited.iter().any(is_changing);
        let is_same = |it: &&DataRead| {
            it.intended.type_name == intended.type_name
                && it.intended.provisioner == intended.provisioner
                && it.intended.configuration == intended.configuration
                && it.intended.config == intended.config
        };
        let is_reviewed = self.request.reviewed.is_some_and(|it| it.data.get(*id).filter(is_same).is_some());
        // A provider's function reaches no service, so a preview may call it too. One that reads a resource's file can't,
        // since that is in the Environment's directory.
        let reads_what_is_applied =
            reads_one_file(intended.type_name.name()) && !entry.depends_on.iter().all(ResourceId::is_data);
        let is_harmless = id.is_function() && !intended.config.holds_sensitive() && !reads_what_is_applied;
        match self.request.reviewed.filter(|_| !is_harmless) {
            _ if id.is_ephemeral() => Ok(Read::Ephemeral),
            _ if waits => Ok(Read::Deferred),
            // It has to be made of the candidate's files, and lands among them.
            Some(_) if is_reviewed && is_an_archive_of_a_module(id, intended) => {
                self.subject(draft).read_data().await.map(Read::Done)
            }
            Some(reviewed) => Ok(reviewed
                .data
                .get(*id)
                .filter(is_same)
                .map_or(Read::Unreviewed, |it| Read::Done(it.outputs.clone()))),
            None if !intended.config.is_known() => Ok(Read::Deferred),
            None => match self.reality.data.get(*id).filter(|it| it.intended == *intended) {
                Some(read) => Ok(Read::Done(read.outputs.clone())),
                None => self.subject(draft).read_data().await.map(Read::Done),
            },
        }
    }

    pub(super) fn take_read(&mut self, draft: &Draft<'a>, read: Read) {
        let Draft { id, intended, .. } = draft;
        match read {
            Read::Done(outputs) => {
                self.expect(id, &intended.config, Object { outputs: outputs.clone(), ..Object::default() });
                self.plan.data.insert((*id).clone(), DataRead { intended: intended.clone(), outputs });
            }
            Read::Deferred if self.for_checks_only.contains(id) => {}
            Read::Deferred => {
                let to = self.goal(draft, intended.config.clone());
                self.plan.changes.insert((*id).clone(), Change::of(Step::Read { to }));
            }
            Read::Ephemeral => self.note_ephemeral(draft),
            Read::Unreviewed => {
                let note = format!(
                    "{id} is not read in a preview, since the Environment's own file doesn't read the same"
                );
                self.plan.notes.insert(note);
            }
        }
    }

    pub(super) fn judge_checks(&mut self) {
        let checks: Vec<_> =
            self.file.checks.iter().map(|(name, it)| (name, it, self.vetted_check(name, it))).collect();
        let scope = |reference: &Reference| {
            let id = reference.resource();
            match id.and_then(|id| self.blocked.get(id)) {
                Some(Cause { id, obstacle: Obstacle::Unplannable(why) })
                    if self.for_checks_only.contains(id) =>
                {
                    Err(format!("{id} can't be read: {why}"))
                }
                Some(_) => Ok(Value::Unknown),
                // A held resource stands in with its recorded values, which prove nothing.
                None if id.is_some_and(|id| self.reality.obstacle(id).is_some()) => Ok(Value::Unknown),
                // One comparison after another would spell a secret out.
                None => self.scope.lookup(reference).map(|value| match self.request.reviewed {
                    Some(_) if value.holds_sensitive() => Value::Unknown,
                    _ => value,
                }),
            }
        };
        // A check changes nothing, so it may look at the clock.
        self.resolver.evaluator.purity = Purity::Impure;
        let mut judge = Judge::new(&mut self.resolver);
        let judged = checks.iter().map(|(name, check, vetted)| {
            ((*name).clone(), judge.judge(name, vetted.as_ref().unwrap_or(check), &scope))
        });
        self.plan.checks = judged.collect();
    }
}
