//! Planning a whole file, dependencies first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};

use super::decide::{Decision, Known, Subject};
use super::{Context, Reality};
use crate::file::{Diagnostic, File, Inputs, Resource, output_path, settings_path};
use crate::model::{Lifecycle, Object, Problem, Reference, Resolver, ResourceId, Scope, Traits, TypeName};
use crate::plan::{HeldBack, Plan, Reading, caught_up, lookup_in};
use crate::provisioner::{Error, Served, Unserved};
use crate::record::{Edit, Entry, Intended, Record, Soundness};
use crate::value::{Path, Shape, Value, fits};

/// How long a create that was given up is still looked for once its resource has left the file.
const LATE_CREATE: SignedDuration = SignedDuration::from_hours(24);

/// The plan, and the edits by which the record catches up where file and reality already agree.
pub async fn plan(
    context: &Context,
    file: &File,
    inputs: &Inputs,
    record: &Record,
    reality: &Reality,
) -> Result<(Plan, Vec<Edit>), Vec<Diagnostic>> {
    let types: BTreeSet<_> = file.resources.values().map(|resource| &resource.type_name).collect();
    let served = join_all(types.iter().map(|name| context.directory.serving(&context.caller, name))).await;
    let types = types.into_iter().zip(served).collect();
    let mut planner = Planner {
        context,
        file,
        record,
        reality,
        types: &types,
        scope: Expected { inputs, resources: BTreeMap::new() },
        resolver: Resolver::default(),
        blocked: BTreeSet::new(),
        claims: BTreeMap::new(),
        plan: Plan { revision: file.revision(&inputs.vars), file_is_applied: true, ..Plan::default() },
        edits: Vec::new(),
    };
    for level in &file.levels {
        planner.plan_level(level).await;
    }
    for (name, expr) in &file.outputs {
        planner.resolver.resolve(expr, &Shape::Text, &output_path(name), &planner.scope);
    }
    if !file.errors.is_empty() || !planner.resolver.problems.is_empty() {
        return Err(file.diagnose(planner.resolver.problems));
    }
    planner.plan_deletes();
    Ok(planner.finish())
}

/// Each planned resource as it will be after the apply.
struct Expected<'a> {
    inputs: &'a Inputs,
    resources: BTreeMap<&'a ResourceId, View>,
}

struct View {
    config: Value,
    object: Object,
    /// Real text that a reference could carry into another resource's plan.
    foreign: BTreeSet<String>,
}

impl Scope for Expected<'_> {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        match reference.resource().and_then(|id| self.resources.get(id)) {
            Some(view) => lookup_in(&view.config, &view.object, reference),
            None => self.inputs.lookup(reference),
        }
    }
}

struct Planner<'a> {
    context: &'a Context,
    file: &'a File,
    record: &'a Record,
    reality: &'a Reality,
    types: &'a BTreeMap<&'a TypeName, Result<Served, Unserved>>,
    scope: Expected<'a>,
    resolver: Resolver,
    /// The unchecked, the unplannable, and all that depends on them.
    blocked: BTreeSet<&'a ResourceId>,
    /// The resource that takes each name, by target and name.
    claims: BTreeMap<(String, String), &'a ResourceId>,
    plan: Plan,
    edits: Vec<Edit>,
}

impl<'a> Planner<'a> {
    async fn plan_level(&mut self, level: &'a [ResourceId]) {
        let drafts: Vec<_> = level.iter().filter_map(|id| self.draft(id)).collect();
        let subjects = drafts.iter().map(|(id, served, intended)| Subject {
            context: self.context,
            id,
            served,
            intended,
        });
        let subjects: Vec<_> = subjects.collect();
        let decisions = join_all(subjects.iter().map(|subject| {
            let attempt = self.record.creating.get(subject.id).map(|creating| &creating.incarnation.key);
            subject.decide(self.known(subject.id), attempt)
        }));
        for ((subject, (id, ..)), decision) in subjects.iter().zip(&drafts).zip(decisions.await) {
            match decision {
                Ok(Some(decision)) => self.add_change(id, *subject, decision),
                Ok(None) => self.keep(id, subject.intended),
                Err(Error::Rejected(problems)) => self.reject(id, problems),
                Err(error) => self.block(id, &subject.intended.config, self.context.explain(&error), true),
            }
        }
    }

