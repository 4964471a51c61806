//! Planning a whole file, dependencies first.
//!
//! Each entry is resolved to a draft, and its backend proposes a change. What can't be planned blocks only
//! what depends on it. Then come the orphans, which the file no longer has, and the open creates.

mod data;
mod draft;
mod moves;
mod open_creates;
mod orphans;
mod preview;
mod record_sync;
mod resource;
mod scope;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::OnceCell;

pub use self::preview::Reviewed;
use self::scope::Expected;
use super::import::Holders;
use super::propose::{Known, Subject};
use super::{Context, Reality};
use crate::config::{Diagnostic, File, Inputs, output_path, settings_path};
use crate::expr::Resolver;
use crate::model::{Problem, ResourceId, TypeName};
use crate::plan::{HeldBack, Plan, Reading};
use crate::provisioner::{Error, Purpose, Served, Unserved};
use crate::record::{Edit, Entry, Intent, Record, Soundness};
use crate::value::text::{hint, mention};
use crate::value::{Shape, Value, fits};

/// What is to be planned.
#[derive(Clone, Copy)]
pub struct PlanRequest<'a> {
    pub file: &'a File,
    pub inputs: &'a Inputs,
    /// The ids on hold.
    pub held: &'a BTreeSet<String>,
    /// The Environment is being destroyed, so nothing will look for a late object afterwards.
    pub is_destroy: bool,
    /// For a preview: the Environment's own file, which alone is trusted with secrets and reads.
    pub reviewed: Option<&'a Reviewed>,
}

/// The plan, and the edits by which the record catches up where file and reality already agree.
pub async fn plan(
    context: &Context,
    request: PlanRequest<'_>,
    record: &Record,
    reality: &Reality,
) -> Result<(Plan, Vec<Edit>), Vec<Diagnostic>> {
    let PlanRequest { file, inputs, .. } = request;
    let types: BTreeSet<_> = file.entries().map(|(id, it)| (&it.type_name, Purpose::of(id))).collect();
    let served =
        types.iter().map(|(name, purpose)| context.directory.serving(&context.caller, name, *purpose));
    let served = join_all(served).await;
    let types = types.into_iter().zip(served).collect();

    // The plan is made as if the moves had been carried out.
    let mut resolver = Resolver::default();
    let new_ids = moves::due(file, record, &mut resolver.problems);
    let mut record = Cow::Borrowed(record);
    let mut reality = Cow::Borrowed(reality);
    if !new_ids.is_empty() {
        record.to_mut().edit(Edit::Move(new_ids.clone()));
        reality.to_mut().rename(&new_ids);
    }
    let mut planner = Planner {
        context,
        request,
        file,
        record: &record,
        reality: &reality,
        types: &types,
        old_ids: new_ids.iter().map(|(old, new)| (new, old)).collect(),
        trusted: request.reviewed.map(|reviewed| reviewed.references(file)),
        for_checks_only: data::for_checks_only(file),
        under_early_creates: resource::under_early_creates(file),
        holders: OnceCell::new(),
        scope: Expected::new(inputs, request.reviewed.is_some()),
        resolver,
        blocked: BTreeMap::new(),
        claims: BTreeMap::new(),
        plan: Plan { revision: file.revision(&inputs.vars), file_is_applied: true, ..Plan::default() },
        updates: BTreeMap::new(),
    };
    for level in &file.levels {
        planner.plan_level(level).await;
    }
    for (name, expr) in &file.outputs {
        planner.resolver.resolve(expr, &Shape::Text, &output_path(name), &planner.scope);
    }
    if file.errors.is_empty() && planner.resolver.problems.is_empty() {
        planner.plan_orphans();
    }
    if !file.errors.is_empty() || !planner.resolver.problems.is_empty() {
        return Err(file.diagnose(planner.resolver.problems));
    }
    let closed = planner.plan_open_creates();
    planner.pass_on_early_creates();
    planner.judge_checks();
    planner.note_stray_holds();
    let (plan, synced) = planner.finish();
    Ok((plan, [closed, synced].concat()))
}

struct Planner<'a> {
    context: &'a Context,
    request: PlanRequest<'a>,
    file: &'a File,
    record: &'a Record,
    reality: &'a Reality,
    types: &'a BTreeMap<(&'a TypeName, Purpose), Result<Served, Unserved>>,
    /// For each resource that is to be moved, the id that it still has in the real record.
    old_ids: BTreeMap<&'a ResourceId, &'a ResourceId>,
    /// In a preview, the references through which each resource may get a sensitive value.
    trusted: Option<BTreeSet<(ResourceId, String)>>,
    for_checks_only: BTreeSet<&'a ResourceId>,
    under_early_creates: BTreeSet<&'a ResourceId>,
    holders: OnceCell<Result<Holders, Error>>,
    scope: Expected<'a>,
    resolver: Resolver,
    /// The unchecked, the unplannable, and all that depends on them, each with the reason.
    blocked: BTreeMap<&'a ResourceId, String>,
    /// The resource that takes each name, by target and name.
    claims: BTreeMap<(String, String), &'a ResourceId>,
    plan: Plan,
    /// The entries in which the record catches up.
    updates: BTreeMap<&'a ResourceId, Arc<Entry>>,
}

