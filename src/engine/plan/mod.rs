//! Planning a whole file, dependencies first.
//!
//! Each entry is resolved to a draft, and its backend proposes a change. What can't be planned blocks only
//! what depends on it. Then come the orphans, which the file no longer has, and the open creates.
//!
//! Where the instances of a loop depend on other entries, those are planned first, and the file is expanded again.

mod adoptions;
mod bounded;
mod conditions;
mod configs;
mod conversions;
mod data;
mod draft;
mod environments;
mod ephemerals;
mod instances;
mod links;
mod moves;
mod omissions;
mod open_creates;
mod orphans;
mod preview;
mod record_sync;
mod resource;
mod room;
mod scope;
mod serving;
mod typed_values;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::OnceCell;

use self::adoptions::Adoptions;
pub use self::bounded::plan_bounded;
use self::configs::{Config, Reconfigured};
use self::instances::{Findings, Reach};
pub use self::preview::Reviewed;
use self::room::Room;
use self::scope::Expected;
use self::serving::Serving;
pub use self::typed_values::typed_values;
use super::import::Holders;
use super::propose::{Known, Subject};
use super::{Context, Reality};
use crate::config::{Diagnostic, Expansion, File, Inputs, Resource, Selector, output_path};
use crate::expr::Resolver;
use crate::lang;
use crate::model::ResourceId;
use crate::plan::{Cause, Obstacle, Plan};
use crate::provisioner::{Error, Served};
use crate::record::{Edit, Entry, Ephemeral, Intent, Record, Soundness};
use crate::value::{Shape, Value, fits};

/// What is to be planned.
#[derive(Clone, Copy)]
pub struct PlanRequest<'a> {
    pub file: &'a Expansion,
    pub inputs: &'a Inputs,
    /// The ids on hold.
    pub held: &'a BTreeSet<String>,
    /// The Environment is being destroyed, so nothing will look for a late object afterwards.
    pub is_destroy: bool,
    /// Not even the outputs may change.
    pub only_observes: bool,
    /// For a preview: the Environment's own file, which alone is trusted with secrets and reads.
    pub reviewed: Option<&'a Reviewed>,
}

type Outcome = Result<(Plan, Vec<Edit>), Vec<Diagnostic>>;

/// The plan, and the edits by which the record catches up where file and reality already agree.
pub async fn plan(
    context: &Context,
    request: PlanRequest<'_>,
    record: &Record,
    reality: &Reality,
) -> Outcome {
    let mut file = Cow::Borrowed(request.file);
    let mut reality = Cow::Borrowed(reality);
    let mut record = Cow::Borrowed(record);
    let mut converted = BTreeMap::new();
    let mut reach = Reach::for_file(&file);
    loop {
        converted.extend(conversions::convert(context, &file, &mut record, &mut reality).await);
        let Findings { selected, data, reconfigured } =
            match pass(context, PlanRequest { file: &file, ..request }, &record, &reality, reach).await {
                Pass::Found(findings) => findings,
                Pass::Planned(planned) => {
                    let selected = file.given().selected.clone();
                    return planned.map(|(plan, edits)| (Plan { converted, selected, ..plan }, edits));
                }
            };
        // The next pass has to see the very values that the instances come from.
        reality.to_mut().data.extend(data);
        let has_news = !selected.is_empty() || !reconfigured.is_empty();
        for (id, Reconfigured { served, reading }) in reconfigured {
            reality.to_mut().replace(&id, served, reading);
        }
        if !selected.is_empty() {
            file = Cow::Owned(file.with(selected));
        }
        reach = if has_news { Reach::for_file(&file) } else { Reach::All };
    }
}

enum Pass {
    Planned(Box<Outcome>),
    Found(Findings),
}

async fn pass(
    context: &Context,
    request: PlanRequest<'_>,
    record: &Record,
    reality: &Reality,
    reach: Reach,
) -> Pass {
    let (file, inputs) = (&**request.file, request.inputs);
    let serving = Serving::ask(context, file, record).await;
    let implied = links::implied(file, inputs, &serving);
    let mut linked = if implied.is_empty() { None } else { Some(file.with_dependencies(implied)) };
    if file.calls_modules() {
        let outputs_of = |id: &ResourceId| {
            let served =
                serving.served(id).filter(|_| file.entry(id).is_some_and(Resource::is_written_in_terraform));
            served.map(|it| &it.schema.outputs)
        };
        linked = Some(linked.unwrap_or_else(|| file.clone()).with_types(outputs_of));
    }
    let file = linked.as_ref().unwrap_or(file);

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
        serving: &serving,
        old_ids: new_ids.iter().map(|(old, new)| (new, old)).collect(),
        trusted: request.reviewed.map(|reviewed| reviewed.references(file)),
        for_checks_only: data::for_checks_only(file),
        under_early_creates: resource::under_early_creates(file),
        holders: OnceCell::new(),
        adoptions: Adoptions::of(file, inputs, &record),
        scope: Expected::new(inputs, request.reviewed.is_some()),
        resolver,
        blocked: BTreeMap::new(),
        held_changes: BTreeMap::new(),
        claims: BTreeMap::new(),
        plan: Plan { revision: file.revision(&inputs.vars), file_is_applied: true, ..Plan::default() },
        updates: BTreeMap::new(),
        room: Room::for_record(&record),
        selected: BTreeMap::new(),
        awaited: BTreeMap::new(),
        configs: BTreeMap::new(),
        configured: BTreeMap::new(),
        reconfigured: BTreeMap::new(),
        ephemerals: BTreeMap::new(),
    };
    planner.take_producers();
    let needed = reach.entries(file);
    for level in &file.levels {
        let level: Vec<_> =
            level.iter().filter(|id| needed.as_ref().is_none_or(|it| it.contains(id))).collect();
        planner.plan_level(&level).await;
    }
    if needed.is_some() || !planner.selected.is_empty() || !planner.reconfigured.is_empty() {
        let Planner { selected, plan, reconfigured, .. } = planner;
        return Pass::Found(Findings { selected, data: plan.data, reconfigured });
    }
    Pass::Planned(Box::new(planner.conclude()))
}