    fn known(&self, id: &ResourceId) -> Option<Known<'a>> {
        let (entry, served) = (self.record.resources.get(id)?, self.reality.served.get(id)?);
        Some(Known { entry, served, real: self.reality.readings.get(id)?.object() })
    }

    /// Resolves a resource's settings. None if its backend is not to be asked.
    fn draft(&mut self, id: &'a ResourceId) -> Option<(&'a ResourceId, &'a Served, Intended)> {
        let resource = &self.file.resources[id];
        let problems = self.resolver.problems.len();
        let served = self.served(id, resource);
        let entry = self.record.resources.get(id);
        let guess = entry.filter(|_| served.is_err()).map(|entry| Shape::of(&entry.intended.config));
        let shape = served.as_ref().map_or(guess.as_ref().unwrap_or(&Shape::Any), |it| &it.schema.settings);
        let resolved = self.resolver.resolve(&resource.settings, shape, &settings_path(id), &self.scope);
        let upstream = resource.depends_on.iter().find(|other| self.blocked.contains(other));
        match (served, self.reality.obstacle(id), upstream) {
            _ if self.resolver.problems.len() > problems => {}
            (_, Some(_), _) => self.block(id, &resolved.value, "it is unchecked".into(), false),
            (Err(reason), ..) => self.block(id, &resolved.value, reason, true),
            (_, _, Some(other)) => self.block(id, &resolved.value, format!("it waits for {other}"), false),
            (Ok(served), None, None) => {
                let traits = Traits {
                    depends_on: resource.depends_on.clone(),
                    references: resource
                        .settings
                        .referring_paths()
                        .iter()
                        .map(|path| served.schema.settings.place_of(path))
                        .collect(),
                    lifecycle: Lifecycle::default(),
                    holds_data: served.holds_data(&resolved.value),
                    publishes_secrets: served.schema.publishes_secrets,
                };
                return Some((id, served, Intended::new(&served.binding, resolved, traits)));
            }
        }
        None
    }

    /// The error says why the Provisioner can't be asked now. A lasting cause is a problem too.
    fn served(&mut self, id: &ResourceId, resource: &Resource) -> Result<&'a Served, String> {
        let entry =
            self.record.resources.get(id).filter(|entry| entry.intended.type_name == resource.type_name);
        let message = match (&self.types[&resource.type_name], entry.map(|entry| &entry.intended.provisioner))
        {
            (Ok(served), Some(recorded)) if *recorded != served.binding.provisioner => format!(
                "this resource was made by Provisioner {recorded}, but {} would serve it now; \
                 name {recorded} in spec.provisioners, or give the new resource another id",
                served.binding.provisioner
            ),
            (Ok(served), _) => return Ok(served),
            (Err(Unserved::Invalid(message)), _) => message.clone(),
            (Err(Unserved::Unavailable(error)), _) => return Err(self.context.explain(error)),
        };
        self.resolver.problems.push(Problem::new(Path::of(["resources", id, "type"]), message.clone()));
        Err(message)
    }

    fn reject(&mut self, id: &ResourceId, problems: Vec<Problem>) {
        for problem in problems {
            let message = self.context.explain(&Error::Final(problem.message.clone()));
            self.resolver.problems.push(Problem { message, ..problem }.under(&settings_path(id)));
        }
    }

    /// The entry of a resource that was last applied just as the file has it now.
    fn applied(&self, id: &ResourceId, config: &Value) -> Option<&'a Entry> {
        let entry = self.record.resources.get(id)?;
        let is_same = entry.intended.type_name == self.file.resources[id].type_name
            && entry.soundness == Soundness::Whole;
        (is_same && fits(config, &entry.intended.config, &Shape::Any)).then_some(entry)
    }

    fn block(&mut self, id: &'a ResourceId, config: &Value, reason: String, is_the_cause: bool) {
        self.blocked.insert(id);
        let applied = self.applied(id, config);
        self.plan.file_is_applied &= applied.is_some();
        let has_drifted = |entry: &Entry| match self.reality.readings.get(id) {
            Some(Reading::Present { object, .. }) => object.settings != entry.object.settings,
            reading => matches!(reading, Some(Reading::Absent)),
        };
        if is_the_cause || applied.is_none_or(has_drifted) {
            let type_name = self.file.resources[id].type_name.clone();
            self.plan.held_back.insert(id.clone(), HeldBack { type_name, reason });
        }
        if let Some(entry) = applied {
            self.expect(id, config, entry.object.clone());
        }
    }

    fn keep(&mut self, id: &'a ResourceId, intended: &Intended) {
        let Some(Known { entry, real: Some(real), .. }) = self.known(id) else { return };
        if intended.config.is_known() {
            self.edits.extend(
                caught_up(entry, intended.clone(), real).map(|it| Edit::Put(id.clone(), Arc::new(it))),
            );
        }
        self.expect(id, &intended.config, real.clone());
    }

    fn add_change(&mut self, id: &'a ResourceId, subject: Subject<'_>, decision: Decision) {
        let (resource, config) = (&self.file.resources[id], &subject.intended.config);
        if let Some(name) = decision.planned.claim.clone()
            && let Some(other) = self.claims.insert((subject.served.binding.target.clone(), name), id)
        {
            self.reject(
                id,
                vec![Problem::new(Path::default(), format!("this would make the same object as {other}"))],
            );
        }
        let object = decision.planned.object.clone();
        let mut change = subject.change(decision, self.known(id), resource.settings.bind(&self.scope));
        let upstream = resource.depends_on.iter().filter_map(|other| self.scope.resources.get(other));
        let upstream: Vec<_> =
            upstream.flat_map(|view| &view.foreign).filter(|text| !text.is_empty()).collect();
        let carried = config.texts().into_iter().filter(|text| upstream.iter().any(|it| text.contains(*it)));
        change.foreign.extend(carried.map(str::to_owned));
        self.plan.file_is_applied &= self.applied(id, config).is_some();
        change.is_uncertain = self.reality.uncertain.contains(id);
        self.plan.changes.insert(id.clone(), change);
        self.expect(id, config, object);
    }

    fn expect(&mut self, id: &'a ResourceId, config: &Value, object: Object) {
        let mut foreign = BTreeSet::new();
        if let Some(Known { entry, real: Some(real), .. }) = self.known(id)
            && (real.settings != entry.object.settings || !entry.foreign.is_empty())
        {
            foreign = entry.foreign_texts(&real.settings, config);
        }
        self.scope.resources.insert(id, View { config: config.clone(), object, foreign });
    }

    /// A delete waits while anything that may still use the resource is blocked.
    fn plan_deletes(&mut self) {
        let resources = &self.record.resources;
        let is_dropped = |id: &ResourceId| !self.file.resources.contains_key(id);
        let unreadable = resources.keys().filter(|id| is_dropped(id) && self.reality.obstacle(id).is_some());
        let mut reasons: BTreeMap<_, _> = unreadable.map(|id| (id, "it is unchecked".to_owned())).collect();
        let mut users: Vec<_> = self.blocked.iter().chain(reasons.keys()).copied().collect();
        while let Some(user) = users.pop() {
            for used in resources.get(user).iter().flat_map(|entry| &entry.intended.traits.depends_on) {
                if is_dropped(used) && !reasons.contains_key(used) {
                    reasons.insert(used, format!("it waits for {user}"));
                    users.push(used);
                }
            }
        }
        for (id, entry) in resources.iter().filter(|(id, _)| is_dropped(id)) {
            self.plan.file_is_applied = false;
            match (reasons.remove(id), self.known(id)) {
                (None, Some(known)) => _ = self.plan.changes.insert(id.clone(), known.deletion()),
                (reason, _) => {
                    let (type_name, reason) = (entry.intended.type_name.clone(), reason.unwrap_or_default());
                    self.plan.held_back.insert(id.clone(), HeldBack { type_name, reason });
                }
            }
        }
    }

    fn finish(mut self) -> (Plan, Vec<Edit>) {
        let (file, record, inputs) = (self.file, self.record, self.scope.inputs);
        let context = &mut self.plan.context;
        context.service_account = self.context.caller.service_account.clone();
        context.outputs = file.outputs.iter().map(|(name, expr)| (name.clone(), expr.bind(inputs))).collect();
        if !self.plan.changes.is_empty() {
            context.graph = file.graph();
        }
        // While changes wait, the outputs stay as they are: an application may depend on them.
        if self.plan.file_is_applied && context.outputs != record.outputs {
            self.edits.push(Edit::Outputs(context.outputs.clone()));
        }
        self.follow_outputs();
        for (id, creating) in &record.creating {
            let is_wanted = file.resources.contains_key(id) || self.reality.obstacle(id).is_some();
            if !is_wanted && Timestamp::now().duration_since(creating.since) > LATE_CREATE {
                self.edits.push(Edit::EndCreate(id.clone()));
            }
        }
        let is_open = |id| {
            self.plan.changes.contains_key(id)
                || self.plan.held_back.contains_key(id)
                || self.blocked.contains(id)
        };
        if record.open_failure().is_some() && !record.report.failures().any(|(id, _)| is_open(id)) {
            self.edits.push(Edit::Settle);
        }
        (self.plan, self.edits)
    }

    /// A changed output is recorded only if the outputs Secret holds it. Others may change at every
    /// read, and would turn each refresh into a write.
    fn follow_outputs(&mut self) {
        let put = |edit: &Edit| if let Edit::Put(id, _) = edit { Some(id.clone()) } else { None };
        let caught_up: BTreeSet<_> = self.edits.iter().filter_map(put).collect();
        let mut named = BTreeMap::<_, Vec<_>>::new();
        for expr in self.record.outputs.values().chain(self.plan.context.outputs.values()) {
            for (_, reference) in expr.references() {
                if let Reference::Output { resource, path } = reference {
                    named.entry(resource).or_default().push(path);
                }
            }
        }
        for id in self.record.resources.keys().filter(|id| !caught_up.contains(*id)) {
            let Some(Known { entry, real: Some(real), .. }) = self.known(id) else { continue };
            let (old, new) = (&entry.object.outputs, &real.outputs);
            let is_new_secret =
                |(name, value): (&String, &Value)| value.holds_sensitive() && value != old.field(name);
            let is_published = old != new
                && (named.get(id).into_iter().flatten().any(|path| old.get(path) != new.get(path))
                    || entry.intended.traits.publishes_secrets && new.entries().iter().any(is_new_secret));
            if is_published {
                let object = Object { outputs: new.clone(), ..entry.object.clone() };
                self.edits.push(Edit::Put(id.clone(), Arc::new(Entry { object, ..entry.clone() })));
            }
        }
    }
}