/// An entry of the file whose backend can be asked.
struct Draft<'a> {
    id: &'a ResourceId,
    served: &'a Served,
    intended: Intent,
    /// The id of the object to import, if that is still to do.
    import: Option<String>,
}

impl<'a> Planner<'a> {
    async fn plan_level(&mut self, level: &'a [ResourceId]) {
        let drafts = level.iter().filter_map(|id| self.draft(id));
        let (data, resources): (Vec<_>, Vec<_>) = drafts.partition(|draft| draft.id.is_data());
        let reads = join_all(data.iter().map(|draft| self.read(draft)));
        let proposals = join_all(resources.iter().map(|draft| self.propose(draft)));
        let (reads, proposals) = futures::join!(reads, proposals);
        for (draft, read) in data.iter().zip(reads) {
            match read {
                Ok(read) => self.take_read(draft, read),
                Err(error) => self.fail(draft, error),
            }
        }
        for (draft, proposed) in resources.iter().zip(proposals) {
            match proposed {
                Ok(proposed) => self.take_proposal(draft, proposed),
                Err(error) => self.fail(draft, error),
            }
        }
    }

    fn subject<'d>(&self, draft: &'d Draft<'a>) -> Subject<'d> {
        Subject { context: self.context, id: draft.id, served: draft.served, intended: &draft.intended }
    }

    fn known(&self, id: &ResourceId) -> Option<Known<'a>> {
        let entry = self.record.resources.get(id)?;
        let served = self.reality.served.get(id)?;
        Some(Known { entry, served, real: self.reality.readings.get(id)?.object() })
    }

    fn fail(&mut self, draft: &Draft<'a>, error: Error) {
        let Error::Rejected(problems) = error else {
            return self.block(draft.id, &draft.intended.config, self.context.explain(&error), true);
        };
        for problem in problems {
            let message = self.context.explain(&Error::Permanent(problem.message.clone()));
            let place = match &draft.import {
                Some(_) if problem.path.is_empty() => self.import_path(draft.id),
                _ => settings_path(draft.id),
            };
            self.resolver.problems.push(Problem { message, ..problem }.under(&place));
        }
    }

    /// The entry of a resource that was last applied just as the file has it now.
    fn applied(&self, id: &ResourceId, config: &Value) -> Option<&'a Entry> {
        let entry = self.record.resources.get(id)?;
        let resource = self.file.resources.get(id)?;
        let is_same = entry.intended.type_name == resource.type_name
            && entry.soundness == Soundness::Whole
            && !self.old_ids.contains_key(id)
            && !self.is_unprotected(id);
        let ignored = self.latest(id)?.intended.ignored();
        (is_same && fits(&entry.effective(config, ignored), &entry.intended.config, &Shape::Any))
            .then_some(entry)
    }

    /// Whether the file lifts a `prevent-destroy` that is in the record.
    fn is_unprotected(&self, id: &ResourceId) -> bool {
        self.record.resources.get(id).is_some_and(|entry| entry.intended.is_protected())
            && self.file.resources.get(id).is_some_and(|it| !it.lifecycle.prevent_destroy)
    }

    fn block(&mut self, id: &'a ResourceId, config: &Value, reason: String, is_the_cause: bool) {
        self.blocked.insert(id, reason.clone());
        let applied = self.applied(id, config);
        let has_drifted = |entry: &Entry| match self.reality.readings.get(id) {
            Some(Reading::Present { object, .. }) => object.settings != entry.object.settings,
            reading => matches!(reading, Some(Reading::Absent)),
        };
        let is_missed = if id.is_data() {
            is_the_cause && !self.for_checks_only.contains(id)
        } else {
            is_the_cause || applied.is_none_or(has_drifted)
        };
        self.plan.file_is_applied &= id.is_data() || applied.is_some();
        if is_missed && let Some(resource) = self.file.entry(id) {
            self.plan
                .held_back
                .insert(id.clone(), HeldBack { type_name: resource.type_name.clone(), reason });
        }
        if let Some(entry) = applied {
            self.expect(id, config, entry.object.clone());
        }
    }

    fn is_held(&self, id: &ResourceId) -> bool {
        let successor = self.record.resources.get(id).and_then(|entry| entry.replaced_by.as_ref());
        let mut names = [Some(id), self.old_ids.get(id).copied(), successor].into_iter().flatten();
        names.any(|id| self.request.held.contains(&**id))
    }

    /// A mistyped hold protects nothing.
    fn note_stray_holds(&mut self) {
        let file = self.file;
        let record = self.record;
        let is_known = |id: &str| {
            file.resources.contains_key(id)
                || record.resources.contains_key(id)
                || record.creating.contains_key(id)
                || file.handovers.moved.get(id).is_some_and(|(_, to)| self.old_ids.contains_key(to))
        };
        for id in self.request.held.iter().filter(|id| !is_known(id)).take(10) {
            let hint = hint(id, record.resources.keys().map(|id| &**id));
            self.plan.notes.insert(format!(
                "the hold annotation names {}, which is no resource here{hint}",
                mention(id)
            ));
        }
    }
}