struct Planner<'a> {
    context: &'a Context,
    request: PlanRequest<'a>,
    file: &'a File,
    record: &'a Record,
    reality: &'a Reality,
    serving: &'a Serving<'a>,
    /// For each resource that is to be moved, the id that it still has in the real record.
    old_ids: BTreeMap<&'a ResourceId, &'a ResourceId>,
    /// In a preview, the references through which each resource may get a sensitive value.
    trusted: Option<BTreeSet<(ResourceId, String)>>,
    for_checks_only: BTreeSet<&'a ResourceId>,
    under_early_creates: BTreeSet<&'a ResourceId>,
    holders: OnceCell<Result<Holders, Error>>,
    adoptions: Adoptions<'a>,
    scope: Expected<'a>,
    resolver: Resolver,
    /// The unchecked, the unplannable, and all that depends on them, each with the root cause.
    blocked: BTreeMap<&'a ResourceId, Cause>,
    /// The settings that held resources would get, which may be what their dependents wait for.
    held_changes: BTreeMap<&'a ResourceId, Value>,
    /// The resource that takes each name, by target and name.
    claims: BTreeMap<(String, String), &'a ResourceId>,
    plan: Plan,
    /// The entries in which the record catches up.
    updates: BTreeMap<&'a ResourceId, Arc<Entry>>,
    room: Room,
    /// The selectors of pending entries whose values have turned out to be known.
    selected: BTreeMap<(ResourceId, Selector), lang::Value>,
    /// The other Environments that lack an output which the file needs.
    awaited: BTreeMap<&'a ResourceId, Cause>,
    configs: BTreeMap<&'a String, Config>,
    /// For the entries of one level: the Provisioner with their provider settings, or why they can't have it.
    configured: BTreeMap<&'a ResourceId, Result<Served, Obstacle>>,
    /// By the ids that they have in the real record.
    reconfigured: BTreeMap<ResourceId, Reconfigured>,
    /// A plan opens none of them.
    ephemerals: BTreeMap<&'a ResourceId, Ephemeral>,
}

/// An entry of the file whose backend can be asked.
struct Draft<'a> {
    id: &'a ResourceId,
    served: Cow<'a, Served>,
    intended: Intent,
    /// The id of the object to import, if that is still to do.
    import: Option<String>,
}

impl<'a> Planner<'a> {
    /// All that comes after the entries.
    fn conclude(mut self) -> Outcome {
        let file = self.file;
        self.refuse_unreviewed_reveals();
        self.refuse_stored_ephemerals();
        self.judge_assertions();
        let mut outputs = BTreeMap::new();
        for (name, expr) in &file.outputs {
            let vetted = self.vetted_output(name, expr);
            let expr = vetted.as_ref().unwrap_or(expr);
            outputs.insert(
                name,
                self.resolver.resolve(expr, &Shape::Text, &output_path(name), &self.scope).value,
            );
        }
        if file.errors.is_empty() && self.resolver.problems.is_empty() {
            self.plan_orphans();
        }
        if file.errors.is_empty() && self.resolver.problems.is_empty() {
            self.judge_checks();
        }
        if !file.errors.is_empty() || !self.resolver.problems.is_empty() {
            return Err(file.diagnose(self.resolver.problems));
        }
        let closed = self.plan_open_creates();
        self.pass_on_early_creates();
        self.conclude_adoptions();
        self.note_stray_holds();
        self.note_configs();
        self.plan.notes.extend(self.reality.caveats.iter().map(|(id, caveat)| format!("{id}: {caveat}")));
        self.plan.notes.extend(file.notes.iter().take(20).cloned());
        self.note_outputs(&outputs);
        self.plan.file = self.request.file.file();
        let (plan, synced) = self.finish();
        Ok((plan, [closed, synced].concat()))
    }

    async fn plan_level(&mut self, level: &[&'a ResourceId]) {
        self.configure(level).await;
        let drafts = level.iter().filter_map(|id| self.draft(id));
        let (data, resources): (Vec<_>, Vec<_>) = drafts.partition(|draft| draft.id.is_data());
        let reads = self.read_all(&data);
        let proposals = join_all(resources.iter().map(|draft| self.propose(draft)));
        let (reads, proposals) = futures::join!(reads, proposals);
        for (draft, read) in data.iter().zip(reads) {
            match read {
                Ok(read) => self.take_read(draft, read),
                Err(error) => self.fail(draft, error),
            }
            self.judge_postconditions(draft);
        }
        for (mut draft, proposed) in resources.into_iter().zip(proposals) {
            match proposed {
                Ok(proposed) => self.take_proposal(&mut draft, proposed),
                Err(error) => self.fail(&draft, error),
            }
            self.judge_postconditions(&draft);
        }
    }

    fn subject<'d>(&self, draft: &'d Draft<'a>) -> Subject<'d> {
        Subject::new(self.context, draft.id, &draft.served, &draft.intended)
    }

    fn known(&self, id: &ResourceId) -> Option<Known<'a>> {
        let entry = self.record.resources.get(id)?;
        let served = self.reality.served.get(id)?;
        Some(Known { entry, served, real: self.reality.readings.get(id)?.object() })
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
}
