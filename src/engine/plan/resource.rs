//! From a backend's answer about one resource to its place in the plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Draft, Planner};
use crate::allowance::checkpoint;
use crate::config::File;
use crate::engine::import::{Freshness, Holders};
use crate::engine::propose::{Known, Proposal, Subject};
use crate::model::{Action, Problem, Remark, ResourceId};
use crate::plan::{Cause, Change, Detail, Obstacle};
use crate::provisioner::Error;
use crate::record::{Adopted, Entry, Goal, Paperwork, ReplaceOrder, Soundness, Step};
use crate::value::text::count;
use crate::value::{Path, Redactor, Value};

pub struct Proposed {
    proposal: Proposal,
    import: Option<Import>,
}

enum Import {
    ById(Box<Entry>),
    FromAState(Arc<Adopted>),
}

/// The resources that have `create-before-destroy`, and all that they depend on.
pub fn under_early_creates(file: &File) -> BTreeSet<&ResourceId> {
    let mut found = BTreeSet::new();
    for id in file.levels.iter().rev().flatten() {
        if let Some(resource) =
            file.entry(id).filter(|it| it.lifecycle.create_before_destroy || found.contains(id))
        {
            found.extend(resource.depends_on.iter().chain([id]));
        }
    }
    found
}

impl<'a> Planner<'a> {
    pub(super) async fn propose(&self, draft: &Draft<'a>) -> Result<Proposed, Error> {
        let id = draft.id;
        let changes =
            self.file.resources[id].depends_on.iter().filter_map(|other| self.plan.changes.get(other));
        let real_changes = changes.filter(|change| !matches!(change.step, Step::Keep { .. }));
        let held = self.file.resources[id].depends_on.iter().filter_map(|other| self.held_changes.get(other));
        let upcoming: Vec<_> =
            real_changes.filter_map(|change| Some(&change.step.to()?.planned)).chain(held).collect();
        let dependencies = &self.expected_dependencies(draft);
        let subject = Subject { upcoming: &upcoming, dependencies, ..self.subject(draft) };
        let attempt = self.record.creating.get(id).map(|creating| &creating.incarnation.key);
        let may_go_first = self.under_early_creates.contains(id);
        if let Some(due) = self.adoptions.due(id)
            && let Some(adopted) = due.adopt(subject, self.holders().await?).await?
        {
            let entry = &adopted.entry;
            let known = Known { entry, served: subject.served, real: Some(&entry.object) };
            let proposal = subject.propose(Some(known), attempt, may_go_first).await;
            let proposal = proposal.map_err(|error| error.scrubbed(&Redactor::of(entry.values())))?;
            return Ok(Proposed { proposal, import: Some(Import::FromAState(Arc::new(adopted))) });
        }
        let Some(external_id) = &draft.import else {
            return Ok(Proposed {
                proposal: subject.propose(self.known(id), attempt, may_go_first).await?,
                import: None,
            });
        };
        let entry = subject.import(external_id, self.holders().await?).await?;
        Ok(Proposed {
            proposal: subject.propose_for_import(&entry).await?,
            import: Some(Import::ById(Box::new(entry))),
        })
    }

    async fn holders(&self) -> Result<&Holders, Error> {
        let holders = self.holders.get_or_init(async || {
            // A held resource is not forgotten yet, so it keeps its object.
            let forgotten = self.file.handovers.forgotten.iter().filter(|id| !self.is_held(id));
            Holders::ask(self.context, self.record, &forgotten.cloned().collect(), Freshness::Recent).await
        });
        holders.await.as_ref().map_err(Clone::clone)
    }

