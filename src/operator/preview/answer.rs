//! The answer to one Preview, from a copy of its Environment's record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::ByteString;
use kube::{Api, ResourceExt};

use super::{PreviewObject, types};
use crate::allowance::{self, Crowded};
use crate::api::details::{Details, Drafted, PlanStatus};
use crate::api::holds::Holds;
use crate::api::{self, Approvable, Draft, EnvironmentSpec, Ids, PreviewPhase, PreviewSpec, PreviewStatus};
use crate::approval::barrier;
use crate::config::{Blueprint, Expansion, Fetched, Given, Inputs, Package};
use crate::engine::{self, Context, Interrupted, NoStore, PlanRequest, RecordWriter, Reviewed};
use crate::lang::{Folder, clean};
use crate::model::{EnvironmentId, ambient};
use crate::operator::inputs::{self, InputCache};
use crate::operator::previewed::{self, Packed};
use crate::operator::render::{Rendered, render};
use crate::operator::sources::Labels;
use crate::operator::workspaces::OwnDisks;
use crate::operator::{OWN_NAMESPACE, Operator, policies, records};
use crate::plan::PlanOutcome;
use crate::status::history::FirstSeen;
use crate::store::LoadError;
use crate::value::text::{mention, printable};

pub enum Error {
    Refused(String),
    Api(kube::Error),
    /// It is another shard's to answer, or the next leader's.
    NotOurs,
    Crowded,
}

impl From<Crowded> for Error {
    fn from(_: Crowded) -> Self {
        Self::Crowded
    }
}