    pub(super) fn take_proposal(
        &mut self,
        draft: &mut Draft<'a>,
        Proposed { mut proposal, import }: Proposed,
    ) {
        checkpoint();
        draft.intended.traits.left_behind = std::mem::take(&mut proposal.planned.left_behind);
        let (imported, adopted) = match &import {
            Some(Import::ById(entry)) => (Some(&**entry), None),
            Some(Import::FromAState(adopted)) => (Some(&adopted.entry), Some(adopted)),
            None => (None, None),
        };
        // The id of an object may be a secret, so its address stands for it.
        draft.import = adopted.map(|it| it.address.to_string()).or(draft.import.take());
        let draft = &*draft;
        let id = draft.id;
        for remark in &mut proposal.planned.remarks {
            remark.text = self.context.explain(&Error::Permanent(std::mem::take(&mut remark.text)));
        }
        if proposal.action.is_none() {
            let notes =
                proposal.planned.remarks.iter().map(|it| format!("{id}: {}", Detail::Public.remark(it)));
            self.plan.notes.extend(notes);
        }
        if matches!(proposal.action, None | Some(Action::Update)) {
            self.note_lasting_drift(draft, &proposal.planned.object.settings);
        }
        let proposal = Some(proposal).filter(|it| it.action.is_some());
        let config = &draft.intended.config;
        let imported =
            imported.map(|entry| Known { entry, served: &draft.served, real: Some(&entry.object) });
        let known = imported.or(self.known(id));
        let is_replaced = proposal.as_ref().is_some_and(|it| it.action == Some(Action::Replace));
        let paperwork = Paperwork {
            moved_from: self.old_ids.get(id).map(|old| (*old).clone()),
            imports: draft.import.clone(),
            unprotects: self.is_unprotected(id),
        };
        let has_paperwork = paperwork != Paperwork::default();
        if proposal.is_none() {
            self.sync_record(id, &draft.intended);
        }
        // A later plan must not start the dependents that a failed wait has held up.
        if proposal.is_none()
            && let Err(why) = self.sync_readiness(id)
        {
            let cause = Cause { obstacle: Obstacle::Unready(why), id: id.clone() };
            if !has_paperwork {
                return self.block(id, config, cause, None);
            }
            if !self.is_held(id) {
                self.blocked.insert(id, cause);
            }
        }
        if self.is_held(id) && (proposal.is_some() || has_paperwork) {
            self.held_changes.extend(proposal.map(|it| (id, it.planned.object.settings)));
            return self.hold(id, config, None);
        }
        if is_replaced && let Some(proposal) = &proposal {
            self.check_replacement(draft, proposal);
        }
        let claim = imported
            .and_then(|it| it.entry.object.name())
            .map(|name| format!("{} {name}", draft.served.base_type()));
        self.claim(draft, claim.or_else(|| proposal.as_ref()?.planned.claim.clone()));

        // A protection is lifted by one approval, and what it prevented needs another. So does losing what is imported.
        let is_put_off = is_replaced && (paperwork.unprotects || adopted.is_some());
        let (proposal, put_off) = if is_put_off { (None, proposal) } else { (proposal, None) };
        let (mut change, object) = match (proposal, known) {
            (Some(proposal), _) => {
                let object = proposal.planned.object.clone();
                let to = self.goal(draft, object.settings.clone());
                (self.subject(draft).change(proposal, known, to, paperwork), object)
            }
            (None, Some(known @ Known { real: Some(real), .. })) if has_paperwork => {
                let to = self.goal(draft, real.settings.clone());
                let step = Step::Keep { from: known.existing(), to, paperwork };
                (Change { replacement_follows: is_replaced, ..Change::of(step) }, real.clone())
            }
            (None, Some(Known { real: Some(real), .. })) => return self.expect(id, config, real.clone()),
            (None, _) => return,
        };
        change.is_uncertain = change.step.creates() && self.reality.uncertain.contains(id);
        if let Some(adopted) = adopted {
            describe(&mut change, adopted, put_off);
            self.plan.context.adopted.insert(id.clone(), with_soundness(adopted, is_put_off));
        }
        let is_triggered = |entry: &Entry| draft.intended.triggered_since(&entry.intended).next().is_some();
        self.plan.file_is_applied &= self.applied(id, config).is_some_and(|entry| !is_triggered(entry));
        self.plan.changes.insert(id.clone(), change);
        self.expect(id, config, object);
        if let Some(known) = imported {
            self.scope.add_real_texts(id, known.entry.foreign.iter().cloned());
        }
    }

    /// Says so where drift will outlast this plan, and what would end it.
    fn note_lasting_drift(&mut self, draft: &Draft<'a>, planned: &Value) {
        let Some(Known { entry, served, real: Some(real) }) = self.known(draft.id) else { return };
        if entry.object.settings == real.settings {
            return;
        }
        let schema = &served.schema;
        let is_reported = |path: &Path| {
            !path.is_within_any(draft.intended.ignored())
                && schema.drifts_in.as_ref().is_none_or(|watched| watched.iter().any(|it| it.overlaps(path)))
        };
        let left = entry.left_drifted(&draft.intended, &real.settings, planned, schema);
        // Only a schema's own names are sure not to be real text.
        let is_named = |path: &Path| schema.settings.names(&path.to_string());
        for path in left.into_iter().filter(|it| is_reported(it) && is_named(it)) {
            self.plan.notes.insert(format!(
                "{}: its drift in {path} stays, since the file doesn't set that; unless another resource's change \
                 ends it, set it there, undo it by hand, or accept it with `joomiz apply --refresh-only`",
                draft.id
            ));
        }
    }

    pub(super) fn goal(&self, draft: &Draft<'a>, planned: Value) -> Goal {
        let resource = self.file.entry(draft.id).expect("a draft is of an entry of the file");
        let config = resource.settings.bind(&self.scope);
        let conditions = self.open_conditions(&resource.conditions);
        Goal {
            binding: draft.served.binding.clone(),
            ephemerals: self.ephemerals_for(&config, &conditions),
            config,
            conditions,
            triggers: resource.triggers.as_ref().map(|expr| expr.bind(&self.scope)),
            ready_when: resource.ready_when.as_ref().map(|expr| expr.bind(self.request.inputs)),
            planned,
            traits: draft.intended.traits.clone(),
            clears: Vec::new(),
        }
    }

    fn check_replacement(&mut self, draft: &Draft<'a>, proposal: &Proposal) {
        let id = draft.id;
        let lifecycle = &draft.intended.traits.lifecycle;
        let causes: Vec<_> = proposal.planned.forced_by.iter().take(5).map(ToString::to_string).collect();
        let cause =
            if causes.is_empty() { String::new() } else { format!(" because of {}", causes.join(", ")) };
        let (key, message) = if lifecycle.prevent_destroy {
            ("prevent-destroy", format!("{id} would be replaced{cause}, but it has prevent-destroy"))
        } else if lifecycle.create_before_destroy && !proposal.may_create_first {
            (
                "create-before-destroy",
                format!("{id} would be replaced{cause}, but the new object needs the old one's name"),
            )
        } else {
            return;
        };
        self.resolver.problems.push(Problem::new(id.path().join(&Path::of(["lifecycle", key])), message));
    }

    fn claim(&mut self, draft: &Draft<'a>, name: Option<String>) {
        if let Some(other) =
            name.and_then(|name| self.claims.insert((draft.served.binding.target.clone(), name), draft.id))
            && !self.adoptions.are_of_one_state(other, draft.id)
        {
            let verb = if draft.import.is_some() { "import" } else { "make" };
            self.fail(draft, Error::refusal(format!("this would {verb} the same object as {other}")));
        }
    }

    /// An old object that waits for its successor still uses what it was made with. So if that is
    /// replaced too, it has to outlast it.
    pub(super) fn pass_on_early_creates(&mut self) {
        let waiting = self
            .plan
            .held
            .keys()
            .chain(self.blocked.keys().copied())
            .filter_map(|id| self.record.resources.get(id));
        let mut in_use: BTreeSet<_> =
            waiting.flat_map(|entry| entry.intended.traits.depends_on.clone()).collect();
        let mut needed = BTreeSet::new();
        for id in self.file.levels.iter().rev().flatten() {
            if let Some(Change { step: Step::Replace { from, order, .. }, may_create_first: true, .. }) =
                self.plan.changes.get_mut(id)
                && (self.file.resources[id].lifecycle.create_before_destroy || needed.contains(id))
            {
                *order = ReplaceOrder::CreateFirst;
                if in_use.contains(id) {
                    *order = ReplaceOrder::CreateOnly;
                    in_use.extend(from.depends_on.iter().cloned());
                }
                needed.extend(from.depends_on.iter().cloned());
            }
        }
    }
}

/// Shows what comes along from a state. `put_off` is the replacement that the next plan has.
fn describe(change: &mut Change, Adopted { entry, deposed, .. }: &Adopted, put_off: Option<Proposal>) {
    let is_tainted = entry.soundness == Soundness::Tainted;
    let mut remark = |text: String| change.remarks.push(Remark { path: Path::default(), text });
    if is_tainted {
        remark("the state has it as tainted".to_owned());
    }
    if !deposed.is_empty() {
        remark(format!("the next plan deletes {} of it", count(deposed.len(), "deposed object")));
    }
    let real_texts = entry.real_texts(&entry.object.settings, &Value::Null);
    let causes = put_off.into_iter().flat_map(|it| it.planned.forced_by);
    change.forced_by.extend(causes.map(|path| real_texts.mark_path(path)));
    let deposed = deposed.iter().map(|it| Value::from(&*it.key));
    let unseen = [
        std::mem::take(&mut change.unseen),
        Value::Bool(is_tainted),
        Value::Bool(change.replacement_follows),
    ];
    change.unseen = Value::List(unseen.into_iter().chain(deposed).collect());
}

/// An object that is still to be replaced is not as the file has it.
fn with_soundness(adopted: &Arc<Adopted>, is_to_be_replaced: bool) -> Arc<Adopted> {
    let mut adopted = adopted.clone();
    if is_to_be_replaced && adopted.entry.soundness == Soundness::Whole {
        Arc::make_mut(&mut adopted).entry.soundness = Soundness::Unfinished;
    }
    adopted
}