impl From<inputs::Error> for Error {
    fn from(error: inputs::Error) -> Self {
        match error {
            inputs::Error::Api(error) => Self::Api(error),
            inputs::Error::Crowded(_) => Self::Crowded,
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

impl From<Interrupted> for Error {
    fn from(interrupted: Interrupted) -> Self {
        if matches!(interrupted, Interrupted::Crowded(_)) { Self::Crowded } else { Self::NotOurs }
    }
}

type Answer = Result<(PreviewStatus, Option<Details>), Error>;

/// An Environment as it stands, or as a new one would.
struct Subject {
    operator: Arc<Operator>,
    labels: Labels,
    context: Context,
    cache: InputCache,
    writer: RecordWriter<NoStore>,
    file: Arc<Expansion>,
    folder: Folder,
    inputs: Inputs,
    held: BTreeSet<String>,
    first_seen: FirstSeen,
    exists: bool,
    has_same_provisioners: bool,
}

pub async fn answer(operator: &Arc<Operator>, namespace: &str, preview: &PreviewObject) -> Answer {
    let spec = preview.spec.as_ref().map_err(|why| Error::Refused(printable(why)))?;
    if namespace == operator.namespace {
        return Err(Error::Refused(OWN_NAMESPACE.to_owned()));
    }
    let subject =
        Subject::load(operator, EnvironmentId::new(namespace, &spec.environment), spec, preview.shard())
            .await?;
    match spec {
        PreviewSpec { joomiz_yaml: Some(text), .. } => {
            subject.plan(&Blueprint::parse_bounded(text).await?, spec).await
        }
        PreviewSpec { draft: Some(draft), .. } => subject.draft(draft).await,
        PreviewSpec { describe: Some(describe), .. } => {
            Ok((types::describe(&subject.context, &describe.matching).await, None))
        }
        _ => subject.absorb().await,
    }
}

/// With `path`, the candidate lies in a directory of it.
fn sent_folder(
    files: &BTreeMap<String, ByteString>,
    spec: &PreviewSpec,
) -> Result<(Folder, Option<Fetched>), Error> {
    let path = spec.path.as_deref();
    let leads_out = |path: &str| path.starts_with('/') || clean(path).split('/').next() == Some("..");
    if let Some(wrong) = files.keys().map(String::as_str).chain(path).find(|it| leads_out(it)) {
        return Err(Error::Refused(format!("the path {} leads out of the folder", mention(wrong))));
    }
    let folder: Folder = files.iter().map(|(name, it)| (clean(name), &it.0)).collect();
    let folder = folder.with_executables(spec.executables.iter().map(|it| clean(it)));
    let home = |path| Fetched {
        package: Arc::new(Package::new(folder.clone())),
        directory: clean(path),
        address: None,
    };
    Ok((folder.clone(), path.map(home)))
}

fn has_changes(outcome: &PlanOutcome) -> bool {
    outcome.plan().is_ok_and(|plan| !plan.changes.is_empty())
}

fn succeeded() -> PreviewStatus {
    PreviewStatus { phase: PreviewPhase::Succeeded, ..PreviewStatus::default() }
}

impl Subject {
    async fn load(
        operator: &Arc<Operator>,
        id: EnvironmentId,
        preview: &PreviewSpec,
        shard: Option<&String>,
    ) -> Result<Self, Error> {
        let api = Api::<api::EnvironmentObject>::namespaced(operator.cluster.requests.clone(), &id.namespace);
        let environment = api.get_opt(&id.name).await?;
        if environment.as_ref().map_or(shard, |it| it.shard()) != operator.shard.as_ref() {
            return Err(Error::NotOurs);
        }
        let spec = environment.as_ref().map_or_else(|| Ok(EnvironmentSpec::default()), |it| it.spec.clone());
        let mut spec =
            spec.map_err(|why| Error::Refused(format!("the Environment is invalid: {}", printable(&why))))?;
        let has_same_provisioners = preview.provisioners.as_ref().is_none_or(|it| *it == spec.provisioners);
        spec.provisioners = preview.provisioners.clone().unwrap_or(spec.provisioners);
        // An unreviewed file gets no other rights than an Environment that exists already has.
        if environment.is_none() {
            spec.service_account_name =
                preview.service_account_name.clone().unwrap_or(spec.service_account_name);
        }
        let mut cache = InputCache::new(operator, &id, &Arc::default());
        let mut records = records::cache(operator, &id, &Arc::default());
        let namespace = cache.namespace.get().await?.cloned();
        let mut record = records
            .load(&namespace.as_ref().and_then(ResourceExt::uid).unwrap_or_default())
            .await
            .map_err(|error| match error {
                LoadError::Api(error) => Error::Api(error),
                other => Error::Refused(records::stall(&other, &id, &operator.namespace).1),
            })?;
        let (file, inputs) = cache.load(&spec, record.record()).await?;
        let mut context = operator.context(&spec, namespace.as_ref(), &inputs, record.record());
        context.caller.workspaces = cache.workspaces(&file, record.record());
        Ok(Self {
            operator: operator.clone(),
            labels: environment.as_ref().map(|it| it.labels().clone()).unwrap_or_default(),
            folder: cache.folder(&spec),
            context,
            cache,
            writer: RecordWriter::new(record.record().clone(), NoStore),
            held: environment.as_ref().map(|it| Holds::of(it).at(ambient::now()).0).unwrap_or_default(),
            first_seen: FirstSeen::in_status(environment.as_ref().and_then(|it| it.status.drift.as_ref())),
            has_same_provisioners,
            exists: environment.is_some(),
            file,
            inputs,
        })
    }

    async fn plan(mut self, blueprint: &Blueprint, spec: &PreviewSpec) -> Answer {
        let mut vars = spec.vars.as_ref().map_or_else(|| self.inputs.vars.clone(), |vars| vars.json().into());
        for (name, value) in &spec.var_overrides.0 {
            vars.set(&[name.as_str().into()], value.clone().into());
        }
        let (folder, home) = match &spec.files {
            Some(files) => sent_folder(files, spec)?,
            None => (std::mem::take(&mut self.folder), self.file.given().home.clone()),
        };
        let given =
            inputs::given(blueprint, &self.inputs.environment, vars.clone(), folder, self.writer.record());
        // The candidate may name a branch that has just been pushed to.
        self.cache.sources_since = Some(tokio::time::Instant::now());
        let candidate = &self.cache.expand(blueprint, Given { home, ..given }).await?;
        // A state holds secrets, so a candidate gets only those that the Environment's own file names.
        let own = self
            .file
            .estates
            .values()
            .map(|it| &it.state)
            .chain(self.file.adoptions.iter().map(|it| &it.state));
        let wanted = own.filter(|state| candidate.adoptions.iter().any(|it| it.state == **state));
        let states = self.cache.states(wanted.collect()).await?;
        self.inputs.states.extend(states);
        let context = &self.context;
        let held = &self.held;
        let reality = engine::refresh_and_save(context, &mut self.writer, candidate).await?;
        let mut reviewed = Reviewed {
            file: self.file.file(),
            inputs: self.inputs.clone(),
            record: self.writer.record().clone(),
            data: Default::default(),
            has_same_provisioners: self.has_same_provisioners,
        };
        if !candidate.data.is_empty() || !self.file.pending.is_empty() {
            let own = PlanRequest {
                file: &self.file,
                inputs: &self.inputs,
                held,
                is_destroy: false,
                only_observes: false,
                reviewed: None,
            };
            if let Ok((plan, _)) = engine::plan_bounded(context, own, self.writer.record(), &reality).await? {
                reviewed.data = plan.data;
                reviewed.file = plan.file;
            }
        }
        self.inputs.vars = vars;
        // The candidate's files never get into the Environment's own directories.
        self.context.caller.workspaces = OwnDisks::default().workspaces(candidate, &Default::default());
        let context = &self.context;
        let request = PlanRequest {
            file: candidate,
            inputs: &self.inputs,
            held,
            is_destroy: false,
            only_observes: false,
            reviewed: Some(&reviewed),
        };
        let mut outcome = engine::plan_and_save(context, &mut self.writer, request, &reality).await?;
        for note in self.cache.sources.iter().flat_map(|it| it.notes()) {
            outcome.note(note);
        }
        if !candidate.estates.is_empty() {
            outcome.note("a preview doesn't read the objects under `observe`".to_owned());
        }
        if !self.exists {
            outcome.note(format!("there is no Environment {} yet", self.inputs.environment));
        }
        let account = &context.caller.service_account;
        if let Some(wanted) = spec.service_account_name.as_ref().filter(|wanted| *wanted != account) {
            outcome.note(format!("this is planned with the rights of {account}, the Environment's service account, and not of {wanted}"));
        }
        let policies = self.cache.policies(&[&self.labels, &spec.labels], self.writer.record()).await?;
        policies::judge(&policies, &self.inputs.environment, &mut outcome).await?;
        if let Some(barrier) = barrier::in_time(&policies, ambient::now()).filter(|_| has_changes(&outcome)) {
            outcome.note(barrier.why);
        }
        let approval = self.approvable(&mut outcome).await?;
        self.first_seen.update(&outcome.drift, ambient::now());
        let no_ids = |outcome: &PlanOutcome| Ids { is_incomplete: outcome.is_incomplete(), ..Ids::default() };
        let (_, Rendered { status: PlanStatus { drift, plan, checks }, details }) =
            render(&self.inputs.environment, &mut outcome, &self.first_seen, no_ids).await?;
        let details = details.map(|it| Details { real: it.real.filter(|_| spec.show_real), ..it });
        let phase = if outcome.plan().is_ok() { PreviewPhase::Succeeded } else { PreviewPhase::Failed };
        let status = PreviewStatus {
            phase,
            drift: Some(drift),
            plan: Some(plan),
            checks,
            approval: approval.filter(|_| outcome.plan().is_ok()),
            ..PreviewStatus::default()
        };
        Ok((status, details.filter(|it| it.uncut.is_some() || it.real.is_some())))
    }

    /// Keeps the plan, if an approval could ever stand for it.
    async fn approvable(&mut self, outcome: &mut PlanOutcome) -> Result<Option<Approvable>, Error> {
        let Some(plan) =
            outcome.plan().ok().filter(|_| has_changes(outcome) && !outcome.is_incomplete_beyond_holds())
        else {
            return Ok(None);
        };
        let last_apply = self.writer.record().last_change().map_or("", |apply| &apply.id);
        let Ok(Some(packed)) = allowance::bounded(async || Packed::new(plan, last_apply)).await? else {
            outcome.note("this plan is too large to be approved in advance".to_owned());
            return Ok(None);
        };
        let namespace_uid = &self.cache.namespace_uid().await?;
        let owner = previewed::Owner { environment: &self.inputs.environment, namespace_uid };
        Ok(Some(previewed::keep(&self.operator, &owner, packed).await?))
    }

    async fn absorb(mut self) -> Answer {
        if !self.exists {
            return Err(Error::Refused(format!("there is no Environment {}", self.inputs.environment)));
        }
        let reality = engine::refresh_and_save(&self.context, &mut self.writer, &self.file).await?;
        let record = self.writer.record();
        let corrections =
            engine::corrections(&self.context, record, &reality, &reality.drift(&self.context, record)).await;
        Ok((succeeded(), (!corrections.is_empty()).then(|| Details { corrections, ..Details::default() })))
    }

    async fn draft(mut self, Draft { type_name, id }: &Draft) -> Answer {
        let type_name = type_name.parse().map_err(|error| Error::Refused(format!("{error}")))?;
        let drafted = engine::draft(&self.context, self.writer.record(), &type_name, id).await;
        let (settings, sensitive) = drafted.map_err(|error| Error::Refused(self.context.explain(&error)))?;
        Ok((
            succeeded(),
            Some(Details {
                draft: Some(Drafted { settings: settings.reveal_json(), sensitive }),
                ..Details::default()
            }),
        ))
    }
}
